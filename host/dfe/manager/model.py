"""Boards and work that only take time, for the manager's own loop. No RTL runs, and there is no result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from dfe.manager.clock import Nap, Steps, VirtualClock
from dfe.manager.loop import Loop
from dfe.manager.pool import BoardSpec
from dfe.manager.store import MemoryStore
from dfe.manager.traffic import Traffic, traffic_of
from dfe.manager.work import Chunk
from dfe.schedule import Policy

HUB_STEPS = 8
"""Behind a hub, a chunk looks this often at what its share is."""
LINK_BYTES_A_CYCLE = 8
"""A word each way. The chunks on one board share that."""


@dataclass(eq=False)
class ModelWork:
    kernel: str
    size: int
    chunk_size: int
    cycles: Callable[[int], float]
    """What the chunk of that index takes, set-up included."""
    link_bytes: Callable[[int], float] = lambda index: 0.0
    chunk_beats: int = 0
    likeness: object = None
    """With none, it is like no other."""
    can_share: bool = True

    def __post_init__(self) -> None:
        self.chunks = max(-(-self.size // self.chunk_size), 1)
        self.likeness = self.likeness or object()

    def size_of(self, index: int) -> int:
        return min(self.chunk_size, self.size - index * self.chunk_size)

    def add(self, index: int, outcome: object) -> None:
        pass

    def finish(self) -> None:
        pass

    def discard(self) -> None:
        pass


class ModelWorker:
    def __init__(self, spec: BoardSpec, clock: VirtualClock, traffic: Traffic | None = None) -> None:
        self.spec = spec
        self.kernels: tuple[str, ...] = ()
        self._clock = clock
        self._traffic = traffic
        self._whole_s: dict[Chunk[ModelWork], float] = {}
        self._left_s: dict[Chunk[ModelWork], float] = {}

    def build(self, works: Sequence[ModelWork]) -> Steps[None]:
        yield 0.0

    def load(self, works: Sequence[ModelWork]) -> Steps[None]:
        self.kernels = tuple(work.kernel for work in works)
        yield self.spec.reload_s

    def run(self, chunks: Sequence[Chunk[ModelWork]]) -> Steps[list[Chunk[ModelWork]]]:
        left_s = self._left_s
        while True:
            for chunk in chunks:
                if chunk not in left_s:
                    left_s[chunk] = self._whole_s[chunk] = chunk.work.cycles(chunk.index) / self.spec.clock_hz
                    chunk.link_bytes = chunk.work.link_bytes(chunk.index)
            if ended := [chunk for chunk in chunks if left_s[chunk] <= 0 or not chunk.is_wanted]:
                break
            yield from self._step()
        for chunk in ended:
            del left_s[chunk], self._whole_s[chunk]
        if self._traffic and not left_s:
            self._traffic.leave(self)
        return ended

    def close(self) -> None:
        pass

    def _step(self) -> Steps[None]:
        step_s = min(self._left_s.values())
        wanted = sum(chunk.link_bytes / whole_s for chunk, whole_s in self._whole_s.items())
        shared = max(wanted / self.spec.clock_hz / LINK_BYTES_A_CYCLE, 1.0) if len(self._left_s) > 1 else 1.0
        stretch = 1.0
        if self._traffic:
            step_s = min(step_s, min(self._whole_s.values()) / HUB_STEPS * (1 + 1e-9))
            stretch = self._traffic.stretch(self, wanted / shared)
        began_s, length_s = self._clock.now_s, step_s * shared * stretch
        yield Nap(length_s)
        if self._clock.now_s < began_s + length_s:
            step_s *= (self._clock.now_s - began_s) / length_s
        for chunk in self._left_s:
            self._left_s[chunk] -= step_s
            chunk.waited_s += step_s * shared * (stretch - 1)


def model_loop(specs: Sequence[BoardSpec], policy: Policy) -> Loop:
    clock = VirtualClock()
    workers = [ModelWorker(spec, clock, hub) for spec, hub in zip(specs, traffic_of(specs), strict=True)]
    return Loop(workers, policy, clock, MemoryStore())
