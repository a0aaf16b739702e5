"""What the scheduler needs of jobs and boards. It sees no arrays, so models can stand in."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

from dfe.manager.board_spec import BoardSpec
from dfe.manager.core.clock import Steps
from dfe.schedule import Goal, Resources


class ChunkedWork:
    """A job's work, as chunks that can run in any order, on any board, and more than once."""

    kernel: str
    chunks: int
    size: int
    """In elements of the first axis."""
    chunk_beats: int = 0
    """The beats of a whole chunk's longest stream. It takes at least as many cycles."""
    profile_key: object = None
    """Works with an equal one should take about as long for each beat."""
    can_share: bool = False
    memory_bytes: int = 0
    """The board memory that it needs."""
    data_bytes: int = 0
    """What a board is sent before its first chunk, and can keep for the next."""

    @property
    def buffer_bytes(self) -> int:
        """What the host holds of its buffers."""
        return self.memory_bytes

    def size_of(self, index: int) -> int:
        """The elements of one chunk."""
        return 1

    def add(self, index: int, outcome: Any) -> None:
        """Takes what a worker made of a chunk, once for each."""

    def finish(self) -> Any:
        """The job's result, once every chunk has been added."""

    def discard(self) -> None:
        """Lets go of inputs and of unfinished output. It does no I/O."""

    @property
    def has_partial_files(self) -> bool:
        return False

    def delete_partial_files(self) -> None:
        """Deletes the files of an output that will never be whole."""


@dataclass(frozen=True)
class JobRequest:
    """A job as it was submitted, checked in full."""

    name: str
    work: ChunkedWork
    goal: Goal | None = None
    tags: frozenset[str] = frozenset()
    at_s: float = 0.0
    needs: Resources = Resources()
    neighbours: int | None = None
    is_strict: bool = False
    user: str = ""
    quota: int | None = None
    """The most boards that this user's goals may have at once, ahead of others' work."""

    @property
    def min_boards(self) -> int:
        """The neighbouring boards without which it cannot run."""
        return self.neighbours or 1


@dataclass(frozen=True)
class LeaseRequest(JobRequest):
    """A request for whole boards. It waits as a job does, and is done once it has them."""


@dataclass(frozen=True)
class GraphRequest(JobRequest):
    """A task graph as it was submitted. The policy never sees it, but only the parts that it submits."""

    @property
    def min_boards(self) -> int:
        return 0


def owned(kernel: str, user: str) -> str:
    """A kernel as a policy sees it. One that is loaded for another user is of no use, so it is another."""
    return f"{kernel} of {user}" if user else kernel


W = TypeVar("W", bound=ChunkedWork)


@dataclass(eq=False)
class AssignedChunk(Generic[W]):
    """A chunk that a board has. The scheduler clears `is_wanted`, and the worker fills in the rest."""

    work: W
    index: int
    is_wanted: bool = True
    confirm: Callable[[], None] = lambda: None
    """The worker calls it before it puts the job's output files in place. Raises if the job is refused."""
    outcome: object = None
    """What it gave, or the `Exception` that ended it. Of no account once it is not wanted."""
    link_bytes: float = 0.0
    waited_s: float = 0.0
    """The part of its time that a hub held it up."""
    upload_bytes: int = 0
    """What it was sent of its job's data, and has left on the board for the next."""
    upload_share: float = 0.0
    """The part of its own time that those took."""


class ChunkWorker(Protocol[W]):
    """A board. `BoardError` blames it; any other error blames the job."""

    spec: BoardSpec
    user: str
    """Whose work it has, or had last."""

    @property
    def kernels(self) -> tuple[str, ...]:
        """One for each slot."""

    def hand_to(self, user: str) -> None:
        """Before a load or a lease. For another user it holds no kernels, and its next load wipes it."""

    def has_data(self, work: W) -> bool:
        """Whether its memory has kept the work's data. Asked only between its chunks."""

    def build(self, works: Sequence[W]) -> Steps[None]:
        """Makes an image ready for a later `load`, beside whatever the board is doing."""

    def load(self, works: Sequence[W]) -> Steps[None]: ...

    def learn_reload(self, time_s: float) -> None:
        """A board like it took this long on the wall to load an image that was built."""

    def probe(self) -> Steps[None]:
        """Raises unless the board can be loaded, and then answers. Leaves it with no kernels."""

    def run(self, chunks: Sequence[AssignedChunk[W]]) -> Steps[list[AssignedChunk[W]]]:
        """Runs chunks side by side, each from reset, until some have ended or are not wanted. Returns those.

        The next call goes on with the rest. `chunks` may grow meanwhile, up to the slots that there are.
        """

    def close(self) -> None:
        """For good, and from any thread. Steps under way are no longer blocked."""
