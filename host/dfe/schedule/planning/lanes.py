"""Lanes, each one board reserved for one job, and the work that they yield."""

import math
from collections.abc import Container, Mapping
from typing import NamedTuple

from dfe.schedule.planning.hub_load import demand
from dfe.schedule.snapshot import BoardView, ChunkSpeed, JobView, Snapshot

BOOKABLE_BANDWIDTH = 0.9
"""Of a hub's. The rest is for errors in the estimates, and for jobs that need little."""
OVERRUN = 2
"""A promised job's chunk is waited for, even on another's board, up to this times its usual time."""
TRACED_SPEED = ChunkSpeed(1e-9)
"""A traced job can stop at any moment, as if its chunks were this short."""


class BoardLane(NamedTuple):
    """One board, reserved for one job over a span of time."""

    board: int
    job: int
    kernel: str
    granted_s: float
    """From when the job has the board, once all earlier lanes are over. Nobody else may start a load then."""
    start_s: float
    """When any other job's chunk is dropped."""
    end_s: float
    is_warm: bool = False
    """Whether it counts on the kernel that the lane before it leaves loaded."""
    bandwidth: float = 0.0


Plans = Mapping[int, tuple[BoardLane, ...]]
"""The lanes of each promised job. Together they fit the pool."""


def booked_time_s(plans: Plans, from_s: float, until_s: float = math.inf) -> float:
    """The board time that is booked between two times."""
    booked_s = 0.0
    for plan in plans.values():
        for lane in plan:
            start_s, end_s = lane.start_s, lane.end_s
            if start_s < until_s and end_s > from_s:
                booked_s += (end_s if end_s < until_s else until_s) - (
                    start_s if start_s > from_s else from_s
                )
    return booked_s


def speed_on(job: JobView, board: BoardView, *, margins: bool = True) -> ChunkSpeed | None:
    """A job's speed on a board, as far as the board's hub could be booked to feed it."""
    speed = TRACED_SPEED if job.rates else job.speeds.get(board.target)
    if speed and not margins:
        speed = ChunkSpeed(speed.chunk_s)
    if speed and board.hub and (bandwidth := bandwidth_on(job, board)):
        stretch = demand(job, board) / bandwidth
        return ChunkSpeed(*(part_s * stretch for part_s in speed))
    return speed


def bandwidth_on(job: JobView, board: BoardView) -> float:
    """The bytes a second that a job's lane on this board books on its hub."""
    if not board.hub:
        return 0.0
    return min(demand(job, board), BOOKABLE_BANDWIDTH * board.hub.bandwidth / (job.neighbours or 1))


class BoardAvailability:
    """When a board can be had, given what it is doing now."""

    def __init__(self, snapshot: Snapshot, promised: Container[int]) -> None:
        self._now_s = snapshot.time_s
        self._jobs = snapshot.jobs
        self._promised = promised

    def is_promised(self, board: BoardView) -> bool:
        """Whether the chunk in hand is a promised job's."""
        return board.running in self._promised

    def chunk_ends_s(self, board: BoardView) -> float:
        """At the latest. Infinite if nobody knows."""
        job = None if board.running is None else self._jobs.get(board.running)
        if not job or job.rates:
            return max(self._now_s, board.began_s)
        if not (speed := speed_on(job, board)):
            return math.inf
        if (ends_s := board.began_s + speed.time_s(1)) > self._now_s:
            return ends_s
        ends_s = board.began_s + OVERRUN * speed.time_s(1)
        return ends_s if ends_s > self._now_s else math.inf

    def soonest_s(self, board: BoardView) -> float:
        """If the chunk in hand is dropped, where it may be. A load is never cut short."""
        if board.running in self._promised and (ends_s := self.chunk_ends_s(board)) < math.inf:
            return ends_s
        return max(self._now_s, board.began_s)

    def ready_s(self, job: JobView, board: BoardView, speed: ChunkSpeed, start_s: float) -> float:
        """When the job can begin a chunk that it has not begun, if the board is its own from `start_s`."""
        if board.running == job.id:
            return max(board.began_s + speed.chunk_s + speed.doubt_s, self._now_s)
        # A load goes on to its end, even if the job that it was for has lost the board.
        free_s = max(self._now_s, board.began_s)
        if board.running is not None:
            free_s = max(min(start_s, self.chunk_ends_s(board)), self.soonest_s(board))
        return free_s + board.set_up_s(job)
