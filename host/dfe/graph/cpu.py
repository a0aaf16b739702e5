"""Runs a task on a core. A twin's output takes the dtype, shape and frames that its kernel's would have."""

import inspect
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dfe.board import Result
from dfe.data import InputSource, ReadOptions
from dfe.data.bits import Array
from dfe.errors import Error, InputError, RunError
from dfe.graph.copies import copied
from dfe.graph.task import RETURNED, CpuRoutine
from dfe.graph.task_input import TaskOutputSource, decoded
from dfe.kernel.interface import KernelInterface, StreamPorts
from dfe.runtime.request import RunRequest
from dfe.runtime.result import Ending
from dfe.runtime.result_warnings import with_warnings


def obstacle(routine: CpuRoutine, request: RunRequest) -> str | None:
    """Why the twin cannot stand in for this run."""
    sources = request.sources
    if (sources and request.counts) or request.end.until or request.end.cycles:
        return "count, until and cycles may cut a kernel short, and a twin runs to its end"
    if request.register_writes or request.register_reads:
        return "a twin has no register bus"
    if any(isinstance(source, TaskOutputSource) and source.array is None for source in sources):
        return "a twin takes arrays, and no array has the frames of this input"
    if any(source.values.sidebands.values or source.values.image_lines for source in sources):
        return "a twin gets only data, and this input has sidebands or several images"
    is_packed = any(source.lanes > 1 or source.values.array.dtype.names for source in sources)
    if routine.is_stock and (is_packed or set(request.lanes.values()) - {1}):
        return "a library twin takes one number for each beat, and this data is packed"
    for stream, source in zip(request.kernel.interface.inputs, sources, strict=True):
        if _is_foreign(source, stream, request.lanes.get(stream.name, 1)):
            return f"the data of input {stream.name} is not cut into that stream's own lanes and fields"
    return None


def _is_foreign(source: InputSource, stream: StreamPorts, lanes: int) -> bool:
    """Whether its elements are other than the task's, so that a twin would misread the same bits."""
    if source.values.is_raw and stream.keep and lanes == 1:
        return False
    if not (source.values.is_raw or isinstance(source, TaskOutputSource)):
        return False
    return source.lanes != lanes or _fields(source.stream) != _fields(stream)


def _fields(stream: StreamPorts) -> list[tuple[str, int]]:
    return [(field.name, field.port.width) for field in stream.fields if len(stream.fields) > 1]


def twin_keywords(
    twin: Callable[..., Any], interface: KernelInterface, given: Mapping[str, object]
) -> dict[str, object]:
    """With the kernel's default for each scalar that the twin needs and was not given.

    A twin that cannot be called so is refused now, or its task would fail on a core and pass on a board.
    """
    try:
        signature = inspect.signature(twin, follow_wrapped=False)
    except (TypeError, ValueError):
        return dict(given)
    needed = {name for name, one in signature.parameters.items() if one.default is one.empty}
    keywords = {s.port.name: s.default for s in interface.scalars if s.port.name in needed} | dict(given)
    try:
        signature.bind(*interface.inputs, **keywords)
    except TypeError as error:
        words = [stream.name for stream in interface.inputs] + [f"{name}=..." for name in keywords]
        raise InputError(f"the twin cannot be called as twin({', '.join(words)}): {error}") from None
    return keywords


def twin_scalars(request: RunRequest, given: Mapping[str, Any]) -> dict[str, object]:
    """The numbers that the kernel gets: rounded to their formats, or as the integers that they are."""
    scalars, codes = dict(given), request.scalar_codes
    for port in (scalar.port for scalar in request.kernel.interface.scalars if scalar.port.name in given):
        if number := request.formats.get(port.name):
            scalars[port.name] = number.number(codes[port.name], port.width)
        elif request.reading().coding(port.name, port, port.width).takes_whole_floats:
            scalars[port.name] = codes[port.name]
    return scalars


