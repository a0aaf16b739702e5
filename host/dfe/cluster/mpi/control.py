"""All that MPI itself carries: lengths, digests, counters and errors, but never a buffer."""

import contextlib
import os
import pickle
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

from mpi4py import MPI

from dfe.errors import BoardError, Error, InputError, RunError

T = TypeVar("T")

_SLOT_BYTES = 1024
"""Nearly all values fit in this, and so need one round."""
_LENGTH_BYTES = 4
_SPIN_S = 200e-6
_MAX_SLEEP_S = 2e-3


class _RankFailure(NamedTuple):
    """A rank's error, sent in place of its values."""

    kind: type[Error]
    text: str


class ControlChannel:
    """A private MPI communicator, by which ranks share small values and wake each other."""

    def __init__(self, comm: MPI.Intracomm) -> None:
        self._comm = comm.Dup()
        self.rank, self.size = comm.rank, comm.size
        self._shared: Exception | None = None
        """The latest error that all ranks know of."""
        self._wakeups: list[MPI.Request] = []
        self._unfinished: list[object] = []
        """Buffers that MPI may still write to, after Ctrl-C."""

    def allgather(self, values: Iterable[T]) -> list[T]:
        """The values of all ranks, in order. Raises the error of a rank that has failed `together`."""
        gathered: list[T] = []
        for rank, sent in enumerate(self._gather(list(values))):
            if isinstance(sent, _RankFailure):
                self._shared = sent.kind(f"on rank {rank}: {sent.text}")
                raise self._shared
            gathered += sent
        return gathered

    def agree(self, work_out: Callable[[], T]) -> T:
        """The value that rank 0 works out, on every rank."""
        with self.together():
            (value,) = self.allgather([] if self.rank else [work_out()])
        return value

    @contextlib.contextmanager
    def together(self) -> Iterator[None]:
        """If the block fails on one rank, it fails on all: its error answers their next `allgather`."""
        try:
            yield
        except Exception as error:
            if error is not self._shared:
                self._shared = error
                kind = next((kind for kind in (InputError, RunError) if isinstance(error, kind)), BoardError)
                self._gather(_RankFailure(kind, str(error) if isinstance(error, Error) else repr(error)))
            raise
        self.allgather(())

    def wake_others(self) -> None:
        """Asks the other ranks to join the next `allgather`, even if they are in no call."""
        self._wakeups += [self._comm.Isend(b"", rank) for rank in range(self.size) if rank != self.rank]

    def has_wakeup(self) -> bool:
        """Whether another rank has asked for a round."""
        return self._comm.Iprobe()

    def take_wakeups(self, wakers: Iterable[int]) -> None:
        """Receives the wakeups of these ranks, and completes this rank's own."""
        self._wakeups += [self._comm.Irecv(bytearray(), rank) for rank in wakers if rank != self.rank]
        while self._wakeups:
            _wait(self._wakeups.pop())

    def close(self) -> None:
        """Frees the communicator."""
        self._comm.Free()

    def _gather(self, value: object) -> list[Any]:
        own = pickle.dumps(value)
        framed = len(own).to_bytes(_LENGTH_BYTES) + own
        slots = self._slots(framed, _SLOT_BYTES)
        longest = _LENGTH_BYTES + max(int.from_bytes(slot[:_LENGTH_BYTES]) for slot in slots)
        if longest > _SLOT_BYTES:
            slots = self._slots(framed, longest)
        return [pickle.loads(slot[_LENGTH_BYTES:]) for slot in slots]

    def _slots(self, own: bytes, size: int) -> list[bytearray]:
        slot, slots = own[:size].ljust(size), bytearray(size * self.size)
        self._unfinished.append((slot, slots))
        _wait(self._comm.Iallgather(slot, slots))
        self._unfinished.pop()
        return [slots[start : start + size] for start in range(0, len(slots), size)]


def _wait(request: MPI.Request) -> None:
    """MPI's own waits spin, and would take the cores from the emulators that they wait for."""
    began_s = time.monotonic()
    while not request.Test():
        if (waited_s := time.monotonic() - began_s) < _SPIN_S:
            os.sched_yield()
        else:
            time.sleep(min(waited_s / 16, _MAX_SLEEP_S))
