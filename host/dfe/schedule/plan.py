"""Boards set aside over future time, so that promised jobs end by their deadlines."""

import bisect
import math
from collections.abc import Iterator
from typing import NamedTuple

from dfe.schedule.pace import Pace, rounding_s


class Booking(NamedTuple):
    start_s: float
    end_s: float
    boards: int


Plan = tuple[Booking, ...]
"""One job's bookings, in order. Each is on another number of boards than the moment before it."""

CUSHION_CHANGES = 2
"""Where there is room, a plan allows for this many more changes: one onto spare boards and one back."""


def boards_now(plan: Plan, now_s: float) -> int:
    return next((booking.boards for booking in plan if booking.start_s <= now_s < booking.end_s), 0)


def next_change_s(plan: Plan, now_s: float) -> float:
    return next((time_s for booking in plan for time_s in booking[:2] if time_s > now_s), math.inf)


def surplus(plan: Plan, pace: Pace) -> float:
    """How much more work the rest of the plan holds than the job has left."""
    work = 0.0
    for start_s, end_s, boards in plan:
        work += max(end_s - _resumes_s(pace, start_s, boards), 0.0) * pace.rate(boards)
    return work - pace.work_left


def _resumes_s(pace: Pace, start_s: float, boards: int) -> float:
    return pace.start_s(boards) if start_s <= pace.now_s else start_s + pace.change_s


class Calendar:
    """The boards that are not booked, from now on."""

    def __init__(self, now_s: float, boards: int) -> None:
        self._times_s = [now_s, math.inf]
        self._free = [boards, 0]

    def book(self, plan: Plan) -> None:
        for start_s, end_s, boards in plan:
            first = self._cut(start_s)
            for index in range(first, self._cut(end_s)):
                self._free[index] -= boards

    def fit(self, pace: Pace) -> Plan | None:
        """A plan that meets the job's deadline, with the lowest peak that does."""
        fewest = pace.fewest_in_time()
        for peak in (count for count in pace.counts if fewest and count >= fewest):
            if plan := self._fill(pace, peak, pace.work_left, pace.job.due_s):
                cushion = CUSHION_CHANGES * pace.change_s * pace.rate(peak)
                return (cushion and self._fill(pace, peak, pace.work_left + cushion, pace.job.due_s)) or plan
        return None

    def earliest_end_s(self, pace: Pace) -> float:
        plans = (self._fill(pace, peak, pace.work_left, math.inf) for peak in pace.counts)
        return min((plan[-1].end_s for plan in plans if plan), default=math.inf)

    def _fill(self, pace: Pace, peak: int, work: float, due_s: float) -> Plan | None:
        """Takes what is free, up to `peak` boards, until the work is done."""
        plan: list[Booking] = []
        for start_s, end_s, boards in self._stretches(pace, peak):
            resumes_s, rate = _resumes_s(pace, start_s, boards), pace.rate(boards)
            if start_s > due_s:
                break
            if not boards or resumes_s >= end_s:
                continue
            done_s = resumes_s + work / rate
            if done_s <= end_s:
                # Booked a moment longer, so that rounding cannot leave a crumb of work without boards.
                booking = Booking(start_s, min(done_s + rounding_s(done_s), end_s), boards)
                return (*plan, booking) if done_s <= due_s else None
            plan.append(Booking(start_s, end_s, boards))
            work -= (end_s - resumes_s) * rate
        return None

    def _stretches(self, pace: Pace, peak: int) -> Iterator[Booking]:
        start_s, boards = self._times_s[0], pace.most_within(min(peak, self._free[0]))
        for time_s, free in zip(self._times_s, self._free, strict=True):
            if (usable := peak if free >= peak else pace.most_within(free)) != boards:
                yield Booking(start_s, time_s, boards)
                start_s, boards = time_s, usable

    def _cut(self, time_s: float) -> int:
        """The index of the stretch that starts at this time, or now if that is past."""
        index = bisect.bisect_left(self._times_s, time_s)
        if index and self._times_s[index] != time_s:
            self._times_s.insert(index, time_s)
            self._free.insert(index, self._free[index - 1])
        return index
