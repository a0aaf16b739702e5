"""Shares out the boards that no goal needs."""

import heapq
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from dfe.schedule.planning.allocation import BoardAllocation
from dfe.schedule.planning.finish_times import FinishTimeModel
from dfe.schedule.planning.long_runs import turn_s
from dfe.schedule.planning.slot_sharing import SlotSharing
from dfe.schedule.snapshot import JobView

LATE_WEIGHT = 0.1
"""A traced job that will miss its goal gets boards only when another would waste nine tenths of them."""

Turns = Mapping[int, float]
"""When each job's last turn ended, if it has had one."""
MayHave = Callable[[FinishTimeModel, int], bool]


class FirstBoardQueue:
    """Jobs of chunks that want their first boards, longest wait first.

    A job that has a board, or whose kernel is on an idle one, goes ahead of those that have waited up to a
    turn longer. After a turn on a board, its wait counts from now.
    """

    def __init__(self, allocation: BoardAllocation, jobs: Sequence[JobView], turns: Turns) -> None:
        now_s, length_s, held = allocation.now_s, turn_s(allocation.change_s), allocation.held
        warm = {kernel: len(boards) for kernel, boards in allocation.free.warm.items()}
        queue, expired, turn_ends_s = [], [], math.inf
        for job in jobs:
            number = job.id
            place_s = turns.get(number, job.arrival_s)
            if number in held:
                since_s = allocation.since_s(job)
                idled = allocation.hub_load.boards_idled(job, held[number][0]) if allocation.hub_load else 1
                if (ends_s := min(since_s, now_s) + length_s * idled) <= now_s:
                    place_s = now_s
                    expired.append(job)
                elif ends_s < turn_ends_s:
                    turn_ends_s = ends_s
                queue.append(
                    (place_s - length_s, now_s - since_s if place_s == now_s else -math.inf, number, job)
                )
            elif job.chunks_left:
                if warm.get(job.kernel):
                    warm[job.kernel] -= 1
                    place_s -= length_s
                queue.append((place_s, -math.inf, number, job))
        queue.sort()
        self._allocation, self._turns = allocation, turns
        self._queue, self._expired, self._turn_ends_s = queue, expired, turn_ends_s

    def serve(self, reason: str) -> Iterator[int]:
        """Pauses after each job that gets boards, with how many."""
        allocation, turns = self._allocation, self._turns
        now_s, length_s = allocation.now_s, turn_s(allocation.change_s)
        slots, given, first_passed_s = SlotSharing(allocation), allocation.given, math.inf
        is_overdue = False
        for place_s, _, number, job in self._queue:
            if job.can_share and slots.is_small(job):
                slots.serve(job, reason)
            elif allocation.open and (job.chunks_left or allocation.pace(job).counts):
                allocation.give(
                    job, job.neighbours or 1, "the jobs take turns" if number in turns else reason
                )
            if boards := given.get(number):
                yield len(boards)
            elif place_s + length_s > now_s:
                first_passed_s = min(first_passed_s, place_s)
            else:
                is_overdue = True
                allocation.wake_at(self._turn_ends_s)
        yield from slots.finish()
        if is_overdue and self._turn_ends_s == math.inf and any(given.values()):
            # No turn was under way, so the next to end are those that begin now.
            allocation.wake_at(now_s + length_s)
        # A moment later, so that rounding cannot leave the turn just short of its end.
        allocation.wake_at(math.nextafter(first_passed_s + length_s, math.inf))

    def turns_ended(self) -> dict[int, float]:
        allocation = self._allocation
        return {job.id: allocation.now_s for job in self._expired if not allocation.given.get(job.id)}


def start(allocation: BoardAllocation, jobs: Sequence[JobView], turns: Turns, reason: str) -> Turns:
    """Serves a whole `FirstBoardQueue`."""
    line, present = FirstBoardQueue(allocation, jobs, turns), allocation.snapshot.jobs
    for _ in line.serve(reason):
        pass
    return {number: time_s for number, time_s in turns.items() if number in present} | line.turns_ended()


def grow(
    allocation: BoardAllocation,
    jobs: Sequence[JobView],
    reason: str,
    *,
    late: Iterable[JobView] = (),
    by_efficiency: bool = True,
    may_have: MayHave | None = None,
) -> None:
    """Takes every step of `growth`."""
    if allocation.open:
        for _ in growth(allocation, jobs, reason, late=late, by_efficiency=by_efficiency, may_have=may_have):
            pass


def growth(
    allocation: BoardAllocation,
    jobs: Sequence[JobView],
    reason: str,
    *,
    late: Iterable[JobView] = (),
    by_efficiency: bool = True,
    may_have: MayHave | None = None,
) -> Iterator[int]:
    """Gives boards a step at a time, to the job that wastes the least of them, and then has the fewest.

    Traced jobs without a board come first. Pauses after each step, with its size.
    """
    given = allocation.given
    for job in jobs:
        if not allocation.open:
            break
        if job.rates and not given.get(job.id) and (pace := allocation.pace(job)).counts:
            count = pace.counts[0]
            if (not may_have or may_have(pace, count)) and allocation.give(job, count, reason):
                yield count
    if not allocation.open:
        return
    steps: list[tuple[float, int, bool, int, int, FinishTimeModel]] = []
    paces = [allocation.pace(j) for j in jobs if j.rates or (j.id in given and _can_grow(allocation, j))]
    # Late jobs tie until they have a board, so only the oldest of those without one need be on offer.
    queue = enumerate((pace for pace in map(allocation.pace, late) if pace.counts), len(paces))

    def offer(index: int, pace: FinishTimeModel) -> None:
        count = allocation.count(pace.job)
        if (more := pace.next_above(count)) and more - count <= len(allocation.open):
            worth = pace.efficiency(count, more) if by_efficiency else 1.0
            worth *= 1.0 if index < len(paces) else LATE_WEIGHT
            heapq.heappush(steps, (-worth, count, bool(count) and more > pace.held, index, more, pace))

    for entry in enumerate(paces):
        offer(*entry)
    needs_late = True
    while allocation.open:
        if needs_late:
            fitting = (entry for entry in queue if entry[1].counts[0] <= len(allocation.open))
            for entry in itertools.islice(fitting, 1):
                offer(*entry)
        if not steps:
            break
        _, count, _, index, more, pace = heapq.heappop(steps)
        needs_late = index >= len(paces) and not count
        if (
            pace.is_worthwhile(count, more)
            and (not may_have or may_have(pace, more))
            and allocation.give(pace.job, more, reason, _within_s(allocation, pace, count))
        ):
            offer(index, pace)
            yield more - count


def _can_grow(allocation: BoardAllocation, job: JobView) -> bool:
    boards = allocation.given.get(job.id)
    if not boards or job.neighbours or job.chunks_left + job.chunks_running <= len(boards):
        return False
    return allocation.may_gain(job)


def _within_s(allocation: BoardAllocation, pace: FinishTimeModel, count: int) -> float:
    """How long the job has left. A reloaded board keeps a chunk for itself, so a later one would delay it."""
    job = pace.job
    if job.rates or count < pace.held:
        return math.inf
    if job.speeds:
        is_loaded = any(job.kernel in board.kernels for board in allocation.given[job.id])
        return (not is_loaded) * allocation.change_s + pace.run_s(count)
    # Its boards load together. One that joins later waits until the first chunk has outlasted a reload.
    review_s = allocation.since_s(job) + 2 * allocation.change_s
    if allocation.now_s < review_s < math.inf:
        allocation.wake_at(review_s)
        return 0.0
    return math.inf
