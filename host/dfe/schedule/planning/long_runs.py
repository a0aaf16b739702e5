"""Long runs: chunks and leases that keep a board for more than a turn, and how many a user may have."""

import math
from collections import Counter, defaultdict
from collections.abc import Container, Iterable
from functools import cached_property

from dfe.schedule.snapshot import BoardView, JobView, Snapshot

TURN_RELOADS = 10
"""With more jobs than boards, a turn lasts this many reloads, which bounds the time lost to them."""
SHORTEST_TURN_S = 1.0


def turn_s(reload_s: float) -> float:
    """How long a job keeps a board while others wait for one."""
    return max(TURN_RELOADS * reload_s, SHORTEST_TURN_S)


class LongRuns:
    """The long runs that a snapshot's boards have in hand."""

    def __init__(self, snapshot: Snapshot, length_s: float) -> None:
        self._snapshot, self._length_s = snapshot, length_s

    def is_long(self, job: JobView) -> bool:
        """Whether its chunks will be. One that is not measured goes by its user's runs of its kernel."""
        if job.is_lease or _chunk_s(job) >= self._length_s:
            return True
        return not job.speeds and job.kernel in self._long_kernels

    def job_on(self, board: BoardView) -> JobView | None:
        """The job whose chunk it has in hand."""
        job = None if board.running is None else self._snapshot.jobs.get(board.running)
        return None if not job or job.rates else job

    def wait_s(self, board: BoardView) -> float:
        """Until its load or its chunk should end. One that is overdue is taken to last as long again."""
        job, left_s = self.job_on(board), board.began_s - self._snapshot.time_s
        return abs(left_s + _chunk_s(job)) if job else max(left_s, 0.0)

    def long_from_s(self, board: BoardView) -> float:
        """From when the chunk in hand counts as long, if it has not ended."""
        if not (job := self.job_on(board)):
            return math.inf
        return -math.inf if _chunk_s(job) >= self._length_s else board.began_s + self._length_s

    def has_long(self, board: BoardView) -> bool:
        return self.long_from_s(board) <= self._snapshot.time_s

    @cached_property
    def by_user(self) -> dict[str, list[BoardView]]:
        """The boards of each user's long runs, oldest first."""
        found = defaultdict(list)
        for board in sorted(filter(self.has_long, self._snapshot.boards), key=lambda board: board.began_s):
            found[self._snapshot.jobs[board.running or 0].user].append(board)
        return dict(found)

    def gives_way(self, board: BoardView, job: JobView, promised: Container[int]) -> bool:
        """Whether the run on it is dropped if the job gets the board. Its user must hold two boards more."""
        if not (other := self.job_on(board)) or other.quota is None or other.id in promised:
            return False
        return board.id in self.surplus and self._held(other.user) >= self._held(job.user) + 2

    def blocks(self, board: BoardView, job: JobView, promised: Container[int], *, has_board: bool) -> bool:
        """Whether the job should not wait for a long run on this board. One of several boards has no choice.

        After a job's last chunk the board falls idle, and is given then. Behind another user's run, only a
        job that is at work elsewhere waits, or one that no other board suits.
        """
        if (job.neighbours or 1) > 1 or not self.has_long(board) or self.gives_way(board, job, promised):
            return False
        if not (other := self.job_on(board)) or not other.chunks_left:
            return True
        if other.user == job.user or has_board:
            return False
        suiting = (one for one in self._snapshot.boards if one.suits(job))
        return any(not self.has_long(one) or self.gives_way(one, job, promised) for one in suiting)

    @cached_property
    def surplus(self) -> frozenset[int]:
        """The boards of long runs that may be dropped for another user.

        They are the latest of a user who is over quota. If every board has a long run, it is the latest
        of the user who holds most, unless that is their only one.
        """
        jobs, leased, over = self._snapshot.jobs, self._snapshot.leased, list[BoardView]()
        limited = {}
        for user, boards in self.by_user.items():
            latest = jobs[boards[-1].running or 0]
            if latest.quota is not None:
                over += boards[max(_limit(latest) - leased.get(user, 0), 0) :]
                limited[user] = self._held(user)
        is_full = sum(map(len, self.by_user.values())) == len(self._snapshot.boards)
        if is_full and not over and max(limited.values(), default=0) > 1:
            over = self.by_user[max(limited, key=limited.__getitem__)][-1:]
        return frozenset(board.id for board in over)

    @cached_property
    def _long_kernels(self) -> set[str]:
        jobs = (self.job_on(board) for boards in self.by_user.values() for board in boards)
        return {job.kernel for job in jobs if job}

    def _held(self, user: str) -> int:
        return len(self.by_user.get(user, ())) + self._snapshot.leased.get(user, 0)


class Holdings:
    """The boards that each user holds for leases, long runs and promises, as one decision adds to them."""

    def __init__(self, snapshot: Snapshot, runs: LongRuns, booked: Iterable[tuple[JobView, int]]) -> None:
        """`booked` has the jobs whose boards count however short their chunks are, with how many each has."""
        in_hand = (board for boards in runs.by_user.values() for board in boards)
        self._least = Counter(board.running or 0 for board in in_hand if board.id not in runs.surplus)
        for job, count in booked:
            self._least[job.id] = max(self._least[job.id], count)
        self._by_job = self._least.copy()
        self._by_user = Counter(snapshot.leased)
        for number, count in self._least.items():
            self._by_user[snapshot.jobs[number].user] += count
        self._boards = len(snapshot.boards) + sum(snapshot.leased.values())

    def note(self, job: JobView, count: int) -> None:
        """A job of long runs has been given so many boards."""
        count = max(count, self._least[job.id])
        self._by_user[job.user] += count - self._by_job[job.id]
        self._by_job[job.id] = count

    def refusal(self, job: JobView, count: int) -> str:
        """Why a job of long runs may not have so many boards. Empty if it may."""
        own, more = self._by_user[job.user], count - self._by_job[job.id]
        if job.quota is None or more <= 0 or own + more == 1:
            return ""
        if own + more > _limit(job):
            return "it waits for its user's other leases, long runs and promised jobs, which fill the quota"
        held = self._by_user.total()
        if held > own and self._boards - held - more < max(own, 1):
            return "it waits for a lease or a long run to end, so that some boards are left for other users"
        return ""


def _chunk_s(job: JobView) -> float:
    known_s = min(job.speeds.values()).chunk_s if job.speeds else job.least_chunk_s
    return max(known_s, job.dropped_after_s)


def _limit(job: JobView) -> int:
    """Its user's quota, or what the job cannot run without."""
    return max(job.quota or 0, job.neighbours or 1)
