"""How long a graph's tasks should take: as predicted, and then as measured."""

import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from cachetools import LRUCache

from dfe.board import Result
from dfe.data import InputSource
from dfe.graph.joined import JoinedTasks
from dfe.graph.predict.prediction import BoardTime, board_time, pacing_beats, with_input_bytes
from dfe.graph.predict.trained_model import KernelRates, shipped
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
        self._measurements, self._cpus, self._preference = measurements, cpus, preference
        self._given: list[float] = []
        """The beats of each task's first output."""
        for task in tasks:
            self._given.append(self._output_beats(task))

    def beats(self, task: TaskNode) -> float:
        """The `pacing_beats` of its inputs, or else those of its output."""
        if not (request := task.request):
            return max(map(self._beats_of, task.inputs), default=0)
        pairs = zip(task.inputs, request.kernel.interface.inputs, strict=True)
        inputs = [(self._beats_of(data), stream.name in request.whole) for data, stream in pairs]
        return pacing_beats(inputs) if inputs else request.end.size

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

    def board_s(self, task: TaskNode) -> float:
        return math.inf if self._only_device(task) == "cpu" else self.on_board(task).total_s

    def on_board(self, task: TaskNode) -> BoardTime:
        return board_time(self.rates(task), round(self.beats(task)), self.target, is_loaded=True)

    def joined_s(self, joined: JoinedTasks) -> float:
        """That of its slowest kernel or stream, or of the link with all that is for the host."""
        cycles = sent = received = 0.0
        for task in joined.tasks:
            rates, beats = self.rates(task), self.beats(task)
            # A slot has one port to the switch, which moves a word each way in a cycle. A fork gives two.
            copies = 1 + (task.is_kept and task in joined.links)
            words = max(rates.input_bytes, copies * rates.output_bytes) / _WORD_BYTES
            cycles = max(cycles, beats * max(rates.cycles_per_beat, words))
            sent += beats * rates.input_bytes
            received += beats * rates.output_bytes
            if task in joined.links:
                sent -= beats * rates.output_bytes
                received -= beats * rates.output_bytes * (not task.is_kept)
        return board_time(KernelRates(cycles, max(sent, 0), received), 1, self.target, is_loaded=True).total_s

    def learn(self, task: TaskNode, result: Result, cpu_s: float | None) -> None:
        """From a run on a board, whose cycles hold for any clock, or from one that took `cpu_s`."""
        before = self.cpu_s(task), self.board_s(task), self._given[task.number]
        if cpu_s is not None:
            self._measurements.add(_routine_kind(task), self._predicted_s(task), cpu_s, 1)
            data = result.data
            given = data.size if isinstance(data, np.ndarray) else len(data) if isinstance(data, bytes) else 1
            if task.request and (stream := TaskOutput(task, task.outputs[0]).stream):
                given = data.nbytes * 8 // max(stream.width, data.itemsize * 8)
        else:
            assert task.request
            interface, stats = task.request.kernel.interface, result.streams
            output_bytes = sum(stats[stream.name].beats * stream.beat_bytes for stream in interface.outputs)
            paced = interface.inputs or interface.streams[:1]
            beats = pacing_beats((stats[one.name].beats, one.name in task.request.whole) for one in paced)
            cycles = _busy_cycles(interface, result)
            self._measurements.add(task.request.kernel.digest, beats, cycles, output_bytes)
            given = stats[task.outputs[0]].beats if task.outputs else 0
        self._given[task.number] = given
        after = self.cpu_s(task), self.board_s(task), given
        self.revisions += not all(
            math.isclose(*pair, rel_tol=NEWS, abs_tol=PRIOR_S) for pair in zip(before, after, strict=True)
        )

    def _beats_of(self, data: object) -> float:
        if isinstance(data, TaskOutput):
            return self._given[data.task.number]
        return (
            data.beats if isinstance(data, InputSource) else data.size if isinstance(data, np.ndarray) else 0
        )

    def _only_device(self, task: TaskNode) -> Device | None:
        if not (task.routine and self._cpus):
            return "board"
        return (task.device or self._preference) if task.request else "cpu"

    def _output_beats(self, task: TaskNode) -> float:
        if not task.request:
            return self.beats(task)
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
