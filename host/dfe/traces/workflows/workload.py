"""Workflows joined into one numbered set of tasks, with their true times and what is predicted of them."""

import math
import random
from collections.abc import Sequence

from dfe.graph.predict.trained_model import shipped
from dfe.schedule.graphs.view import TaskView, Times
from dfe.traces.workflows.wfformat import Workflow

SLOWEST, FASTEST = 0.5, 20
OWN_ERROR = 1 / 3
"""A task's error around that of its kind, as a part of the latter."""


def speed_up(kind: str) -> float:
    """How many times as fast a kind of task is taken to be on a board. It is drawn from the kind's name."""
    return SLOWEST * math.pow(FASTEST / SLOWEST, random.Random(kind).random())


class WorkflowWorkload:
    """The tasks of several workflows, with their arrivals, true times and predicted times."""

    def __init__(
        self, workflows: Sequence[Workflow], arrivals_s: Sequence[float], error: float | None
    ) -> None:
        """`error` is the deviation of a prediction's logarithm. None stands for the predictor's own."""
        self.errors = (shipped().cpu_spread, shipped().cycles_spread) if error is None else (error, error)
        self.tasks: list[TaskView] = []
        self.ids: list[str] = []
        self.sizes: list[float] = []
        self.true_s: list[Times] = []
        self.predicted_s: list[Times] = []
        self.arrivals: list[tuple[float, range]] = []
        for workflow, arrival_s in zip(workflows, arrivals_s, strict=True):
            first = len(self.tasks)
            self._add(workflow)
            self.arrivals.append((arrival_s, range(first, len(self.tasks))))
        kinds = {task.kind: random.Random(f"error of {task.kind}") for task in self.tasks}
        biases = {kind: [rng.gauss(0, sigma) for sigma in self.errors] for kind, rng in kinds.items()}
        for task, times in zip(self.tasks, self.true_s, strict=True):
            pairs = zip(times, biases[task.kind], self.errors, strict=True)
            core_s, board_s = (
                s * math.exp(kinds[task.kind].gauss(bias, OWN_ERROR * sigma)) for s, bias, sigma in pairs
            )
            self.predicted_s.append((core_s, board_s))

    def _add(self, workflow: Workflow) -> None:
        numbers = {task.id: len(self.tasks) + index for index, task in enumerate(workflow.tasks)}
        files = {name: len(self.sizes) + index for index, name in enumerate(workflow.sizes)}
        speed_ups = {kind: speed_up(kind) for kind in {task.kind for task in workflow.tasks}}
        self.sizes += workflow.sizes.values()
        for task in workflow.tasks:
            self.ids.append(task.id)
            self.true_s.append((task.core_s, task.core_s / speed_ups[task.kind]))
            self.tasks.append(
                TaskView(
                    task.kind,
                    parents=tuple(numbers[parent] for parent in task.parents),
                    reads=tuple(files[name] for name in task.reads),
                    writes=tuple(files[name] for name in task.writes),
                    written_bytes=sum(workflow.sizes[name] for name in task.writes),
                )
            )
