"""The order in which the search for lanes tries boards."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from dfe.schedule.planning.bookings import LaneBookings
from dfe.schedule.snapshot import BoardView, JobView


class BoardOrder:
    """The boards that suit a job: the fastest, and of those its own and then the cheapest to take.

    Most searches end at one of the first, so each list is made only when it is reached. A traced job loads
    nothing, so no board is better for its kernel.
    """

    def __init__(self, boards: Sequence[BoardView], bookings: LaneBookings) -> None:
        self._boards, self._bookings = boards, bookings
        self._unbooked: list[BoardView] = []
        """The best last. Some may have been booked since."""
        self._emptied = -1

    def running(self, job: JobView) -> Sequence[BoardView]:
        return self._running[job.id] if job.id in self._runners else ()

    def all(self, job: JobView) -> Iterator[BoardView]:
        return self._suiting(job, set(), self._cheapest)

    def likely(self, job: JobView, seen: set[int]) -> Iterator[BoardView]:
        """Leaves out those that are booked and hold only other kernels. Adds the others to `seen`."""
        return self._suiting(job, seen, () if job.rates else self._with_kernel(job.kernel))

    def _suiting(self, job: JobView, seen: set[int], booked: Iterable[BoardView]) -> Iterator[BoardView]:
        warm = [] if job.rates else self._warm.get(job.kernel, [])
        if job.data_bytes:
            warm = sorted(warm, key=lambda board: job.id not in board.data_of)
        boards: Iterable[BoardView] = itertools.chain(self.running(job), warm, self._without_lanes(), booked)
        if len(job.speeds) > 1:
            boards = sorted(boards, key=job.chunk_s)
        for board in boards:
            if board.id not in seen:
                seen.add(board.id)
                if board.suits(job):
                    yield board

    def _without_lanes(self) -> Iterator[BoardView]:
        lanes = self._bookings.lanes
        if self._emptied != self._bookings.emptied:
            self._emptied = self._bookings.emptied
            self._unbooked = sorted([board for board in self._boards if board.id not in lanes], key=_cost)
            self._unbooked.reverse()
        while self._unbooked and self._unbooked[-1].id in lanes:
            self._unbooked.pop()
        for board in reversed(self._unbooked):
            if board.id not in lanes:
                yield board

    def _with_kernel(self, kernel: str) -> Iterator[BoardView]:
        booked = {lane.board for on in self._bookings.lanes.values() for lane in on if lane.kernel == kernel}
        yield from sorted([b for b in self._boards if kernel in b.kernels or b.id in booked], key=_cost)

    @cached_property
    def _cheapest(self) -> list[BoardView]:
        return sorted(self._boards, key=_cost)

    @cached_property
    def _runners(self) -> set[int | None]:
        return {board.running for board in self._boards}

    @cached_property
    def _running(self) -> dict[int | None, list[BoardView]]:
        running = defaultdict(list)
        for board in self._boards:
            running[board.running].append(board)
        return running

    @cached_property
    def _warm(self) -> dict[str, list[BoardView]]:
        warm = defaultdict(list)
        for board in [board for board in self._boards if board.running is None]:
            for kernel in board.kernels:
                warm[kernel].append(board)
        return warm


def _cost(board: BoardView) -> tuple[int, bool, bool]:
    return len(board.tags), board.running is not None, bool(board.kernels)
