"""A scheduler that also runs task graphs."""

from collections.abc import Sequence
from typing import Any

from dfe.manager.core.clock import EventClock
from dfe.manager.core.job_store import JobRecord, JobStore
from dfe.manager.core.live_state import GraphParent, LiveGraph, LiveJob
from dfe.manager.core.scheduler import Scheduler
from dfe.manager.graphs.context import ExecutorFactory, GraphContext
from dfe.manager.graphs.runner import GraphRunner
from dfe.manager.work.interface import ChunkWorker, GraphRequest
from dfe.schedule import Policy


class GraphScheduler(Scheduler):
    """A `Scheduler` that gives each graph a `GraphRunner`, and has `cpus` cores for their tasks."""

    def __init__(
        self,
        workers: Sequence[ChunkWorker[Any]],
        policy: Policy,
        clock: EventClock,
        store: JobStore,
        cpus: int,
        new_executor: ExecutorFactory,
        *,
        is_long_running: bool = False,
    ) -> None:
        super().__init__(workers, policy, clock, store, is_long_running=is_long_running)
        self._context = GraphContext(self, workers, cpus, new_executor)

    def _live_job(self, record: JobRecord, graph: GraphParent | None) -> LiveJob:
        if isinstance(record.order, GraphRequest):
            return LiveGraph(record, runner=GraphRunner(self._context, record))
        return super()._live_job(record, graph)
