"""Converts an Amaranth design to Verilog, with the roles that its signature gives its ports."""

import re
import traceback
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import amaranth
from amaranth.back import verilog
from amaranth.hdl import Const, Shape, Signal, Value, ValueCastable
from amaranth.hdl._ir import PortDirection
from amaranth.lib import data, fifo, stream, wiring

from dfe.errors import KernelError
from dfe.kernel.converted import ConvertedDesign, FlatPort
from dfe.kernel.literals import SIMPLE_NAME

_PORT = re.compile(r"^ *(input|output|inout) (?:signed )?(?:\[\d+:0\] )?\\?(\S+?) ?;", re.MULTILINE)
_FRAME_FIELDS = ("first", "last")
_Path = tuple[str | int, ...]


def convert_amaranth(design: Any, top: str | None, parameters: Mapping[str, object]) -> ConvertedDesign:
    """Elaborates the design in this process. `top` names the module, which is else named after the class."""
    name = top or (design if isinstance(design, type) else type(design)).__name__
    if isinstance(design, type) or parameters:
        raise KernelError(f"{name} takes its parameters when it is made. Pass an object: {name}(...)")
    if not SIMPLE_NAME.fullmatch(name):
        raise KernelError(f"{name!r} cannot name a Verilog module. Give a plain name with top=")
    inner, members = f"{name}_amaranth", list(_members(design))
    if not members:
        raise KernelError(
            f"{name} has no ports. Make it a wiring.Component, or keep its ports' signals in attributes"
        )
    ports = [(_named(path), Value.cast(value), direction) for path, value, direction in members]
    text = _verilog(design, name, inner, ports)
    module = text[re.search(rf"^module \\?{re.escape(inner)}\b", text, re.MULTILINE).start() :]  # type: ignore[union-attr]
    header = module.partition("\n")[0]
    listed = set(re.findall(r"[\w$]+", header.partition("(")[2]))
    body = re.sub(r"(?s)\n *function .*?endfunction", "", module.partition("\nendmodule")[0])
    directions = {port: direction for direction, port in _PORT.findall(body) if port in listed}
    if "inout" in directions.values():
        raise KernelError(f"{name} has an I/O port. A kernel has no pins: give it plain signals")
    own = {port for port, _, _ in ports}
    flat = [FlatPort(port, port, kind == "input", 1) for port, kind in directions.items() if port not in own]
    for path, value, _ in members:
        port, signal = _named(path), Value.cast(value)
        is_input = directions[port] == "input"
        for field, offset, shape in _fields(port, value.shape(), 0):
            default = signal.init >> offset & (1 << shape.width) - 1
            # Every signal has an `init`, so one of 0 says nothing.
            given = default if is_input and default else None
            flat.append(FlatPort(field, port, is_input, shape.width, shape.signed, offset, given))
    # A domain's reset is active high, even that of one named `pixel_n`.
    resets = [port for port in directions if port not in own and port.rpartition("_")[2] == "rst"]
    roles = dict(_roles(design, flat)) | ({"reset": resets} if resets else {})
    return ConvertedDesign(name, text, inner, flat, roles)


def _verilog(design: Any, name: str, inner: str, ports: list[Any]) -> str:
    try:
        return str(
            verilog.convert(design, name=inner, ports=ports, emit_src=False, strip_internal_attrs=True)
        )
    except verilog.YosysError as error:
        raise KernelError(
            f"Amaranth cannot write Verilog: {error}\nInstall its Yosys: pip install 'opendfe[amaranth]'"
        ) from None
    except Exception as error:
        library = (Path(amaranth.__file__).parent, Path(__file__).parent)
        frames = traceback.extract_tb(error.__traceback__)
        own = [one for one in frames if not any(map(Path(one.filename).is_relative_to, library))]
        where = f"{own[-1].filename}:{own[-1].lineno}: " if own else ""
        is_used = type(error).__name__ == "AlreadyElaborated"
        cure = ". Make a dfe.Kernel of it once, and run that" * is_used
        raise KernelError(f"{where}{name} cannot be elaborated: {error}{cure}") from error


