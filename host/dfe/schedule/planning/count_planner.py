"""Plans for traced jobs, whose boards work as one: so many boards, whichever they are, from time to time."""

import bisect
import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, cast

from dfe.schedule.planning.allocation import BoardAllocation
from dfe.schedule.planning.finish_times import FinishTimeModel, TracedFinishTime, rounding_s
from dfe.schedule.planning.planner import MAX_MOVED, Plans
from dfe.schedule.planning.spare_boards import MayHave
from dfe.schedule.snapshot import Goal, JobView


class CountReservation(NamedTuple):
    """A number of boards, reserved over a span of time."""

    start_s: float
    end_s: float
    boards: int


Plan = tuple[CountReservation, ...]
"""One job's bookings, in order. Each is on another number of boards than the moment before it."""

CUSHION_CHANGES = 2
"""Where there is room, a plan allows for this many more changes: one onto spare boards and one back."""


class CountPlanner:
    """The `ReservationPlanner` for traced jobs.

    A trace's rates are exact and its boards never fail, so a plan that was enough stays enough.
    """

    def __init__(self, allocation: BoardAllocation) -> None:
        self._allocation = allocation

    def review(self, plans: Plans[CountReservation]) -> tuple[Plans[CountReservation], dict[int, bool]]:
        """When a job ends, the others move up, and those that are ahead give back what they do not need."""
        jobs = self._allocation.snapshot.jobs
        kept = {number: plan for number, plan in plans.items() if number in jobs}
        if len(kept) == len(plans) or len(kept) > MAX_MOVED:
            return kept, {}
        in_order = sorted((jobs[number] for number in kept), key=lambda job: job.due_s)
        return self.extend({}, in_order) or kept, {}

    def can_judge(self, plans: Plans[CountReservation], job: JobView) -> bool:
        return True

    def extend(
        self, plans: Plans[CountReservation], jobs: Sequence[JobView], *, margins: bool = True
    ) -> Plans[CountReservation] | None:
        calendar, extended = self._calendar(plans), dict(plans)
        for job in jobs:
            if not (plan := calendar.fit(self._pace(job))):
                return None
            calendar.book(plan)
            extended[job.id] = plan
        return extended

    def offer(self, plans: Plans[CountReservation], job: JobView) -> Goal | None:
        return Goal(self._calendar(plans).earliest_end_s(self._pace(job)) - job.arrival_s)

    def make_way(self, plans: Plans[CountReservation], job: JobView) -> None:
        """A traced job waits for a gap: stopping the others would cost each of them two pauses."""

    def grant(self, plans: Plans[CountReservation]) -> MayHave:
        allocation, now_s = self._allocation, self._allocation.now_s
        booked = {}
        for number, plan in plans.items():
            for start_s, end_s, boards in plan:
                if now_s < start_s:
                    allocation.wake_at(start_s)
                    break
                if now_s < end_s:
                    booked[number] = boards
                    allocation.give(
                        allocation.snapshot.jobs[number], boards, "they are booked for its promise"
                    )
                    allocation.wake_at(end_s)
                    break

        def is_safe(pace: FinishTimeModel, count: int) -> bool:
            """Whether its plan is still enough if it runs on `count` boards, and goes back at any moment."""
            if not (boards := booked.get(pace.job.id)):
                return True
            traced = self._pace(pace.job)
            lost_s = pace.start_s(count) + pace.change_s - pace.start_s(boards)
            return lost_s <= 0 or _surplus(plans[pace.job.id], traced) >= lost_s * traced.rate(boards)

        return is_safe

    def _pace(self, job: JobView) -> TracedFinishTime:
        return cast(TracedFinishTime, self._allocation.pace(job))

    def _calendar(self, plans: Plans[CountReservation]) -> "_FreeBoardProfile":
        bookings = (booking for plan in plans.values() for booking in plan)
        return _FreeBoardProfile(self._allocation.now_s, len(self._allocation.snapshot.boards), bookings)


def _surplus(plan: Plan, pace: TracedFinishTime) -> float:
    """How much more work the rest of the plan holds than the job has left."""
    work = 0.0
    for start_s, end_s, boards in plan:
        work += max(end_s - _resumes_s(pace, start_s, boards), 0.0) * pace.rate(boards)
    return work - pace.work_left


def _resumes_s(pace: TracedFinishTime, start_s: float, boards: int) -> float:
    return pace.start_s(boards) if start_s <= pace.now_s else start_s + pace.change_s


class _FreeBoardProfile:
    """The boards that are not booked, from now on."""

    def __init__(self, now_s: float, boards: int, bookings: Iterable[CountReservation]) -> None:
        changes = defaultdict(int, {now_s: boards})
        for start_s, end_s, count in bookings:
            if end_s > now_s:
                changes[start_s if start_s > now_s else now_s] -= count
                changes[end_s] += count
        self._times_s = [*sorted(changes), math.inf]
        self._free = [*itertools.accumulate(map(changes.__getitem__, self._times_s[:-1])), 0]

    def book(self, plan: Plan) -> None:
        for start_s, end_s, boards in plan:
            first = self._cut(start_s)
            for index in range(first, self._cut(end_s)):
                self._free[index] -= boards

    def fit(self, pace: TracedFinishTime) -> Plan | None:
        """A plan that meets the job's deadline, with the lowest peak that does."""
        fewest = pace.fewest_in_time()
        for peak in (count for count in pace.counts if fewest and count >= fewest):
            if plan := self._fill(pace, peak, pace.work_left, pace.job.due_s):
                cushion = CUSHION_CHANGES * pace.change_s * pace.rate(peak)
                return (cushion and self._fill(pace, peak, pace.work_left + cushion, pace.job.due_s)) or plan
        return None

    def earliest_end_s(self, pace: TracedFinishTime) -> float:
        plans = (self._fill(pace, peak, pace.work_left, math.inf) for peak in pace.counts)
        return min((plan[-1].end_s for plan in plans if plan), default=math.inf)

    def _fill(self, pace: TracedFinishTime, peak: int, work: float, due_s: float) -> Plan | None:
        """Takes what is free, up to `peak` boards, until the work is done."""
        plan: list[CountReservation] = []
        for start_s, end_s, boards in self._stretches(pace, peak):
            resumes_s, rate = _resumes_s(pace, start_s, boards), pace.rate(boards)
            if start_s > due_s:
                break
            if not boards or resumes_s >= end_s:
                continue
            done_s = resumes_s + work / rate
            if done_s <= end_s:
                # Booked a moment longer, so that rounding cannot leave a crumb of work without boards.
                booking = CountReservation(start_s, min(done_s + rounding_s(done_s), end_s), boards)
                return (*plan, booking) if done_s <= due_s else None
            plan.append(CountReservation(start_s, end_s, boards))
            work -= (end_s - resumes_s) * rate
        return None

    def _stretches(self, pace: TracedFinishTime, peak: int) -> Iterator[CountReservation]:
        start_s, boards = self._times_s[0], pace.most_within(min(peak, self._free[0]))
        for time_s, free in zip(self._times_s, self._free, strict=True):
            if (usable := peak if free >= peak else pace.most_within(free)) != boards:
                yield CountReservation(start_s, time_s, boards)
                start_s, boards = time_s, usable

    def _cut(self, time_s: float) -> int:
        """The index of the stretch that starts at this time, or now if that is past."""
        index = bisect.bisect_left(self._times_s, time_s)
        if index and self._times_s[index] != time_s:
            self._times_s.insert(index, time_s)
            self._free.insert(index, self._free[index - 1])
        return index
