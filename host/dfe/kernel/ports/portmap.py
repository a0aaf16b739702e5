"""The `ports=` form: reads it from a mapping or a TOML file, and writes it for pasting."""

import json
import numbers
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dfe.errors import InputError, KernelError, unknown_name
from dfe.kernel.interface import MAX_LATENCY_CYCLES, ResetPort
from dfe.kernel.port import KernelPort
from dfe.kernel.ports import names
from dfe.kernel.ports.builder import ROLES, TOP_KEYS, InterfaceBuilder, StreamBuilder

PortMap = Mapping[str, object]

UNKNOWN = "?"
"""In a guess, a value that the user must fill in."""
_STREAM_KEYS = ("data", *ROLES, "enable", "latency")


def load(given: PortMap | str | os.PathLike[str] | None) -> PortMap:
    """The mapping that was given, or the one in a TOML file."""
    if given is None or isinstance(given, Mapping):
        return given or {}
    if not isinstance(given, str | os.PathLike):
        raise KernelError(
            'ports must be a TOML file or a mapping, such as {"a": {"data": "x", "valid": "go"}}'
        )
    from dfe.toml_file import read_document

    try:
        return read_document(Path(given))
    except InputError as error:
        raise KernelError(str(error)) from None


def to_builder(portmap: PortMap, ports: list[KernelPort]) -> InterfaceBuilder:
    """The roles that a `ports=` mapping gives, checked against the ports."""
    pool = _UnassignedPorts(ports)
    builder = InterfaceBuilder()
    for key, value in portmap.items():
        if isinstance(value, Mapping):
            builder.streams.append(_stream(str(key), value, pool))
        elif key == "scalars":
            builder.scalars = pool.take(key, value)
        elif key == "wishbone":
            if value not in ("classic", "pipelined"):
                raise KernelError(f'ports: wishbone must be "classic" or "pipelined", not {value!r:.40}')
            builder.wishbone_mode = "classic" if value == "classic" else "pipelined"
        elif key in TOP_KEYS:
            for port in pool.take(key, value):
                if not port.is_input or port.width != 1:
                    raise KernelError(f"ports: {key} must be an input of one bit, and {port.name} is not")
                if key == "clock":
                    builder.clocks.append(port)
                    builder.named_clocks.append(port)
                else:
                    builder.resets.append(ResetPort(port, active_low=key == "reset_n"))
        else:
            raise KernelError(
                f"ports: {unknown_name('key', str(key), (*TOP_KEYS, 'wishbone'))}. "
                'Anything else must name a stream, as in {"a": {"data": "x", "valid": "go"}}, or [a] in TOML'
            )
    return builder


def from_builder(builder: InterfaceBuilder) -> dict[str, object]:
    """The `ports=` mapping for these roles, without the clocks and resets that their names give away."""
    odd_resets = [
        reset
        for reset in builder.resets
        if not names.is_reset(reset.port) or reset.active_low != names.is_active_low(reset.port)
    ]
    lists = {
        "clock": [
            port for port in builder.clocks if port in builder.named_clocks or not names.is_clock(port)
        ],
        "reset": [reset.port for reset in odd_resets if not reset.active_low],
        "reset_n": [reset.port for reset in odd_resets if reset.active_low],
        "scalars": builder.scalars,
    }
    portmap: dict[str, object] = {key: [port.name for port in found] for key, found in lists.items() if found}
    if builder.wishbone_mode:
        portmap["wishbone"] = builder.wishbone_mode
    return portmap | {stream.name: stream_entry(stream) for stream in builder.streams}


def stream_entry(stream: StreamBuilder) -> dict[str, object]:
    """One stream's part of a `ports=` mapping."""
    entry: dict[str, object] = {"data": [port.name for port in stream.data]}
    entry |= {role: stream.roles[role].name for role in ROLES if role in stream.roles}
    return entry if stream.latency is None else entry | {"latency": stream.latency}


def as_python(portmap: PortMap) -> str:
    """The mapping as a keyword argument."""
    entries = "".join(f"    {json.dumps(key)}: {json.dumps(value)},\n" for key, value in portmap.items())
    return f"ports={{\n{entries}}}"


