"""What the graphs of one manager share: its cores, what earlier tasks showed, and its view of the boards."""

import functools
import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from dfe.graph.costs import TaskCosts, TaskMeasurements
from dfe.graph.platform import BoardPlatform
from dfe.graph.predict.prediction import build_s
from dfe.image import Target, find_target
from dfe.manager.board_spec import BoardSpec, longest_chain
from dfe.manager.core.clock import Steps, Then
from dfe.manager.core.job_store import JobRecord
from dfe.manager.core.scheduler import Scheduler
from dfe.manager.graphs.coroutines import CoroutineSemaphore
from dfe.manager.graphs.executor import TaskExecutor
from dfe.manager.work.interface import ChunkWorker, JobRequest
from dfe.protocol.packet import MAX_CHAIN
from dfe.schedule import Resources
from dfe.schedule.graphs.view import DeviceView

DEFAULT_CPUS = 2
COMPILE_S = 5.0
"""About what Verilator takes for an image."""

ExecutorFactory = Callable[[TaskCosts, JobRecord], TaskExecutor]


class GraphContext:
    """What the graphs of one scheduler share: cores, measurements, timers and a view of the boards."""

    def __init__(
        self, loop: Scheduler, workers: Sequence[ChunkWorker[Any]], cpus: int, new_executor: ExecutorFactory
    ) -> None:
        self.loop, self.new_executor = loop, new_executor
        self.cores = CoroutineSemaphore(cpus, self.soon)
        self.measurements = TaskMeasurements()
        self._workers = workers
        self._target = functools.cache(find_target)

    def start(self, steps: Steps[Any]) -> Callable[[Then], None]:
        """For a coroutine to wait on."""

        def wait(then: Then) -> None:
            def ended(outcome: object) -> None:
                self.loop.pending.discard(steps)
                then(outcome)

            self.loop.pending.add(steps)
            self.loop.clock.start(steps, ended)

        return wait

    def later(self, time_s: float, event: Callable[[], None]) -> int | None:
        def call() -> None:
            if number in self.loop.pending:
                self.loop.pending.remove(number)
                event()

        if time_s == math.inf:
            return None
        self.loop.pending.add(number := self.loop.clock.call_at(time_s, call))
        return number

    def soon(self, event: Callable[[], None]) -> None:
        self.later(self.loop.clock.now_s, event)

    def forget(self, number: int | None) -> None:
        if number in self.loop.pending:
            self.loop.pending.remove(number)
            self.loop.clock.forget(number)

    def suited(self, order: JobRequest) -> list[int]:
        """The boards that a graph may use. Those of the commonest kind come first, and stand for all."""
        specs = {n: w.spec for n, w in enumerate(self._workers) if w.spec.suits(order.tags, order.needs)}
        kinds = Counter(spec.kind for spec in specs.values())
        return sorted(specs, key=lambda number: -kinds[specs[number].kind])

    def kind_of(self, board: int) -> str:
        return self._workers[board].spec.kind

    def target_of(self, board: int) -> Target:
        spec = self._workers[board].spec
        return replace(self._target(spec.target), clock_hz=round(spec.clock_hz))

    def platform(self, boards: Sequence[int], user: str, quota: int | None) -> BoardPlatform:
        """Joined tasks cannot be interrupted, so they get no more boards than the quota."""
        most = MAX_CHAIN if quota is None else min(max(quota, 1), MAX_CHAIN)
        workers = [self._workers[board] for board in boards]
        specs = {board: self._workers[board].spec for board in boards}
        lead, target = specs[boards[0]], self.target_of(boards[0])
        return BoardPlatform(
            images=[one.kernels[0] if one.kernels and one.user == user else None for one in workers],
            chain=min(longest_chain(specs, frozenset(), Resources()), 1 if target.is_pcie else most),
            slots=int(min(spec.resources.slots for spec in specs.values())),
            memory_bytes=min(target.memory_bytes, *(spec.resources.memory for spec in specs.values())),
            reload_s=lead.reload_s,
            build_s=self._build_s(lead),
            built=self.loop.builds.images(lead.kind, is_built=True),
            misfits=self.loop.builds.images(lead.kind, is_built=False),
            is_real=not lead.is_emulated,
        )

    def devices(self, platform: BoardPlatform) -> tuple[list[DeviceView], list[str | None]]:
        """With what each holds. The policy for jobs has the last word on which board a task gets."""
        cores = [DeviceView("cpu")] * self.cores.count
        boards = [DeviceView("board", True, platform.reload_s)] * len(platform.images)
        return cores + boards, [*[None] * len(cores), *platform.images]

    def _build_s(self, spec: BoardSpec) -> float:
        if self.loop.clock.name == "virtual":
            return 0.0
        return COMPILE_S if spec.is_emulated else build_s(self._target(spec.target))
