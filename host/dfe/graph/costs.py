"""How long a graph's tasks should take: as predicted, and then as measured."""

import functools
import math
import threading
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from cachetools import LRUCache

from dfe.board import Result
from dfe.data import InputSource
from dfe.graph.joined import JoinedTasks
from dfe.graph.links import is_steady
from dfe.graph.predict.prediction import (
    BoardTime,
    board_time,
    credit_s,
    joined_set_up_s,
    memory_s,
    pacing_beats,
    with_input_bytes,
)
from dfe.graph.predict.trained_model import KernelRates, shipped
from dfe.graph.shared_images import SharedImage
from dfe.graph.task import Device, TaskNode, TaskOutput
from dfe.image import Target
from dfe.kernel.interface import KernelInterface

MAX_KINDS = 4096
PRIOR_BEATS = 256
PRIOR_S = 1e-3
"""Runs shorter than these are mostly set-up, and say little of longer ones."""
MEMORY = 0.75
"""What earlier runs count beside the latest."""
NEWS = 0.1
_WORD_BYTES = 4
_SPARE_BEATS = 1024
_SIZED = (bytes, list, tuple)


@dataclass
class _MeasuredSums:
    """Of a kernel: beats, cycles and output bytes. Of a routine: predicted seconds, true ones, and runs."""

    base: float = 0.0
    first: float = 0.0
    second: float = 0.0


class TaskMeasurements:
    """What a manager's earlier tasks showed. Threads may share it."""

    def __init__(self) -> None:
        self._sums: LRUCache[object, _MeasuredSums] = LRUCache(MAX_KINDS)
        self._lock = threading.Lock()

    def get(self, kind: object) -> _MeasuredSums:
        with self._lock:
            return self._sums.get(kind) or _MeasuredSums()

    def add(self, kind: object, base: float, first: float, second: float) -> None:
        with self._lock:
            old = self._sums.get(kind) or _MeasuredSums()
            self._sums[kind] = _MeasuredSums(
                MEMORY * old.base + base, MEMORY * old.first + first, MEMORY * old.second + second
            )


