"""Model pools under the manager's own loop, with boards that can fail and jobs that keep count."""

import random
from dataclasses import replace

import dfe
from dfe.manager.board_spec import BoardSpec
from dfe.manager.core.clock import VirtualClock
from dfe.manager.core.hub_bandwidth import hub_models
from dfe.manager.core.job_store import JobStore
from dfe.manager.core.scheduler import Scheduler
from dfe.manager.job import LocalJob
from dfe.manager.policies import find_policy
from dfe.manager.work.interface import JobRequest
from dfe.manager.work.simulated_worker import SimulatedWork, SimulatedWorker

CLOCK_HZ = 1e6


class CountedWork(SimulatedWork):
    def __post_init__(self):
        super().__post_init__()
        self.done = []

    def add(self, index, outcome):
        self.done.append((outcome, index))

    def finish(self):
        return sorted(index for _, index in self.done)


class FaultyWorker(SimulatedWorker):
    """Each chunk's outcome is the time at which it ended. The kernel `poison` brings the board down."""

    build_s = 5.0
    unbuildable = ()
    bad_loads = 0
    bad_runs = 0
    dead_from_s = float("inf")

    def __init__(self, *args):
        super().__init__(*args)
        self.log = []
        self.dropped = 0
        self.probed_s = []
        self.builds = []

    def build(self, works):
        label = "+".join(work.kernel for work in works)
        self.builds.append((self._clock.now_s, label))
        yield self.build_s * (100 if label.startswith("slow") else 1)
        if label in self.unbuildable:
            raise dfe.KernelError("it does not fit")

    def probe(self):
        self.probed_s.append(self._clock.now_s)
        yield from super().probe()

    def load(self, works):
        self.log.append("load")
        is_unloadable = any(work.kernel == "unloadable" for work in works)
        if self.bad_loads or is_unloadable or self._clock.now_s >= self.dead_from_s:
            self.bad_loads = max(self.bad_loads - 1, 0)
            raise dfe.BoardError("no answer")
        yield from super().load(works)

    def run(self, chunks):
        self.log.append("run")
        ended = yield from super().run(chunks)
        slots = list(self.kernels)
        for chunk in chunks:
            slots.remove(chunk.work.kernel)
        is_down = self.bad_runs or "poison" in self.kernels or self._clock.now_s >= self.dead_from_s
        for chunk in ended:
            self.dropped += not chunk.is_wanted
            chunk.outcome = dfe.BoardError("unplugged") if is_down else self._clock.now_s
        if is_down and len(ended) == len(chunks):
            self.bad_runs, self.kernels = max(self.bad_runs - 1, 0), ()
        return ended


def board(tags="", clock_hz=CLOCK_HZ, **others):
    return BoardSpec(tags=frozenset(tags), clock_hz=clock_hz, **others)


def order(
    kernel, chunks=1, chunk_s=1.0, *, tags="", bytes_s=0, noise=0, seed=0, alike=False, size=1, **others
):
    """`chunk_s` is on a board of the usual clock, and may be a function of the chunk's index."""

    def cycles(index):
        luck = max(random.Random(f"{seed} {kernel} {index}").gauss(1, noise), 0.1) if noise else 1
        return (chunk_s(index) if callable(chunk_s) else chunk_s) * CLOCK_HZ * luck

    work = CountedWork(kernel, chunks * size, size, cycles, lambda index: bytes_s * cycles(index) / CLOCK_HZ)
    if alike:
        work.profile_key, work.chunk_beats = kernel, int(chunk_s * CLOCK_HZ / 4)
    return JobRequest(kernel, work, tags=frozenset(tags), **others)


class Pool:
    """One chain of boards. With `clock="wall"` time is still virtual, but builds count."""

    def __init__(self, boards, policy="fair", *, store=None, is_long_running=False, clock="virtual"):
        specs = [board()] * boards if isinstance(boards, int) else boards
        specs = [replace(spec, east=n + 1 if n + 1 < len(specs) else None) for n, spec in enumerate(specs)]
        name, clock = clock, VirtualClock()
        clock.name = name
        self.workers = [FaultyWorker(s, clock, hub) for s, hub in zip(specs, hub_models(specs), strict=True)]
        self.loop = Scheduler(
            self.workers, find_policy(policy), clock, store or JobStore(), is_long_running=is_long_running
        )

    def submit(self, *orders):
        return [LocalJob(self.loop, record) for record in self.loop.submit(orders)]

    def play(self, *orders):
        jobs = self.submit(*orders)
        assert self.loop.wait_for(None, 120)
        return jobs


def play(boards, *orders, policy="fair"):
    return Pool(boards, policy).play(*orders)


def was_promised(job):
    return job._record.was_promised


def chunk_ends_s(job):
    return sorted(time_s for time_s, _ in job._record.order.work.done)
