"""Migrates a job that a daemon accepted before there were formats, so that it gives what it would have.

That daemon sent every number as its bits, left an unset scalar at 0, and made an output signed just if its
port or the first input's dtype was. The migrated job says all of that outright.
"""

import struct
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar, cast

import numpy as np

from dfe.data import InputSource, OutputFormat
from dfe.data.arrays import CheckedValues
from dfe.data.disk import Stored
from dfe.kernel import Kernel
from dfe.kernel.port import KernelPort
from dfe.runtime.options import RunOptions
from dfe.runtime.preparation import prepare
from dfe.service.server.unpacking import run_options, source_of
from dfe.service.wire import parcel
from dfe.service.wire.messages import GraphSpec, InputSpec, JobSpec, JobStatus, TaskLink, TaskSpec

Spec = TypeVar("Spec", JobSpec, TaskSpec)
_DEFAULT_IDLE_CYCLES = 10_000
"""Stored with every job that gave no `idle`. Taken at its word, it would cut a slow kernel short."""
_FLOATS = {16: "<e", 32: "<f", 64: "<d"}


def needs_migration(accepted: JobStatus) -> bool:
    """Whether a job is from before formats. Every later daemon stores `warnings` in its status."""
    return "warnings" not in accepted.model_fields_set


def migrated(
    spec: JobSpec | GraphSpec, arrays: Sequence[Stored], find_kernel: Callable[[str], Kernel]
) -> JobSpec | GraphSpec:
    """An old job or graph, with its formats and defaults written out."""
    if isinstance(spec, JobSpec):
        kernel, forms = find_kernel(spec.kernel), [*spec.inputs, *[InputSpec()] * len(arrays)]
        sources = [
            source_of(kernel, stream, array, form, spec.lanes)
            for stream, array, form in zip(kernel.interface.inputs, arrays, forms, strict=False)
        ]
        return _explicit(spec.model_copy(update={"inputs": forms[: len(arrays)]}), kernel, sources)[0]
    tasks: list[TaskSpec] = []
    outputs: list[Mapping[str, CheckedValues]] = []
    for task in spec.tasks:
        kernel, sources = find_kernel(task.kernel), []
        for stream, given in zip(kernel.interface.inputs, task.inputs, strict=True):
            if isinstance(given, TaskLink):
                written = outputs[given.task]
                sources.append(InputSource(stream, written[given.output or next(iter(written))], 1))
            else:
                sources.append(source_of(kernel, stream, arrays[given.array], given, task.lanes))
        explicit, gives = _explicit(task, kernel, sources)
        tasks.append(explicit)
        outputs.append(gives)
    return spec.model_copy(update={"tasks": tasks})


def _explicit(
    spec: Spec, kernel: Kernel, sources: Sequence[InputSource]
) -> tuple[Spec, dict[str, CheckedValues]]:
    """The migrated run, and the kind of data that each of its outputs gives."""
    interface, options = kernel.interface, run_options(spec, kernel)
    inputs, formats = [], {}
    for given, source in zip(spec.inputs, sources, strict=True):
        like = source.values.counts_as
        if not isinstance(given, TaskLink):
            given = given.model_copy(update={"counts_as": parcel.dtype_text(like)})
        elif len(source.kinds) == len(source.stream.fields):
            for field, kind in zip(source.stream.fields, source.kinds, strict=True):
                if kind.kind in "fc" and kind.itemsize * 8 == field.port.width:
                    formats[f"{source.stream.name}.{field.name}"] = kind.name
        inputs.append(given)

    ports = {scalar.port.name: scalar.port for scalar in interface.scalars}
    request = prepare(kernel, cast(RunOptions, options | {"scalars": {}}))
    scalars: dict[str, Any] = dict.fromkeys(request.required_scalars, 0)
    for name, value in spec.scalars.items():
        is_list = isinstance(value, list)
        codes = [_code(ports[name], one) for one in cast(list[float], value if is_list else [value])]
        scalars[name] = codes if is_list else codes[0]

    # Another kernel's output is signed by its dtype alone, as every input then was.
    first = tuple(replace(one, values=replace(one.values, is_link=True)) for one in sources[:1])
    request = replace(request, sources=first)
    dtypes = {name: parcel.dtype_text(dtype) for name, dtype in options["dtype"].items()}
    outputs = {}
    for stream in interface.outputs:
        form = request.format(stream)
        is_raw = bool(first and first[0].values.is_raw and stream.keep)
        if not (is_raw and _is_flat_bytes(form, request.lanes)):
            dtypes.setdefault(stream.name, parcel.dtype_text(form.element))
        outputs[stream.name] = CheckedValues(
            np.empty(0, np.uint8), form.element, is_raw=is_raw and form.width == 8
        )
    changes: dict[str, Any] = {
        "inputs": inputs,
        "scalars": scalars,
        "dtype": dtypes,
        "formats": formats or None,
    }
    if dict(spec)["idle"] == _DEFAULT_IDLE_CYCLES:
        changes["idle"] = None
    return spec.model_copy(update=changes), outputs


def _is_flat_bytes(form: OutputFormat, lanes: Mapping[str, int]) -> bool:
    """A dtype cannot ask for these, and they have no sign to change."""
    return form.lanes != lanes.get(form.stream.name, 1)


def _code(port: KernelPort, value: float) -> int:
    if isinstance(value, float):
        value = int.from_bytes(struct.pack(_FLOATS[port.width], value), "little")
    bits = value & (1 << port.width) - 1
    return bits - (bits >> port.width - 1 << port.width) if port.signed else bits