class TaskCosts:
    """The time of each task of a graph on each kind of device.

    Times are infinite on a device that cannot run the task, and leave out builds and reloads.
    """

    def __init__(
        self,
        tasks: Sequence[TaskNode],
        target: Target,
        measurements: TaskMeasurements,
        cpus: int,
        preference: Device | None,
    ) -> None:
        """With a `preference`, every task that can run there does."""
        self.tasks, self.target = tasks, target
        self.revisions = 0
        """How often a run has been far from what was expected."""
        self._measurements, self.cpus, self._preference = measurements, cpus, preference
        self._set_up_s = board_time(KernelRates(0, 0, 0), 0, target).set_up_s
        self._window_words = functools.cache(lambda image: image.window_words(target))
        self._counted: dict[TaskOutput, int] = {}
        """The beats of the other outputs, once a board has given them."""
        self._given = [0.0] * len(tasks)
        """The beats of each task's first output."""
        self._elements: dict[int, dict[str, float]] = {}
        """Of each buffer of the tasks that have any."""
        self._most: dict[TaskNode, float] = {}
        """As `_given`, were no kernel that has yet to run to give less than it takes."""
        self.update(tasks)

    def beats(self, task: TaskNode) -> float:
        """The `pacing_beats` of its inputs, or else its output's beats or its largest buffer's elements."""
        if not (request := task.request):
            return max(map(self._beats_of, task.inputs), default=0)
        pairs = zip(task.inputs, request.kernel.interface.inputs, strict=True)
        inputs = [(self._beats_of(data), stream.name in request.whole) for data, stream in pairs]
        if inputs or request.kernel.interface.outputs or not task.buffers:
            return pacing_beats(inputs) if inputs else request.end.size
        return max(self._beats_of(TaskOutput(task, name)) for name in task.buffers)

    def rates(self, task: TaskNode) -> KernelRates:
        assert task.request
        assert task.rates
        sums, known = self._measurements.get(task.request.kernel.digest), task.rates
        weight = sums.base + PRIOR_BEATS
        if len(streams := task.request.kernel.interface.inputs) > 1:
            pairs = zip(task.inputs, streams, strict=True)
            sent_bytes = sum(self._beats_of(data) * stream.beat_bytes for data, stream in pairs)
            known = with_input_bytes(known, sent_bytes, self.beats(task))
        return replace(
            known,
            cycles_per_beat=(sums.first + PRIOR_BEATS * known.cycles_per_beat) / weight,
            output_bytes=(sums.second + PRIOR_BEATS * known.output_bytes) / weight,
        )

    def cpu_s(self, task: TaskNode) -> float:
        if self._only_device(task) == "board":
            return math.inf
        sums = self._measurements.get(_routine_kind(task))
        predicted_s = self._predicted_s(task)
        if not sums.base:
            return predicted_s
        factor, known_s = sums.first / sums.base, min(sums.base / sums.second, predicted_s)
        return known_s * factor + (predicted_s - known_s) * math.pow(factor, known_s / (known_s + PRIOR_S))

    def board_s(self, task: TaskNode, image: SharedImage | None = None) -> float:
        """In an `image` with more inputs, each has a smaller window."""
        if self._only_device(task) == "cpu":
            return math.inf
        time = self.on_board(task)
        if image and self.target.hardware:
            time = replace(time, link_s=max(time.link_s, self._credit_s(task, (), image)))
        return time.total_s + self._buffers_s(task)

    def on_board(self, task: TaskNode) -> BoardTime:
        return board_time(self.rates(task), round(self.beats(task)), self.target, is_loaded=True)

    @property
    def is_memory_faster(self) -> bool:
        """Whether to clear, write and read a byte of board memory beats a trip to the host and back."""
        return 3 * memory_s(1, self.target) < 2 * self._link_s(1)

    def joined_s(self, joined: JoinedTasks, image: SharedImage) -> float:
        return sum(self.pass_s(joined, number, image) for number in range(len(joined.passes)))

    def pass_s(self, joined: JoinedTasks, number: int, image: SharedImage) -> float:
        """That of its slowest kernel or stream, of the link or of the memory.

        Before it, memory is cleared for what it stores. After it, the host fetches what it needs of that.
        """
        cycles = sent = received = moved = waited_s = before_s = after_s = 0.0
        for task in joined.passes[number]:
            rates, beats, routes = self.rates(task), self.beats(task), joined.routes_of(task)
            # A slot has one port to the switch, which moves a word each way in a cycle.
            words = max(rates.input_bytes, rates.output_bytes) / _WORD_BYTES
            cycles = max(cycles, beats * max(rates.cycles_per_beat, words))
            sent, received = sent + beats * rates.input_bytes, received + beats * rates.output_bytes
            before_s += self._buffers_s(task)
            on_board = []
            for place, link in task.links.items():
                route = joined.routes.get(link)
                if route and (task, place) in (*route.streamed, *route.stored):
                    on_board.append(place)
                    sent -= self._bytes_of(link)
                    moved += self._bytes_of(link) * ((task, place) in route.stored)
            waited_s = max(waited_s, self._credit_s(task, on_board, image))
            for link, route in routes.items():
                size = self._bytes_of(link)
                cycles = max(cycles, route.copies * size / _WORD_BYTES)
                received -= size * (bool(route.stored) or not route.is_captured)
                if route.stored:
                    moved += size
                    before_s += memory_s(self.room_bytes(link), self.target)
                    after_s += route.is_wanted * (self._link_s(size) + self._set_up_s / 2)
        link_s = max(self._link_s(max(sent, received)), waited_s)
        busy_s = max(cycles / self.target.clock_hz, link_s, memory_s(moved, self.target))
        # The host hears that memory is ready, and polls for the end of what it cannot see.
        before_s += self._set_up_s * bool(moved)
        return joined_set_up_s(self.target) + before_s + busy_s + after_s

    def room_bytes(self, link: TaskOutput) -> int:
        """What is reserved for an output in board memory. Its length is not known until it has ended."""
        assert link.stream
        beats = self._most[link.task] * (1 if is_steady(link.task) else 2)
        return (math.ceil(beats) + _SPARE_BEATS) * link.stream.beat_bytes

    def memory_bytes(self, joined: JoinedTasks) -> float:
        """The most board memory that they hold at once."""
        passes = {task: number for number, tasks in enumerate(joined.passes) for task in tasks}
        held = [sum(map(self._buffer_bytes, tasks)) for tasks in joined.passes]
        for link, route in joined.routes.items():
            for number in range(passes[link.task], passes[route.stored[-1][0]] + 1) if route.stored else ():
                held[number] += self.room_bytes(link)
        return max(held)

    def update(self, tasks: Iterable[TaskNode]) -> None:
        """Predicts the lengths of their outputs, from what is known by now of their parents'."""
        for task in tasks:
            self._given[task.number] = given = self._output_beats(task)
            self._most[task] = max(given, self.beats(task), *(self._most[one.task] for one in task.all_links))

    def learn(self, task: TaskNode, result: Result, cpu_s: float | None) -> None:
        """From a run on a board, whose cycles hold for any clock, or from one that took `cpu_s`."""
        before = self.cpu_s(task), self.board_s(task), self._given[task.number]
        if cpu_s is not None:
            self._measurements.add(_routine_kind(task), self._predicted_s(task), cpu_s, 1)
            data = result.data
            given = (
                data.size if isinstance(data, np.ndarray) else len(data) if isinstance(data, _SIZED) else 1
            )
            if task.request and (stream := TaskOutput(task, task.outputs[0]).stream):
                given = data.nbytes * 8 // max(stream.width, data.itemsize * 8)
        else:
            assert task.request
            interface, stats = task.request.kernel.interface, result.streams
            output_bytes = sum(stats[stream.name].beats * stream.beat_bytes for stream in interface.outputs)
            paced = interface.inputs or interface.streams[:1]
            beats = pacing_beats((stats[one.name].beats, one.name in task.request.whole) for one in paced)
            cycles = _busy_cycles(interface, result)
            self._measurements.add(
                task.request.kernel.digest, beats if paced else self.beats(task), cycles, output_bytes
            )
            self._counted |= {TaskOutput(task, name): stats[name].beats for name in task.outputs[1:]}
            given = stats[task.outputs[0]].beats if task.outputs else 0
        self._given[task.number] = self._most[task] = given
        after = self.cpu_s(task), self.board_s(task), given
        self.revisions += not all(
            math.isclose(*pair, rel_tol=NEWS, abs_tol=PRIOR_S) for pair in zip(before, after, strict=True)
        )

    def _beats_of(self, data: object) -> float:
        if isinstance(data, TaskOutput):
            if data.name in data.task.outputs:
                return self._counted.get(data, self._given[data.task.number])
            return self._elements[data.task.number][data.name]
        return (
            data.beats if isinstance(data, InputSource) else data.size if isinstance(data, np.ndarray) else 0
        )

    def _bytes_of(self, link: TaskOutput) -> float:
        return self._beats_of(link) * (link.stream.beat_bytes if link.stream else _WORD_BYTES)

    def _link_s(self, size_bytes: float) -> float:
        return board_time(KernelRates(0, size_bytes, 0), 1, self.target).link_s

    def _credit_s(self, task: TaskNode, on_board: Collection[int], image: SharedImage) -> float:
        """That of the longest input that the host sends."""
        if not self.target.hardware:
            return 0.0
        pairs = enumerate(zip(task.inputs, task.run.kernel.interface.inputs, strict=True))
        sizes = (self._beats_of(data) * stream.beat_bytes for n, (data, stream) in pairs if n not in on_board)
        return credit_s(max(sizes, default=0), self._window_words(image), self.target)

    def _buffer_bytes(self, task: TaskNode) -> float:
        own = sum(contents.nbytes for contents in task.run.used_buffers)
        return own + sum(map(self._bytes_of, task.buffer_links.values()))

    def _buffers_s(self, task: TaskNode) -> float:
        """About half of a kernel's buffers go to the board before its run, and half come back after it."""
        return self._link_s(self._buffer_bytes(task)) if task.run.buffers.windows else 0.0

    def _only_device(self, task: TaskNode) -> Device | None:
        if not (task.routine and self.cpus):
            return "board"
        return (task.device or self._preference) if task.request else "cpu"

    def _output_beats(self, task: TaskNode) -> float:
        if not task.request:
            return self.beats(task)
        for name, key in task.buffers.items():
            link, window = task.buffer_links.get(key), task.request.buffers.windows[key]
            self._elements.setdefault(task.number, {})[name] = (
                self._beats_of(link) if link else window.contents.size
            )
        beat_bytes = sum(stream.beat_bytes for stream in task.request.kernel.interface.outputs)
        return self.beats(task) * self.rates(task).output_bytes / max(beat_bytes, 1)

    def _predicted_s(self, task: TaskNode) -> float:
        assert task.routine
        return shipped().cpu_s(task.routine.features, self.beats(task))


def _busy_cycles(interface: KernelInterface, result: Result) -> int:
    """A task's cycles, without those in which it waited for a task that it was joined to."""
    stats = result.streams
    starved = max((stats[stream.name].starved for stream in interface.inputs), default=0)
    blocked = max((stats[stream.name].blocked for stream in interface.outputs), default=0)
    return max([result.cycles - starved - blocked, *(counts.beats for counts in stats.values())])


def _routine_kind(task: TaskNode) -> object:
    assert task.routine
    function = task.routine.function
    return getattr(function, "__code__", id(function)), task.request and task.request.kernel.digest
