"""All that a policy is shown. Times are seconds on the manager's clock."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Goal:
    """A deadline or a throughput. Both count from the job's arrival."""

    deadline_s: float | None = None
    throughput: float | None = None
    """Elements of the first axis a second."""

    def allowed_s(self, size: int) -> float:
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
    size: int
    """All of its work, in elements of the first axis."""
    work_done: int
    board_s: float
    """The board time that `work_done` took, without reloads."""


@dataclass(frozen=True)
class Snapshot:
    time_s: float
    boards: tuple[BoardView, ...]
    """Those that are in service."""
    jobs: Mapping[int, JobView]
    """Those that have arrived and not ended, by id, in order of arrival."""
