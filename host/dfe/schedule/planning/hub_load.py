"""What a job asks of the hub that its board is behind."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

from dfe.schedule.snapshot import BoardView, HubView, JobView

WORTH_HAVING = 0.5
"""A job gets a board only where the hub has this part of what the board could use."""
WORTH_WAKING = 0.1
"""The same, for a board that no other job wants."""


def demand(job: JobView, board: BoardView) -> float:
    """Bytes a second, if nothing held it up. Nothing, until its speed is known."""
    return job.chunk_bytes / job.chunk_s(board) if job.speeds else 0.0


class HubLoad:
    """The bandwidth that the boards given so far will take."""

    def __init__(self, boards: Sequence[BoardView]) -> None:
        self._boards = Counter(board.hub for board in boards)
        self._load: dict[HubView, float] = defaultdict(float)
        self._counted: dict[int, int] = {}
        """Boards whose load is counted already, with the job that it is for."""
        self._coming: dict[HubView, list[tuple[float, float]]] = defaultdict(list)
        self.least = WORTH_HAVING
        self.booked: set[HubView] = set()
        """Hubs on which a promise depends. They are never asked for more than they have."""
        self.guarded: set[HubView] = set()
        """Those of them that take no job of unknown demand, since a promise has no time to lose to it."""

    def add(self, job: JobView, board: BoardView, sign: int = 1) -> None:
        if (hub := board.hub) and self._counted.get(board.id) != job.id:
            self._load[hub] += sign * min(demand(job, board), hub.bandwidth)

    def book(self, job: JobView, board: BoardView) -> None:
        """For the chunk of a promised job on a board that is not booked."""
        if board.hub:
            self.booked.add(board.hub)
            self.add(job, board)
            self._counted[board.id] = job.id

    def expect(self, start_s: float, bandwidth: float, board: BoardView) -> None:
        """For a lane that has yet to begin."""
        if board.hub:
            self._coming[board.hub].append((start_s, bandwidth))

    def full_from_s(self, job: JobView, board: BoardView) -> float:
        """When the lanes to come need the bandwidth that the job would have on this board."""
        if not (hub := board.hub):
            return math.inf
        room = self.room(board) - (0.0 if self._counted.get(board.id) == job.id else demand(job, board))
        for start_s, bandwidth in sorted(self._coming[hub]):
            if (room := room - bandwidth) < 0:
                return start_s
        return math.inf

    def room(self, board: BoardView) -> float:
        return board.hub.bandwidth - self._load[board.hub] if board.hub else float("inf")

    def is_heavy(self, job: JobView, board: BoardView) -> bool:
        """Whether it wants more than this board's equal share of the hub."""
        return board.hub is not None and demand(job, board) * self._boards[board.hub] > board.hub.bandwidth

    def worst_stretch(self, job: JobView, board: BoardView) -> float:
        """How many times as long a chunk takes if the board gets no more than its equal share of the hub."""
        hub = board.hub
        return max(demand(job, board) * self._boards[hub] / hub.bandwidth, 1.0) if hub else 1.0

    def boards_idled(self, job: JobView, board: BoardView) -> int:
        """How many boards' share of the hub lies unused while this board is reloaded. At least its own."""
        if not (hub := board.hub):
            return 1
        return max(int(min(demand(job, board) / hub.bandwidth, 1) * self._boards[hub] + 0.5), 1)

    def can_feed(self, job: JobView, board: BoardView, *, in_full: bool = False) -> bool:
        if not (hub := board.hub):
            return True
        if self._counted.get(board.id) == job.id:
            return self._load[hub] <= hub.bandwidth or not demand(job, board)
        if hub in self.guarded and not (job.speeds or job.is_lease):
            return False
        wanted, room = demand(job, board), hub.bandwidth - self._load[hub]
        if wanted <= room or in_full or hub in self.booked:
            return wanted <= max(room, 0.0)
        return self.least * min(wanted, hub.bandwidth) <= room or not self.is_heavy(job, board)
