"""Lets a policy deal in numbers of boards, and turns those into as few moves as it can."""

from collections import Counter, defaultdict

from dfe.schedule.pace import Pace
from dfe.schedule.policy import Decision, Move
from dfe.schedule.snapshot import BoardView, JobView, Snapshot

Tags = frozenset[str]


class Allotment:
    """Starts with every board free. Boards with the same tags count as alike until `decision`."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._kinds: dict[Tags, list[BoardView]] = defaultdict(list)
        self._held: dict[int, dict[Tags, int]] = defaultdict(dict)
        for board in snapshot.boards:
            self._kinds[board.tags].append(board)
        for tags, boards in self._kinds.items():
            for owner, count in Counter(map(_owner, boards)).items():
                if owner in snapshot.jobs:
                    self._held[owner][tags] = count
        self._free = {tags: len(boards) for tags, boards in self._kinds.items()}
        self._given: dict[int, dict[Tags, int]] = {}
        self._reasons: dict[int, str] = {}
        self._most: dict[Tags, int] = {}
        self._change_s = snapshot.pause_s + max((board.reload_s for board in snapshot.boards), default=0.0)
        self.now_s = snapshot.time_s
        self.free = len(snapshot.boards)

    @property
    def holders(self) -> list[JobView]:
        """The jobs that have boards now."""
        return [self._snapshot.jobs[job] for job in sorted(self._held)]

    def pace(self, job: JobView) -> Pace:
        if job.tags not in self._most:
            self._most[job.tags] = sum(
                len(boards) for tags, boards in self._kinds.items() if job.tags <= tags
            )
        held = sum(self._held[job.id].values()) if job.id in self._held else 0
        return Pace(job, self.now_s, held, self._most[job.tags], self._change_s)

    def count(self, job: JobView) -> int:
        return sum(self._given[job.id].values()) if job.id in self._given else 0

    def reach(self, job: JobView) -> int:
        """The most boards that the job could still have in all."""
        return self.count(job) + sum(free for tags, free in self._free.items() if job.tags <= tags)

    def give(self, job: JobView, count: int, reason: str) -> bool:
        """Raises the job to `count` boards, if that many are to be had."""
        lacking = count - self.count(job)
        if not 0 < lacking <= self.free or count > self.reach(job):
            return False
        given, held = self._given.setdefault(job.id, dict.fromkeys(self._kinds, 0)), self._held.get(job.id)
        self._reasons[job.id] = reason
        self.free -= lacking
        # First the kinds that it is on, then those that the fewest other jobs can need.
        kinds = sorted((tags for tags in self._free if job.tags <= tags), key=len)
        kept = [(tags, held.get(tags, 0) - given[tags]) for tags in kinds] if held else []
        for tags, most in (*kept, *((tags, lacking) for tags in kinds)):
            taken = max(min(lacking, self._free[tags], most), 0)
            given[tags] += taken
            self._free[tags] -= taken
            lacking -= taken
        return True

    def decision(self) -> Decision:
        moves: list[Move] = []
        for tags, boards in self._kinds.items():
            moves += self._moves(boards, {job: given[tags] for job, given in self._given.items()})
        return Decision(moves)

    def _moves(self, boards: list[BoardView], wanted: dict[int, int]) -> list[Move]:
        owners: dict[int, int] = {}
        loose: list[BoardView] = []
        for board in boards:
            if wanted.get(owner := _owner(board)):
                wanted[owner] -= 1
                owners[board.id] = owner
            else:
                loose.append(board)
        loose.sort(key=lambda board: (board.running is not None, board.image is not None))
        # Boards that hold a job's image are dealt before any that must be reloaded.
        for needs_image in (True, False):
            for job in [job for job, count in wanted.items() if count]:
                image = self._snapshot.jobs[job].image
                chosen = [board for board in loose if not needs_image or board.image == image][: wanted[job]]
                wanted[job] -= len(chosen)
                owners |= {board.id: job for board in chosen}
                loose = [board for board in loose if board.id not in owners]
        return [
            Move(board.id, new, "it is not needed" if new is None else self._reasons[new])
            for board in boards
            if (new := owners.get(board.id)) != board.job
        ]


def _owner(board: BoardView) -> int:
    """The job that a board is granted to, else the one whose chunk it is ending, else -1."""
    return board.job if board.job is not None else -1 if board.running is None else board.running
