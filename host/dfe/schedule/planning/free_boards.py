"""The boards that are free to give, and the order in which they are best taken."""

import itertools
import math
import operator
from collections import defaultdict
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Mapping, Sequence
from functools import cached_property

from dfe.schedule.planning.adjacency import run_lengths, windows
from dfe.schedule.planning.finish_times import WORTHWHILE_CHANGES
from dfe.schedule.planning.long_runs import LongRuns, turn_s
from dfe.schedule.snapshot import BoardView, JobView, Snapshot

_sort = operator.attrgetter("tags", "resources")
_sort_and_target = operator.attrgetter("tags", "resources", "target")


class FreeBoards:
    """The boards that a decision has not given yet.

    Most decisions move few boards or none, so each order is worked out only when it is needed.
    """

    def __init__(self, snapshot: Snapshot, is_open: Mapping[int, BoardView]) -> None:
        self._snapshot = snapshot
        self._open = is_open
        self._suiting: dict[object, int] = {}
        self._loads: dict[object, tuple[float, Container[str]]] = {}
        self._idle: dict[int, BoardView] = {}
        self._returned: list[BoardView] = []
        self.held: dict[int, list[BoardView]] = {}
        """Each job's boards: those granted to it or ending its chunk. Any it has yet to use come last."""
        jobs, held, awaited, has_hubs, reload_s = snapshot.jobs, self.held, [], False, 0.0
        for board in snapshot.boards:
            owner = board.running if board.job is None else board.job
            if owner is None or owner not in jobs:
                self._idle[board.id] = board
            elif owner != board.running:
                awaited.append((owner, board))
            elif owner in held:
                held[owner].append(board)
            else:
                held[owner] = [board]
            if board.hub:
                has_hubs = True
            if board.reload_s > reload_s:
                reload_s = board.reload_s
        self.runs = LongRuns(snapshot, turn_s(reload_s))
        for owner, board in awaited:
            held.setdefault(owner, []).append(board)
        self.has_hubs = has_hubs
        self.reload_s = reload_s
        """The longest."""

    @cached_property
    def is_uniform(self) -> bool:
        return len(self._sorts) == 1 and not self.has_hubs

    def is_idle(self, board: BoardView) -> bool:
        return board.id in self._idle

    def suiting(self, job: JobView) -> int:
        count = self._suiting.get(wants := job.wants)
        if count is None:
            count = self._suiting[wants] = sum(n for board, n in self._sorts if board.suits(job))
        return count

    def least_load_s(self, job: JobView) -> float:
        """Of all the boards that suit it, given or not. There must be one."""
        if (wants := job.wants) not in self._loads:
            boards = [board for board in self._snapshot.boards if board.suits(job)]
            self._loads[wants] = min(board.reload_s for board in boards), _by_kernel(iter(boards))
        reload_s, kernels = self._loads[wants]
        return 0.0 if job.kernel in kernels else reload_s

    def offers(self, job: JobView, within_s: float) -> Iterator[tuple[BoardView, float]]:
        """Open boards, best first, each with the time that it costs. Those over `within_s` may be left out.

        Another job's board costs several reloads: it is taken from useful work, and must be loaded back.
        """
        is_open, kernel = self._open, job.kernel
        warm = self.warm.get(kernel, [])
        if job.data_bytes:
            warm = sorted(warm, key=lambda board: board.set_up_s(job))
        yield from ((board, board.set_up_s(job)) for board in warm if board.id in is_open)
        if self._min_reload_s <= within_s:
            for board in self._from_the_end(self._cold):
                yield board, board.reload_s + board.upload_s(job)
        if WORTHWHILE_CHANGES * self._min_reload_s <= within_s:
            for board in self._from_the_end(self._yielding):
                yield board, WORTHWHILE_CHANGES * board.set_up_s(job)
        else:
            others = (board for board in self._yielding_warm.get(kernel, ()) if board.id in is_open)
            yield from ((board, WORTHWHILE_CHANGES * board.set_up_s(job)) for board in others)

    def idle_offers(self, job: JobView) -> Iterator[BoardView]:
        """Open boards that no job has, best first."""
        yield from (board for board in self.warm.get(job.kernel, ()) if board.id in self._open)
        yield from self._from_the_end(self._cold)

    def window(
        self, job: JobView, movable: Iterable[BoardView], can_have: Callable[[BoardView], bool]
    ) -> Sequence[BoardView]:
        """Neighbours that are its own already, or else the `movable` that put the fewest other jobs out."""
        held = self.held.get(job.id, ())
        kept = (board for board in held if board.id in self._open and can_have(board))
        if window := next(windows(kept, job.neighbours or 1), None):
            return window
        own = {board.id for board in held}
        lengths = run_lengths(
            board for board in self._open.values() if board.id in own or self.is_idle(board)
        )

        def cost(window: list[BoardView]) -> tuple[int, int, int, int]:
            losers = sum(board.id not in lengths for board in window)
            loads = sum(job.kernel not in board.kernels for board in window)
            return sum(map(self.runs.has_long, window)), losers, loads, lengths.get(window[0].id, 0)

        usable = (board for board in movable if board.suits(job) and can_have(board))
        return min(windows(usable, job.neighbours or 1, lambda board: cost([board])), key=cost, default=[])

    def put_back(self, board: BoardView) -> None:
        """It is open again."""
        self._returned.append(board)

    @cached_property
    def warm(self) -> dict[str, list[BoardView]]:
        """The idle boards that hold each kernel."""
        return _by_kernel(iter(self._idle.values()))

    def _from_the_end(self, boards: list[BoardView]) -> Iterator[BoardView]:
        while self._returned:
            board = self._returned.pop()
            (self._cold if board.id in self._idle else self._yielding).append(board)
        while boards and boards[-1].id not in self._open:
            boards.pop()
        return (board for board in reversed(boards) if board.id in self._open)

    @cached_property
    def _cold(self) -> list[BoardView]:
        """Idle boards, the best last: ready, plain, wanted by no job, and in a short run of idle ones."""
        if len(self._idle) < 2:
            return list(self._idle.values())
        wanted = {job.kernel for job in self._snapshot.jobs.values()}
        lengths = run_lengths(self._idle.values())

        def worth(board: BoardView) -> tuple[object, ...]:
            is_wanted, is_busy = not wanted.isdisjoint(board.kernels), board.running is not None
            size = len(board.tags), board.resources
            return is_busy, size, is_wanted, bool(board.kernels), lengths[board.id], board.id

        return sorted(self._idle.values(), key=worth, reverse=True)

    @cached_property
    def _yielding(self) -> list[BoardView]:
        """Other jobs' boards, the best last: of the job that has most, and then of the latest."""
        is_open = self._open
        ranked = [
            (rank, job, board)
            for job, boards in self.held.items()
            for rank, board in enumerate(boards)
            if board.id in is_open
        ]
        return [board for _, _, board in sorted(ranked)]

    @cached_property
    def _yielding_warm(self) -> dict[str, list[BoardView]]:
        return _by_kernel(self._from_the_end(self._yielding))

    @cached_property
    def _min_reload_s(self) -> float:
        return self.reload_s and min(board.reload_s for board in self._snapshot.boards)

    @cached_property
    def _sorts(self) -> list[tuple[BoardView, int]]:
        """One of each sort of board, and how many there are."""
        snapshot = self._snapshot
        by_target = snapshot.built is not None and any(job.unbuilt for job in snapshot.jobs.values())
        sorts: dict[object, tuple[BoardView, int]] = {}
        # Boards of one sort mostly come in a row, and comparing is much quicker than hashing.
        for sort, row in itertools.groupby(snapshot.boards, _sort_and_target if by_target else _sort):
            boards = list(row)
            sorts[sort] = boards[-1], len(boards) + (sorts[sort][1] if sort in sorts else 0)
        return list(sorts.values())


