"""A graph as the work of a job, and the keywords that it is submitted with."""

from collections.abc import Mapping, Sequence
from typing import cast

from dfe.board import Result
from dfe.errors import BoardError, Error, InputError, KernelError, RunError, unknown_name
from dfe.graph import Graph, GraphResult
from dfe.graph.results import TaskPlacement
from dfe.graph.task import Device, TaskNode
from dfe.manager.board_spec import BoardSpec
from dfe.manager.job_options import order_of
from dfe.manager.policies import is_import_path, load_policy
from dfe.manager.work.interface import ChunkedWork, GraphRequest
from dfe.manager.work.job_data import JobData
from dfe.runtime.options import GraphOptions, JobOptions
from dfe.schedule.graphs import GRAPH_POLICIES, GraphPolicy

POLICIES = {
    name: GRAPH_POLICIES["rank" if name == "rank" else "frontier"]
    for name in ("frontier", "rank", "all-cpu", "all-boards")
}
_PREFERENCES: dict[str, Device] = {"all-cpu": "cpu", "all-boards": "board"}


class GraphWork(ChunkedWork):
    """The `ChunkedWork` of a graph, in which each task is a chunk."""

    kernel = "graph"

    def __init__(self, tasks: Sequence[TaskNode], policy: GraphPolicy, policy_name: str) -> None:
        self.tasks, self.policy, self.policy_name = tasks, policy, policy_name
        self.chunks = self.size = len(tasks)
        sizes = [JobData(task.request, 1).needed_bytes for task in tasks if task.request]
        self.memory_bytes, self._buffer_bytes = max(sizes, default=0), sum(sizes)
        self.joins = bool(getattr(policy, "joins_tasks", False))
        self.preference = _PREFERENCES.get(policy_name)
        self.schedule: list[TaskPlacement] = []
        self.unkept_warnings: list[str] = []
        self._causes: dict[int, Exception] = {}
        self._outcomes: dict[int, Result | Exception | None] = {}

    @property
    def buffer_bytes(self) -> int:
        return self._buffer_bytes

    @property
    def first_error(self) -> Exception | None:
        return next(iter(self._causes.values()), None)

    @property
    def errors(self) -> list[Exception]:
        """Of each task that has failed by itself."""
        return list(dict.fromkeys(self._causes.copy().values()))

    def size_of(self, index: int) -> int:
        """A task that has failed is no progress."""
        return int(index not in self._causes)

    def cause_before(self, task: TaskNode) -> Exception | None:
        """The error of a task that it follows, however distantly."""
        return next(filter(None, map(self._causes.get, task.parents)), None)

    def add(self, index: int, outcome: Result | Exception | None) -> None:
        task = self.tasks[index]
        if cause := self.cause_before(task):
            self._causes[index], outcome = cause, RunError(f"{task} did not run, because {cause}")
        elif isinstance(outcome, Exception):
            kind = next((kind for kind in (BoardError, KernelError) if isinstance(outcome, kind)), RunError)
            self._causes[index] = error = kind(f"{task} failed: {outcome}")
            error.__cause__, outcome = outcome.__cause__ if isinstance(outcome, Error) else outcome, error
        self._outcomes[index] = outcome

    def finish(self) -> GraphResult:
        outcomes = {task.name: self._outcomes[task.number] for task in self.tasks}
        schedule = sorted(self.schedule, key=lambda placed: placed.start)
        return GraphResult(schedule, outcomes, self.tasks[0].owner, self.unkept_warnings)

    def discard(self) -> None:
        self.tasks, self._outcomes = (), {}


def prepare_graph(
    boards: Sequence[BoardSpec],
    cpus: int | None,
    graph: Graph,
    inputs: Sequence[object],
    given: Mapping[str, object],
    *,
    is_local: bool = False,
) -> GraphRequest:
    """Checks a graph and its keywords against a pool. `cpus` is None where only a daemon knows.

    Only a graph that `is_local` to its user's process may have a policy of their own.
    """
    if inputs:
        raise InputError("a graph has its inputs in its tasks. Submit it with no other inputs")
    for key in given.keys() - GraphOptions.__annotations__:
        raise InputError(unknown_name("option for a graph", key, GraphOptions.__annotations__))
    policy = given.get("policy") or "frontier"
    if not is_local and (not isinstance(policy, str) or is_import_path(policy)):
        raise InputError(
            f"a daemon runs no Python of its users. Choose one of these policies: {', '.join(POLICIES)}"
        )
    chosen = load_policy(policy, POLICIES, "policy for a graph")
    if not (tasks := graph._nodes):
        raise InputError("the graph has no tasks. Add some with graph.task")
    for task in tasks if cpus == 0 else ():
        if not task.request or task.device == "cpu":
            raise InputError(f"no device can run {task}: it needs a CPU core, and cpus is 0")
    work = GraphWork(tasks, chosen, policy if isinstance(policy, str) else "")
    order = order_of(work, "graph", boards, cast(JobOptions, given))
    return GraphRequest(**vars(order))
