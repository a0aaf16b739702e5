"""The stages of each pass of joined tasks, and the results that wait in board memory between passes."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from dfe.board import Result
from dfe.data import BeatBlock
from dfe.errors import RunError
from dfe.graph.joined import JoinedTasks, OutputRoute
from dfe.graph.links import keeps_frames_even
from dfe.graph.shared_images import SharedImage
from dfe.graph.task import TaskNode, TaskOutput
from dfe.graph.task_input import from_memory, unknown_input, with_output
from dfe.kernel import Kernel
from dfe.ring.capture import BeatBuffer, OutputCapture
from dfe.ring.forks import ForkStage
from dfe.ring.stage import StageOutput, StagePlan, frames_in
from dfe.runtime.connection import BoardConnection
from dfe.runtime.memory.board_memory import region_bytes
from dfe.runtime.preparation import prepare
from dfe.runtime.request import RunRequest
from dfe.runtime.whole_inputs import check_order


class JoinedRun:
    """One run of joined tasks, on boards that hold their image."""

    def __init__(self, joined: JoinedTasks, image: SharedImage, lead: BoardConnection) -> None:
        """The `lead` is the first board, and the only one if there are several passes."""
        self.units: dict[StagePlan, int] = {}
        """The stages of the latest pass, each with its slot."""
        self.done: dict[int, Result] = {}
        """The results so far, by the numbers of their tasks."""
        self.link_bytes = 0
        """What its passes have moved over the boards' links."""
        self._joined, self._image, self._lead = joined, image, lead
        self._free: dict[int, Kernel] = {}
        self._stages: dict[TaskNode, StagePlan] = {}
        self._captures: dict[TaskOutput, OutputCapture] = {}
        self._stored: dict[TaskOutput, BeatBuffer] = {}
        self._even: set[TaskNode] = set()
        """The tasks whose frames are sure to have one length."""

    def wire(
        self, number: int, requests: Mapping[int, RunRequest], room_bytes: Callable[[TaskOutput], int]
    ) -> None:
        """Makes the stages of a pass, and reserves memory for what it stores."""
        self.units, self._stages, self._captures = {}, {}, {}
        self._free = dict(enumerate(self._image.kernels))
        streams: dict[tuple[TaskNode, int], StageOutput] = {}
        for task in self._joined.passes[number]:
            request = self._reading_memory(task, requests[task.number])
            links = {place: streams[task, place] for place in task.links if (task, place) in streams}
            self._stages[task] = stage = self._add(StagePlan, request, links)
            if keeps_frames_even(requests[task.number]) and all(
                task.links[n].task in self._even for n in links
            ):
                self._even.add(task)
            for link, route in self._joined.routes_of(task).items():
                ends = [stage.handle[link.name]]
                if kernel := route.fork:
                    fork = prepare(kernel, {"idle": request.end.idle_cycles})
                    fork = fork.with_inputs(list(map(unknown_input, kernel.interface.inputs)), copy=False)
                    copier = self._add(ForkStage, fork, {0: ends[0]})
                    ends = [StageOutput(copier, copy) for copy in range(route.copies)]
                streams |= zip(route.streamed, ends, strict=False)
                if route.is_captured:
                    self._capture(link, ends[-1], room_bytes(link) if route.stored else None)

    def results(self, ran: Mapping[StagePlan, Result]) -> dict[TaskNode, Result]:
        """Those of the pass, with the outputs that the host needs. Fetches those that are in memory.

        Raises `RunError` if a reader has got, or would get, anything else than through the host.
        """
        results = {task: _without_stored(task, ran[stage]) for task, stage in self._stages.items()}
        for link, capture in self._captures.items():
            route, result = self._joined.routes[link], results[link.task]
            self._check(link, route, capture, result.streams[link.name].beats)
            if route.is_wanted or (route.stored and not capture.size_bytes):
                pieces = self._fetched(capture.buffer) if capture.buffer else capture.pieces
                results[link.task] = with_output(
                    self._stages[link.task].request, result, route.stream, pieces
                )
        for link, buffer in list(self._stored.items()):
            last_reader, _ = self._joined.routes[link].stored[-1]
            if last_reader in results or not buffer.nbytes:
                self._lead.memory.free(self._stored.pop(link))
        self.done |= {task.number: result for task, result in results.items()}
        return results

    def rank_of(self, task: TaskNode) -> int:
        return self._stages[task].rank

    def close(self) -> None:
        """Gives back its memory, so that no load fetches what is in it."""
        while self._stored:
            self._lead.memory.free(self._stored.popitem()[1])

    def _add(self, kind: type[StagePlan], request: RunRequest, links: dict[int, StageOutput]) -> StagePlan:
        slot = next(slot for slot, kernel in self._free.items() if kernel == request.kernel)
        del self._free[slot]
        rank, unit = divmod(slot, self._image.slots)
        stage = kind(rank, request, self, links, frames_in(request, links))
        self.units[stage] = unit
        return stage

    def _reading_memory(self, task: TaskNode, request: RunRequest) -> RunRequest:
        sources = list(request.sources)
        for place, link in task.links.items():
            if (buffer := self._stored.get(link)) and (task, place) in self._joined.routes[link].stored:
                sources[place] = from_memory(sources[place], buffer)
        check_order(request.kernel, sources, request.whole)
        return replace(request, sources=tuple(sources))

    def _capture(self, link: TaskOutput, end: StageOutput, room_bytes: int | None) -> None:
        self._captures[link] = end.stage.captures[end.number] = capture = OutputCapture()
        if room_bytes is not None:
            self._stored[link] = capture.buffer = BeatBuffer(room_bytes)
            self._lead.memory.reserve(capture.buffer)
            buffers = {**end.stage.request.output_buffers, end.stream.name: capture.buffer}
            end.stage.request = replace(end.stage.request, output_buffers=buffers)

    def _check(self, link: TaskOutput, route: OutputRoute, capture: OutputCapture, beats: int) -> None:
        if capture.size_bytes != beats * route.stream.beat_bytes:
            raise RunError(f"{link} gave beats that lack bytes")
        if capture.buffer:
            frames = capture.frames if route.stream.has_frames else 1
            is_closed = not (route.stream.has_frames and capture.is_mid_frame)
            if beats and not (is_closed and (frames == 1 or link.task in self._even)):
                raise RunError(f"{link} gave frames that board memory cannot keep apart")
            capture.buffer.shape = (frames, capture.size_bytes // frames) if beats else (0, 0)
            # A load writes only the values again, and the board reaches no byte above one that is unwritten.
            self._lead.memory.region_of(capture.buffer).size = region_bytes(capture.size_bytes)

    def _fetched(self, buffer: BeatBuffer) -> list[BeatBlock]:
        if not buffer.nbytes:
            return []
        memory = self._lead.memory
        transfer = memory.read(memory.region_of(buffer), buffer, partial(setattr, buffer, "array"))
        while not transfer.is_done:
            self._lead.exchange()
            if not self._lead.driver:
                raise self._lead.failure or RunError(f"board {self._lead.name} was closed")
        return [BeatBlock(np.asarray(buffer.array), last=True)]


def _without_stored(task: TaskNode, result: Result) -> Result:
    """With only the buffers of its memory ports."""
    return replace(result, buffers={key: result.buffers[key] for key in task.run.buffers.windows})
