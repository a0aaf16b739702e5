"""Packs a checked job or graph into the parcel that a client sends."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import astuple
from typing import Any, cast

import numpy as np

from dfe.data import InputSource
from dfe.data.disk import Stored
from dfe.errors import InputError
from dfe.graph.task import TaskNode, TaskOutput
from dfe.kernel import Kernel
from dfe.manager.graphs.graph_work import GraphWork
from dfe.manager.work.chunks import KernelChunks
from dfe.manager.work.interface import JobRequest
from dfe.runtime.options import JobOptions
from dfe.runtime.request import RunRequest
from dfe.runtime.sideband_options import as_numbers
from dfe.service.wire import parcel
from dfe.service.wire.messages import (
    MAX_NAME_LENGTH,
    MAX_TASKS,
    MAX_WARNING_LENGTH,
    MAX_WARNINGS,
    GraphSpec,
    InputSpec,
    JobSpec,
    MediaSpec,
    RunSpec,
    TaskBuffer,
    TaskBufferLink,
    TaskData,
    TaskLink,
    TaskSpec,
)


def pack_order(
    order: JobRequest, given: JobOptions, kernel_name: str, delay_s: float
) -> list[parcel.Segment]:
    """The parcel of a kernel's job."""
    work, goal = cast(KernelChunks, order.work), order.goal
    request = work.request
    fields: dict[str, Any] = {
        "chunk": None if (chunk := given.get("chunk")) is None else int(chunk),
        "overlap": work.overlap if work.overlap[1] else work.overlap[0],
        "throughput": goal.throughput if goal else None,
        "strict": order.is_strict,
        "boards": order.neighbours,
    }
    fields |= order_fields(order) | run_fields(JobSpec, request, work.scalars)
    windows = request.buffers.windows
    fields["buffers"] = list(windows)
    spec = JobSpec(kernel=kernel_name, inputs=list(map(form_of, request.sources)), delay=delay_s, **fields)
    inputs = [source.values.array for source in request.sources]
    return parcel.pack(spec, [*inputs, *(window.given for window in windows.values())])


def order_fields(order: JobRequest) -> dict[str, Any]:
    """The fields that the heads of jobs and graphs share."""
    if len(order.name) > MAX_NAME_LENGTH:
        raise InputError(f"a job's name has at most {MAX_NAME_LENGTH} characters")
    return {
        "name": _sendable(order.name),
        "deadline": order.goal.deadline_s if order.goal else None,
        "tags": sorted(order.tags),
        "resources": amounts_of(order),
    }


def run_fields(
    model: type[RunSpec], request: RunRequest, per_chunk: Mapping[str, object] | None = None
) -> dict[str, Any]:
    """A request as fields of the model. Scalars go as their bits, and so without their formats."""
    interface, formats = request.kernel.interface, request.formats
    ports = {f"{s.name}.{field.name}": field.port for s in interface.streams for field in s.fields}
    pointers = request.buffers.scalar_pointers
    scalars = {name: code for name, code in request.scalar_codes.items() if name not in pointers}
    ports |= {port.name: port for port in interface.results}
    return {
        **{name: value for name, value in request.options.items() if name in model.model_fields},
        "formats": {key: str(formats[port.name]) for key, port in ports.items() if port.name in formats}
        or None,
        "warnings": [_sendable(text)[:MAX_WARNING_LENGTH] for text in request.warnings[:MAX_WARNINGS]],
        "scalars": {**scalars, **(per_chunk or {})},
        "lanes": {name: int(lanes) for name, lanes in request.lanes.items()},
        "dtype": {
            name: parcel.dtype_text(np.dtype(d)) for name, d in request.dtypes.items() if d is not None
        },
        **request.end.keywords,
        "sof": request.sof,
        "whole": sorted(request.whole) or None,
        "sidebands": as_numbers(request.sidebands) or None,
    }


def _sendable(text: str) -> str:
    return text.encode(errors="replace").decode()


def form_of(source: InputSource) -> InputSpec:
    """What the daemon must know of an input, besides its array."""
    values, media = source.values, source.values.media
    return InputSpec(
        is_raw=values.is_raw,
        image_lines=values.image_lines or None,
        counts_as=parcel.dtype_text(values.counts_as),
        media=MediaSpec(rate_hz=media.rate_hz, interleaved=media.interleaved, shape=media.shape)
        if media
        else None,
    )


def amounts_of(order: JobRequest) -> dict[str, float]:
    """The resources that a request needs, by name."""
    return {name: float(amount) for name, amount in order.needs._asdict().items()}


def pack_graph(
    order: JobRequest, work: GraphWork, name_of: Callable[[Kernel], str], delay_s: float
) -> list[parcel.Segment]:
    """The parcel of a graph. An array that several tasks read goes once."""
    if len(work.tasks) > MAX_TASKS:
        raise InputError(f"a daemon takes graphs of at most {MAX_TASKS:,} tasks. Split this one")
    arrays: dict[int, tuple[int, Stored]] = {}

    def packed(data: object) -> TaskData | TaskLink:
        if isinstance(data, TaskOutput):
            return TaskLink(task=data.task.number, output=data.name)
        assert isinstance(data, InputSource)
        place, _ = arrays.setdefault(id(data.values.array), (len(arrays), data.values.array))
        return TaskData(array=place, **form_of(data).model_dump())

    def buffers_of(task: TaskNode) -> Iterator[TaskBuffer | TaskBufferLink]:
        for key, window in task.run.buffers.windows.items():
            if link := task.buffer_links.get(key):
                yield TaskBufferLink(key=key, task=link.task.number, output=link.name)
            else:
                place, _ = arrays.setdefault(id(window.contents), (len(arrays), window.given))
                yield TaskBuffer(key=key, array=place)

    tasks = []
    for task in work.tasks:
        if not (task.request and task.rates) or (
            task.device == "cpu" and task.routine and not task.routine.is_stock
        ):
            raise InputError(f"no device can run {task}: a daemon runs no Python of yours. Use a dfe.Manager")
        if len(task.name) > MAX_NAME_LENGTH:
            raise InputError(f"a task's name has at most {MAX_NAME_LENGTH} characters")
        tasks.append(
            TaskSpec(
                kernel=name_of(task.request.kernel),
                inputs=list(map(packed, task.inputs)),
                buffers=list(buffers_of(task)),
                name=task.name,
                device=task.device,
                keep=task.is_kept,
                rates=astuple(task.rates),
                **run_fields(TaskSpec, task.request),
            )
        )
    spec = GraphSpec(tasks=tasks, policy=work.policy_name, delay=delay_s, **order_fields(order))
    return parcel.pack(spec, (array for _, array in arrays.values()))
