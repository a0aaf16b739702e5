"""Policy `fair`: an equal share of the boards for each job, whatever its goal."""

import heapq
import math
from collections import Counter
from collections.abc import Mapping

from dfe.schedule.allotment import Allotment
from dfe.schedule.policy import Decision, Move
from dfe.schedule.snapshot import BoardView, JobView, Snapshot

TURN_RELOADS = 10
"""With more jobs than boards, a turn lasts this many reloads, which bounds the time lost to them."""
SHORTEST_TURN_S = 1.0

Served = Mapping[int, float]
"""When each job last had a board."""


class Fair:
    def decide(self, snapshot: Snapshot, served: Served | None, /) -> tuple[Decision, Served, float | None]:
        if any(job.rates for job in snapshot.jobs.values()):
            return _equal_counts(snapshot), {}, None
        division = _Division(snapshot, served or {})
        division.give_free_boards()
        while division.take_one_board():
            division.give_free_boards()
        wake_s = division.wake_s if snapshot.time_s < division.wake_s < math.inf else None
        return Decision(division.moves()), division.served, wake_s


def _equal_counts(snapshot: Snapshot) -> Decision:
    """For jobs that can use only some numbers of boards: the oldest of the poorest takes its next step."""
    allotment = Allotment(snapshot)
    poorest = [(0, age, job) for age, job in enumerate(snapshot.jobs.values())]
    while poorest and allotment.free:
        count, age, job = heapq.heappop(poorest)
        more = allotment.pace(job).next_above(count)
        if more and allotment.give(job, more, "equal shares"):
            heapq.heappush(poorest, (more, age, job))
    return allotment.decision()


class _Division:
    """Starts from what each board is running, so a grant that has yet to take effect may be revised."""

    def __init__(self, snapshot: Snapshot, served: Served) -> None:
        self._now_s = snapshot.time_s
        self._jobs = snapshot.jobs
        # Boards that are ready at once go first, then those that the fewest jobs depend on, then blank ones.
        self._boards = sorted(
            snapshot.boards, key=lambda b: (b.running is not None, len(b.tags), b.image is not None)
        )
        self._owners: dict[int, JobView] = {}
        self._since_s: dict[int, float] = {}
        for board in self._boards:
            if board.running is not None and (job := self._jobs.get(board.running)):
                self._owners[board.id] = job
                self._since_s[job.id] = min(board.since_s, self._since_s.get(job.id, math.inf))
        self._shares = Counter(job.id for job in self._owners.values())
        self._awaited: Counter[int] = Counter()
        """Of each job's share, the boards that have yet to take a chunk of it."""
        self._reasons: dict[int, str] = {}
        self.served = {job: time_s for job, time_s in served.items() if job in self._jobs}
        self.served |= dict.fromkeys(self._shares, self._now_s)
        self.wake_s = math.inf

    def moves(self) -> tuple[Move, ...]:
        owners = {board: job.id for board, job in self._owners.items()}
        return tuple(
            Move(board.id, owners.get(board.id), self._reasons.get(board.id, "an earlier move is called off"))
            for board in sorted(self._boards, key=lambda board: board.id)
            if owners.get(board.id) != board.job
        )

    def give_free_boards(self) -> None:
        for board in self._free_boards():
            if board.image and (job := self._neediest(board, board.image)):
                self._give(board, job, "a free board holds its kernel")
        for board in self._free_boards():
            if job := self._neediest(board):
                self._give(board, job, "a board is free")

    def take_one_board(self) -> bool:
        """Moves a board from the richest job that owes one. Returns whether there was such a job."""
        owned = [(board, self._owners[board.id]) for board in self._boards if board.id in self._owners]
        owned.sort(
            key=lambda pair: (-self._shares[pair[1].id], self._is_running(*pair), self._attachment(*pair))
        )
        for board, owner in owned:
            # A board that runs one of its job's last chunks will soon be free, and another may be sooner.
            if self._is_running(board, owner) and not owner.chunks_left:
                continue
            job = self._neediest(board)
            if job and (reason := self._claim(board, owner, job)):
                self._give(board, job, reason)
                return True
        return False

    def _claim(self, board: BoardView, owner: JobView, job: JobView) -> str | None:
        """Why `job` should have the board rather than its owner, if it should."""
        share, owners_share = self._shares[job.id], self._shares[owner.id]
        if owners_share - share > 1:
            return "equal shares"
        if owners_share <= share:
            return None
        is_running = self._is_running(board, owner)
        if not is_running and owners_share == 1 and self._has_alternative(owner, job):
            return "it needs this board's tags"
        if share:
            return None
        if not is_running:
            # To save a reload, a job may overtake those that have waited at most a reload longer.
            return "its turn" if self._queued_s(job) + board.reload_s < self._queued_s(owner) else None
        due_s = max(board.since_s, self._queued_s(job)) + max(TURN_RELOADS * board.reload_s, SHORTEST_TURN_S)
        if due_s <= self._now_s:
            return "its turn"
        self.wake_s = min(self.wake_s, due_s)
        return None

    def _has_alternative(self, owner: JobView, job: JobView) -> bool:
        return any(owner.tags <= free.tags and not job.tags <= free.tags for free in self._free_boards())

    def _neediest(self, board: BoardView, image: str | None = None) -> JobView | None:
        """Of the jobs that can use the board, the one with the fewest boards and then the longest wait."""
        best, best_rank = None, (math.inf, math.inf)
        for job in self._jobs.values():
            # Jobs come in order of arrival, so a long queue is seldom read beyond its head.
            if not best_rank[0] and job.arrival_s >= best_rank[1]:
                break
            if (image and job.image != image) or not job.tags <= board.tags:
                continue
            rank = (self._shares[job.id], self._queued_s(job))
            if rank < best_rank and job.chunks_left > self._awaited[job.id] and self._gains(job, board):
                best, best_rank = job, rank
        return best

    def _gains(self, job: JobView, board: BoardView) -> bool:
        """A reloaded board keeps a chunk for itself, so a job that is about to end would wait for it."""
        since_s = self._since_s.get(job.id)
        if since_s is None or board.image == job.image or board.job == job.id or not board.reload_s:
            return True
        if job.work_done:
            left_s = (job.size - job.work_done) * job.board_s / job.work_done
            # If it is still there after a reload, it has slowed down.
            is_long, review_s = left_s > board.reload_s * self._shares[job.id], self._now_s + board.reload_s
        else:
            # Its own load, and then as long again in its first chunk.
            review_s = since_s + 2 * board.reload_s
            is_long = review_s <= self._now_s
        if not is_long:
            self.wake_s = min(self.wake_s, review_s)
        return is_long

    def _give(self, board: BoardView, job: JobView, reason: str) -> None:
        if owner := self._owners.get(board.id):
            self._count(board, owner, -1)
        self._count(board, job, 1)
        self._owners[board.id], self._reasons[board.id] = job, reason

    def _count(self, board: BoardView, job: JobView, change: int) -> None:
        self._shares[job.id] += change
        if not self._is_running(board, job):
            self._awaited[job.id] += change

    def _free_boards(self) -> list[BoardView]:
        return [board for board in self._boards if board.id not in self._owners]

    def _queued_s(self, job: JobView) -> float:
        return self.served.get(job.id, job.arrival_s)

    @staticmethod
    def _is_running(board: BoardView, job: JobView) -> bool:
        return board.running == job.id

    @staticmethod
    def _attachment(board: BoardView, owner: JobView) -> tuple[bool, bool, float]:
        """Least for a board that the owner would have to reload, is already losing, or has had longest."""
        return board.image == owner.image, board.job == owner.id, board.since_s
