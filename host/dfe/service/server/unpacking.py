"""Turns the parcel of a job or a graph back into a request, and checks it all again."""

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, cast

import numpy as np
from pydantic import Discriminator, Tag, TypeAdapter, ValidationError

from dfe.data import InputSource, ReadOptions
from dfe.data.bits import Array
from dfe.data.coding import BITS
from dfe.data.disk import Stored
from dfe.data.media import MediaInfo
from dfe.errors import InputError
from dfe.graph import Graph, Task
from dfe.graph.predict.trained_model import KernelRates
from dfe.graph.task import TaskOutput
from dfe.kernel import Kernel
from dfe.kernel.interface import MAX_STREAMS, StreamPorts
from dfe.manager.board_spec import BoardSpec
from dfe.manager.graphs.graph_work import prepare_graph
from dfe.manager.job_options import prepare_order
from dfe.manager.work.interface import JobRequest
from dfe.runtime.format_options import port_formats
from dfe.runtime.options import JobOptions
from dfe.runtime.value_checks import by_stream
from dfe.service.server.journal import JournaledChunks
from dfe.service.wire import parcel
from dfe.service.wire.messages import GraphSpec, InputSpec, JobSpec, RunSpec, TaskBuffer, TaskData, TaskLink

MAX_GRAPH_BUFFER_BYTES = 2 << 30
"""Each task has its own copy of its buffers, even of an array that the parcel has once."""
_RUN_OPTIONS = RunSpec.model_fields.keys() - {"kernel", "warnings"}
_SPECS: TypeAdapter[JobSpec | GraphSpec] = TypeAdapter(
    Annotated[
        Annotated[JobSpec, Tag("job")] | Annotated[GraphSpec, Tag("graph")],
        Discriminator(lambda given: "graph" if isinstance(given, dict) and "tasks" in given else "job"),
    ]
)


def read_order(body: Stored) -> tuple[JobSpec | GraphSpec, list[Stored]]:
    """The head and the arrays of a job's or a graph's parcel."""
    head, start = parcel.head_of(body)
    try:
        spec = _SPECS.validate_json(head)
    except ValidationError as error:
        errors = [one | {"loc": one["loc"][1:]} for one in map(dict, error.errors())]  # type: ignore[index]
        raise InputError(f"the body's first line: {explained(errors)}") from None
    runs = spec.tasks if isinstance(spec, GraphSpec) else [spec]
    most = sum(MAX_STREAMS + len(run.buffers) for run in runs)
    return spec, parcel.arrays_of(body, start, most)


def unpack_order(
    spec: JobSpec, arrays: Sequence[Stored], boards: Sequence[BoardSpec], find_kernel: Callable[[str], Kernel]
) -> JobRequest:
    """The request for a job's parcel, checked again in full."""
    kernel = find_kernel(spec.kernel)
    options = spec.model_dump(exclude={"kernel", "inputs", "delay", "warnings"})
    options["dtype"] = _dtypes(spec, kernel)
    arrays, options["buffers"] = _split_buffers(spec, arrays, boards)
    streams, inputs = kernel.interface.inputs, list[object](arrays)
    if len(arrays) == len(streams):
        forms = [*spec.inputs, *[InputSpec()] * len(streams)]
        inputs = [
            source_of(kernel, stream, array, form, spec.lanes, reading_of(kernel, spec))
            for stream, array, form in zip(streams, arrays, forms, strict=False)
        ]
    kind = cast(type[JournaledChunks], partial(JournaledChunks, warnings=spec.warnings))
    return prepare_order(boards, kernel, inputs, cast(JobOptions, options), kind=kind)


def _split_buffers(
    spec: JobSpec, arrays: Sequence[Stored], boards: Sequence[BoardSpec]
) -> tuple[Sequence[Stored], dict[str | int, Array]]:
    """The inputs, and the buffers that follow them. Those are arrays, and never the name of a file here."""
    if (inputs := len(arrays) - len(spec.buffers)) < 0:
        raise InputError("buffers: an array for each key must follow the inputs")
    if len(set(spec.buffers)) < len(spec.buffers):
        raise InputError("buffers: a key is given twice. Leave one out")
    check_buffer_bytes(sum(one.nbytes for one in arrays[inputs:]), boards)
    return arrays[:inputs], dict(zip(spec.buffers, map(np.asarray, arrays[inputs:]), strict=True))


def check_buffer_bytes(size: int, boards: Sequence[BoardSpec]) -> None:
    """Before the buffers of one run are read into the daemon's memory."""
    # A RAM port's elements may be given as wider integers.
    if size > 8 * (most := max(one.resources.memory for one in boards)):
        raise InputError(f"the buffers have {size:,} bytes, and no board has more memory than {most:,.0f}")


def run_options(spec: RunSpec, kernel: Kernel) -> dict[str, Any]:
    """A job's or a task's options, as keywords of `run`."""
    return spec.model_dump(include=_RUN_OPTIONS) | {"dtype": _dtypes(spec, kernel)}