def _attributes(design: Any) -> Iterator[tuple[_Path, Any]]:
    """What may be ports of a design that has no signature: its public attributes, and the items of lists."""
    for name, value in getattr(design, "__dict__", {}).items():
        if not name.startswith("_"):
            items = enumerate(value) if isinstance(value, list | tuple) else None
            yield from (((name, n), item) for n, item in items) if items else [((name,), value)]


def _interfaces(design: Any) -> Iterator[tuple[_Path, Any]]:
    """The outermost objects with a signature."""
    for path, value in [((), design)] if _has_signature(design) else _attributes(design):
        if _has_signature(value) and (value is design or not hasattr(value, "elaborate")):
            yield path, value


def _members(design: Any) -> Iterator[tuple[_Path, Any, Any]]:
    """Each port's path, signal and direction. Without a signature, what the design drives is an output."""
    seen: set[int] = set()
    found: list[tuple[_Path, Any, Any]] = []
    for prefix, interface in _interfaces(design):
        for path, member, value in interface.signature.flatten(interface):
            direction = PortDirection.Input if member.flow == wiring.In else PortDirection.Output
            if isinstance(value, Const) and path[-1] == "valid" and member.flow == wiring.Out:
                value = Signal(init=1)  # A stream that is always valid.
            found.append(((*prefix, *path), value, direction if interface is design else None))
    if not _has_signature(design):
        found += [
            (path, one, None) for path, one in _attributes(design) if isinstance(one, Value | ValueCastable)
        ]
    for path, value, side in found:
        signal = Value.cast(value)
        if isinstance(signal, Signal) and len(signal) and id(signal) not in seen:
            seen.add(id(signal))
            yield path, value, side
        elif side is not None and len(signal) and not isinstance(signal, Const):
            raise KernelError(f"port {_named(path)} is not a signal of its own. Assign it in elaborate()")


def _fields(name: str, shape: Any, offset: int) -> Iterator[tuple[str, int, Shape]]:
    """The members of a struct or array, from the lowest bits. Anything else is one field."""
    layout = data.Layout.cast(shape) if isinstance(shape, type) and issubclass(shape, data.Struct) else shape
    if isinstance(layout, data.StructLayout | data.ArrayLayout):
        for key, member in layout:
            yield from _fields(_named((name, key)), member.shape, offset + member.offset)
    elif Shape.cast(shape).width:
        yield name, offset, Shape.cast(shape)


def _roles(design: Any, flat: list[FlatPort]) -> Iterator[tuple[str, object]]:
    """An entry of `ports=` for each stream."""
    names = {port.name: port for port in flat}
    if isinstance(design, fifo.FIFOInterface) and {"w_data", "r_data"} <= names.keys():
        yield "w", {"data": ["w_data"], "valid": "w_en", "ready": "w_rdy"}
        yield "r", {"data": ["r_data"], "valid": "r_rdy", "ready": "r_en"}
    for prefix, interface in _interfaces(design):
        for path in _streams(interface.signature, prefix):
            payload = _named((*path, "payload"))
            roles = {role: _named((*path, role)) for role in ("valid", "ready")}
            roles = {role: name for role, name in roles.items() if name in names}
            fields = [port.name for port in flat if port.inner == payload]
            for role in _FRAME_FIELDS:
                if (name := f"{payload}_{role}") in fields and len(fields) > 1 and names[name].width == 1:
                    fields.remove(name)
                    roles[role] = name
            if fields:
                yield _named(path) or "stream", {"data": fields, **roles}


def _streams(signature: Any, path: _Path) -> Iterator[_Path]:
    plain = signature.flip() if isinstance(signature, wiring.FlippedSignature) else signature
    if isinstance(plain, stream.Signature):
        yield path
        return
    for name, member in signature.members.items():
        paths: list[_Path] = [(*path, name)] if member.is_signature else []
        for size in member.dimensions:
            paths = [(*one, n) for one in paths for n in range(size)]
        for one in paths:
            yield from _streams(member.signature, one)


def _has_signature(value: Any) -> bool:
    return not isinstance(value, Value | ValueCastable) and isinstance(
        getattr(value, "signature", None), wiring.Signature
    )


def _named(path: _Path) -> str:
    return re.sub(r"[^A-Za-z0-9_]", "_", "_".join(map(str, path)))
