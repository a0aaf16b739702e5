"""One kernel on each board, each feeding the next."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from dfe.data.number_format import NumberFormat
from dfe.errors import InputError, unknown_name
from dfe.kernel import Kernel
from dfe.kernel.interface import KernelInterface
from dfe.ring.stage import StagePlan, make_stage
from dfe.runtime.format_options import EVERY_STREAM, format_keys
from dfe.runtime.options import KernelOptions, RunOptions
from dfe.runtime.preparation import KernelLike, as_kernel

Item = KernelLike | tuple[KernelLike, RunOptions]

_FOR_THE_LAST = ("count", "until", "cycles", "dtype", "output")
_FOR_THE_BUS = ("registers", "read")
_FOR_A_SOURCE = ("count", "until", "cycles")


def pipeline(
    owner: object, size: int, items: Sequence[Item], inputs: Sequence[object], shared: RunOptions
) -> StagePlan:
    """Its last stage. A shared scalar goes to each kernel that has it, and the run's end to a source."""
    if not isinstance(items, list | tuple) or not items:
        raise InputError("a pipeline is a list of kernels, such as ['fir', 'scale']")
    if len(items) > size:
        raise InputError(
            f"a pipeline puts one kernel on each board, and {len(items)} do not fit on {size}. "
            "Use stage() to put several on one"
        )
    if settings := [name for name in shared if name in KernelOptions.__annotations__]:
        raise InputError(
            f"{settings[0]} belongs to one kernel: list it as (kernel, {{{settings[0]!r}: ...}})"
        )
    scalars = shared.get("scalars") or {}
    if not isinstance(scalars, Mapping):
        raise InputError('scalars must map names to values, as in {"gain": 3}')
    listed = [_kernel_and_options(item) for item in items]
    known = {scalar.port.name for kernel, _ in listed for scalar in kernel.interface.scalars}
    for name in scalars:
        if name not in known:
            raise InputError(
                f"no kernel of the pipeline has that: {unknown_name('scalar', str(name), known)}"
            )
    with_bus = [kernel.name for kernel, _ in listed if kernel.interface.bus]
    for name in _FOR_THE_BUS:
        if shared.get(name) is not None and len(with_bus) != 1:
            raise InputError(
                f"{name} is for one kernel's register bus, and the pipeline has {len(with_bus)}. "
                f"List a kernel that has one as (kernel, {{{name!r}: ...}})"
            )
    formats = _formats([kernel.interface for kernel, _ in listed], shared)
    is_source = not inputs
    for rank, (kernel, own) in enumerate(listed):
        names = {scalar.port.name for scalar in kernel.interface.scalars}
        options: dict[str, Any] = {
            k: v for k, v in shared.items() if k not in _FOR_THE_LAST or rank == len(items) - 1
        }
        if is_source:
            options = {k: v for k, v in options.items() if k not in _FOR_A_SOURCE}
            options |= {k: v for k, v in shared.items() if k in _FOR_A_SOURCE and not rank}
        if not kernel.interface.bus:
            options = {k: v for k, v in options.items() if k not in _FOR_THE_BUS}
        if rank:
            options.pop("read_as", None)
            options.pop("sidebands", None)
            options.pop("whole", None)
        options["formats"] = formats[rank]
        if isinstance(wave := options.get("wave"), str | Path):
            options["wave"] = Path(wave).with_suffix(f".{rank}{Path(wave).suffix}")
        options |= {key: value for key, value in own.items() if key not in KernelOptions.__annotations__}
        if isinstance(own_scalars := own.get("scalars") or {}, Mapping):
            options["scalars"] = {name: v for name, v in scalars.items() if name in names} | dict(own_scalars)
        stage = make_stage(owner, rank, kernel, inputs, cast(RunOptions, options))
        inputs = [stage]
    return stage


def _kernel_and_options(item: Item) -> tuple[Kernel, dict[str, Any]]:
    has_own = isinstance(item, tuple | list) and len(item) == 2 and isinstance(item[1], Mapping)
    source, own = cast(tuple[KernelLike, dict[str, Any]], item if has_own else (item, {}))
    return as_kernel(source, own), own


def _formats(interfaces: Sequence[KernelInterface], shared: RunOptions) -> list[object]:
    """Each kernel's share. A key names a scalar, or a stream at one of the pipeline's two ends.

    One format for every stream goes to those ends, and to each stream between them that has its width.
    """
    formats, lanes = shared.get("formats"), shared.get("lanes")
    if formats is None or len(interfaces) == 1:
        return [formats] * len(interfaces)
    given = dict(formats) if isinstance(formats, Mapping) else {EVERY_STREAM: formats}
    every, shares, known = given.pop(EVERY_STREAM, None), list[object](), set[str]()
    bits = 0 if every is None else NumberFormat.of(every).bits * (lanes if isinstance(lanes, int) else 1)
    for rank, interface in enumerate(interfaces):
        is_first, is_last = rank == 0, rank == len(interfaces) - 1
        ends = replace(interface, inputs=interface.inputs * is_first, outputs=interface.outputs * is_last)
        keys = format_keys(ends).keys() - {EVERY_STREAM}
        names = [
            s.name
            for s in interface.streams
            if s in ends.streams or s.width == bits == s.fields[0].port.width
        ]
        # As the one format of all its streams, it is widened for a wider output.
        names = [EVERY_STREAM] if len(names) == len(interface.streams) else names
        shares.append(dict.fromkeys(names, every) | {key: given[key] for key in given if key in keys})
        known |= keys
    for key in given:
        if key not in known:
            problem = unknown_name("scalar, or stream at an end", str(key), sorted(known))
            raise InputError(f"formats of a pipeline: {problem}")
    return shares
