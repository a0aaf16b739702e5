"""A task's output as the next one's input. Through the host, the reader gets what a stream would carry."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from dfe.board import Result
from dfe.data import BeatBlock, InputSource, OutputDecoder, ReadOptions
from dfe.data.arrays import CheckedValues
from dfe.data.bits import Array, byte_count, fitted
from dfe.data.buffer_contents import BufferContents
from dfe.data.coding import BITS
from dfe.data.input_sidebands import InputSidebands, SidebandValues
from dfe.data.number_format import EXACT_FLOAT_BITS
from dfe.data.output_sidebands import beats_before
from dfe.data.sideband_layout import number_of
from dfe.errors import InputError
from dfe.graph.task import TaskNode, TaskOutput
from dfe.kernel import Kernel
from dfe.kernel.interface import StreamPorts
from dfe.ring.sidebands import carried
from dfe.runtime.flag_warnings import sign_warnings
from dfe.runtime.memory.port_buffers import BufferKey, PortBuffers, port_buffers
from dfe.runtime.request import RunRequest
from dfe.runtime.result_warnings import ReceivedOutput, with_warnings


@dataclass(frozen=True, eq=False)
class TaskOutputSource(InputSource):
    """A task's output as an input.

    Beats in the writer's layout, and in its frames. The array is flat, even if the data counts as 2-D.
    """

    runs: NDArray[np.int64]
    """Rows of a length, and how many frames in a row have it."""
    ends_tail: bool
    """Whether what follows those frames is a frame too."""

    @property
    def length(self) -> int:
        return len(self.values.array)

    @property
    def frames(self) -> int:
        return int(self.runs[:, 1].sum()) + bool(self._tail)

    @property
    def beats(self) -> int:
        return int(-(-self.runs[:, 0] // self.lanes) @ self.runs[:, 1]) + -(-self._tail // self.lanes)

    @property
    def array(self) -> Array | None:
        """As a caller would pass it. None if no array has those frames."""
        flat = np.asarray(self.values.array)
        if self.is_2d and len(self.runs) == 1 and not self._tail:
            return flat.reshape(self.runs[0, 1], self.runs[0, 0], *flat.shape[1:])
        return flat if self.frames <= 1 and (self.ends_tail or not self._tail) else None

    def pieces(self) -> Iterator[BeatBlock]:
        start = 0
        for length, count in self.runs.tolist():
            yield from self._rows(start, count, length).pieces()
            start += count * length
        for piece in self._rows(start, 1, self._tail).pieces():
            yield BeatBlock(piece.rows, piece.last and self.ends_tail)

    def check(self) -> None:
        """Refuses a frame that ends inside a beat, if the reader cannot be told."""
        for length in {*self.runs[:, 0].tolist(), self._tail}:
            self._rows(0, 1, length)._check_end()

    @property
    def _tail(self) -> int:
        return self.length - int(self.runs[:, 0] @ self.runs[:, 1])

    def _rows(self, start: int, count: int, length: int) -> InputSource:
        flat = self.values.array[start : start + count * length]
        rows = flat.reshape(count, length, *flat.shape[1:])
        return InputSource(self.stream, replace(self.values, array=rows, is_2d=True), self.lanes)


def is_bitwise(link: TaskOutput, reader: StreamPorts) -> bool:
    """If not, the reader is given the values, as `run` would be."""
    return link.stream is not None and link.stream.width == reader.width


def hand_over(
    writer: RunRequest,
    output: StreamPorts,
    reader: StreamPorts,
    result: Result | None = None,
    reading: ReadOptions = BITS,
) -> TaskOutputSource:
    """Without a result it has no data, but is of the right kind for the reader's outputs to follow."""
    form, is_raw = (
        writer.format(output).seen_by(reader),
        bool(writer.sources and writer.main_sources[0].values.is_raw),
    )
    if any(number and number.is_fixed and number.bits > EXACT_FLOAT_BITS for number in form.numbers):
        raise InputError(
            f"output {output.name} goes to another task, and floats would lose some bits of its format. "
            "Leave the format out there"
        )
    flat, runs = np.empty(0, form.code), np.empty((0, 2), np.int64)
    if result:
        data, runs = result.outputs[output.name], np.asarray(result._frame_runs[output.name])
        runs = runs[runs[:, 0] > 0]
        count = data.nbytes // form.element.itemsize
        flat = form.codes(data.reshape(count, *form.element.shape))
    is_raw = is_raw and bool(output.keep) and form.width == 8 and not form.numbers
    values = form.values_for(reader, reading, flat, is_2d=writer.is_2d, is_raw=is_raw)
    sidebands = (
        _sidebands(output, reader, result, beats_before(runs, len(flat), form.lanes))
        if result
        else carried(output, reader)
    )
    values = replace(values, image_lines=writer.images[1] if writer.images else 0, sidebands=sidebands)
    layout = replace(form.stream, name=reader.name, keep=reader.keep)
    handover = TaskOutputSource(layout, values, form.lanes, runs, ends_tail=not output.has_frames)
    handover.check()
    return handover


