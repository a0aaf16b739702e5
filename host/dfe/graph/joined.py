"""Tasks that run at once and stream to each other, from slot to slot and from board to board."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from dfe.board import Result
from dfe.graph.task import TaskNode, TaskOutput
from dfe.graph.task_input import decoded, hand_over, is_bitwise
from dfe.image import Image, Target
from dfe.kernel import Kernel
from dfe.kernel.interface import StreamPorts
from dfe.ring import stage as ring
from dfe.ring.forks import fork_kernel
from dfe.runtime.preparation import prepare
from dfe.runtime.request import RunRequest
from dfe_emu.cache import digest


def can_stream(link: TaskOutput, writer: RunRequest, reader: RunRequest, place: int) -> bool:
    """Whether a stream would give the reader just what it gets through the host, at any pace."""
    output, stream = link.stream, reader.kernel.interface.inputs[place]
    if not (output and is_bitwise(link, stream) and output.ready and stream.ready):
        return False
    # A slot tells only the host what its sidebands were.
    if output.sidebands or reader.sidebands:
        return False
    # Joined tasks count their cycles from a common start.
    if writer.end.cycles or reader.end.cycles:
        return False
    # A register that counts cycles would tell when its reader or writer had ended.
    if writer.register_reads or reader.register_reads:
        return False
    if not output.has_frames and (stream.last or stream.first or reader.sof):
        return False
    # The host pads a part of a beat. A library kernel gives one only if it was given one.
    is_whole = (
        writer.library and not writer.kernel.spec.is_sealed and all(s.lanes == 1 for s in writer.sources)
    )
    return not output.keep or bool(is_whole)


@dataclass(frozen=True)
class JoinedTasks:
    """Tasks that run at once and stream to each other.

    Each task but the last has one reader, among them. If its data is kept, a fork in a slot copies that.
    """

    tasks: Sequence[TaskNode]
    slots: int
    """Of each board."""

    @functools.cached_property
    def links(self) -> dict[TaskNode, TaskOutput]:
        """By writer."""
        own = set(self.tasks)
        return {link.task: link for task in self.tasks for link in task.links.values() if link.task in own}

    @functools.cached_property
    def kernels(self) -> list[Kernel]:
        """In the order of the slots."""
        kernels = []
        for task in self.tasks:
            assert task.request
            kernels.append(task.request.kernel)
            if task.is_kept and task in self.links and (stream := self.links[task].stream):
                kernels.append(_fork(stream))
        return kernels

    @functools.cached_property
    def key(self) -> str:
        """Equal for those that need the same images."""
        return digest(str(self.slots), *(kernel.digest for kernel in self.kernels))

    @property
    def boards(self) -> int:
        return -(-len(self.kernels) // self.slots)

    def rank_of(self, task: TaskNode) -> int:
        earlier = self.tasks[: self.tasks.index(task)]
        return sum(1 + writer.is_kept for writer in earlier) // self.slots

    def image(self, rank: int, target: Target) -> Image:
        return Image(target, tuple(self.kernels[rank * self.slots :][: self.slots]), edges=self.boards > 1)

    def holds_for(self, requests: Mapping[int, RunRequest]) -> bool:
        """What a function returns is not known when the graph is planned."""
        return all(
            can_stream(link, requests[link.task.number], requests[task.number], place)
            for task in self.tasks
            for place, link in task.links.items()
            if link.task in self.links
        )


class JoinedStages:
    """The stages of one run of joined tasks."""

    def __init__(self, joined: JoinedTasks, requests: Mapping[int, RunRequest]) -> None:
        self.units: dict[ring.StagePlan, int] = {}
        self._joined = joined
        self._stages: dict[TaskNode, ring.StagePlan] = {}
        self._forks: dict[TaskNode, ring.StagePlan] = {}
        given: dict[TaskNode, ring.StageOutput] = {}
        for task in joined.tasks:
            request = requests[task.number]
            links = {place: given[link.task] for place, link in task.links.items() if link.task in given}
            self._stages[task] = stage = self._add(request, links)
            if (link := joined.links.get(task)) and link.stream:
                given[task] = stage.handle[link.name]
                if task.is_kept:
                    fork = prepare(_fork(link.stream), {"idle": request.end.idle_cycles})
                    source = hand_over(request, link.stream, fork.kernel.interface.inputs[0])
                    self._forks[task] = self._add(fork.with_inputs([source], copy=False), {0: given[task]})
                    given[task] = self._forks[task].handle["m_axis_0"]

    def result_of(self, task: TaskNode, results: Mapping[ring.StagePlan, Result]) -> Result:
        stage = self._stages[task]
        result = results[stage]
        if not ((fork := self._forks.get(task)) and (output := self._joined.links[task].stream)):
            return result
        copy = fork.handle["m_axis_1"].stream
        data, runs = decoded(
            stage.request, output, hand_over(fork.request, copy, copy, results[fork]).pieces()
        )
        outputs = {name: data if name == output.name else result.outputs[name] for name in task.outputs}
        return replace(result, outputs=outputs, _frame_runs={**result._frame_runs, output.name: runs})

    def _add(self, request: RunRequest, links: dict[int, ring.StageOutput]) -> ring.StagePlan:
        rank, unit = divmod(len(self.units), self._joined.slots)
        stage = ring.StagePlan(rank, request, self, links, ring.frames_in(request, links))
        self.units[stage] = unit
        return stage


def _fork(stream: StreamPorts) -> Kernel:
    """Joined tasks pass only whole beats."""
    return fork_kernel(replace(stream, keep=None), 2)
