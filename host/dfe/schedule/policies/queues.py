"""Baseline policies that start jobs in order of arrival, and never resize or stop one."""

import math
from collections.abc import Iterable

from dfe.schedule.planning.adjacency import run_lengths, windows
from dfe.schedule.planning.allocation import BoardAllocation
from dfe.schedule.planning.finish_times import FinishTimeModel
from dfe.schedule.planning.spare_boards import grow
from dfe.schedule.policy import Decision, ordered
from dfe.schedule.snapshot import BoardView, JobView, Snapshot


class _QueuePolicy:
    """A policy that takes jobs from the front of a queue."""

    def order(self, jobs: Iterable[JobView], snapshot: Snapshot) -> Iterable[JobView]:
        """The queue. The jobs come in order of arrival, and a subclass may give another order."""
        return jobs


class FifoPolicy(_QueuePolicy):
    """First in, first out.

    The whole pool is one node. The oldest job has it, and uses as much of it as makes it faster.
    """

    def decide(self, snapshot: Snapshot, state: None, /) -> tuple[Decision, None, float | None]:
        allocation = BoardAllocation(snapshot)
        for job in ordered(self.order, snapshot.jobs, snapshot):
            counts = allocation.pace(job).counts
            if counts and allocation.give(job, counts[-1 if job.rates else 0], "first in the queue"):
                grow(allocation, [job], "first in the queue")
                break
        decision, wake_s = allocation.decision()
        return decision, None, wake_s


class BackfillPolicy(_QueuePolicy):
    """EASY backfill: a job may start out of turn if that cannot delay the first one that waits."""

    def decide(self, snapshot: Snapshot, state: None, /) -> tuple[Decision, None, None]:
        queue = _ArrivalQueue(snapshot)
        allocation = queue.allocation
        jobs = ordered(self.order, snapshot.jobs, snapshot)
        waiting = (allocation.pace(job) for job in jobs if job.id not in allocation.held)
        for head in (pace for pace in waiting if pace.counts):
            if not (boards := queue.soonest(head)):
                continue
            if (reserved_s := max(map(queue.free_s, boards))) == -math.inf:
                queue.start(head, boards, "first in the queue")
                continue
            reserved = {board.id for board in boards}
            while allocation.open and (pace := next(waiting, None)):
                queue.overtake(pace, reserved, reserved_s)
            break
        return allocation.decision()[0], None, None


class _ArrivalQueue:
    """The waiting jobs in order of arrival, and the boards that are free for them."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.allocation = allocation = BoardAllocation(snapshot)
        self._ends_s: dict[int, float] = {}
        for number, boards in allocation.held.items():
            pace = allocation.pace(snapshot.jobs[number])
            if len(boards) == (pace.job.neighbours or len(boards)):
                self.start(pace, boards, "it keeps the boards that it started on")

    def free_s(self, board: BoardView) -> float:
        return self._ends_s.get(board.id, -math.inf)

    def start(self, pace: FinishTimeModel, boards: list[BoardView], reason: str) -> None:
        self.allocation.settle(pace.job, boards, reason)
        self._ends_s.update(dict.fromkeys((b.id for b in boards), _expected_end_s(pace, len(boards))))

    def soonest(self, pace: FinishTimeModel) -> list[BoardView]:
        """The boards on which it can start first. Where it must wait anyway, they are busy ones."""
        job, count = pace.job, _asked(pace)
        boards = self.allocation.snapshot.boards
        suiting = list(boards) if job.rates else [board for board in boards if board.suits(job)]
        if job.neighbours:
            return min(
                windows(suiting, count, self.free_s),
                key=lambda window: max(map(self.free_s, window)),
                default=[],
            )
        start_s = sorted(map(self.free_s, suiting))[count - 1]
        in_time = (board for board in suiting if self.free_s(board) <= start_s)
        return sorted(self._by_cost(pace, in_time), key=lambda board: board.id not in self._ends_s)[:count]

    def overtake(self, pace: FinishTimeModel, reserved: set[int], reserved_s: float) -> None:
        job, count = pace.job, _asked(pace)
        if not 0 < count <= len(self.allocation.open):
            return
        is_brief = _expected_end_s(pace, count) <= reserved_s < math.inf
        free = [
            b for b in self.allocation.open.values() if (is_brief or b.id not in reserved) and b.suits(job)
        ]
        free = sorted(self._by_cost(pace, free), key=lambda board: board.id not in reserved)
        boards = next(windows(free, count), []) if job.neighbours else free[:count]
        if len(boards) == count:
            self.start(pace, boards, "it starts early, since that does not delay the first job in the queue")

    def _by_cost(self, pace: FinishTimeModel, boards: Iterable[BoardView]) -> list[BoardView]:
        job, lengths = pace.job, run_lengths(self.allocation.open.values())
        return sorted(
            boards,
            key=lambda b: (
                job.kernel not in b.kernels,
                job.id not in b.data_of,
                len(b.tags),
                bool(b.kernels),
                lengths.get(b.id, 0),
            ),
        )


def _asked(pace: FinishTimeModel) -> int:
    """What the user asked for, or the nearest that job and pool allow. With no request, all it can use."""
    job, fastest = pace.job, pace.counts[-1] if pace.counts else 0
    if job.speeds and pace.counts and pace.run_s(pace.counts[0]) < pace.change_s:
        return pace.counts[0]  # It would end sooner than more boards could be loaded.
    if job.boards_asked is None or not job.rates:
        return fastest
    allowed = [count for count in job.rates if count <= pace.most]
    return max((count for count in allowed if count <= job.boards_asked), default=min(allowed, default=0))


def _expected_end_s(pace: FinishTimeModel, count: int) -> float:
    """By the user's estimate, where there is one. A job that has outrun it is expected to end at once."""
    job = pace.job
    if job.estimate_s is None:
        return pace.end_s(count)
    return pace.start_s(count) + max(job.estimate_s - job.board_s / count, 0.0)