class OpenLoans:
    """For how long the open boards can be had at most, to rule a job out without a search."""

    def __init__(
        self, boards: Collection[BoardView], booked_from_s: Mapping[int, float], now_s: float
    ) -> None:
        self._warm_s: dict[str, float] = {}
        self._cold_s, self._reload_s = -math.inf, math.inf
        for board in boards:
            loan_s = booked_from_s.get(board.id, math.inf) - now_s
            self._cold_s = max(self._cold_s, loan_s - board.reload_s)
            self._reload_s = min(self._reload_s, board.reload_s)
            for kernel in board.kernels:
                self._warm_s[kernel] = max(self._warm_s.get(kernel, loan_s), loan_s)
        self._targets = {board.target for board in boards}

    def may_serve(self, job: JobView, within_s: float) -> bool:
        """False if no board could end a chunk of it before its loan ends, or be loaded `within_s`."""
        loan_s = self._warm_s.get(job.kernel, -math.inf)
        if self._cold_s > loan_s and self._reload_s <= within_s:
            loan_s = self._cold_s
        if loan_s >= 0:
            for target in self._targets:
                speed = job.speeds.get(target)
                if not speed or (speed.chunk_s <= loan_s and speed.time_s(1) <= loan_s):
                    return True
        return False


def _by_kernel(boards: Iterator[BoardView]) -> dict[str, list[BoardView]]:
    holders = defaultdict(list)
    for board in boards:
        for kernel in board.kernels:
            holders[kernel].append(board)
    return dict(holders)
