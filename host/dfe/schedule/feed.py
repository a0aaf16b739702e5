"""What a job asks of the hub that its board is behind."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from dfe.schedule.snapshot import BoardView, Hub, JobView


def demand(job: JobView, board: BoardView) -> float:
    """Bytes a second, if nothing held it up. Nothing, until its speed is known."""
    return job.chunk_bytes / job.chunk_s(board) if job.speeds else 0.0


class Feed:
    """The bandwidth that the boards given so far will take."""

    def __init__(self, boards: Sequence[BoardView]) -> None:
        self._boards = Counter(board.hub for board in boards)
        self._load: dict[Hub, float] = defaultdict(float)
        self.booked: set[Hub] = set()
        """Hubs on which a promise depends. They are never asked for more than they have."""

    def add(self, job: JobView, board: BoardView, sign: int = 1) -> None:
        if hub := board.hub:
            self._load[hub] += sign * min(demand(job, board), hub.bandwidth)

    def room(self, board: BoardView) -> float:
        return board.hub.bandwidth - self._load[board.hub] if board.hub else float("inf")

    def is_heavy(self, job: JobView, board: BoardView) -> bool:
        """Whether it wants more than this board's equal share of the hub."""
        return board.hub is not None and demand(job, board) * self._boards[board.hub] > board.hub.bandwidth

    def can_feed(self, job: JobView, board: BoardView) -> bool:
        """A board is worth having if it gets half of what it could use."""
        if not (hub := board.hub):
            return True
        wanted, room = demand(job, board), hub.bandwidth - self._load[hub]
        if wanted <= room or hub in self.booked:
            return wanted <= max(room, 0.0)
        return min(wanted, hub.bandwidth) <= 2 * room or not self.is_heavy(job, board)
