"""Checks a `Buffer` that is a run's input or output, and whether its bytes can be the stream's beats."""

import contextlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from dfe.data import InputSource, OutputFormat
from dfe.data.bits import Array
from dfe.data.buffer_contents import BufferContents
from dfe.errors import InputError
from dfe.kernel.interface import StreamPorts
from dfe.runtime.memory.buffer import Buffer
from dfe.runtime.memory.port_buffers import PortBuffers
from dfe.runtime.value_checks import by_stream


def split_output(
    streams: Sequence[StreamPorts], output: object, home: object
) -> tuple[object, dict[str, BufferContents]]:
    """What the option `output` says of files, and the buffers that it names by stream."""
    if isinstance(output, Buffer) and len(streams) != 1:
        raise InputError(f"one buffer takes one output, and this kernel has {len(streams)}. Name the stream")
    if not (
        isinstance(output, Buffer)
        or (isinstance(output, Mapping) and any(isinstance(one, Buffer) for one in output.values()))
    ):
        return output, {}
    given = by_stream("output", output, streams)
    buffers = {name: one for name, one in given.items() if isinstance(one, Buffer)}
    if any(one._home.memory is not home for one in buffers.values()):
        raise InputError("an output can go to a Buffer only in a run on that buffer's own Board")
    files = {name: one for name, one in given.items() if name not in buffers}
    return files or None, {name: one._contents for name, one in buffers.items()}


def buffer_source(
    stream: StreamPorts, buffer: Buffer, lanes: int, check: Callable[[Array], InputSource], *, may_stay: bool
) -> InputSource:
    """The input that a buffer on the run's own board gives. `check` makes that of an array."""
    if may_stay and (source := _source_on_board(stream, buffer._contents, lanes, check)):
        return source
    source = check(buffer.read())
    return replace(
        source, values=replace(source.values, warnings=(*source.values.warnings, link_warning(stream)))
    )


def _source_on_board(
    stream: StreamPorts, contents: BufferContents, lanes: int, check: Callable[[Array], InputSource]
) -> InputSource | None:
    """The source whose beats the memory unit can send, if there is one."""
    dtype, row_bytes = contents.dtype, contents.shape[-1] * contents.dtype.itemsize
    if (
        len(contents.shape) > 2
        or dtype.kind not in "iuf"
        or not _is_laid_out(stream, dtype.itemsize, lanes)
        or (stream.beat_bytes > 4 and row_bytes % stream.beat_bytes)
    ):
        return None
    extremes = np.array(contents.bounds or (0, 0), dtype).repeat(lanes)
    with contextlib.suppress(InputError):
        source = check(extremes)
        if source.values.array.dtype == dtype and np.array_equal(source.values.array, extremes):
            return source.standing_for(contents, extremes[0])
    return None


def link_warning(stream: StreamPorts) -> str:
    """For a buffer whose values the host has to convert."""
    return (
        f"the buffer of {stream.name} went over the host's link, as its elements are not known to be that "
        f"stream's beats. To avoid that, use a dtype of {stream.beat_bytes * 8} bits a beat and no format"
    )


def check_output_buffers(
    buffers: Mapping[str, BufferContents],
    forms: Iterable[OutputFormat],
    sources: Sequence[InputSource],
    ports: PortBuffers,
) -> None:
    """Raises `InputError` unless each is its output's alone, and can hold each value that it may give."""
    others = [source.values.buffer for source in sources]
    others += [window.contents for window in ports.windows.values()]
    for form in forms if buffers else ():
        if contents := buffers.get(form.stream.name):
            if contents in others:
                raise InputError(
                    f"another stream or port also has the buffer of {form.stream.name}. Give it its own"
                )
            others.append(contents)
            _check_output(form, contents)


def _check_output(form: OutputFormat, contents: BufferContents) -> None:
    element, name = form.element.base, form.stream.name
    fits = element.kind == "u" and contents.dtype.kind == "i" and form.width < 8 * contents.dtype.itemsize
    is_alike = (element.kind in "fc") == (contents.dtype.kind in "fc")
    if not (fits or (is_alike and np.can_cast(element, contents.dtype))):
        raise InputError(
            f"output {name} gives {element}, and its buffer holds {contents.dtype}. Make the buffer "
            f"{element} or, if the output's bits are {contents.dtype}, say so with dtype"
        )
    contents.allow_for(form.width, is_signed=element.kind == "i")


def is_written_on_board(form: OutputFormat, contents: BufferContents) -> bool:
    """Whether the memory unit can write the output's beats as they are."""
    if contents.holds_beats:
        return True
    stream, size = form.stream, contents.dtype.itemsize
    is_converted = form.has_fixed_point or (form.element.kind in "fc" and form.element != contents.dtype)
    is_exact = not form.element.names and not form.element.shape and not is_converted
    # The memory unit learns too late of a wide beat's missing bytes.
    has_long_pads = bool(stream.keep) and stream.beat_bytes > 4
    # It leaves out the bytes that are not kept. With such lanes, nothing would show that it has cut one.
    may_cut_lanes = bool(stream.keep) and size > 1 and form.lanes > 1
    fills = form.width * form.lanes == stream.width and not (has_long_pads or may_cut_lanes)
    return is_exact and fills and _is_laid_out(stream, size, form.lanes)


def _is_laid_out(stream: StreamPorts, element_bytes: int, lanes: int) -> bool:
    """Whether consecutive elements are consecutive beats."""
    is_packed = lanes == 1 or stream.width == 8 * stream.beat_bytes
    return len(stream.fields) == 1 and is_packed and element_bytes * lanes == stream.beat_bytes