def _sidebands(output: StreamPorts, reader: StreamPorts, result: Result, beats: int) -> InputSidebands:
    """Those that both have, for so many beats of data."""
    values = {}
    for role, port in output.sidebands.items():
        own, runs = reader.sidebands.get(role), result.sidebands.runs.get(port.name)
        if not (own and runs and runs.beats):
            continue
        if number_of(np.bitwise_or.reduce(runs.rows)) >> own.width:
            raise InputError(
                f"{port.name} gave a value that the {own.width} bits of {own.name} cannot hold. "
                "Match their parameters"
            )
        if len(runs.counts) > 1 and runs.beats != beats:
            raise InputError(
                f"output {output.name} gave empty beats, so {port.name} cannot be matched to its data. "
                "Join the two kernels in a ring"
            )
        rows = runs.rows if len(runs.counts) == 1 else np.repeat(runs.rows, runs.counts, axis=0)
        values[role] = SidebandValues(fitted(rows, byte_count(own.width)))
    return InputSidebands(values)


def bind(task: TaskNode, requests: Mapping[int, RunRequest], results: Mapping[int, Result]) -> RunRequest:
    """A kernel's request, given those of its parents, and the results of those that have ended.

    An input that the host does not have is left without data.
    """
    request, inputs = task.run, list(task.inputs)
    for place, link in task.links.items():
        reader, number = request.kernel.interface.inputs[place], link.task.number
        result = results.get(number)
        if link.stream and is_bitwise(link, reader):
            result = result if result and link.name in result.outputs else None
            inputs[place] = hand_over(requests[number], link.stream, reader, result, request.reading(reader))
        else:
            inputs[place] = _values(link, result) if result else unknown_input(reader)
    if task.buffer_links and all(link.task.number in results for link in task.buffer_links.values()):
        request = replace(request, buffers=_bound_buffers(task, results))
    return request.with_inputs(inputs, copy=False)


def unknown_input(reader: StreamPorts) -> InputSource:
    """No data, of no particular kind."""
    return InputSource(reader, CheckedValues(np.empty(0, np.uint8), np.dtype(np.uint8)), 1)


def unknown_buffer(kernel: Kernel, key: object) -> Array:
    """Stands for a buffer that another task will give."""
    rams = kernel.interface.memory.rams if kernel.interface.memory else ()
    size = next((ram.element_bytes for ram in rams if ram.name == key), 1)
    return np.zeros(1, f"u{size}") if size <= np.uint64().itemsize else np.zeros((1, size), np.uint8)


def _bound_buffers(task: TaskNode, results: Mapping[int, Result]) -> PortBuffers:
    given: dict[BufferKey, object] = {key: one.given for key, one in task.run.buffers.windows.items()}
    given |= {key: _values(link, results[link.task.number]) for key, link in task.buffer_links.items()}
    return port_buffers(task.run.kernel, given, None)


def _values(link: TaskOutput, result: Result) -> object:
    data = link.data_in(result)
    return np.asarray(data) if link.task.request else data


def from_memory(handed: InputSource, buffer: BufferContents) -> InputSource:
    """The input that the board sends from a buffer, which has a row of whole beats for each frame."""
    assert isinstance(handed, TaskOutputSource)
    (frames, frame_bytes), like = buffer.shape, handed.values.array
    length = frame_bytes // handed.stream.beat_bytes * handed.lanes
    shape = np.broadcast_to(np.zeros((), like.dtype), (frames * length, *like.shape[1:]))
    values = replace(handed.values, array=shape, buffer=buffer)
    return replace(handed, values=values, runs=np.array([[length, frames]]))


def with_output(
    request: RunRequest, result: Result, output: StreamPorts, pieces: Iterable[BeatBlock]
) -> Result:
    """A result with one more of its outputs, and the warnings that a run would have had about that."""
    decoder = _decoder(request, output, pieces)
    received = {output.name: ReceivedOutput(bool(decoder.beats), decoder.mid_frame)}
    outputs = {**result.outputs, output.name: decoder.finish(request.images)}
    names = (stream.name for stream in request.kernel.interface.outputs)
    result = replace(
        result,
        outputs={name: outputs[name] for name in names if name in outputs},
        warnings=[*result.warnings, *sign_warnings(request, output, outputs[output.name])],
        _frame_runs={**result._frame_runs, output.name: decoder.frame_runs()},
    )
    return with_warnings(request, result, received)


def decoded(
    request: RunRequest, output: StreamPorts, pieces: Iterable[BeatBlock]
) -> tuple[Array, NDArray[np.int64]]:
    """The data and the frames that a run would have made of these beats."""
    decoder = _decoder(request, output, pieces)
    return decoder.finish(request.images), decoder.frame_runs()


def _decoder(request: RunRequest, output: StreamPorts, pieces: Iterable[BeatBlock]) -> OutputDecoder:
    decoder = OutputDecoder(request.format(output), is_2d=request.is_2d)
    for piece in pieces:
        decoder.add(BeatBlock(piece.rows, piece.last and output.has_frames))
    return decoder
