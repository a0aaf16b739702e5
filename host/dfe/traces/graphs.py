"""Graphs of real kernels on the manager's own loop, with model boards and predicted times. Nothing runs."""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import cast

from dfe.errors import InputError
from dfe.graph import Graph, GraphResult
from dfe.graph.costs import TaskCosts
from dfe.graph.joined import JoinedTasks
from dfe.graph.shared_images import SharedImage
from dfe.graph.task import TaskNode
from dfe.manager.board_spec import MAX_BOARDS
from dfe.manager.core.clock import Steps, VirtualClock
from dfe.manager.core.job_store import JobRecord, JobStore
from dfe.manager.graphs.context import DEFAULT_CPUS
from dfe.manager.graphs.executor import JoinedOutcome
from dfe.manager.graphs.graph_work import prepare_graph
from dfe.manager.graphs.scheduler import GraphScheduler
from dfe.manager.policies import find_policy
from dfe.manager.pool import Boards
from dfe.manager.work.simulated_worker import SimulatedWork, SimulatedWorker
from dfe.runtime.value_checks import whole
from dfe.traces.workflows.replay import WorkflowReplay, arrivals_of, specs_of
from dfe.traces.workflows.workflow_simulator import TaskInterval


class _SimulatedTaskExecutor:
    """A `TaskExecutor` whose tasks only take their predicted times."""

    def __init__(self, workers: Sequence[SimulatedWorker], costs: TaskCosts, _record: JobRecord) -> None:
        self._workers, self._costs = workers, costs

    def prepare(self, task: TaskNode) -> None:
        pass

    def work(self, task: TaskNode, image: SharedImage | None) -> SimulatedWork:
        assert task.request
        cycles = self._costs.board_s(task, image) * self._costs.target.clock_hz
        kernel, beats = task.request.kernel.digest, round(self._costs.beats(task))
        return SimulatedWork(
            image.key if image else kernel,
            beats,
            max(beats, 1),
            lambda _: cycles,
            chunk_beats=beats,
            profile_key=kernel,
        )

    def compute(self, task: TaskNode) -> Steps[tuple[None, float]]:
        yield (time_s := self._costs.cpu_s(task))
        return None, time_s

    def can_join(self, joined: JoinedTasks) -> bool:
        return True

    def build(self, image: SharedImage, board: int) -> None:
        pass

    def load(self, image: SharedImage, boards: Sequence[int]) -> Steps[list[int]]:
        due = [board for board in boards if self._workers[board].kernels != (image.key,)]
        for board in due:
            self._workers[board].kernels = (image.key,)
        yield max((self._workers[board].spec.reload_s for board in due), default=0.0)
        return due

    def run_pass(
        self,
        joined: JoinedTasks,
        number: int,
        image: SharedImage,
        boards: Sequence[int],
        check: Callable[[], None],
    ) -> Steps[list[JoinedOutcome]]:
        yield self._costs.pass_s(joined, number, image)
        outcomes, slot = [], 0
        for task in joined.passes[number]:
            outcomes.append(JoinedOutcome(task, None, boards[slot // image.slots]))
            slot += 1 + sum(bool(route.fork) for route in joined.routes_of(task).values())
        return outcomes

    def leave(self, joined: JoinedTasks) -> None:
        pass

    def take(self, task: TaskNode, result: object, cpu_s: float | None) -> None:
        pass

    def release(self, task: TaskNode) -> None:
        pass


def replay_graphs(
    graphs: Sequence[Graph],
    boards: Boards,
    policy: object,
    cpus: int = DEFAULT_CPUS,
    target: str | None = None,
    arrivals: Sequence[float] | None = None,
    error: float | None = None,
) -> WorkflowReplay:
    """Replays graphs on model boards, with their tasks' predicted times."""
    if error is not None:
        raise InputError(
            "error is for workflow files only, since a graph's times come from the predictor. Leave it out"
        )
    specs, cpus, clock = specs_of(boards, target), whole("cpus", cpus, 0, MAX_BOARDS), VirtualClock()
    workers = [SimulatedWorker(spec, clock) for spec in specs]
    new_executor = partial(_SimulatedTaskExecutor, workers)
    loop = GraphScheduler(workers, find_policy("goal"), clock, JobStore(), cpus, new_executor)
    records = loop.submit(
        [
            replace(prepare_graph(specs, cpus, graph, (), {"policy": policy}, is_local=True), at_s=arrival_s)
            for graph, arrival_s in zip(graphs, arrivals_of(arrivals, len(graphs)), strict=True)
        ]
    )
    loop.wait_for(None, float("inf"))
    for record in records:
        if record.error:
            raise record.error
    runs = [
        TaskInterval(
            placed.task, record.arrival_s + placed.start, record.arrival_s + placed.end, placed.device
        )
        for record in records
        for placed in cast(GraphResult, record.result).schedule
    ]
    return WorkflowReplay(
        boards=len(specs),
        cpus=cpus,
        workflows=len(graphs),
        tasks=len(runs),
        on_boards=sum(run.device != "cpu" for run in runs),
        reloads=loop.reloads,
        makespan=max(run.end for run in runs) - min(record.arrival_s for record in records),
        mean_turnaround=statistics.fmean((r.finished_s or 0) - r.arrival_s for r in records),
        schedule=sorted(runs, key=lambda run: run.start),
    )
