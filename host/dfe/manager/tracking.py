"""The loop's own account of boards and unfinished jobs, which need not outlive it."""

import heapq
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from dfe.manager.store import Record
from dfe.manager.work import Worker
from dfe.schedule import BoardView, JobView

RESTS_S = (1.0, 2.0, 4.0)
"""How long a board is left alone after each failure in a row. One more, and it is out for good."""


@dataclass(eq=False)
class LiveJob:
    record: Record
    running: int = 0
    """Boards that have one of its chunks in hand, or will take one when their load ends."""
    losses: Counter[int] = field(default_factory=Counter)
    """For each chunk, how many boards failed in it straight after a good load."""
    _next: int = 0
    _returned: list[int] = field(default_factory=list)

    @property
    def chunks_left(self) -> int:
        return self.record.order.work.chunks - self.record.chunks_done - self.running

    def take(self) -> int:
        """The earliest chunk that is left, since the outputs of later ones wait in memory for it."""
        if self._returned:
            return heapq.heappop(self._returned)
        self._next += 1
        return self._next - 1

    def give_back(self, index: int) -> None:
        heapq.heappush(self._returned, index)

    def view(self) -> JobView:
        record, order = self.record, self.record.order
        return JobView(
            id=record.id,
            name=order.name,
            arrival_s=record.arrival_s,
            goal=order.goal,
            image=order.work.image,
            tags=order.tags,
            chunks_left=self.chunks_left,
            chunks_running=self.running,
            size=order.work.size,
            work_done=record.work_done,
            board_s=record.board_s,
        )


@dataclass(eq=False)
class LiveBoard:
    id: int
    worker: Worker[Any]
    job: LiveJob | None = None
    """The grant."""
    running: LiveJob | None = None
    since_s: float = 0.0
    is_in_service: bool = True
    failures: int = 0
    """Since its last good chunk."""

    @property
    def is_retired(self) -> bool:
        return self.failures > len(RESTS_S)

    @property
    def is_resting(self) -> bool:
        return not self.is_in_service and not self.is_retired

    def view(self) -> BoardView:
        worker, running = self.worker, self.running
        return BoardView(
            id=self.id,
            target=worker.target,
            tags=worker.tags,
            reload_s=worker.reload_s,
            image=running.record.order.work.image if running else worker.image,
            job=self.job.record.id if self.job else None,
            running=running.record.id if running else None,
            since_s=self.since_s,
        )
