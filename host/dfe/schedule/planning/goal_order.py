"""The order in which jobs get the boards that their goals need."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from dfe.schedule.planning.allocation import BoardAllocation
from dfe.schedule.planning.finish_times import FinishTimeModel, rounding_s

OVERBOOKING = 1.3
"""The jobs that triage favours need up to this times the boards, since some end early and leave theirs."""

Need = tuple[FinishTimeModel, int]
"""A job that can still meet its goal, and a number of boards: at first, the fewest on which it does."""
Order = Callable[[BoardAllocation, Sequence[Need]], Iterable[Need]]


def by_triage(allocation: BoardAllocation, needs: Sequence[Need]) -> Iterator[Need]:
    """The order of `triage`: the cheapest jobs that about fill the pool, most urgent first, then the others.

    A job that can put off its last step of boards comes twice: in its place without it, and at the end.
    """
    costed = sorted(
        ((pace.least_board_time_s(count), pace, count) for pace, count in needs), key=lambda one: one[0]
    )
    urgencies = list(_favoured(allocation, costed))
    places = [*sorted(range(len(urgencies)), key=urgencies.__getitem__), *range(len(urgencies), len(costed))]
    put_off = []
    for _, pace, count in map(costed.__getitem__, places):
        if (until_s := pace.put_off_s(count)) <= allocation.now_s:
            yield pace, count
            continue
        allocation.wake_at(until_s)
        put_off.append((pace, count))
        if fewer := pace.most_within(count - 1):
            yield pace, fewer
    yield from put_off


def _favoured(
    allocation: BoardAllocation, costed: Sequence[tuple[float, FinishTimeModel, int]]
) -> Iterator[float]:
    """The urgency of each of the first jobs, lowest first, until their mean needs overbook some boards.

    Urgency is the time left. That counts for more where the job could use many boards to catch up.
    """
    total, by_wants, by_user = 0.0, defaultdict[object, float](float), defaultdict[str, float](float)
    for cost_s, pace, count in costed:
        job, left_s = pace.job, max(pace.job.due_s - pace.now_s, rounding_s(pace.now_s))
        share = cost_s / left_s / OVERBOOKING
        total += share
        by_wants[job.wants] += share
        by_user[job.user] += share
        if total > len(allocation.open) or (job.quota is not None and by_user[job.user] > job.quota):
            return
        if not job.rates and by_wants[job.wants] > allocation.free.suiting(job):
            return
        soonest_s = pace.run_s(max(pace.counts[-1], count))
        yield left_s * (cost_s / soonest_s if soonest_s else 1.0) ** (1 / 3)
