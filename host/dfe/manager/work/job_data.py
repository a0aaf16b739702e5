"""A job's buffers and whole inputs: the host's values, and the copies that a board keeps between chunks."""

import threading
from collections.abc import Iterable
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from dfe.data import InputSource
from dfe.data.buffer_contents import BufferContents
from dfe.runtime.memory.board_memory import BoardMemory, MemoryRegion, region_bytes
from dfe.runtime.request import RunRequest
from dfe.runtime.run_session import RunSession


class JobData:
    """What all chunks of a job share. Its boards' threads may use it at once."""

    def __init__(self, request: RunRequest, chunks: int) -> None:
        buffers = request.used_buffers
        self.needed_bytes = max(_room(one.nbytes for one in buffers), bool(request.kernel.interface.memory))
        """The memory without which a board cannot run it."""
        self._whole = [one for one in request.sources if chunks > 1 and _can_stay(request, one)]
        sizes = [one.beats * one.stream.beat_bytes for one in self._whole]
        self.wanted_bytes = self.needed_bytes + _room(sizes)
        """The memory with which a board can also keep its whole inputs."""
        self.link_bytes = sum(map(_sent_bytes, buffers)) + sum(sizes)
        """What a board is sent before its first chunk."""
        self._stored: dict[InputSource, InputSource] = {}
        self._lock = threading.Lock()

    @property
    def has_whole(self) -> bool:
        """Whether it has whole inputs that a board could keep."""
        return bool(self._whole)

    def from_memory(self, chunk: RunRequest) -> RunRequest:
        """A chunk whose whole inputs are read from the board's memory."""
        with self._lock:
            self._stored = self._stored or {source: _stored(source) for source in self._whole}
            return replace(chunk, sources=tuple(self._stored.get(one, one) for one in chunk.sources))

    def discard(self) -> None:
        self._whole, self._stored = [], {}


class ResidentData:
    """The jobs' data that one board's memory holds."""

    def __init__(self, memory: BoardMemory) -> None:
        self._memory = memory
        self._kept: WeakKeyDictionary[JobData, list[MemoryRegion]] = WeakKeyDictionary()
        """The regions that each job's latest chunk left as the host has them."""

    def has(self, data: JobData) -> bool:
        """Whether the job's next chunk would be sent no more than any later one."""
        return data in self._kept and all(map(self._memory.is_current, self._kept[data]))

    def keep(self, data: JobData, run: RunSession) -> tuple[int, float]:
        """Notes a chunk that has ended well.

        Returns the bytes that it was sent and the next will not be, and the part of its time that those took.
        """
        regions = run.buffers.regions if run.buffers else {}
        kept = {contents: region for contents, region in regions.items() if region.is_loaded}
        self._kept[data] = list(kept.values())
        if not (run.buffers and (sent := sum(map(_sent_bytes, run.buffers.uploaded)))):
            return 0, 0.0
        lasting = sum(_sent_bytes(contents) for contents in run.buffers.uploaded if contents in kept)
        upload_cycles = run.buffers.upload_cycles
        return lasting, lasting / sent * upload_cycles / max(upload_cycles + run.age_cycles, 1)


def _room(sizes: Iterable[int]) -> int:
    return sum(map(region_bytes, sizes))


def _sent_bytes(contents: BufferContents) -> int:
    """A board makes zeros by itself."""
    return contents.nbytes if contents.array is not None and contents.array.view(np.uint8).any() else 0


def _can_stay(request: RunRequest, source: InputSource) -> bool:
    """Whether it is a whole input whose beats the memory unit can send."""
    stream = source.stream
    is_ragged = bool(source.values.array.shape[source.is_2d] % source.lanes)
    has_long_pads = is_ragged and stream.beat_bytes > 4
    return (
        stream.name in request.whole and bool(source.beats) and not (source.values.sidebands or has_long_pads)
    )


def _stored(source: InputSource) -> InputSource:
    """The same input as a buffer, which has the bytes of its beats, and a row for each frame."""
    content = np.concatenate([piece.rows.reshape(-1) for piece in source.pieces()])
    contents = BufferContents(content.reshape(source.frames, -1))
    return replace(source, values=replace(source.values, buffer=contents))
