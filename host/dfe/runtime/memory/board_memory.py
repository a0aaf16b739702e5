"""Which buffer lies where in one board's memory, and whether the board or the host has its values."""

import gc
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol

import numpy as np

from dfe.data.bits import Array
from dfe.data.buffer_contents import BufferContents, ScratchContents
from dfe.errors import InputError, RunError
from dfe.protocol.memory import ALIGNMENT_BYTES, TransferChannel
from dfe.runtime.memory.transfers import MemoryTransfer, TransferQueue


class MemoryUser(Protocol):
    """A session that has buffers."""

    is_over: bool


@dataclass(eq=False)
class MemoryRegion:
    """The place of one buffer on a board."""

    address: int
    size: int
    """With the zeros that fill its last line."""
    contents: "weakref.ref[BufferContents]"
    is_loaded: bool = False
    """Whether the board has the values, or they are on their way."""
    transfer: MemoryTransfer | None = None
    """The latest, for which a new user must wait."""
    users: list[tuple[MemoryUser, bool]] = field(default_factory=list)
    """Each with whether it may write."""

    def is_used(self, *, to_write: bool = False) -> bool:
        self.users = [(user, writes) for user, writes in self.users if not user.is_over]
        return any(writes or not to_write for _, writes in self.users)


class BoardMemory:
    """The regions of one board's memory. They outlast its images.

    That of a `Buffer` stays until it is freed. That of an array stays until its room is needed.
    """

    def __init__(self, board: str, capacity: int) -> None:
        self._board, self._capacity = board, capacity
        self._regions: list[MemoryRegion] = []
        """The least recently used first."""
        self.transfers: TransferQueue | None = None
        """Of an image that has the memory unit."""
        self._mark = 0
        """The board lets only the bytes below this be reached, and raises it as each is written."""

    @property
    def buffers(self) -> list[BufferContents]:
        """Those of the `Buffer`s that it holds."""
        held = (region.contents() for region in self._regions)
        return [contents for contents in held if contents and contents.handle]

    @property
    def spare_bytes(self) -> int:
        """The room above its `Buffer`s, which arrays would have to give up."""
        held = (one for one in tuple(self._regions) if (contents := one.contents()) and contents.handle)
        return self._capacity - max((region.address + region.size for region in held), default=0)

    def reset(self, transfers: TransferQueue | None) -> None:
        """The board has lost what was in its memory."""
        self.transfers, self._mark = transfers, 0
        for region in self._regions:
            region.is_loaded, region.transfer = False, None

    def reserve(self, contents: BufferContents) -> MemoryRegion:
        """Raises `InputError` if there is no room."""
        size = region_bytes(contents.nbytes)
        while (address := self._gap(size)) is None:
            if not self._evict():
                raise self._full(contents.nbytes)
        self._regions.append(MemoryRegion(address, size, weakref.ref(contents)))
        return self._regions[-1]

    def has(self, contents: BufferContents) -> bool:
        """Whether the board has those values, or they are on their way."""
        return any(region.is_loaded and region.contents() is contents for region in self._regions)

    def is_current(self, region: MemoryRegion) -> bool:
        """Whether the region still has its values."""
        return region.is_loaded and region in self._regions

    def make_room(self, needed: Sequence[BufferContents]) -> None:
        """Evicts all arrays if those that it lacks might find no place between the others."""
        placed = [region.contents() for region in self._regions]
        if self._gap(sum(region_bytes(one.nbytes) for one in needed if one not in placed)) is None:
            while self._evict():
                pass

    def release(self) -> None:
        """Lets go of the sessions and transfers that are over, and so of their arrays."""
        for region in self._regions:
            region.is_used()
            if region.transfer and region.transfer.is_done:
                region.transfer = None
        self._regions = [region for region in self._regions if region.users or region.contents()]

    def free(self, contents: BufferContents) -> None:
        self._regions = [region for region in self._regions if region.contents() is not contents]

    def region_of(self, contents: BufferContents) -> MemoryRegion:
        """That of a `Buffer`. Raises `InputError` if it has been freed."""
        for region in self._regions:
            if region.contents() is contents:
                return region
        raise InputError("this buffer has been freed")

    def acquire(self, contents: BufferContents, user: MemoryUser, *, writes: bool) -> MemoryRegion:
        """A region that holds the values once its `transfer` is done."""
        for region in self._regions:
            region.is_used()  # Lets go of the sessions that are over.
        if contents.handle:
            region = self.region_of(contents)
        else:
            own = [one for one in self._regions if one.contents() is contents]
            region = next((one for one in own if not one.is_used()), None) or self.reserve(contents)
        self._regions.remove(region)
        self._regions.append(region)
        self.load(region, contents)
        region.users.append((user, writes))
        if writes and contents.handle:
            contents.array = None
        elif writes:
            region.is_loaded = False
        return region

    def load(self, region: MemoryRegion, contents: BufferContents) -> None:
        """Sends the host's values, unless the board has them."""
        if region.is_loaded:
            return
        if contents.array is None:
            raise lost_error()
        values = np.ascontiguousarray(contents.array).reshape(-1).view(np.uint8)
        # Whole lines, since the board's mark rises only with whole words.
        sent = -(-len(values) // ALIGNMENT_BYTES) * ALIGNMENT_BYTES if values.any() else 0
        start = min(self._mark, region.address)
        self._add(MemoryTransfer(TransferChannel.CLEAR, start, region.address - start))
        if isinstance(contents, ScratchContents):
            start, end = max(self._mark, region.address), region.address + region.size
            region.transfer = self._add(MemoryTransfer(TransferChannel.CLEAR, start, max(end - start, 0)))
        elif sent:
            padded = values if sent == len(values) else np.pad(values, (0, sent - len(values)))
            region.transfer = self._add(MemoryTransfer(TransferChannel.WRITE, region.address, sent, padded))
        else:
            region.transfer = self._add(MemoryTransfer(TransferChannel.CLEAR, region.address, region.size))
        region.is_loaded, self._mark = True, max(self._mark, region.address + region.size)

    def write(self, region: MemoryRegion, values: Array) -> MemoryTransfer:
        """Puts values at the start of a region that is loaded."""
        data = np.ascontiguousarray(values).reshape(-1).view(np.uint8)
        return self._add(MemoryTransfer(TransferChannel.WRITE, region.address, len(data), data))

    def read(
        self, region: MemoryRegion, contents: BufferContents, take: Callable[[Array], None]
    ) -> MemoryTransfer:
        """Fetches the values that the board has."""
        array = np.empty(contents.shape, contents.dtype)
        data = array.reshape(-1).view(np.uint8)
        region.transfer = self._add(
            MemoryTransfer(TransferChannel.READ, region.address, len(data), data, lambda: take(array))
        )
        return region.transfer

    def save(self) -> None:
        """Starts to fetch the values that only the board has."""
        for contents in self.buffers:
            if contents.array is None and (region := self.region_of(contents)).is_loaded:
                self.read(region, contents, partial(setattr, contents, "array"))

    def _add(self, transfer: MemoryTransfer) -> MemoryTransfer:
        assert self.transfers is not None
        return self.transfers.add(transfer)

    def _gap(self, size: int) -> int | None:
        """The lowest address with that much room."""
        end = 0
        for region in sorted(self._regions, key=lambda region: region.address):
            if region.address - end >= size:
                break
            end = region.address + region.size
        return end if end + size <= self._capacity else None

    def _evict(self) -> bool:
        def find() -> MemoryRegion | None:
            idle = ((one, one.contents()) for one in self._regions if not one.is_used())
            return next((one for one, contents in idle if not (contents and contents.handle)), None)

        if not (region := find()):
            gc.collect()  # A `Buffer` that was dropped has a cycle of references.
            region = find()
        if region:
            self._regions.remove(region)
        return bool(region)

    def _full(self, size: int) -> InputError:
        used = sum(region.size for region in self._regions)
        room = ", though not in one piece" if self._capacity - used >= size else ""
        return InputError(
            f"the memory of board {self._board} is full: a buffer needs {size:,} bytes, and "
            f"{self._capacity - used:,} of its {self._capacity:,} are free{room}. "
            "Free another, or use a smaller one"
        )


def region_bytes(size: int) -> int:
    """The room that a buffer of so many bytes takes."""
    return max(-(-size // ALIGNMENT_BYTES), 1) * ALIGNMENT_BYTES


def lost_error() -> RunError:
    """For a `Buffer` whose values neither the board nor the host has."""
    return RunError(
        "this buffer's values were lost when its board stopped, after a kernel had written to it. "
        "Write it again, or make a new one"
    )
