"""The scheduler's working state of boards and unfinished jobs, none of which is saved."""

import heapq
import math
import threading
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Literal, Protocol

from dfe.manager.core.clock import Steps
from dfe.manager.core.job_store import GrantChange, JobRecord, ReloadInterval
from dfe.manager.core.runtime_history import MovingEstimate, differ
from dfe.manager.work.interface import AssignedChunk, ChunkedWork, ChunkWorker, owned
from dfe.schedule import BoardView, ChunkSpeed, JobView

BoardEdit = Literal["changing", "leaving", "removed"]
BoardState = Literal["idle", "working", "loading", "leased", "draining", "drained", "failed", BoardEdit]

UPLOAD_MARGIN = 1.25
"""For the headers of packets, and for errors."""


@dataclass(frozen=True)
class BoardStatus:
    """A board's state, as the daemon reports it."""

    id: int
    state: BoardState
    kernels: tuple[str, ...]
    """What its slots hold, or are being loaded with."""
    jobs: tuple[int, ...]
    """Those that it has a chunk of, or is being loaded for."""
    failure: str | None
    """Why it is out, until it has recovered. A drained board can have one too."""


class GraphParent(Protocol):
    """What the scheduler needs of a graph's runner. Its calls are events."""

    record: JobRecord

    def begin(self) -> None: ...

    def stop(self) -> None:
        """The graph has ended, well or not."""

    def part_noted(self, part: JobRecord, entry: GrantChange | ReloadInterval) -> None: ...

    def part_ended(self, part: JobRecord) -> None: ...


@dataclass(eq=False)
class LiveJob:
    """An unfinished job, with its boards, its chunks and its measured speeds."""

    needs_image: ClassVar[bool] = True

    record: JobRecord
    graph: GraphParent | None = None
    """The graph that it is a part of, if any."""
    boards: dict[int, "LiveBoard"] = field(default_factory=dict)
    """Those that are granted to it."""
    running: int = 0
    """Boards that have one of its chunks in hand, or will take one when their load ends."""
    losses: Counter[int] = field(default_factory=Counter)
    """For each chunk, how many boards failed in it straight after a good load."""
    unbuilt: frozenset[str] = frozenset()
    """The kinds of board that it has no image for."""
    bad_loads: int = 0
    """How many boards in a row failed to load it, straight after a good probe."""
    is_suspect: bool = False
    """Whether an image that it shared has failed. It then runs alone, to find out whose fault that was."""
    is_refused: bool = False
    """Whether its latest verdict was against it."""
    drops: int = 0
    dropped_after_s: float = 0.0
    wait_reason: str = ""
    """The policy's latest word on why it has no board."""
    speeds: Mapping[str, ChunkSpeed] = field(default_factory=dict)
    """As the policy knows them. Replaced, never changed."""
    chunk_bytes: float = 0.0
    estimates: dict[str, MovingEstimate] = field(default_factory=dict)
    measured: set[str] = field(default_factory=set)
    """The kinds of board whose estimate has chunks of this job in it."""
    _next: int = 0
    _returned: list[int] = field(default_factory=list)

    @property
    def chunks_left(self) -> int:
        return self.record.order.work.chunks - self.record.chunks_done - self.running

    @property
    def kernel(self) -> str:
        return owned(self.record.order.work.kernel, self.record.order.user)

    @property
    def due_s(self) -> float:
        order = self.record.order
        return self.record.arrival_s + order.goal.allowed_s(order.work.size) if order.goal else math.inf

    @property
    def owner(self) -> JobRecord:
        """The job that its user knows: its graph, or else itself."""
        return self.graph.record if self.graph else self.record

    def noted(self, entry: GrantChange | ReloadInterval) -> None:
        if self.graph:
            self.graph.part_noted(self.record, entry)

    def ended(self) -> None:
        if self.graph:
            self.graph.part_ended(self.record)

    def take(self) -> int:
        """The earliest chunk that is left, since the outputs of later ones wait in memory for it."""
        if self._returned:
            return heapq.heappop(self._returned)
        while self._next in self.record.kept:
            self._next += 1
        self._next += 1
        return self._next - 1

    def give_back(self, index: int) -> None:
        heapq.heappush(self._returned, index)

    def measure(self, kind: str, time_s: float, link_bytes: float) -> bool:
        """Returns whether the policy should hear of it."""
        estimate = self.estimates.get(kind)
        if estimate and (kind in self.measured or not estimate.is_far_from(time_s)):
            estimate.add(time_s)
        else:
            self.estimates[kind] = MovingEstimate(time_s)
        self.measured.add(kind)
        return self.publish(kind, link_bytes)

    def publish(self, kind: str, link_bytes: float) -> bool:
        speed = self.estimates[kind].speed()
        if is_news := kind not in self.speeds or differ(self.speeds[kind], speed):
            self.speeds, self.chunk_bytes = {**self.speeds, kind: speed}, link_bytes
        return is_news

    def view(self, top_clock_hz: float) -> JobView:
        record, order, work = self.record, self.record.order, self.record.order.work
        return JobView(
            id=record.id,
            name=order.name,
            arrival_s=record.arrival_s,
            kernel=self.kernel,
            size=work.size,
            goal=order.goal,
            due_s=self.due_s,
            work_done=record.work_done,
            board_s=record.board_s,
            tags=order.tags,
            needs=order.needs,
            neighbours=order.neighbours,
            can_share=work.can_share and not order.neighbours and not self.is_suspect,
            chunks_left=self.chunks_left,
            chunks_running=self.running,
            chunk_size=work.size_of(0),
            chunk_bytes=self.chunk_bytes,
            data_bytes=work.data_bytes,
            least_chunk_s=work.chunk_beats / top_clock_hz,
            speeds=self.speeds,
            drops=self.drops,
            dropped_after_s=self.dropped_after_s,
            user=order.user,
            quota=order.quota,
            unbuilt=self.unbuilt,
        )


