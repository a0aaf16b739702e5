"""Policy `goal`: promises a deadline if boards can be booked for it, and never gives those away."""

import math
import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from dfe.schedule.allotment import Allotment
from dfe.schedule.deadlines import board_time_s, serve
from dfe.schedule.pace import Pace
from dfe.schedule.plan import Calendar, Plan, boards_now, next_change_s, surplus
from dfe.schedule.policy import Decision, Verdict
from dfe.schedule.snapshot import Snapshot

HISTORY_JOBS = 256
LEAST_EVIDENCE_JOBS = 5


class Arrival(NamedTuple):
    """A job that could have met its deadline on an empty pool."""

    time_s: float
    board_s: float
    window_s: float


@dataclass(frozen=True)
class Books:
    plans: Mapping[int, Plan] = field(default_factory=dict)
    """For each promised job. Together they fit the pool, and each is enough from wherever its job now is."""
    seen: frozenset[int] = frozenset()
    history: tuple[Arrival, ...] = ()


class Promising:
    """Only a job whose rates are given can be promised. All others get what `triage` makes of the rest."""

    def decide(self, snapshot: Snapshot, books: Books | None, /) -> tuple[Decision, Books, float | None]:
        books = books or Books()
        now_s, allotment = snapshot.time_s, Allotment(snapshot)
        paces = {
            number: allotment.pace(job)
            for number, job in snapshot.jobs.items()
            if number in books.plans or number not in books.seen
        }
        plans = {job: plan for job, plan in books.plans.items() if job in paces}
        if len(plans) < len(books.plans):
            plans = _plan_afresh(snapshot, (paces[job] for job in plans)) or plans

        books, verdicts = replace(books, plans=plans), []
        for job, pace in paces.items():
            if job not in books.seen and pace.job.goal and pace.job.rates:
                books, verdict = _admit(snapshot, paces, books, pace)
                verdicts.append(verdict)
        plans = dict(books.plans)

        for job, plan in plans.items():
            allotment.give(paces[job].job, boards_now(plan, now_s), "they are booked for its promise")
        wake_s = serve(
            allotment,
            [job for number, job in snapshot.jobs.items() if number not in plans],
            board_time_s,
            ahead=[paces[job] for job in plans],
            may_have=lambda pace, count: (
                pace.job.id not in plans or _is_safe(plans[pace.job.id], pace, count)
            ),
        )
        wake_s = min([wake_s, *(next_change_s(plan, now_s) for plan in plans.values())])
        decision = replace(allotment.decision(), verdicts=verdicts)
        return decision, replace(books, seen=frozenset(snapshot.jobs)), wake_s if wake_s < math.inf else None


def _admit(snapshot: Snapshot, paces: Mapping[int, Pace], books: Books, new: Pace) -> tuple[Books, Verdict]:
    """Makes room for a new job by planning all again, or else fits it between the plans that stand."""
    job, fewest = new.job, new.fewest_in_time()
    calendar = Calendar(snapshot.time_s, len(snapshot.boards))
    for plan in books.plans.values():
        calendar.book(plan)
    if fewest:
        plans = _plan_afresh(snapshot, [*(paces[other] for other in books.plans), new])
        if not plans and (fitted := calendar.fit(new)):
            plans = {**books.plans, job.id: fitted}
        arrival = Arrival(snapshot.time_s, board_time_s((new, fewest)), job.due_s - snapshot.time_s)
        books = replace(books, history=(*books.history[1 - HISTORY_JOBS :], arrival))
        if plans and _leaves_room(plans, books.history, len(snapshot.boards)):
            return replace(books, plans=plans), Verdict(job.id, True, "promised: its boards are booked")
        if plans:
            return books, Verdict(
                job.id, False, "not promised: it would crowd out the smaller jobs that keep coming"
            )
    earliest_s = calendar.earliest_end_s(new) - job.arrival_s
    return books, Verdict(
        job.id, False, f"not promised: the booked boards leave it an end after {earliest_s:.6g} s"
    )


def _leaves_room(plans: Mapping[int, Plan], history: Sequence[Arrival], boards: int) -> bool:
    """Whether the latest job displaces at most one cheaper job, if those keep coming at their recent rate.

    A promise cannot be taken back, so under overload one large job could cost many small ones.
    """
    now_s, cost_s, window_s = history[-1]
    cheaper = [past for past in history if 0 < past.board_s < cost_s and past.window_s > 0]
    if len(cheaper) < LEAST_EVIDENCE_JOBS:
        return True
    # Jobs that came in one burst say nothing of a rate beyond their own span.
    span_s = max(now_s - history[0].time_s, statistics.fmean(past.window_s for past in cheaper))
    expected_s = sum(past.board_s for past in cheaper) * window_s / span_s
    bookings = (booking for plan in plans.values() for booking in plan)
    booked_s = sum(
        max(min(end_s, now_s + window_s) - max(start_s, now_s), 0.0) * n for start_s, end_s, n in bookings
    )
    displaced_s = min(booked_s + expected_s - boards * window_s, cost_s)
    return displaced_s <= statistics.fmean(past.board_s for past in cheaper)


def _plan_afresh(snapshot: Snapshot, paces: Iterable[Pace]) -> dict[int, Plan] | None:
    """Plans for all of these, earliest deadline first, or None if one does not fit."""
    calendar, plans = Calendar(snapshot.time_s, len(snapshot.boards)), {}
    for pace in sorted(paces, key=lambda pace: pace.job.due_s):
        if not (plan := calendar.fit(pace)):
            return None
        calendar.book(plan)
        plans[pace.job.id] = plan
    return plans


def _is_safe(plan: Plan, pace: Pace, count: int) -> bool:
    """Whether the plan is still enough if the job runs on `count` boards now, and goes back at any moment."""
    booked = boards_now(plan, pace.now_s)
    lost_s = pace.start_s(count) + pace.change_s - pace.start_s(booked)
    return lost_s <= 0 or not booked or surplus(plan, pace) >= lost_s * pace.rate(booked)
