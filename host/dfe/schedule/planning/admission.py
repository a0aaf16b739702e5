"""Admission control. A promise cannot be taken back, so one large job could cost many small ones."""

import math
from typing import NamedTuple

from dfe.schedule.planning.bookings import LaneBookings
from dfe.schedule.planning.lanes import booked_time_s

HISTORY_JOBS = 256
MIN_EVIDENCE_JOBS = 5
OVERHEAD = 1.5
"""A job is taken to hold this times the boards that it needs on average, since no schedule packs them all."""


class FeasibleArrival(NamedTuple):
    """A job that could have met its goal on an empty pool."""

    time_s: float
    board_s: float
    window_s: float
    boards: float
    """What it needs on average."""


class ArrivalHistory(NamedTuple):
    """The latest feasible arrivals, oldest first."""

    arrivals: tuple[FeasibleArrival, ...] = ()
    boards: float = 0.0
    """What they need together."""

    def after(self, time_s: float, board_s: float, window_s: float) -> "ArrivalHistory":
        """With one more arrival."""
        boards = board_s / window_s if window_s > 0 and board_s < math.inf else 0.0
        kept, total = self.arrivals, self.boards + boards
        if len(kept) == HISTORY_JOBS:
            kept, total = kept[1:], total - kept[0].boards
        return ArrivalHistory((*kept, FeasibleArrival(time_s, board_s, window_s, boards)), total)


def leaves_room(bookings: LaneBookings, history: ArrivalHistory, boards: int) -> bool:
    """Whether the latest job displaces at most one cheaper job, if those keep coming as they did.

    The cheaper jobs are replayed on the boards that are not booked, so their bursts count too.
    """
    now_s, cost_s, window_s, own = history.arrivals[-1]
    if not own:
        return True
    least_room = boards - min(len(bookings.lanes), bookings.total_s / window_s)
    if OVERHEAD * history.boards <= least_room:
        return True
    cheaper = [past for past in history.arrivals if past.board_s < cost_s and past.boards]
    if len(cheaper) < MIN_EVIDENCE_JOBS:
        return True
    _, work_s, windows_s, peak = map(sum, zip(*cheaper, strict=True))
    if OVERHEAD * peak <= least_room:
        return True
    room = boards - booked_time_s(bookings.plans, now_s, now_s + window_s) / window_s
    if OVERHEAD * peak <= room:
        return True
    # Jobs that came in one burst say nothing of a rate beyond their own span.
    span_s = max(now_s - history.arrivals[0].time_s, windows_s / len(cheaper))
    displaced_s = _lacking_s(cheaper, room, own) * window_s / span_s
    return min(displaced_s, cost_s) <= work_s / len(cheaper)


def _lacking_s(arrivals: list[FeasibleArrival], room: float, most: float) -> float:
    """The board time that these jobs would have lacked on `room` boards, counting up to `most` at a time."""
    changes = [(time_s, boards) for time_s, _, _, boards in arrivals]
    changes += [(time_s + window_s, -boards) for time_s, _, window_s, boards in arrivals]
    changes.sort()
    lacking_s, since_s, excess = 0.0, changes[0][0], -max(room, 0.0)
    for time_s, boards in changes:
        if excess > 0:
            lacking_s += (excess if excess < most else most) * (time_s - since_s)
        since_s, excess = time_s, excess + OVERHEAD * boards
    return lacking_s