def as_toml(portmap: PortMap) -> str:
    """The mapping as a file for `--ports`."""
    lines = []
    for key, value in portmap.items():
        if isinstance(value, Mapping):
            lines.append(f"[{key if re.fullmatch(r'[A-Za-z0-9_]+', key) else json.dumps(key)}]")
            lines += [f"{role} = {json.dumps(item)}" for role, item in value.items()]
        else:
            lines.append(f"{key} = {json.dumps(value)}")
    return "\n".join(lines)


class _UnassignedPorts:
    """Hands out each port once."""

    def __init__(self, ports: list[KernelPort]) -> None:
        self._ports = {port.name: port for port in ports}
        self._uses: dict[str, str] = {}

    def take(self, use: str, given: object) -> list[KernelPort]:
        wanted: list[Any] = list(given) if isinstance(given, list | tuple) else [given]
        for name in wanted:
            if not isinstance(name, str):
                raise KernelError(f"ports: {use} must be the name of a port, not {name!r:.40}")
            if name not in self._ports:
                raise KernelError(f"ports: {use}: {unknown_name('port', name, self._ports)}")
            if name in self._uses:
                raise KernelError(f"ports: {name} is given twice, as {self._uses[name]} and as {use}")
            self._uses[name] = use
        return [self._ports[name] for name in wanted]


def _stream(name: str, entry: Mapping[str, object], pool: _UnassignedPorts) -> StreamBuilder:
    for key in entry:
        if key in TOP_KEYS:
            raise KernelError(f"ports: {key} is inside stream {name}. Move it above the first stream")
        if key not in _STREAM_KEYS:
            raise KernelError(f"ports: stream {name}: {unknown_name('key', str(key), _STREAM_KEYS)}")
    data = pool.take(f"{name}.data", entry.get("data", []))
    if not data:
        raise KernelError(f"ports: stream {name} needs data: a port, or a list of ports")
    if len({port.is_input for port in data}) > 1:
        raise KernelError(f"ports: {name}.data mixes inputs and outputs. Make them two streams")
    stream = StreamBuilder(name, data[0].is_input, data, is_given=True)
    if "enable" in entry:
        if entry.keys() != {"data", "enable"} or not stream.is_input:
            raise KernelError(
                f"ports: {name} has an enable, so it must be an input with nothing else but data"
            )
        entry, stream.has_enable = {"valid": entry["enable"]}, True
    for role in ROLES:
        if entry.get(role) is None:
            continue
        found = pool.take(f"{name}.{role}", entry[role])
        if len(found) != 1:
            raise KernelError(f"ports: {name}.{role} must be one port")
        if not stream.faces(found[0], role):
            side = "an output" if found[0].is_input else "an input"
            raise KernelError(f"ports: {name}.{role} must be {side}, and {found[0].name} is not")
        stream.roles[role] = found[0]
    stream.latency = _latency(stream, entry.get("latency"))
    return stream


def _latency(stream: StreamBuilder, given: object) -> int | None:
    if stream.is_input or "valid" in stream.roles:
        if given is not None:
            raise KernelError(
                f"ports: {stream.name} cannot have a latency: that is for an output without valid"
            )
        return None
    if given is None:
        raise KernelError(
            f"ports: output {stream.name} needs a valid, or latency=N, the cycles that a result takes"
        )
    if given == UNKNOWN:
        raise KernelError(
            f"ports: {stream.name}.latency is not known. Replace the ? by the core's own number"
        )
    if "ready" in stream.roles:
        raise KernelError(
            f"ports: output {stream.name} has a ready, so it needs a valid instead of a latency"
        )
    if (
        isinstance(given, bool)
        or not isinstance(given, numbers.Integral)
        or not 0 <= int(given) <= MAX_LATENCY_CYCLES
    ):
        raise KernelError(
            f"ports: {stream.name}.latency must be an integer from 0 to {MAX_LATENCY_CYCLES}, not {given!r}"
        )
    return int(given)
