"""Joins the results of chunks, in order, into the result of their job."""

import operator
import threading
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dfe.board import Result, StreamStats
from dfe.data import OutputFormat
from dfe.data.images import image_shape
from dfe.data.media import MediaInfo
from dfe.data.number_format import NumberFormat
from dfe.data.output_sidebands import SidebandRuns, Sidebands, beats_before
from dfe.errors import RunError
from dfe.kernel.port import KernelPort
from dfe.manager.work.output_sinks import JoinedBuffer, OutputSink, SinkType
from dfe.runtime.flag_warnings import possible_warnings
from dfe.runtime.memory.port_buffers import BufferKey, buffer_name
from dfe.runtime.request import RunRequest
from dfe.runtime.result import Ending, RunTimes
from dfe.runtime.result_warnings import ReceivedOutput, cut_warnings, with_warnings


@dataclass(frozen=True)
class ChunkSpan:
    """The input of a chunk, in elements of the first axis."""

    lead: int
    own: int
    tail: int
    """With `lead`, the overlap, whose outputs are dropped."""
    is_ragged: bool
    """Whether it reaches the end of an input whose last chunk is shorter than the others."""

    @property
    def length(self) -> int:
        return self.lead + self.own + self.tail


class ResultJoiner:
    """Joins chunks in order. It holds a chunk's result only until all before it have come."""

    def __init__(self, request: RunRequest, chunks: int, sink: SinkType) -> None:
        interface = request.kernel.interface
        formats = {stream.name: request.format(stream) for stream in interface.outputs}
        self._outputs = {
            name: _JoinedOutput(
                format,
                request.is_2d,
                request.images,
                sink(format.element, format.media, request.outputs.get(name), request.commit_gate),
            )
            for name, format in formats.items()
        }
        self._buffers: dict[BufferKey, JoinedBuffer] = {}
        for key, window in request.buffers.windows.items():
            path = request.outputs.get(buffer_name(key))
            own_sink = sink(window.dtype, MediaInfo(), path, request.commit_gate)
            self._buffers[key] = JoinedBuffer(window.given, own_sink, is_filed=bool(path))
        self._scalars: dict[KernelPort, list[float]] = {port: [] for port in interface.results}
        self._registers: dict[int, list[int]] = {read.address: [] for read in request.register_reads}
        self._streams = {stream.name: StreamStats(0, 0, 0) for stream in interface.streams}
        self._pulses = {port.name: 0 for port in interface.counted}
        self._cycles = 0
        self._times = RunTimes()
        self._ended: Ending = "frames"
        own_warnings = [*cut_warnings(request).values(), *possible_warnings(interface)]
        self._was_cut = dict.fromkeys(own_warnings, False)
        self._early: dict[int, tuple[ChunkSpan, Result]] = {}
        self._next, self._chunks = 0, chunks
        self._arrays: dict[str, NDArray[Any]] = {}
        self._buffer_arrays: dict[BufferKey, NDArray[Any]] = {}
        """These two are set once every chunk is in."""
        self._is_written = bytearray(chunks)
        self._failure: Exception | None = None
        self._is_discarded = False
        self._writing = threading.Lock()

    @property
    def sinks(self) -> list[OutputSink]:
        return [output.sink for output in self._outputs.values()]

    def write(self, index: int, span: ChunkSpan, result: Result, confirm: Callable[[], None]) -> None:
        """Joins a chunk, from any thread and ahead of `add`, which raises what has gone wrong.

        Once all are in, the outputs are finished, unless `confirm` raises.
        """
        with self._writing:
            # A chunk runs again if it was taken from its board just as it ended.
            if self._is_written[index] or self._failure or self._is_discarded:
                return
            self._is_written[index] = True
            try:
                self._join(index, span, result, confirm)
            except Exception as error:
                self._failure = error
            if self._is_discarded:
                self.discard()
                self.discard_sinks()

    def add(self, index: int, span: ChunkSpan, result: Result) -> None:
        if not self._is_written[index]:
            self.write(index, span, result, lambda: None)
        if self._failure:
            raise self._failure

    def finish(self, request: RunRequest) -> Result:
        formats, bus = request.formats, request.kernel.interface.bus
        kind = object if bus and bus.data_bits > 64 else np.uint64
        result = Result(
            outputs=self._arrays,
            scalars={
                port.name: np.array(values, _dtype(port, formats.get(port.name)))
                for port, values in self._scalars.items()
            },
            registers={address: np.array(values, kind) for address, values in self._registers.items()},
            cycles=self._cycles,
            _times=self._times,
            streams=self._streams,
            ended=self._ended,
            sidebands=Sidebands(
                {name: runs for output in self._outputs.values() for name, runs in output.sidebands()}
            ),
            pulses=self._pulses,
            buffers=self._buffer_arrays,
            warnings=[text for text, is_due in self._was_cut.items() if is_due],
            _frame_runs={name: output.frame_runs() for name, output in self._outputs.items()},
        )
        return with_warnings(request, result, {name: one.received for name, one in self._outputs.items()})

    def discard(self) -> None:
        """Lets go of the chunks. It does not wait for a `write`, which then leaves no file."""
        self._is_discarded, self._arrays, self._buffer_arrays = True, {}, {}
        self._early.clear()

    def discard_sinks(self) -> None:
        """Lets go of what has been joined, and deletes unfinished files."""
        buffers, self._buffers = self._buffers, {}
        for sink in [*self.sinks, *(buffer.sink for buffer in buffers.values())]:
            sink.discard()

    def _join(self, index: int, span: ChunkSpan, result: Result, confirm: Callable[[], None]) -> None:
        self._early[index] = span, result
        while self._next in self._early:
            self._append(*self._early.pop(self._next))
            self._next += 1
        if self._next == self._chunks:
            confirm()
            self._arrays = {name: output.finish() for name, output in self._outputs.items()}
            self._buffer_arrays = {key: buffer.finish() for key, buffer in self._buffers.items()}

    def _append(self, span: ChunkSpan, result: Result) -> None:
        for key, buffer in self._buffers.items():
            buffer.append(result.buffers.get(key))
        for name, output in self._outputs.items():
            output.append(span, result.outputs[name], result._frame_runs[name], result.sidebands)
        self._pulses = {
            name: n + result.pulses[name] for name, n in self._pulses.items() if name in result.pulses
        }
        for port, values in self._scalars.items():
            values.append(result.scalars[port.name])
        for address, read in self._registers.items():
            read.append(result.registers[address])
        for name, more in result.streams.items():
            total = self._streams[name]
            self._streams[name] = StreamStats(
                total.beats + more.beats, total.starved + more.starved, total.blocked + more.blocked
            )
        self._cycles += result.cycles
        self._times = RunTimes(*map(operator.add, self._times, result._times))
        self._was_cut |= dict.fromkeys(self._was_cut.keys() & result.warnings, True)
        if self._ended != "idle":
            self._ended = result.ended


