"""Shares the boards that no goal needs among users, however many jobs each has."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import NamedTuple

from dfe.schedule.planning.allocation import BoardAllocation
from dfe.schedule.planning.long_runs import turn_s
from dfe.schedule.planning.reservations import Unserved
from dfe.schedule.planning.spare_boards import FirstBoardQueue, MayHave, Turns, growth, start
from dfe.schedule.snapshot import JobView

MEMORY_TURNS = 2
"""Nobody is owed more than a board for so many turns."""


@dataclass(frozen=True)
class UserRoundRobin:
    """One turn among users. It settles who has a board more, when they cannot all have as many."""

    ends_s: float
    time_s: float
    boards: Mapping[str, int]
    """What each was given at `time_s`. A user of small jobs often holds none just when a decision falls."""
    used_s: Mapping[str, float]
    """Board time until then. Only the differences count."""


class UserShares(NamedTuple):
    """The state of fair sharing among users, from one decision to the next."""

    turns: Turns = MappingProxyType({})
    round: UserRoundRobin | None = None
    unserved: Unserved = MappingProxyType({})


def share(
    allocation: BoardAllocation,
    jobs: Sequence[JobView],
    shares: UserShares,
    reason: str,
    may_have: MayHave | None = None,
) -> UserShares:
    """Gives jobs of chunks their first boards. With several users it gives further ones too.

    Each board then goes to the user who has fewest, and on to a job as if that user were alone.
    """
    if len({job.user for job in jobs}) < 2:
        waiting = _waiting(allocation, jobs)
        return UserShares(start(allocation, waiting, shares.turns, reason) if waiting else shares.turns)

    allocation.is_among_users = True
    by_user = defaultdict(list)
    for job in jobs:
        by_user[job.user].append(job)
    now = _brought_up(allocation, shares.round, by_user)
    lines = {
        user: FirstBoardQueue(allocation, _waiting(allocation, own), shares.turns)
        for user, own in by_user.items()
    }

    def steps(user: str) -> Iterator[int]:
        yield from lines[user].serve(reason)
        yield from growth(allocation, by_user[user], reason, may_have=may_have)

    # A user who has a board keeps it to the end of the round, against any who would only be as well off.
    heap = [
        (0, not now.boards.get(user), now.used_s[user], rank, user, steps(user))
        for rank, user in enumerate(by_user)
    ]
    heapq.heapify(heap)
    boards: dict[str, int] = {}
    while heap:
        count, _, used_s, rank, user, rest = heapq.heappop(heap)
        if gained := next(rest, 0):
            boards[user] = count = count + gained
            heapq.heappush(heap, (count, now.boards.get(user, 0) <= count, used_s, rank, user, rest))
    if boards and (len(boards) < len(by_user) or len(set(boards.values())) > 1):
        allocation.wake_at(now.ends_s)
    turns = {number: time_s for number, time_s in shares.turns.items() if number in allocation.snapshot.jobs}
    for line in lines.values():
        if ended := line.turns_ended():
            turns |= ended
            allocation.wake_at(allocation.now_s + turn_s(allocation.change_s))
    return UserShares(turns, UserRoundRobin(now.ends_s, now.time_s, boards, now.used_s))


def _waiting(allocation: BoardAllocation, jobs: Sequence[JobView]) -> list[JobView]:
    return [job for job in jobs if not job.rates and not allocation.given.get(job.id)]


def _brought_up(
    allocation: BoardAllocation, last: UserRoundRobin | None, users: Mapping[str, object]
) -> UserRoundRobin:
    """The round as it stands now, or the next. A newcomer counts as having had least."""
    now_s, length_s = allocation.now_s, turn_s(allocation.change_s)
    if not last:
        jobs = allocation.snapshot.jobs
        held = Counter(jobs[number].user for number, boards in allocation.held.items() for _ in boards)
        return UserRoundRobin(now_s + length_s, now_s, held, dict.fromkeys(users, 0.0))
    used_s = {user: s + last.boards.get(user, 0) * (now_s - last.time_s) for user, s in last.used_s.items()}
    ends_s, boards = last.ends_s, last.boards
    if now_s >= ends_s:
        ends_s, boards = now_s + length_s, {}
        used_s = {user: time_s for user, time_s in used_s.items() if user in users}
        floor_s = max(used_s.values(), default=0.0) - MEMORY_TURNS * length_s
        used_s = {user: max(time_s - floor_s, 0.0) for user, time_s in used_s.items()}
    min_s = min((used_s[user] for user in users if user in used_s), default=0.0)
    return UserRoundRobin(ends_s, now_s, boards, dict.fromkeys(users, min_s - length_s / 2) | used_s)
