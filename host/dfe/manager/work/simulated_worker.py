"""Boards and work that only take time, for the manager's own loop. No RTL runs, and there is no result."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from dfe.manager.board_spec import BoardSpec
from dfe.manager.core.clock import TICK_S, InterruptibleDelay, Steps, VirtualClock
from dfe.manager.core.hub_bandwidth import HubBandwidthModel, hub_models
from dfe.manager.core.job_store import JobStore
from dfe.manager.core.scheduler import Scheduler
from dfe.manager.work.interface import AssignedChunk, ChunkedWork
from dfe.schedule import Policy

Bursts = Sequence[tuple[float, float]]
"""How a chunk's traffic is spread: for each stretch of it, the part of its cycles and of its bytes."""

EVEN: Bursts = [(1 / 8, 1 / 8)] * 8
LINK_BYTES_A_CYCLE = 8
"""A word each way. The chunks on one board share that."""


@dataclass(eq=False)
class SimulatedWork(ChunkedWork):
    """A `ChunkedWork` with given cycles and bytes, and no data."""

    kernel: str
    size: int
    chunk_size: int
    cycles: Callable[[int], float]
    """What the chunk of that index takes, set-up included."""
    link_bytes: Callable[[int], float] = lambda index: 0.0
    bursts: Callable[[int], Bursts] = lambda index: EVEN
    chunk_beats: int = 0
    profile_key: object = None
    """With none, it is like no other."""
    can_share: bool = True

    def __post_init__(self) -> None:
        self.chunks = max(-(-self.size // self.chunk_size), 1)
        self.profile_key = self.profile_key or object()

    def size_of(self, index: int) -> int:
        return min(self.chunk_size, self.size - index * self.chunk_size)


@dataclass
class _SimulatedPhase:
    """What is left of a part of a chunk that has one bandwidth."""

    left_s: float
    bandwidth: float


class SimulatedWorker:
    """A `ChunkWorker` that only takes time."""

    def __init__(self, spec: BoardSpec, clock: VirtualClock, hub: HubBandwidthModel | None = None) -> None:
        self.spec, self.user = spec, ""
        self.kernels: tuple[str, ...] = ()
        self._clock = clock
        self._hub = hub
        self._left: dict[AssignedChunk[SimulatedWork], deque[_SimulatedPhase]] = {}

    def has_data(self, work: ChunkedWork) -> bool:
        return False

    def hand_to(self, user: str) -> None:
        if user != self.user:
            self.user, self.kernels = user, ()

    def build(self, works: Sequence[SimulatedWork]) -> Steps[None]:
        yield 0.0

    def load(self, works: Sequence[SimulatedWork]) -> Steps[None]:
        self.kernels = tuple(work.kernel for work in works)
        yield self.spec.reload_s

    def learn_reload(self, time_s: float) -> None:
        pass

    def probe(self) -> Steps[None]:
        yield from self.load([])

    def run(
        self, chunks: Sequence[AssignedChunk[SimulatedWork]]
    ) -> Steps[list[AssignedChunk[SimulatedWork]]]:
        left = self._left
        while True:
            for chunk in chunks:
                if chunk not in left:
                    left[chunk] = self._phases(chunk)
            if ended := [chunk for chunk in chunks if not left[chunk] or not chunk.is_wanted]:
                break
            yield from self._step()
        for chunk in ended:
            del left[chunk]
        if self._hub and not left:
            self._hub.leave(self)
        return ended

    def close(self) -> None:
        pass

    def _phases(self, chunk: AssignedChunk[SimulatedWork]) -> deque[_SimulatedPhase]:
        work, index = chunk.work, chunk.index
        whole_s, chunk.link_bytes = work.cycles(index) / self.spec.clock_hz, work.link_bytes(index)
        parts = work.bursts(index) if self._hub else [(1.0, 1.0)]
        return deque(
            _SimulatedPhase(whole_s * time, chunk.link_bytes * moved / (whole_s * time))
            for time, moved in parts
        )

    def _step(self) -> Steps[None]:
        """To the end of the nearest phase, and then for as long as the hub holds the board up."""
        phases = {chunk: left[0] for chunk, left in self._left.items()}
        step_s, wanted = min(p.left_s for p in phases.values()), sum(p.bandwidth for p in phases.values())
        shared = max(wanted / self.spec.clock_hz / LINK_BYTES_A_CYCLE, 1.0) if len(phases) > 1 else 1.0
        step_s *= yield from self._delay(step_s * shared)
        for chunk, phase in phases.items():
            phase.left_s -= step_s
            if phase.left_s <= 0:
                self._left[chunk].popleft()
        hub = self._hub if any(chunk.is_wanted for chunk in phases) else None
        if hub and (wait_s := step_s * shared * (hub.stretch(self, wanted / shared) - 1)):
            wait_s *= yield from self._delay(wait_s)
            for chunk in phases:
                chunk.waited_s += wait_s

    def _delay(self, length_s: float) -> Steps[float]:
        """Returns the part of it that went by."""
        began_s = self._clock.now_s
        yield InterruptibleDelay(length_s)
        taken_s = self._clock.now_s - began_s
        return taken_s / length_s if taken_s < length_s - 2 * max(TICK_S, math.ulp(began_s)) else 1.0


def model_loop(specs: Sequence[BoardSpec], policy: Policy) -> Scheduler:
    """A scheduler of simulated boards, in virtual time."""
    clock = VirtualClock()
    workers = [SimulatedWorker(spec, clock, hub) for spec, hub in zip(specs, hub_models(specs), strict=True)]
    return Scheduler(workers, policy, clock, JobStore())
