"""Yardsticks that start jobs in order of arrival, and never resize or stop one."""

import math

from dfe.schedule.allotment import Allotment
from dfe.schedule.pace import Pace
from dfe.schedule.policy import Decision
from dfe.schedule.snapshot import Snapshot


class Fifo:
    """The whole pool is one node. The oldest job has it, and uses as much of it as makes it faster."""

    def decide(self, snapshot: Snapshot, state: None, /) -> tuple[Decision, None, None]:
        allotment = Allotment(snapshot)
        for job in snapshot.jobs.values():
            if allotment.give(job, max(allotment.pace(job).counts, default=0), "first in the queue"):
                break
        return allotment.decision(), None, None


class Backfill:
    """EASY backfill: a job may start out of turn if that cannot delay the first one that waits."""

    def decide(self, snapshot: Snapshot, state: None, /) -> tuple[Decision, None, None]:
        allotment = Allotment(snapshot)
        ends: list[tuple[float, int]] = []

        def start(pace: Pace, reason: str) -> bool:
            count = _asked(pace)
            if has_started := allotment.give(pace.job, count, reason):
                ends.append((_expected_end_s(pace, count), count))
            return has_started

        for job in allotment.holders:
            start(allotment.pace(job), "it has started")
        waiting = (allotment.pace(job) for job in snapshot.jobs.values() if not allotment.count(job))
        head = next((pace for pace in waiting if pace.counts and not start(pace, "first in the queue")), None)
        if head:
            reserved_s, extra = _reservation(ends, allotment.free - _asked(head))
            while allotment.free and (pace := next(waiting, None)):
                count = _asked(pace)
                if _expected_end_s(pace, count) <= reserved_s < math.inf:
                    start(pace, "it ends before the first in the queue can start")
                elif count <= extra and start(pace, "the first in the queue does not need these boards"):
                    extra -= count
        return allotment.decision(), None, None


def _asked(pace: Pace) -> int:
    """What the user asked for, or the nearest that job and pool allow. With no request, all it can use."""
    job, fastest = pace.job, max(pace.counts, default=0)
    if job.boards_asked is None or not job.rates:
        return fastest
    allowed = [count for count in job.rates if count <= pace.most]
    return max((count for count in allowed if count <= job.boards_asked), default=min(allowed, default=0))


def _expected_end_s(pace: Pace, count: int) -> float:
    """By the user's estimate, where there is one. A job that has outrun it is expected to end at once."""
    job = pace.job
    if job.estimate_s is None:
        return pace.end_s(count)
    return pace.start_s(count) + max(job.estimate_s - job.board_s / count, 0.0)


def _reservation(ends: list[tuple[float, int]], surplus: int) -> tuple[float, int]:
    """When enough jobs have ended to make up a negative surplus of boards, and the surplus then."""
    time_s = 0.0
    for end_s, count in sorted(ends):
        if surplus >= 0 and end_s > time_s:
            break
        time_s, surplus = end_s, surplus + count
    return time_s, surplus
