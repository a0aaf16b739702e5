"""Boards and tags as Dask's resources, and what keeps a task tied to them."""

import itertools
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from dask.task_spec import Task
from distributed import Scheduler, SchedulerPlugin

RESOURCE = "fpga"
MAX_TAGS = 4


def offered(boards: Iterable[Iterable[str]]) -> Counter[str]:
    """A worker's resources, from the tags of each of its boards.

    From each board's tags. Sets of tags are resources too, because one board must have all of a task's.
    """
    return Counter(
        _name(some)
        for tags in boards
        for number in range(MAX_TAGS + 1)
        for some in itertools.combinations(tags, number)
    )


def _name(tags: Iterable[str]) -> str:
    return ":".join([RESOURCE, *sorted(tags)])


@dataclass(frozen=True)
class BoardFunction:
    """The function of a task that needs a board."""

    tags: tuple[str, ...]

    @property
    def resources(self) -> dict[str, float]:
        """The resources that its task must hold."""
        return {RESOURCE: 1, _name(self.tags): 1}


class DaskBoardTask(Task):
    """A task that needs a board. It is never fused, or it would hold that during its neighbours' work."""

    __slots__ = ()

    @property
    def block_fusion(self) -> bool:
        return True


class BoardResourcePlugin(SchedulerPlugin):
    """A scheduler plugin that sets tasks' resources. As annotations, Dask's optimiser would drop them."""

    name = "dfe-placement"
    idempotent = True

    def update_graph(self, scheduler: Scheduler, *, tasks: list[Any], **_: Any) -> None:
        for state in (scheduler.tasks[key] for key in tasks):
            function = getattr(state.run_spec, "func", None)
            if isinstance(function, BoardFunction) and state.state == "released":
                state.resource_restrictions = {**(state.resource_restrictions or {}), **function.resources}
