"""Turns a caller's kernel, inputs and keywords into a `RunRequest`."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from dfe.errors import InputError, unknown_name
from dfe.kernel import Kernel
from dfe.kernel.interface import StreamPorts
from dfe.kernel.kernel import as_pipeline, with_scalars
from dfe.kernel.languages import AmaranthDesign
from dfe.runtime.bus_accesses import given_accesses
from dfe.runtime.end_condition import EndCondition
from dfe.runtime.format_options import port_formats, readings
from dfe.runtime.memory.port_buffers import PortBuffers, buffer_name, port_buffers
from dfe.runtime.memory.stream_buffers import check_output_buffers, split_output
from dfe.runtime.option_types import specs_of
from dfe.runtime.options import KernelOptions, PathName, RunOptions
from dfe.runtime.request import RunRequest
from dfe.runtime.sideband_options import given_sidebands
from dfe.runtime.value_checks import by_stream
from dfe.runtime.whole_inputs import whole_streams

KernelLike = Kernel | AmaranthDesign | PathName | Sequence[PathName]

_SPECS = specs_of(RunOptions)
_EXPECTING = ("expect", "tolerance")


def as_kernel(
    kernel: KernelLike, given: Mapping[str, Any] | None = None, *, has_inputs: bool = False
) -> Kernel:
    """The `Kernel` that a caller means, made with the options of a kernel among those `given`."""
    settings = {name: value for name, value in (given or {}).items() if name in KernelOptions.__annotations__}
    if not isinstance(kernel, Kernel):
        kernel = Kernel(kernel, **settings)
    elif any(settings.values()):
        raise InputError(f"this Kernel is already made: give {', '.join(settings)} to Kernel() instead")
    tables = ((given or {}).get(option) for option in ("scalars", "buffers"))
    fixed = frozenset(name for table in tables if isinstance(table, Mapping) for name in table)
    if names := kernel.spec.arguments & fixed:
        kernel = with_scalars(kernel, names)
    is_streamless = not (kernel.interface.streams or kernel.interface.bus)
    return as_pipeline(kernel, fixed) if has_inputs and is_streamless else kernel


def prepare_run(
    kernel: KernelLike, inputs: Sequence[object], given: RunOptions, *, copy: bool, home: object = None
) -> RunRequest:
    """A request with its inputs. With `copy`, the caller may change those afterwards."""
    request = prepare(kernel, given, home, has_inputs=bool(inputs)).with_inputs(inputs, copy=copy)
    forms = map(request.format, request.kernel.interface.outputs)
    check_output_buffers(request.output_buffers, forms, request.sources, request.buffers)
    request.check_can_end()
    request.check_scalars()
    return request


def without_expectation(given: RunOptions) -> RunOptions:
    """For a caller that goes on to `expecting`. `prepare` refuses these options, so that none is ignored."""
    return cast(RunOptions, {name: value for name, value in given.items() if name not in _EXPECTING})


def expecting(request: RunRequest, given: RunOptions) -> RunRequest:
    """The request, with a check of its result if the options ask for one."""
    if given.get("expect") is None and given.get("tolerance") is None:
        return request
    from dfe.runtime.expectation import Expectation

    return replace(request, expectation=Expectation.of(request, given.get("expect"), given.get("tolerance")))


def prepare(
    source: KernelLike, given: RunOptions, home: object = None, *, has_inputs: bool = False
) -> RunRequest:
    """All of a request but its inputs."""
    kernel = as_kernel(source, given, has_inputs=has_inputs)
    interface = kernel.interface
    for name in given:
        if name in RunOptions.__annotations__:
            continue
        if any(scalar.port.name == name for scalar in interface.scalars):
            raise InputError(f"{name} is a scalar: pass scalars={{{name!r}: ...}}")
        raise InputError(unknown_name("option", name, RunOptions.__annotations__))
    values: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    if not values.keys().isdisjoint(_EXPECTING):
        raise InputError("expect and tolerance are for run and submit. Here, compare the result yourself")
    checked = {name: check(name, value) for name, value in values.items() if (check := _SPECS[name].check)}
    values |= checked
    stall_in, stall_out = values.get("stall", (0, 0))

    sof = bool(values.get("sof") or kernel.spec.sof)
    if sof and not any(stream.user for stream in interface.inputs):
        raise InputError(f"sof marks images on tuser, but no input stream of {kernel.name} has one")
    scalars = values.get("scalars", {})
    if not isinstance(scalars, Mapping):
        raise InputError('scalars must map names to values, as in {"gain": 3}')
    lanes = by_stream("lanes", values.get("lanes"), interface.streams)
    dtypes = by_stream("dtype", values.get("dtype"), interface.outputs)
    formats, notes = port_formats(interface, values.get("formats"), lanes, dtypes)
    buffers = port_buffers(kernel, values.get("buffers", {}), home)
    register_writes, register_reads = given_accesses(kernel, checked, buffers.register_pointers)
    output, output_buffers = split_output(interface.outputs, values.get("output"), home)
    request = RunRequest(
        kernel=kernel,
        sources=(),
        scalars={},
        lanes=lanes,
        dtypes=dtypes,
        end=EndCondition.of(kernel, values),
        sof=sof,
        stall=(round(256 * stall_in), round(256 * stall_out)),
        stall_state=_stall_state(values.get("seed", 0)),
        timeout_s=values.get("timeout"),
        wave=_wave_path(values["wave"]) if "wave" in values else None,
        outputs=output_paths(kernel.name, _written_names(interface.outputs, buffers, output), output)
        if output is not None
        else {},
        formats=formats,
        read_as=readings(interface.inputs, values.get("read_as")),
        notes=tuple(notes),
        options=checked,
        register_writes=register_writes,
        register_reads=register_reads,
        sidebands=given_sidebands(kernel, values.get("sidebands", {})),
        buffers=buffers,
        output_buffers=output_buffers,
        home=home,
        whole=whole_streams(kernel, values.get("whole", ())),
    )
    if both := scalars.keys() & buffers.scalar_pointers:
        raise InputError(f"{min(both)} gets the address of its buffer. Leave it out of scalars")
    return request.with_scalars(scalars).with_scalar_bits(buffers.scalar_pointers)


def _written_names(
    streams: Sequence[StreamPorts], buffers: PortBuffers, output: object
) -> list[StreamPorts | str]:
    """What `output` may name. One file for all is for the streams, if there are any."""
    arrays = [
        buffer_name(key)
        for key, window in buffers.windows.items()
        if window.may_write and not window.contents.handle
    ]
    return [*streams, *arrays] if isinstance(output, Mapping) or not streams else [*streams]


def _stall_state(seed: int) -> int:
    """Hashed, because the shell's generator is slow to leave a state with few bits set."""
    return int.from_bytes(hashlib.sha256(str(seed).encode()).digest()[:4]) | 1


def _path(option: str, value: object) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise InputError(f"{option} takes the name of a file, not {value!r}")
    return Path(value).absolute()


def _wave_path(value: object) -> Path:
    path = _path("wave", value)
    if path.suffix.lower() not in (".fst", ".vcd"):
        raise InputError(f"a waveform's name must end in .fst or .vcd, not {path.name!r}")
    if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
        raise InputError(f"cannot write the waveform {path}. Choose a folder that exists and is writable")
    return path


def output_paths(kernel: str, streams: Sequence[StreamPorts | str], value: object) -> dict[str, Path]:
    """One name for several outputs gives each its own file: `y.npy` becomes `y.STREAM.npy`."""
    if not streams:
        raise InputError(f"{kernel} has no output stream to write to a file")
    paths = {name: _path("output", path) for name, path in by_stream("output", value, streams).items()}
    if len(paths) == 1 or isinstance(value, Mapping):
        return paths
    return {
        name: path if path.is_char_device() else path.with_stem(f"{path.stem}.{name.replace(os.sep, '_')}")
        for name, path in paths.items()
    }
