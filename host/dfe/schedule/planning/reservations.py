"""Boards that are kept for a job that goals have held up for too long, so that every job ends."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from dfe.schedule.planning.adjacency import windows
from dfe.schedule.planning.allocation import BoardAllocation
from dfe.schedule.planning.bookings import LaneBookings
from dfe.schedule.planning.long_runs import turn_s
from dfe.schedule.snapshot import BoardView, JobView

MAX_DROPS = 2
"""A job whose chunks have been dropped so often in a row has boards reserved until one ends."""
PATIENCE_TURNS = 2
"""A user who has had no board for so long, while other users have goals, has boards reserved for one job."""

Unserved = Mapping[str, float]
"""For each user who waits without any board, since when."""


class Reservation(NamedTuple):
    """Boards that a job gets ahead of any goal, once the promises that they are booked for are kept."""

    job: JobView
    boards: Sequence[BoardView]
    reason: str


def reserve(allocation: BoardAllocation, unserved: Unserved, bookings: LaneBookings) -> list[Reservation]:
    """The reservations of one decision. Together they have at most half of the boards, or are just one."""
    snapshot, found, taken = allocation.snapshot, list[Reservation](), set[int]()

    for job, reason in _held_up(allocation, unserved, bookings):
        if found and 2 * (len(taken) + (job.neighbours or 1)) > len(snapshot.boards):
            break
        usable = (
            board
            for board in snapshot.boards
            if board.id not in taken and (board.suits(job) if job.chunks_left else _has(job, board))
        )
        cost = partial(_cost, allocation, bookings, job)
        options = windows(usable, job.neighbours or 1, cost)
        ranked = [(sorted(map(cost, window), reverse=True), window) for window in options]
        if ranked and not any(other.job is job for other in found):
            found.append(Reservation(job, min(ranked, key=lambda pair: pair[0])[1], reason))
            taken.update(board.id for board in found[-1].boards)
    return found


def closed_boards(allocation: BoardAllocation, reservations: Sequence[Reservation]) -> dict[int, int]:
    """The boards on which nothing more may be promised, each with the job that it is closed for.

    A promise elsewhere on a hub could take the bandwidth. So all of the hub's boards are closed until the
    job runs, and for longer if it is still dropped.
    """
    closed = {board.id: one.job.id for one in reservations for board in one.boards}
    for job, boards, _ in reservations:
        if not job.chunks_running or job.drops > 2 * MAX_DROPS:
            hubs = {board.hub for board in boards if board.hub}
            closed = {board.id: job.id for board in allocation.snapshot.boards if board.hub in hubs} | closed
    return closed


def still_unserved(allocation: BoardAllocation, before: Unserved) -> Unserved:
    """The users whom a finished decision leaves waiting behind other users' goals."""
    jobs, now_s = allocation.snapshot.jobs, allocation.now_s
    if not allocation.is_among_users and not before and len({job.user for job in jobs.values()}) < 2:
        return before
    with_goals = {job.user for job in jobs.values() if job.goal}
    served = {
        jobs[number].user
        for number, boards in allocation.given.items()
        if any(board.running == number for board in boards)
        or (boards and all(b.running is None for b in boards))
    }
    waiting = (job for job in jobs.values() if job.chunks_left and job.id not in allocation.promised)
    users = {job.user for job in waiting if job.user not in served and with_goals - {job.user}}
    unserved = {user: before.get(user, now_s) for user in sorted(users)}
    for since_s in unserved.values():
        allocation.wake_at(since_s + _patience_s(allocation))
    return unserved


def _held_up(
    allocation: BoardAllocation, unserved: Unserved, bookings: LaneBookings
) -> Iterator[tuple[JobView, str]]:
    jobs = allocation.snapshot.jobs.values()

    def may_run(job: JobView) -> bool:
        if job.id in bookings.plans or not allocation.free.suiting(job):
            return False
        return not allocation.refusal(job, job.neighbours or 1)

    for job in [job for job in jobs if job.drops >= MAX_DROPS]:
        if may_run(job):
            yield job, "it has been interrupted twice, so it now runs before any new job with a goal"
    for user in sorted(unserved, key=unserved.__getitem__):
        if unserved[user] + _patience_s(allocation) > allocation.now_s:
            return
        if first := next(
            (job for job in jobs if job.user == user and job.chunks_left and may_run(job)), None
        ):
            yield first, "its user has waited longest, so it now runs before any new job with a goal"
            return


def _patience_s(allocation: BoardAllocation) -> float:
    return PATIENCE_TURNS * turn_s(allocation.change_s)


def _has(job: JobView, board: BoardView) -> bool:
    return board.running == job.id or bool(job.neighbours and board.job == job.id)


def _cost(
    allocation: BoardAllocation, bookings: LaneBookings, job: JobView, board: BoardView
) -> tuple[float, bool, float]:
    """Until when it is booked, whether it is another's, and how soon the job could start on it."""
    booked_s = lanes[-1].end_s if (lanes := bookings.lanes.get(board.id)) else -math.inf
    if _has(job, board):
        return booked_s, False, 0.0
    return booked_s, True, allocation.runs.wait_s(board) + board.set_up_s(job)
