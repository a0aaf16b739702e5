"""Warnings that only a session can give: a sideband that was set, a pulse on an error, a doubtful sign."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from dfe.data.bits import Array
from dfe.kernel.interface import KernelInterface, StreamPorts
from dfe.kernel.port import KernelPort
from dfe.kernel.ports.error_flags import error_flags
from dfe.runtime.endpoints.stream import OutputChannel
from dfe.runtime.request import RunRequest


def sideband_warning(role: str, port: KernelPort) -> str:
    """The same for every run and chunk."""
    what = "low for bytes that are kept, and so in the data," if role == "strb" else "set"
    return f"{port.name} was {what} on some beats. result.sidebands, or --json, has it for each"


def possible_warnings(interface: KernelInterface) -> list[str]:
    """Those that only a run's own session can give, which a job takes over from its chunks."""
    found = [sideband_warning(*item) for stream in interface.outputs for item in stream.sidebands.items()]
    found += [sign_warning(field.port) for stream in interface.outputs for field in stream.fields]
    return found + [restless_warning(port.name) for port in interface.counted]


def sideband_warnings(request: RunRequest, channel: OutputChannel) -> Iterator[str]:
    """A bit that the caller has set on an input is no surprise on an output."""
    if not (log := channel.sidebands):
        return
    for role, port in channel.stream.sidebands.items():
        expected = int(role == "user" and request.sof)
        for stream in request.kernel.interface.inputs:
            if (own := stream.sidebands.get(role)) and role != "strb" and own.name in request.sidebands:
                expected |= request.sidebands[own.name].bits_set
        if log.seen(role) & ~expected:
            yield sideband_warning(role, port)


def restless_warning(name: str) -> str:
    """For a result whose pulses a real board cannot count as of the run's end."""
    return f"{name} went on pulsing after the run, so this board has no count of its pulses"


def overflow_warning(name: str) -> str:
    """For a result whose counter of pulses is full."""
    return f"{name} was high in more cycles than a board counts, so there is no count of its pulses"


def pulse_warnings(
    interface: KernelInterface, pulses: Mapping[str, int], results: Mapping[str, Any]
) -> Iterator[str]:
    """For each result that is named like an error, and has shown one. A count of drops speaks for itself."""
    for flag in error_flags(interface):
        is_counted = flag in interface.error_counters or not flag.is_active_low
        may_be_count = flag.port.width > 1 and not flag.is_active_low and "err" not in flag.port.name.lower()
        if may_be_count and np.all(np.asarray(results.get(flag.port.name, 0)) != 0):
            continue
        if is_counted and (cycles := pulses.get(flag.port.name)):
            level = (("high", "low") if flag.port.width == 1 else ("not 0", "not all ones"))[
                flag.is_active_low
            ]
            yield f"{flag.port.name} was {level} in {cycles:,} cycle{'s' * (cycles != 1)}"


def register_sign_warnings(request: RunRequest, results: Mapping[str, Any]) -> Iterator[str]:
    """An HLS control block does not say which of its results are signed. The top bit makes that matter."""
    for port in request.kernel.interface.named_registers:
        is_open = port.width > 1 and port.name in results and port.name not in request.formats
        if is_open and np.any(np.asarray(results[port.name], object) >> port.width - 1):
            yield (
                f"{port.name} has its top bit set, and is read as unsigned. "
                "If it is signed or a float, say so with formats"
            )


def sign_warnings(request: RunRequest, stream: StreamPorts, data: Array) -> Iterator[str]:
    """A port that is narrower than the input may have dropped the sign, as after a ReLU or a magnitude."""
    first = request.sources[0] if request.sources else None
    if not first or request.library or stream.name in request.dtypes:
        return
    form, fields = request.format(stream), first.stream.fields
    input_bits = min(field.port.width for field in fields) // first.lanes
    is_meant = request.has_negative_input or first.values.is_link
    are_signed = {
        field.name: kind.kind == "i" and (is_meant or 8 * kind.itemsize <= field.port.width)
        for field, kind in zip(fields, first.kinds, strict=False)
    }
    columns = [data[name] for name in data.dtype.names or ()] if form.by_field else [data]
    for field, column in zip(stream.fields, columns, strict=False):
        port, bits = field.port, field.port.width // form.lanes
        follows = bits >= input_bits and are_signed.get(field.name, any(are_signed.values()))
        is_stated = port.signed or port.name in request.formats
        if not (follows or is_stated) and column.dtype.kind == "i" and column.min(initial=0) < 0:
            yield sign_warning(port)


def sign_warning(port: KernelPort) -> str:
    """The same for every run and chunk."""
    return (
        f"{port.name} is not declared signed, and has values that are negative only because an input "
        "or scalar is. If it is unsigned, say so with dtype"
    )
