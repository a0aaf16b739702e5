"""Builds images in the background, so that no board waits in a load for a compiler."""

import threading
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from cachetools import Cache, LRUCache

from dfe.manager.board_spec import longest_chain
from dfe.manager.core.clock import EventClock, Steps
from dfe.manager.core.job_table import JobTable
from dfe.manager.core.live_state import LiveJob
from dfe.manager.work.interface import ChunkedWork, ChunkWorker, JobRequest, owned
from dfe.schedule import PackedImage
from dfe_emu.unwanted import stopped_by

K = TypeVar("K")

BUILDS_AT_ONCE = 2
"""For each kind of board, so that a place-and-route never holds up a compile. A pack comes on top."""
MAX_BUILDS = 8
"""Up to here, a user with none under way does not wait for those of others."""
MAX_IMAGES = 4096
MAX_PACKS = 256
"""How many are remembered. One that is forgotten is soon found again, in the cache on disk."""
IMAGE_WAIT = "it waits for its image to be built"


@dataclass(frozen=True, eq=False)
class BuildRequest:
    """One wait for the image of a kernel, or of joined tasks, on one kind of board."""

    kind: str
    key: str
    user: str
    build: Callable[[], Steps[None]]
    """Of the requests for one image, only the oldest is built."""
    on_end: Callable[["BuildRequest", Exception | None], None]


@dataclass(eq=False)
class _RunningBuild:
    """A build that is under way."""

    user: str
    """For whom it was begun."""
    unwanted: threading.Event = field(default_factory=threading.Event)
    left_by: set[int] = field(default_factory=set)
    """The jobs that went on without it. It goes on for their like, unless one of them is cancelled."""

    def steps(self, build: Steps[None]) -> Steps[None]:
        while not self.unwanted.is_set():
            with stopped_by(self.unwanted):
                step_s = next(build, None)
            if step_s is None:
                return
            yield step_s