class _JoinedOutput:
    """One stream's elements, and the lengths of its frames."""

    def __init__(self, format: OutputFormat, is_2d: bool, images: tuple[int, ...], sink: OutputSink) -> None:
        self._images = images
        self._sidebands: dict[str, list[SidebandRuns]] = {
            p.name: [] for p in format.stream.sidebands.values()
        }
        self._format = format
        self._is_2d = is_2d
        self.sink = sink
        self._length = 0
        self._framed = 0
        """The elements of frames that have ended."""
        self._runs: list[list[int]] = []
        self._ratio: Fraction | None = None
        """Output for each element of input, in the first chunk."""

    def append(
        self, span: ChunkSpan, data: NDArray[Any], runs: NDArray[np.int64], sidebands: Sidebands
    ) -> None:
        element = self._format.element
        elements = data.reshape(data.nbytes // element.itemsize, *element.shape)
        if self._ratio is None:
            self._ratio = Fraction(len(elements), span.length or 1)
        own, own_runs = range(len(elements)), runs
        if span.lead or span.tail:
            own, own_runs = self._without_overlap(span, len(elements), runs)
        for name, parts in list(self._sidebands.items()):
            if name in sidebands:
                parts.append(self._own_beats(sidebands.runs[name], runs, own, len(elements)))
            else:
                del self._sidebands[name]
        elements, runs = elements[own.start : own.stop], own_runs
        for number, (length, count) in enumerate(runs.tolist()):
            # What the chunks before left after their last tlast opens this one's first frame.
            self._end_frames(length + (0 if number else self._length - self._framed), 1)
            self._end_frames(length, count - 1)
        self._length += len(elements)
        self.sink.append(elements)

    def _own_beats(
        self, sideband: SidebandRuns, runs: NDArray[np.int64], own: range, length: int
    ) -> SidebandRuns:
        """A sideband without the beats of the elements that are dropped."""
        if len(own) == length:
            return sideband
        lanes = self._format.lanes
        if len(sideband.counts) > 1 and sideband.beats != beats_before(runs, length, lanes):
            raise RunError(
                f"cannot drop the overlap from the sidebands of {self._format.stream.name}, "
                "which gave empty beats. Set overlap=0"
            )
        stop = sideband.beats if own.stop == length else beats_before(runs, own.stop, lanes)
        return sideband.between(min(beats_before(runs, own.start, lanes), stop), stop)

    def sidebands(self) -> list[tuple[str, SidebandRuns]]:
        return [(name, SidebandRuns.joined(parts)) for name, parts in self._sidebands.items()]

    @property
    def received(self) -> ReceivedOutput:
        return ReceivedOutput(has_data=bool(self._length), ends_mid_frame=self._framed < self._length)

    def frame_runs(self) -> NDArray[np.int64]:
        return np.array(self._runs, np.int64).reshape(-1, 2)

    def finish(self) -> NDArray[Any]:
        element = self._format.element
        has_rows = self._is_2d and len(self._runs) == 1 and self._framed == self._length
        shape = tuple(reversed(self._runs[0])) if has_rows else (self._length,)
        return self.sink.finish(image_shape(shape, self._images) + element.shape)

    def _without_overlap(
        self, span: ChunkSpan, length: int, runs: NDArray[np.int64]
    ) -> tuple[range, NDArray[np.int64]]:
        """The elements that the overlap did not give, and their frames."""
        ends = np.repeat(runs[:, 0], runs[:, 1]).cumsum()
        if self._is_2d and len(ends) == span.length:
            start, ends = int(ends[span.lead - 1]) if span.lead else 0, ends[span.lead :][: span.own]
            own = range(start, int(ends[-1]) if span.tail else length)
        else:
            own = self._proportion(span, length)
            ends = ends[ends > own.start]
            if span.tail:  # A frame that ends in it ends with the chunk.
                ends = ends[: ends.searchsorted(own.stop) + 1].clip(max=own.stop)
        lengths = np.diff(ends, prepend=own.start)
        starts = np.flatnonzero(np.diff(lengths, prepend=-1))
        return own, np.stack([lengths[starts], np.diff(starts, append=len(lengths))], axis=1)

    def _proportion(self, span: ChunkSpan, length: int) -> range:
        assert self._ratio is not None
        start, excess = self._ratio * span.lead, length - self._ratio * span.length
        stop = self._ratio * (span.lead + span.own) if span.tail else length
        # A ragged end may be rounded to a whole beat, up or down.
        is_off = abs(excess) >= self._format.lanes if span.is_ragged else excess
        if start.denominator > 1 or stop.denominator > 1 or stop > length or is_off:
            raise RunError(
                f"cannot drop the overlap from output {self._format.stream.name}, which is not proportional "
                f"to the input: the first chunk gave {self._ratio} for each element, and another "
                f"{length:,} for {span.length:,} with an overlap of {span.lead + span.tail:,}. "
                "Set overlap=0, or make chunk and overlap multiples of what one output needs"
            )
        return range(int(start), int(stop))

    def _end_frames(self, length: int, count: int) -> None:
        self._framed += length * count
        if self._runs and self._runs[-1][0] == length:
            self._runs[-1][1] += count
        elif count:
            self._runs.append([length, count])


def _dtype(port: KernelPort, number: NumberFormat | None) -> type:
    if number and not number.is_integer:
        return np.float64
    if port.width > 64:
        return object
    return np.uint64 if port.width == 64 and not (number.signed if number else port.signed) else np.int64
