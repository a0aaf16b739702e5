"""What the loop needs of a job's work and of a board. It sees no arrays, so models can stand in."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from dfe.manager.clock import Steps
from dfe.schedule import Goal


class Work(Protocol):
    """Chunks that can run in any order, on any board with the image, and more than once."""

    image: str
    chunks: int
    size: int
    """In elements of the first axis."""

    def size_of(self, index: int) -> int: ...

    def add(self, index: int, outcome: Any) -> None:
        """Takes what a worker made of a chunk, once for each."""

    def finish(self) -> Any:
        """The job's result, once every chunk has been added."""

    def discard(self) -> None:
        """Lets go of inputs and of unfinished output."""


@dataclass(frozen=True)
class Order:
    """A job as it was submitted, checked in full."""

    name: str
    work: Work
    goal: Goal | None = None
    tags: frozenset[str] = frozenset()
    at_s: float = 0.0


W_contra = TypeVar("W_contra", bound=Work, contravariant=True)


class Worker(Protocol[W_contra]):
    """A board that does one thing at a time. `BoardError` blames it; any other error blames the job."""

    target: str
    tags: frozenset[str]
    reload_s: float

    @property
    def image(self) -> str | None: ...

    def load(self, work: W_contra) -> Steps[None]: ...

    def run(self, work: W_contra, index: int, is_wanted: Callable[[], bool]) -> Steps[Any]:
        """Runs one chunk from reset. It may stop early, and return anything, once that is not wanted."""

    def close(self) -> None:
        """For good, and from any thread. Steps under way are no longer blocked."""
