"""What a graph's plan knows of the boards."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from dfe.graph.task import TaskNode

STALE_RELOADS = 0.1
"""What a run of a user's kernel counts for on a real board, which may have to be loaded again before each."""


@dataclass(frozen=True)
class BoardPlatform:
    """The boards that a graph may use, all taken to be alike."""

    images: Sequence[str | None]
    """What each holds."""
    chain: int
    """The most that are neighbours."""
    slots: int
    memory_bytes: float
    reload_s: float
    build_s: float
    built: Collection[str]
    misfits: Collection[str]
    """The keys of the images that could not be built or loaded."""
    is_real: bool = False

    def build_s_of(self, key: str) -> float:
        return 0.0 if key in self.built else self.build_s

    def ready_s(self, key: str) -> float:
        """What it takes to get an image onto a board."""
        return 0.0 if key in self.images else self.reload_s + self.build_s_of(key)

    def stale_s(self, tasks: Iterable[TaskNode]) -> float:
        """The allowance for a reload before kernels that start together."""
        may_reload = self.is_real and not all(task.run.library for task in tasks)
        return may_reload * STALE_RELOADS * self.reload_s
