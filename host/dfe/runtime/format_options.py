"""The keywords `formats` and `read_as`, checked against a kernel's ports."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from dfe.data.beat_layout import lane_width
from dfe.data.bits import WORD_BITS, integer_dtype
from dfe.data.file_kinds import READ_AS
from dfe.data.number_format import NumberFormat
from dfe.errors import InputError, unknown_name
from dfe.kernel.interface import KernelInterface, StreamPorts
from dfe.kernel.port import KernelPort
from dfe.runtime.value_checks import by_stream

EVERY_STREAM = "*"
"""The key for all streams that no other key names. One string stands for this."""


def format_keys(interface: KernelInterface) -> dict[str, list[KernelPort]]:
    """The ports that each key of `formats` means. Later keys are narrower, and win."""
    keys = {EVERY_STREAM: [field.port for stream in interface.streams for field in stream.fields]}
    keys |= {stream.name: [field.port for field in stream.fields] for stream in interface.streams}
    fields: dict[str, list[KernelPort]] = {}
    for field in (field for stream in interface.streams for field in stream.fields):
        fields.setdefault(field.name, []).append(field.port)
    lone = {port.name: [port] for port in (*keys[EVERY_STREAM], *_scalar_ports(interface))}
    keys |= {name: ports for name, ports in fields.items() if name not in keys and name not in lone}
    keys |= {name: ports for name, ports in lone.items() if name not in keys}
    return keys | {f"{s.name}.{field.name}": [field.port] for s in interface.streams for field in s.fields}


def port_formats(
    interface: KernelInterface, given: object, lanes: Mapping[str, int], dtypes: Mapping[str, Any]
) -> tuple[dict[str, NumberFormat], list[str]]:
    """The format of each port that has one, by the port's name, and warnings about them."""
    if given is None:
        return {}, []
    named, keys = given if isinstance(given, Mapping) else {EVERY_STREAM: given}, format_keys(interface)
    for key in named:
        if key not in keys:
            usual = (name for name in keys if name != EVERY_STREAM and "." not in name)
            raise InputError(f"formats: {unknown_name('stream, field or scalar', str(key), usual)}")
    chosen = {
        port.name: (key, NumberFormat.of(named[key]))
        for key, ports in keys.items()
        if named.get(key) is not None
        for port in ports
    }
    formats, warnings = {}, []
    for subject, port, width, stream in _places(interface, lanes):
        if port.name not in chosen:
            continue
        key, number = chosen[port.name]
        if stream and (dtype := dtypes.get(stream.name)) is not None:
            if _yields_to(dtype, number, stream, is_named=key != EVERY_STREAM):
                continue
            raise InputError(f"{subject} has both a dtype and the format {number}. Leave one out")
        # A kernel's sums and products are often wider than its samples.
        if key == EVERY_STREAM and not port.is_input and (wider := number.widened(width)):
            if number.is_fixed:
                warnings.append(f"{subject} has {width} bits, so it is read as {wider}, and not {number}")
            number = wider
        _check(subject, port, width, number, stream)
        formats[port.name] = number
    return formats, warnings


def readings(streams: tuple[StreamPorts, ...], given: object) -> dict[str, str]:
    """How each input's file is to be read, where the caller says."""
    ways = {name: way for name, way in by_stream("read_as", given, streams).items() if way is not None}
    for way in ways.values():
        if not isinstance(way, str) or way not in READ_AS:
            raise InputError(f"read_as: {unknown_name('reading', str(way), READ_AS)}")
    return ways


def _scalar_ports(interface: KernelInterface) -> list[KernelPort]:
    return [*(scalar.port for scalar in interface.scalars), *interface.results]


def _places(
    interface: KernelInterface, lanes: Mapping[str, int]
) -> Iterator[tuple[str, KernelPort, int, StreamPorts | None]]:
    """Each port that may have a format: its name in a message, the bits of one number, and its stream."""
    for stream in interface.streams:
        subject = f"stream {stream.name!r}"
        if len(stream.fields) == 1:
            yield subject, stream.fields[0].port, lane_width(stream, lanes.get(stream.name, 1)), stream
        else:
            yield from ((f"{subject}, field {f.name!r}", f.port, f.port.width, stream) for f in stream.fields)
    yield from ((f"scalar {port.name!r}", port, port.width, None) for port in _scalar_ports(interface))


def _yields_to(dtype: Any, number: NumberFormat, stream: StreamPorts, *, is_named: bool) -> bool:
    """Whether an output's `dtype` can stand in place of its format."""
    try:
        kind = np.dtype(dtype)
    except (TypeError, ValueError, SyntaxError):
        return True  # It is refused later, by name.
    if number.is_fixed:
        return not is_named and kind.kind in "iu"
    return not is_named or (kind == number.dtype and len(stream.fields) == 1)


def _check(
    subject: str, port: KernelPort, width: int, number: NumberFormat, stream: StreamPorts | None
) -> None:
    if not number.suits(width):
        cure = f"Choose a format of {width} bits"
        if width <= WORD_BITS and (fraction := number.fraction_bits) is not None and fraction < width:
            cure += f", such as {NumberFormat(number.dtype, width, number.signed, fraction)}"
        elif width <= WORD_BITS and number.is_integer:
            cure += f", such as {integer_dtype(width, signed=number.signed)}"
        if stream and len(stream.fields) == 1 and width % number.bits == 0:
            cure += f", or pass lanes={stream.width // number.bits}"
        raise InputError(
            f"{subject}: the format {number} has {number.bits} bits, but this has {width}. {cure}"
        )
    if port.is_input and port.signed and number.is_fixed and not number.signed:
        raise InputError(f"{subject} is declared signed, so it would misread {number}. Use {str(number)[1:]}")
    if not stream and number.dtype.kind == "c":
        raise InputError(f"{subject} cannot be {number}. Give it as bytes")