def call(routine: CpuRoutine, arguments: Sequence[object]) -> Result:
    """Runs a function's task. The result has one output, which is what it returned."""
    returned = _called(routine, arguments)
    return Result({RETURNED: returned}, {}, 0, {}, "frames", {RETURNED: np.empty((0, 2), np.int64)})


def run_twin(routine: CpuRoutine, request: RunRequest) -> Result:
    """Runs a kernel's twin, and returns what a run of the kernel would."""
    returned = twin_outputs(routine, request)
    interface, outputs, runs = request.kernel.interface, {}, {}
    for stream in interface.outputs:
        beats = _beats(routine, request, stream, returned[stream.name])
        outputs[stream.name], runs[stream.name] = decoded(request, stream, beats.pieces())
    ended: Ending = "frames" if all(stream.has_frames for stream in interface.outputs) else "idle"
    scalars = {port.name: 0 for port in interface.results}
    result = Result(outputs, scalars, 0, {}, "count" if request.counts else ended, runs)
    return with_warnings(request, result, {})


def twin_outputs(routine: CpuRoutine, request: RunRequest) -> Mapping[str, object]:
    """What the twin returns for each output stream, as it is."""
    interface = request.kernel.interface
    arrays = [
        _argument(routine, request, *pair) for pair in zip(interface.inputs, request.sources, strict=True)
    ]
    returned, names = _called(routine, arrays), [stream.name for stream in interface.outputs]
    if len(names) == 1 and not (isinstance(returned, Mapping) and names[0] in returned):
        returned = (returned,)
    if isinstance(returned, tuple | list) and len(returned) == len(names):
        returned = dict(zip(names, returned, strict=True))
    if not isinstance(returned, Mapping) or set(returned) != set(names):
        raise RunError(f"its twin must return a tuple or a dict, with an array for {' and '.join(names)}")
    return returned


def _argument(routine: CpuRoutine, request: RunRequest, stream: StreamPorts, source: InputSource) -> Array:
    """A user's twin gets the numbers that the bits stand for. A library's works on integers."""
    array = source.array if isinstance(source, TaskOutputSource) else np.asarray(source.values.array)
    assert array is not None
    if not routine.is_stock:
        ports = zip(source.stream.fields, stream.fields, strict=False)
        formats = {own.port.name: request.formats.get(field.port.name) for own, field in ports}
        return source.numbers(array, {name: number for name, number in formats.items() if number})
    if array.dtype.kind in "fc" and array.itemsize <= 8:
        array = array.astype(array.dtype.newbyteorder("="), copy=False).view(f"i{array.itemsize}")
    return source.numbers(array, {})


def _called(routine: CpuRoutine, arguments: Sequence[object]) -> Any:
    # Other tasks read the same arrays, and only our own twins are known to leave them alone.
    own = arguments if routine.is_stock else copied(list(arguments))
    try:
        return routine.function(*own, **routine.keywords)
    except Error:
        raise
    except BaseException as error:
        # Only the main thread hears Ctrl-C. Anything else would end a thread that the graph waits for.
        if isinstance(error, KeyboardInterrupt) and threading.current_thread() is threading.main_thread():
            raise
        raise RunError(f"{type(error).__name__}: {error}") from error


def _beats(routine: CpuRoutine, request: RunRequest, stream: StreamPorts, returned: object) -> InputSource:
    form = request.format(stream)
    given = zip(stream.fields, form.field_formats(), strict=False)
    formats = {field.port.name: number for field, number in given if number and not routine.is_stock}
    try:
        source = InputSource.of(
            stream, returned, lanes=form.lanes, reading=ReadOptions(formats, is_bits=True)
        )
    except InputError as error:
        raise RunError(f"its twin returned what the kernel could not: {error}") from None
    frames, flat = request.main_sources[0].frames if request.is_2d else 0, source.values.array
    if frames and not source.is_2d and len(flat) % frames == 0:
        rows = flat.reshape(frames, len(flat) // frames, *flat.shape[1:])
        return replace(source, values=replace(source.values, array=rows, is_2d=True))
    return source