class ImageBuildQueue:
    """Builds the images of jobs and of joined tasks, and remembers which are built.

    Lets each job arrive once it has an image. In virtual time that is at once, since building is free.
    """

    def __init__(
        self,
        workers: Sequence[ChunkWorker[Any]],
        clock: EventClock,
        table: JobTable,
        on_news: Callable[[], None],
        fail: Callable[[LiveJob, Exception], None],
    ) -> None:
        self.packs: frozenset[PackedImage] | None = None if clock.name == "virtual" else frozenset()
        """The images of several kernels that are built."""
        self._clock = clock
        self._table = table
        self._on_news = on_news
        self._fail = fail
        self._builders: dict[str, dict[object, ChunkWorker[Any]]] = {}
        """A board and its emulation are of one kind, and need different builds."""
        self._images: LRUCache[tuple[str, str], bool] = LRUCache(MAX_IMAGES)
        """By kind, and kernel or key of joined tasks: whether it could be built."""
        self._packs: LRUCache[PackedImage, bool] = LRUCache(MAX_PACKS)
        self._awaited: dict[str, dict[str, dict[BuildRequest, None]]] = {}
        """By kind and key: the requests, in order."""
        self._requests: dict[LiveJob, dict[str, BuildRequest]] = {}
        """What each job waits for, by kind."""
        self._under_way: dict[str, dict[str, _RunningBuild]] = {}
        """By kind and key."""
        self._packing: tuple[_RunningBuild, Sequence[ChunkedWork]] | None = None
        self._admitted: dict[LiveJob, None] = {}
        self.set_boards(dict(enumerate(workers)))

    def set_boards(self, workers: Mapping[int, ChunkWorker[Any]]) -> None:
        """The pool's boards, by number. Its jobs get images for any kind that is new."""
        self._specs = {number: worker.spec for number, worker in workers.items()}
        self._kind_of = {number: spec.kind for number, spec in self._specs.items()}
        builders: dict[str, dict[object, ChunkWorker[Any]]] = {}
        for worker in workers.values():
            recipe = worker.spec.target, worker.spec.is_emulated
            builders.setdefault(worker.spec.kind, {}).setdefault(recipe, worker)
        for kind, recipes in builders.items():
            self._awaited.setdefault(kind, {})
            self._under_way.setdefault(kind, {})
            if recipes.keys() - self._builders.get(kind, {}).keys():
                for stale in [key for key in self._images if key[0] == kind]:
                    del self._images[stale]
        # A kind that has left may still have builds.
        self._builders = self._builders | builders
        for job in list(self._admitted):
            self.admit(job)

    @property
    def is_busy(self) -> bool:
        return bool(self._packing) or any(self._under_way.values())

    def waiting_jobs(self) -> set[int]:
        """The jobs and graphs for which an image is being built, or queued."""
        with self._clock.paused():
            return {job.owner.id for job, requests in self._requests.items() if requests}

    def images(self, kind: str, *, is_built: bool) -> set[str]:
        """The kernels and joined tasks whose image for that kind of board was built, or else could not be."""
        return {key for one, key in _keys_with(self._images, is_built) if one == kind}

    def is_built(self, kind: str, key: str) -> bool | None:
        """None if it has not been tried."""
        return self._images.get((kind, key))

    def record(self, kind: str, key: str, *, is_built: bool) -> None:
        self._images[kind, key] = is_built

    def request(self, request: BuildRequest) -> None:
        """Queues a build. Its `on_end` is called in a later event."""
        self._awaited[request.kind].setdefault(request.key, {})[request] = None
        self._begin(request.kind)

    def withdraw(self, request: BuildRequest) -> None:
        """A build that nobody else waits for is not begun, or is stopped."""
        self._dequeue(request)
        self._stop_unless_awaited(request.kind, request.key)

    def _stop_unless_awaited(self, kind: str, key: str) -> None:
        if key not in self._awaited[kind] and (build := self._under_way[kind].get(key)):
            build.unwanted.set()

    def _dequeue(self, request: BuildRequest) -> None:
        awaited = self._awaited[request.kind]
        if requests := awaited.get(request.key):
            requests.pop(request, None)
            if not requests:
                del awaited[request.key]

    def admit(self, job: LiveJob) -> None:
        with self._table.guard(job.record):
            self._admit(job)

    def _admit(self, job: LiveJob) -> None:
        order, kernel = job.record.order, job.record.order.work.kernel
        if job.record.is_over:
            return
        self._admitted[job] = None
        is_free = self.packs is None or not job.needs_image
        unbuilt = [] if is_free else [kind for kind in self._builders if not self._images.get((kind, kernel))]
        if not unbuilt:
            if job.unbuilt:
                job.unbuilt = frozenset()
                self._table.touch(job)
            self._table.arrive(job)
            return
        job.unbuilt = frozenset(unbuilt)
        self._table.touch(job)
        wanted = [kind for kind in unbuilt if self._boards_for(order, [kind])]
        # A failure may have been the host's, so it is tried again for a job that has nowhere else to go.
        failed = {kind for kind in wanted if self._images.get((kind, kernel)) is False}
        if self._can_run(order, self._builders.keys() - failed):
            wanted = [kind for kind in wanted if kind not in failed]
        if self._can_run(order, self._builders.keys() - job.unbuilt) or not wanted:
            self._table.arrive(job)
        elif job not in self._requests:
            self._table.note(job, IMAGE_WAIT)
        for kind in (kind for kind in wanted if kind not in self._requests.get(job, ())):
            build = partial(self._steps, kind, [order.work])
            request = BuildRequest(kind, kernel, order.user, build, partial(self._job_built, job))
            self._requests.setdefault(job, {})[kind] = request
            self.request(request)

    def forget(self, job: LiveJob) -> None:
        """It has ended. Unless it ended well, the builds that only it wanted are stopped."""
        owner = job.owner
        self._admitted.pop(job, None)
        for request in self._requests.pop(job, {}).values():
            self._dequeue(request)
            if build := self._under_way[request.kind].get(request.key):
                build.left_by.add(owner.id)
        if owner.state not in ("cancelled", "failed"):
            return
        for kind, builds in self._under_way.items():
            for key in (key for key, build in builds.items() if owner.id in build.left_by):
                self._stop_unless_awaited(kind, key)
        if self._packing and any(work is job.record.order.work for work in self._packing[1]):
            self._packing[0].unwanted.set()

    def forget_images(self, kernel: str) -> None:
        for kind in self._builders:
            self._images.pop((kind, kernel), None)
            self._stop_unless_awaited(kind, kernel)

    def can_load(self, kind: str, jobs: Collection[LiveJob]) -> bool:
        """Whether the image that these jobs would share is built."""
        return self.packs is None or PackedImage.of(kind, (job.kernel for job in jobs)) in self.packs

    def wish(self, kind: str, works: Sequence[ChunkedWork], user: str) -> None:
        """One pack at a time, and each once: one that does not build, or fit, is never offered."""
        pack = PackedImage.of(kind, (owned(work.kernel, user) for work in works))
        if works and not self._packing and self._packs.get(pack) is None:
            self._packing = (build := _RunningBuild(user)), works
            self._clock.start(build.steps(self._steps(kind, works)), partial(self._packed, pack, build))

    def _packed(self, pack: PackedImage, build: _RunningBuild, outcome: object) -> None:
        self._packing = None
        if not build.unwanted.is_set():
            self._packs[pack] = not isinstance(outcome, Exception)
        if self.packs is not None:
            self.packs = frozenset(_keys_with(self._packs, True))
        self._on_news()

    def _begin(self, kind: str) -> None:
        """The oldest first, of the users who have the fewest under way."""
        awaited, under_way = self._awaited[kind], self._under_way[kind]
        while len(under_way) < MAX_BUILDS:
            oldest = (next(iter(requests)) for key, requests in awaited.items() if key not in under_way)
            counts = Counter(build.user for build in under_way.values())
            if not (request := min(oldest, key=lambda request: counts[request.user], default=None)):
                return
            if len(under_way) >= BUILDS_AT_ONCE and counts[request.user]:
                return
            under_way[request.key] = build = _RunningBuild(request.user)
            self._clock.start(build.steps(request.build()), partial(self._built, kind, request.key))

    def _steps(self, kind: str, works: Sequence[ChunkedWork]) -> Steps[None]:
        for worker in self._builders[kind].values():
            yield from worker.build(works)

    def _built(self, kind: str, key: str, error: Exception | None) -> None:
        build, awaited = self._under_way[kind].pop(key), self._awaited[kind]
        # One that was stopped says nothing of its image, and begins again for any request that came since.
        if not build.unwanted.is_set():
            self.record(kind, key, is_built=error is None)
            for request in awaited.pop(key, {}):
                request.on_end(request, error)
        # That user has had a turn, so its other builds go to the back.
        for other in [one for one, requests in awaited.items() if next(iter(requests)).user == build.user]:
            awaited[other] = awaited.pop(other)
        self._begin(kind)
        self._on_news()

    def _job_built(self, job: LiveJob, request: BuildRequest, error: Exception | None) -> None:
        order, coming = job.record.order, self._requests.get(job, {})
        coming.pop(request.kind, None)
        if error is None:
            job.unbuilt -= {request.kind}
            self._table.touch(job)
            if self._can_run(order, self._builders.keys() - job.unbuilt):
                with self._table.guard(job.record):
                    self._table.arrive(job)
        elif self._can_run(order, (self._builders.keys() - job.unbuilt) | coming.keys()):
            self._table.note(job, f"its image for {request.kind} cannot be built: {error}")
        else:
            self._fail(job, error)

    def _can_run(self, order: JobRequest, kinds: Iterable[str]) -> bool:
        return self._boards_for(order, kinds) >= order.min_boards

    def _boards_for(self, order: JobRequest, kinds: Iterable[str]) -> int:
        among = set(kinds)
        specs = {number: spec for number, spec in self._specs.items() if self._kind_of[number] in among}
        return longest_chain(specs, order.tags, order.needs)


def _keys_with(cache: LRUCache[K, bool], value: bool) -> list[K]:
    """Leaves the order of eviction as it is, where `items` would count each entry as used."""
    return [key for key in cache if Cache.__getitem__(cache, key) is value]
