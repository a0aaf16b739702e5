"""Admission control. A promise cannot be taken back, so one large job could cost many small ones."""

from collections.abc import Sequence
from typing import NamedTuple

from dfe.schedule.planning.lanes import Plans, booked_time_s

HISTORY_JOBS = 256
MIN_EVIDENCE_JOBS = 5


class FeasibleArrival(NamedTuple):
    """A job that could have met its goal on an empty pool."""

    time_s: float
    board_s: float
    window_s: float


def leaves_room(plans: Plans, history: Sequence[FeasibleArrival], boards: int) -> bool:
    """Whether the latest job displaces at most one cheaper job, if those keep coming at their recent rate."""
    now_s, cost_s, window_s = history[-1]
    cheaper = [past for past in history if 0 < past[1] < cost_s and past[2] > 0]
    if len(cheaper) < MIN_EVIDENCE_JOBS:
        return True
    _, work_s, windows_s = map(sum, zip(*cheaper, strict=True))
    # Jobs that came in one burst say nothing of a rate beyond their own span.
    span_s = max(now_s - history[0].time_s, windows_s / len(cheaper))
    booked_s = booked_time_s(plans, now_s, now_s + window_s)
    displaced_s = min(booked_s + work_s * window_s / span_s - boards * window_s, cost_s)
    return displaced_s <= work_s / len(cheaper)
