"""All that a policy is shown. Times are seconds on the manager's clock."""

import math
from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Goal:
    """A deadline or a throughput. Both count from the job's arrival."""

    deadline_s: float | None = None
    throughput: float | None = None
    """Elements of the first axis a second."""

    def allowed_s(self, size: float) -> float:
        """How long a job of that many elements may take."""
        return size / self.throughput if self.throughput else self.deadline_s or 0.0


@dataclass(frozen=True)
class BoardView:
    id: int
    target: str
    tags: frozenset[str]
    reload_s: float
    image: str | None
    """What it holds, or is loading."""
    job: int | None
    """The job that it is granted to."""
    running: int | None
    """The job whose chunk it has in hand, or is loading for. That job may have ended."""
    since_s: float
    """When it began to work for `running`."""


@dataclass(frozen=True)
class JobView:
    id: int
    name: str
    arrival_s: float
    goal: Goal | None
    image: str
    tags: frozenset[str]
    """Only a board with all of these may run it."""
    chunks_left: int
    """Those that no board has in hand."""
    chunks_running: int
    size: float
    """All of its work: elements of the first axis, or a trace's own units."""
    work_done: float
    board_s: float
    """The board time that `work_done` took, without reloads."""
    rates: Mapping[int, float] | None = None
    """For a job of a trace: its work a second on each number of boards that it can use, fewest first."""
    boards_asked: int | None = None
    """What its user asked a rigid scheduler for."""
    estimate_s: float | None = None
    """How long its user said that it would take on those."""
    paused_until_s: float = 0.0

    @property
    def due_s(self) -> float:
        """When it must end to meet its goal. Infinite without one."""
        return self.arrival_s + self.goal.allowed_s(self.size) if self.goal else math.inf


@dataclass(frozen=True)
class Snapshot:
    time_s: float
    boards: tuple[BoardView, ...]
    """Those that are in service."""
    jobs: Mapping[int, JobView]
    """Those that have arrived and not ended, by id, in order of arrival."""
    pause_s: float = 0.0
    """In a replay, how long a job stands still each time that its number of boards changes."""
