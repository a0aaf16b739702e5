"""Policies that serve goals and promise nothing. They differ in who goes first when boards are short."""

import heapq
import itertools
import math
from collections.abc import Callable, Iterable, Sequence

from dfe.schedule.allotment import Allotment
from dfe.schedule.pace import Pace, rounding_s
from dfe.schedule.policy import Decision
from dfe.schedule.snapshot import JobView, Snapshot

WORTHWHILE_CHANGES = 4
"""Spare boards must save a job the time of this many changes: it will have to give them back, too."""
LATE_WEIGHT = 0.1
"""A job that will miss its goal gets spare boards only when another would waste nine tenths of them."""

Need = tuple[Pace, int]
"""A job that can still meet its goal, and the fewest boards on which it does."""
Order = Callable[[Need], float]
MayHave = Callable[[Pace, int], bool]


def due_s(need: Need) -> float:
    return need[0].job.due_s


def board_time_s(need: Need) -> float:
    """What the rest of the job costs."""
    pace, count = need
    return count * pace.work_left / pace.rate(count)


class _ByUrgency:
    order: Order

    def decide(self, snapshot: Snapshot, state: None, /) -> tuple[Decision, None, float | None]:
        allotment = Allotment(snapshot)
        wake_s = serve(allotment, snapshot.jobs.values(), self.order)
        return allotment.decision(), None, wake_s if wake_s < math.inf else None


class EarliestDeadline(_ByUrgency):
    """Earliest deadline first. Jobs that can no longer meet theirs go last."""

    order = staticmethod(due_s)


class Triage(_ByUrgency):
    """Meets as many deadlines as it can, by giving up first the jobs that would cost the most."""

    order = staticmethod(board_time_s)


def serve(
    allotment: Allotment,
    jobs: Iterable[JobView],
    order: Order,
    ahead: Sequence[Pace] = (),
    may_have: MayHave = lambda pace, count: True,
) -> float:
    """Gives each job that can meet its goal the fewest boards that do, in order, and then spreads the rest.

    The jobs `ahead` have what they need already, and get only such spare boards as they `may_have`.
    Returns when a job will next be able to do with fewer.
    """
    needs: list[Need] = []
    unhurried: list[Pace] = []
    late: list[JobView] = []
    past_s = allotment.now_s - rounding_s(allotment.now_s)
    for job in jobs:
        if job.rates and job.due_s < past_s:
            late.append(job)  # Under overload most jobs are, so they are spared the sums.
            continue
        pace = allotment.pace(job)
        if not job.goal:
            unhurried.append(pace)
        elif not pace.is_known:
            allotment.give(job, 1, "to learn its speed")
            unhurried.append(pace)
        elif count := pace.fewest_in_time():
            needs.append((pace, count))
        else:
            late.append(job)
    for pace, count in sorted(needs, key=order):
        if not allotment.give(pace.job, count, "its goal needs them"):
            allotment.give(pace.job, pace.most_within(allotment.reach(pace.job)), "its goal needs more")

    if allotment.free:
        _spread(allotment, [*unhurried, *(pace for pace, _ in needs), *ahead], late, may_have)
    steps_s = (_step_down_s(pace, allotment.count(pace.job), needed) for pace, needed in needs)
    return min(steps_s, default=math.inf)


def _spread(allotment: Allotment, paces: Sequence[Pace], late: Iterable[JobView], may_have: MayHave) -> None:
    """Gives spare boards a step at a time, to the job that wastes the least of them, then has the fewest."""
    steps: list[tuple[float, int, int, int, Pace]] = []
    # Late jobs tie until they have a board, so only the oldest of those without one need be on offer.
    queue = enumerate((pace for pace in map(allotment.pace, late) if pace.counts), len(paces))

    def offer(index: int, pace: Pace) -> None:
        count, weight = allotment.count(pace.job), 1.0 if index < len(paces) else LATE_WEIGHT
        if more := pace.next_above(count):
            heapq.heappush(steps, (-weight * _efficiency(pace, count, more), count, index, more, pace))

    for entry in (*enumerate(paces), *itertools.islice(queue, 1)):
        offer(*entry)
    while steps and allotment.free:
        _, count, index, more, pace = heapq.heappop(steps)
        if index >= len(paces) and not count and (following := next(queue, None)):
            offer(*following)
        if (
            _is_worthwhile(pace, count, more)
            and may_have(pace, more)
            and allotment.give(pace.job, more, "spare boards")
        ):
            offer(index, pace)


def _efficiency(pace: Pace, count: int, more: int) -> float:
    """What each added board does, as a part of what each of the job's first boards does."""
    if not count or not pace.job.rates:
        return 1.0
    first = pace.counts[0]
    return (pace.rate(more) - pace.rate(count)) / (more - count) / (pace.rate(first) / first)


def _is_worthwhile(pace: Pace, count: int, more: int) -> bool:
    # A job of unknown speed may be a few long chunks, and would take twice as long if it waited to find out.
    if not count or more <= pace.held or not pace.change_s or not pace.is_known:
        return True
    return pace.end_s(count) - pace.end_s(more) > WORTHWHILE_CHANGES * pace.change_s


def _step_down_s(pace: Pace, count: int, needed: int) -> float:
    fewer = pace.most_within(needed - 1)
    time_s = pace.step_down_s(count, fewer) if fewer and count >= needed else math.inf
    time_s += rounding_s(time_s)
    return time_s if time_s > pace.now_s else math.inf