@dataclass(eq=False)
class LiveLease(LiveJob):
    """A lease. It leaves the job table when it gets its boards, which then refer to it until they return."""

    needs_image = False

    thread: threading.Thread = field(default_factory=threading.current_thread)
    """The one that asked for it."""

    def noted(self, entry: GrantChange | ReloadInterval) -> None:
        # Its end hands the boards to its graph, and does not free them.
        if self.record.started_s is None:
            super().noted(entry)

    def view(self, top_clock_hz: float) -> JobView:
        return replace(super().view(top_clock_hz), is_lease=True)


@dataclass(eq=False)
class LiveGraph(LiveJob):
    """An unfinished graph. It is granted no boards itself: its runner submits jobs and leases as parts."""

    needs_image = False

    runner: GraphParent = field(kw_only=True)

    def ended(self) -> None:
        self.runner.stop()


@dataclass(eq=False)
class RunningChunk(AssignedChunk[Any]):
    """A chunk on a board, with its job and its start."""

    job: LiveJob = field(kw_only=True)
    began_s: float = field(kw_only=True)
    is_fresh: bool = field(kw_only=True)
    """Whether it is the first since a load."""
    had_company: bool = False
    upload_s: float = 0.0
    """How long it is expected to wait for its job's data."""


@dataclass(eq=False)
class LiveBoard:
    """A board's grant, its chunks in hand, and its health."""

    id: int
    worker: ChunkWorker[Any]
    grant: tuple[LiveJob, ...] = ()
    chunks: list[RunningChunk] = field(default_factory=list)
    loading_for: list[LiveJob] = field(default_factory=list)
    loading: tuple[str, ...] = ()
    """The kernels, during a load."""
    loaded_s: float = 0.0
    slots: int = 0
    """Of the last image that it was given."""
    steps: Steps[Any] | None = None
    """What it is doing."""
    last: LiveJob | None = None
    since_s: float = 0.0
    """When it began to work for the `last` job."""
    lease: LiveLease | None = None
    is_lent: bool = False
    """In virtual time this outlasts the `lease`, by the time that its work took."""
    is_drained: bool = False
    edit: BoardEdit | None = None
    """Why a change of the pool keeps it out of service."""
    is_retired: bool = False
    is_probed: bool = False
    """Whether a good probe is the last thing that it did."""
    failure: str | None = None
    failures: int = 0
    """Since its last good chunk."""
    data_of: Mapping[int, ChunkedWork] = field(default_factory=dict)
    """By id, the jobs whose data its memory held after its latest chunk."""
    measured_byte_s: float = 0.0
    """What a byte of a job's data has lately taken, on boards of its kind."""

    @property
    def byte_s(self) -> float:
        """How long a byte of a job's data takes to send, with a margin."""
        spec = self.worker.spec
        bytes_per_s = min(spec.link_bytes_per_s, spec.hub.bandwidth if spec.hub else math.inf)
        return UPLOAD_MARGIN * max(1 / bytes_per_s, self.measured_byte_s)

    def upload_s(self, job: LiveJob) -> float:
        """How long a chunk of the job is expected to wait for its data."""
        return 0.0 if job.record.id in self.data_of else job.record.order.work.data_bytes * self.byte_s

    @property
    def label(self) -> str:
        return self.worker.spec.name or str(self.id)

    @cached_property
    def kind(self) -> str:
        return self.worker.spec.kind

    @property
    def kernels(self) -> tuple[str, ...]:
        """As a policy sees them."""
        kernels, user = self.loading or self.worker.kernels, self.worker.user
        return tuple(owned(kernel, user) for kernel in kernels) if user else kernels

    @property
    def running(self) -> list[LiveJob]:
        return self.loading_for or [chunk.job for chunk in self.chunks]

    @property
    def user_lease(self) -> LiveLease | None:
        """Its lease, unless that is a graph's, which ends by itself."""
        return None if self.lease and self.lease.graph else self.lease

    @property
    def is_out(self) -> bool:
        """Whether a failure, a drain or a change of the pool keeps it out of service."""
        return bool(self.failure or self.is_drained or self.edit)

    @property
    def is_in_service(self) -> bool:
        return not (self.is_out or self.is_lent)

    @property
    def is_resting(self) -> bool:
        """Whether it is out, and may come back by itself."""
        return bool(self.failure or self.is_lent) and not (self.is_retired or self.user_lease)

    @property
    def owners(self) -> list[JobRecord]:
        """The jobs and graphs that it loads or runs for."""
        lease = self.lease
        return [job.owner for job in ([lease] if lease and lease.graph else self.running)]

    def status(self) -> BoardStatus:
        jobs = tuple(owner.id for owner in self.owners)
        return BoardStatus(self.id, self._state(), self.loading or self.worker.kernels, jobs, self.failure)

    def _state(self) -> BoardState:
        if self.edit:
            return self.edit
        if self.is_drained:
            return "draining" if self.chunks or self.loading or self.is_lent else "drained"
        if self.failure:
            return "failed"
        if self.is_lent:
            return "working" if self.lease and self.lease.graph else "leased"
        return "loading" if self.loading else "working" if self.chunks else "idle"

    def view(self) -> BoardView:
        spec, grant, running = self.worker.spec, self.grant, self.running
        # Of several, the one that the board is granted to speaks for all.
        index = running.index(grant[0]) if grant and grant[0] in running else 0
        began_s = 0.0
        if self.chunks:
            began_s = self.chunks[index].began_s + self.chunks[index].upload_s
        elif self.loading:
            began_s = self.loaded_s + sum(map(self.upload_s, running))
        arriving = (job.record.id for job in running if job.record.order.work.data_bytes)
        return BoardView(
            id=self.id,
            target=self.kind,
            tags=spec.tags,
            reload_s=spec.reload_s,
            resources=spec.resources,
            hub=spec.hub,
            east=spec.east,
            switch=spec.switch,
            kernels=self.kernels,
            job=grant[0].record.id if grant else None,
            guests=tuple(job.record.id for job in grant[1:]),
            running=running[index].record.id if running else None,
            since_s=self.since_s,
            began_s=began_s,
            data_of=frozenset([*self.data_of, *arriving]),
            byte_s=self.byte_s,
        )
