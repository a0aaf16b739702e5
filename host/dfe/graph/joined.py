"""Tasks that give each other their outputs without the host: as streams, or through board memory."""

import functools
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from dfe.graph.links import can_store, can_stream, is_steady, is_stock, may_lack_bytes
from dfe.graph.shared_images import SharedImage
from dfe.graph.task import TaskNode, TaskOutput
from dfe.kernel import Kernel
from dfe.kernel.interface import MAX_STREAMS, StreamPorts
from dfe.ring.forks import fork_kernel
from dfe.runtime.request import RunRequest
from dfe.schedule.graphs.clustering import on_cycles

Reading = tuple[TaskNode, int]
"""A task, and the place of one of its inputs."""


class OutputRoute(NamedTuple):
    """Where an output goes, if not just to the host."""

    stream: StreamPorts
    streamed: Sequence[Reading]
    stored: Sequence[Reading]
    """Those that take it from board memory, in later passes."""
    is_wanted: bool
    """Whether the graph's result or another reader needs it on the host."""
    is_checked: bool
    """Whether its bytes must be counted, to show that no beat lacked any."""

    @property
    def is_captured(self) -> bool:
        """Whether it also goes to memory, or else to the host."""
        return bool(self.stored) or self.is_wanted or self.is_checked

    @property
    def copies(self) -> int:
        return len(self.streamed) + self.is_captured

    @property
    def fork(self) -> Kernel | None:
        stream = self.stream if self.is_checked else replace(self.stream, keep=None)
        return fork_kernel(stream, self.copies) if self.copies > 1 else None


@dataclass(frozen=True, eq=False)
class JoinedTasks:
    """A convex part of a graph, which has its boards to itself and runs on them in passes.

    The tasks of a pass run at once, and stream to each other. An output with several takers has a fork, in a
    slot of its own. One that a later pass reads waits in board memory, if it can.
    """

    passes: Sequence[Sequence[TaskNode]]
    readings: Mapping[TaskOutput, int]
    """How many each output of the whole graph has."""
    slots: int
    """Of each board."""

    @functools.cached_property
    def tasks(self) -> list[TaskNode]:
        return [task for tasks in self.passes for task in tasks]

    @functools.cached_property
    def routes(self) -> dict[TaskOutput, OutputRoute]:
        passes = {task: number for number, tasks in enumerate(self.passes) for task in tasks}
        readers: dict[TaskOutput, tuple[list[Reading], list[Reading]]] = defaultdict(lambda: ([], []))
        uneven = {task for task in self.tasks if task.run.is_2d and not is_stock(task.run)}
        for task in self.tasks:
            for place, link in task.links.items():
                if link.task in passes and link.stream:
                    if passes[link.task] == passes[task]:
                        readers[link][0].append((task, place))
                        uneven |= {task} if link.task in uneven else set()
                    elif link.task not in uneven and can_store(link, link.task.run, task.run, place):
                        readers[link][1].append((task, place))
        return {
            link: OutputRoute(
                link.stream,
                streamed,
                stored,
                is_wanted=link.task.is_kept or self.readings[link] > len(streamed) + len(stored),
                is_checked=may_lack_bytes(link.stream, link.task.run),
            )
            for link, (streamed, stored) in readers.items()
            if link.stream
        }

    def routes_of(self, task: TaskNode) -> dict[TaskOutput, OutputRoute]:
        links = (TaskOutput(task, name) for name in task.outputs)
        return {link: self.routes[link] for link in links if link in self.routes}

    def kernels_of(self, number: int) -> list[Kernel]:
        """Those of a pass. Each task's forks follow it."""
        return [
            kernel
            for task in self.passes[number]
            for kernel in (task.run.kernel, *(route.fork for route in self.routes_of(task).values()))
            if kernel
        ]

    @functools.cached_property
    def need(self) -> SharedImage:
        """The least image that it can run in. The kernels of a lone pass keep their order."""
        has_memory = any(route.stored for route in self.routes.values())
        images = [
            SharedImage(tuple(self.kernels_of(number)), self.slots, has_memory)
            for number in range(len(self.passes))
        ]
        return functools.reduce(SharedImage.with_room_for, images)

    @property
    def is_sound(self) -> bool:
        """Whether all that its passes would stream can be, with no deadlock to be expected."""
        for tasks in self.passes:
            streams = [
                (task, n, link) for task in tasks for n, link in task.links.items() if link.task in tasks
            ]
            if any(link.task in tasks for task in tasks for link in task.buffer_links.values()):
                return False
            if not all(can_stream(link, link.task.run, task.run, place) for task, place, link in streams):
                return False
            # Where paths part and meet again, one that holds data back would stop the others for good.
            links = Counter(link for _, _, link in streams)
            edges = [*((link.task, link) for link in links), *((link, task) for task, _, link in streams)]
            if not all(is_steady(node) for node in on_cycles(edges) if isinstance(node, TaskNode)):
                return False
        return all(route.copies <= MAX_STREAMS for route in self.routes.values())

    def holds_for(self, requests: Mapping[int, RunRequest]) -> bool:
        """What a function returns is not known when the graph is planned."""
        for link, route in self.routes.items():
            writer = requests[link.task.number]
            if may_lack_bytes(route.stream, writer) and not route.is_checked:
                return False
            for can_go, readers in ((can_stream, route.streamed), (can_store, route.stored)):
                if not all(can_go(link, writer, requests[task.number], place) for task, place in readers):
                    return False
        return True
