"""All that a policy is shown. Times are seconds on the manager's clock."""

import math
import operator
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple


@dataclass(frozen=True)
class Goal:
    """A deadline or a throughput. Both count from the job's arrival."""

    deadline_s: float | None = None
    throughput: float | None = None
    """Elements of the first axis a second."""

    def allowed_s(self, size: float) -> float:
        """How long a job of that many elements may take."""
        return size / self.throughput if self.throughput else self.deadline_s or 0.0


class Resources(NamedTuple):
    """What a board has for kernels, or what a job needs of one."""

    luts: float = 0
    ram: float = 0
    """Block RAM, in kbit."""
    multipliers: float = 0
    slots: float = 1
    memory: float = 0
    """Board memory, in bytes."""

    def covers(self, *needs: "Resources") -> bool:
        """Whether these resources are enough for all of the needs at once."""
        return all(map(operator.ge, self, map(sum, zip(*needs, strict=True))))


class HubView(NamedTuple):
    """A USB hub or network port, whose boards share its bandwidth."""

    name: str
    bandwidth: float
    """Bytes a second, both ways together."""


class ChunkSpeed(NamedTuple):
    """How long one chunk of a job takes on one kind of board, when no hub holds it up."""

    chunk_s: float
    doubt_s: float = 0.0
    """The margin for an error in `chunk_s`. Every chunk pays it."""
    noise_s: float = 0.0
    """The margin for one chunk's luck. A run of n chunks pays it √n times."""

    def time_s(self, chunks: int) -> float:
        """With both margins."""
        return chunks * (self.chunk_s + self.doubt_s) + math.sqrt(chunks) * self.noise_s

    def chunks_in(self, time_s: float) -> int:
        """The most whose `time_s` is within this."""
        if time_s <= 0:
            return 0
        each_s, noise_s = self.chunk_s + self.doubt_s, self.noise_s
        root = (math.sqrt(noise_s * noise_s + 4 * each_s * time_s) - noise_s) / (2 * each_s)
        return int(root * root + 1e-6)


@dataclass(frozen=True, slots=True)
class BoardView:
    """A board as a policy sees it."""

    id: int
    target: str
    """Boards with the same one are equally fast."""
    tags: frozenset[str] = frozenset()
    reload_s: float = 0.0
    resources: Resources = Resources()
    hub: HubView | None = None
    east: int | None = None
    """Its neighbour in the chain."""
    switch: str | None = None
    """Any boards with the same one can be neighbours."""
    kernels: tuple[str, ...] = ()
    """What its slots hold, or are being loaded with."""
    job: int | None = None
    """The job that it is granted to."""
    guests: tuple[int, ...] = ()
    """Jobs that are granted its other slots."""
    running: int | None = None
    """The job whose chunk it has in hand, or is loading for. That job may have ended."""
    since_s: float = 0.0
    """When it began to work for `running`."""
    began_s: float = 0.0
    """When the chunk in hand began. During a load, or the upload of its data, that is yet to come."""
    data_of: frozenset[int] = frozenset()
    """The jobs whose data its memory holds, or is being sent."""
    byte_s: float = 0.0
    """How long a byte of a job's data takes to send."""

    def upload_s(self, job: "JobView") -> float:
        """How long all of the job's data takes to send."""
        return job.data_bytes * self.byte_s

    def set_up_s(self, job: "JobView") -> float:
        """What the job's first chunk would now wait for: a load, and its data, unless the board has them."""
        if job.kernel not in self.kernels:
            return self.reload_s + self.upload_s(job)
        return 0.0 if job.id in self.data_of else self.upload_s(job)

    def suits(self, job: "JobView") -> bool:
        """Whether it has the job's tags and resources, and an image is built for it."""
        if self.target in job.unbuilt:
            return False
        return job.tags <= self.tags and all(map(operator.ge, self.resources, job.needs))


@dataclass(frozen=True, slots=True)
class JobView:
    """An unfinished job as a policy sees it."""

    id: int
    name: str
    arrival_s: float
    kernel: str
    """Differs from user to user, since a board is loaded again whenever its user changes."""
    size: float
    """All of its work: elements of the first axis, or a trace's own units."""
    goal: Goal | None = None
    due_s: float = math.inf
    """When it must end to meet its goal."""
    work_done: float = 0.0
    board_s: float = 0.0
    """The board time that `work_done` took, without reloads."""

    tags: frozenset[str] = frozenset()
    needs: Resources = Resources()
    neighbours: int | None = None
    """If set, it runs on just this many boards, next to each other."""
    can_share: bool = False
    """Whether it may be on a board with other jobs of its user."""
    is_lease: bool = False
    """If so, its boards leave service once it has them all, and nobody knows for how long."""

    chunks_left: int = 0
    """Those that no board has in hand."""
    chunks_running: int = 0
    chunk_size: float = 0.0
    chunk_bytes: float = 0.0
    """What a chunk moves over its board's link, both ways, once that is measured."""
    data_bytes: float = 0.0
    """Its buffers and whole inputs, which a board is sent before its first chunk and then keeps."""
    least_chunk_s: float = 0.0
    """At a beat a cycle, on the fastest board. No kernel is faster."""
    speeds: Mapping[str, ChunkSpeed] = field(default_factory=dict)
    """By target, for those on which it or its kernel has run."""
    drops: int = 0
    """How many of its chunks have been dropped since one last ended."""
    dropped_after_s: float = 0.0
    """The longest that one of those had run."""

    rates: Mapping[int, float] | None = None
    """A job of a trace has no chunks, but work a second on each number of boards it can use, fewest first."""
    boards_asked: int | None = None
    """What its user asked a rigid scheduler for."""
    estimate_s: float | None = None
    """How long its user said that it would take on those."""
    paused_until_s: float = 0.0

    user: str = ""
    quota: int | None = None
    """The most boards that its user may have at once for goals, leases and long runs."""
    unbuilt: frozenset[str] = frozenset()
    """The targets that it has no image for, as yet or at all."""

    @property
    def wants(self) -> object:
        """Equal for jobs that the same boards suit."""
        return self.tags, self.needs, self.unbuilt

    def chunk_s(self, board: BoardView) -> float:
        """On a kind of board that is not measured, the best of the others. With none measured, 0."""
        if not self.speeds:
            return 0.0
        return (self.speeds.get(board.target) or min(self.speeds.values())).chunk_s


class PackedImage(NamedTuple):
    """An image of several kernels."""

    target: str
    kernels: tuple[str, ...]

    @classmethod
    def of(cls, target: str, kernels: Iterable[str]) -> "PackedImage":
        return cls(target, tuple(sorted(kernels)))


@dataclass(frozen=True)
class Snapshot:
    """The boards and jobs at one time, as a policy sees them."""

    time_s: float
    boards: tuple[BoardView, ...]
    """Those that are in service."""
    jobs: Mapping[int, JobView]
    """Those that have arrived and not ended, by id, in order of arrival."""
    pause_s: float = 0.0
    """For a trace, how long a job stands still each time that its number of boards changes."""
    built: frozenset[PackedImage] | None = None
    """The packs that can be loaded without waiting for a build. None where builds take no time."""
    leased: Mapping[str, int] = field(default_factory=dict)
    """How many boards each user has on lease. They are not among `boards`."""