def _dtypes(spec: RunSpec, kernel: Kernel) -> dict[str, Any]:
    texts = by_stream("dtype", spec.dtype, kernel.interface.outputs)
    return {name: parcel.dtype_of(text) for name, text in texts.items()}


def explained(errors: Sequence[Mapping[str, Any]]) -> str:
    """The first of pydantic's errors, as one line that names its field."""
    place, message = operator.itemgetter("loc", "msg")(errors[0])
    return f"{'.'.join(map(str, place)):.80}: {message}" if place else str(message)


def reading_of(kernel: Kernel, spec: RunSpec) -> ReadOptions:
    """The formats in which a run's inputs are read."""
    lanes = by_stream("lanes", spec.lanes, kernel.interface.streams)
    formats, _ = port_formats(kernel.interface, spec.formats, lanes, _dtypes(spec, kernel))
    return ReadOptions(formats, is_library=kernel.spec.library_name is not None)


def source_of(
    kernel: Kernel,
    stream: StreamPorts,
    array: Stored,
    form: InputSpec,
    all_lanes: object,
    reading: ReadOptions = BITS,
) -> InputSource:
    """An array as a stream's input. It is read as by `run`, unless `counts_as` says that a client did."""
    lanes = by_stream("lanes", all_lanes, kernel.interface.streams)
    if form.is_raw and (array.dtype != np.uint8 or array.ndim != 1):
        raise InputError(f"stream {stream.name!r}: raw data is a 1-D array of uint8")
    reading = reading if form.counts_as is None else BITS
    source = InputSource.of_stored(
        stream, array, lanes=lanes.get(stream.name, 1), is_raw=form.is_raw, reading=reading
    )
    like = source.values.counts_as if form.counts_as is None else parcel.dtype_of(form.counts_as)
    if like.hasobject or like.names != source.values.counts_as.names:
        raise InputError(f"stream {stream.name!r} cannot count as {like}. Correct its counts_as")
    media = MediaInfo(**form.media.model_dump()) if form.media else None
    lines = form.image_lines or source.values.image_lines
    if lines and not (source.is_2d and source.frames % lines == 0):
        raise InputError(f"stream {stream.name!r}: its rows do not make images of {lines:,} lines")
    return replace(source, values=replace(source.values, counts_as=like, media=media, image_lines=lines))


def unpack_graph(
    spec: GraphSpec,
    arrays: Sequence[Stored],
    boards: Sequence[BoardSpec],
    cpus: int,
    find_kernel: Callable[[str], Kernel],
) -> JobRequest:
    """The request for a graph's parcel, checked again in full."""
    graph, tasks, held_bytes = Graph(), list[Task](), 0

    def linked(given: TaskLink) -> Task | TaskOutput:
        if given.task >= len(tasks):
            raise InputError(
                f"task {len(tasks)} reads task {given.task}, which could make a cycle. "
                "List each task after those that it reads"
            )
        return tasks[given.task] if given.output is None else tasks[given.task][given.output]

    def stored(given: TaskData | TaskBuffer) -> Stored:
        if given.array >= len(arrays):
            raise InputError(
                f"task {len(tasks)} reads array {given.array}, and the body has only {len(arrays)}"
            )
        return arrays[given.array]

    for one in spec.tasks:
        kernel, inputs = find_kernel(one.kernel), list[object]()
        options: dict[str, Any] = run_options(one, kernel)
        reading, streams = reading_of(kernel, one), kernel.interface.inputs
        for place, given in enumerate(one.inputs):
            if isinstance(given, TaskLink):
                inputs.append(linked(given))
            elif place < len(streams):
                inputs.append(source_of(kernel, streams[place], stored(given), given, one.lanes, reading))
            else:
                inputs.append(None)
        if len({buffer.key for buffer in one.buffers}) < len(one.buffers):
            raise InputError("buffers: a key is given twice. Leave one out")
        own = {buffer.key: stored(buffer) for buffer in one.buffers if isinstance(buffer, TaskBuffer)}
        check_buffer_bytes(size := sum(array.nbytes for array in own.values()), boards)
        if (held_bytes := held_bytes + size) > MAX_GRAPH_BUFFER_BYTES:
            raise InputError(
                f"on a daemon a graph's buffers have at most {MAX_GRAPH_BUFFER_BYTES >> 20:,} MiB. Split it"
            )
        options["buffers"] = {
            buffer.key: np.asarray(own[buffer.key]) if isinstance(buffer, TaskBuffer) else linked(buffer)
            for buffer in one.buffers
        }
        task = graph.task(kernel, *inputs, device=one.device, keep=one.keep, name=one.name, **options)
        rates = KernelRates(*one.rates) if one.rates and kernel.spec.is_sealed else None
        tasks.append(graph._amended(task, one.warnings, rates))
    return prepare_graph(boards, cpus, graph, (), spec.model_dump(exclude={"tasks", "delay"}))
