"""An entity's ports as flat vectors, from the conversions that GHDL writes for them."""

import itertools
import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from dfe.errors import KernelError
from dfe.kernel.converted import FlatPort
from dfe.kernel.ports import names
from dfe.kernel.vhdl.scan import InterfaceItem, VhdlFile, base_type

ORDER_PORT = "dfe_order"
"""A port of a known array type. Some versions of GHDL list an array's elements at each other's bits."""
_CONVERSION = re.compile(
    r"^  (?P<target>[^<\n]+?) <= (?P<before>.*?)\\?wrap_(?P<inner>[\w\[\]]+)\\? ?"
    r"(?:\((?P<high>\d+)(?: downto (?P<low>\d+))?\))?",
    re.MULTILINE,
)
_SIDES = {"master", "slave", "m2s", "s2m", "mosi", "miso", "fwd", "bwd", "req", "rsp", "resp", "src", "snk"}


class _Member(NamedTuple):
    """A port, or a part of one that has no parts."""

    path: tuple[str, ...]
    inner: str
    width: int
    signed: bool


_Elements = list[tuple[str, list[_Member]]]
"""The members of each element of an array, with its index."""


def flat_ports(
    ports: list[InterfaceItem],
    conversions: str,
    widths: Mapping[str, int],
    defaults: Mapping[str, int],
    files: list[VhdlFile],
) -> list[FlatPort]:
    """`conversions` is the VHDL that GHDL writes for an entity with these ports, all as outputs.

    `widths` and `defaults` are by the ports of the Verilog.
    """
    members = _members(conversions, widths, files)
    is_mirrored = next(one.path[1] for one in members if one.path[0] == ORDER_PORT) == "0"
    declared = {port.name.lower(): port for port in ports}
    flat, records = [], {}
    for inner, same in itertools.groupby(
        (one for one in members if one.inner in widths), lambda one: one.inner
    ):
        placed = _sorted(list(same), 0, _reversed if is_mirrored else list)
        offsets = dict(zip(placed, itertools.accumulate([0, *(one.width for one in placed)]), strict=False))
        for member in _sorted(placed, 0, _by_index):
            port, offset = declared[member.path[0]], offsets[member]
            is_record = inner.lower() != member.path[0]
            # GHDL's Verilog keeps the case of a record's first level.
            name = "_".join([*re.findall(r"\w+", inner), *member.path[1 + is_record :]]).replace("-", "m")
            bits = defaults.get(inner, 0) >> offset & (1 << member.width) - 1
            default = bits if port.mode == "in" and port.default else None
            flat.append(
                FlatPort(name, inner, port.mode == "in", member.width, member.signed, offset, default)
            )
            records[name] = port.name if is_record else ""
    for inner, width in widths.items():
        if sum(port.width for port in flat if port.inner == inner) != width:
            raise KernelError(f"GHDL does not say how port {inner} is laid out. Make it a vector or a record")
    return _with_readies_renamed(flat, records)


def _members(conversions: str, widths: Mapping[str, int], files: list[VhdlFile]) -> list[_Member]:
    inners = {name.lower(): name for name in widths}
    members = []
    for found in _CONVERSION.finditer(conversions):
        path = tuple(re.findall(r"-?\w+", re.sub(r"\([^()]*'left\)", "", found["target"]).lower()))
        inner = inners.get(found["inner"].lower(), "")
        width = (
            int(found["high"]) - int(found["low"] or found["high"]) + 1
            if found["high"]
            else widths.get(inner, 0)
        )
        mark = re.findall(r"[\w.]+(?= ?\($)", found["before"])
        signed = bool(mark) and base_type(mark[0], files) in ("signed", "sfixed")
        if width > 0:
            members.append(_Member(path, inner, width, signed))
    return members


def _sorted(members: list[_Member], depth: int, order: Callable[[_Elements], _Elements]) -> list[_Member]:
    """With the elements of each array in that order."""
    if len(members) == 1:
        return members
    groups = [(key, list(group)) for key, group in itertools.groupby(members, lambda one: one.path[depth])]
    is_array = groups[0][0].lstrip("-").isdigit()
    return [
        one
        for _, group in (order(groups) if is_array else groups)
        for one in _sorted(group, depth + 1, order)
    ]


def _reversed(elements: _Elements) -> _Elements:
    return elements[::-1]


def _by_index(elements: _Elements) -> _Elements:
    return sorted(elements, key=lambda element: int(element[0]))


def _with_readies_renamed(ports: list[FlatPort], records: Mapping[str, str]) -> list[FlatPort]:
    """A record goes one way, so a stream's ready is in another. It gets the name of its valid's record."""

    def handshake(port: FlatPort, role: str) -> tuple[str, ...] | None:
        found = names.words(port.name[len(records[port.name]) :])
        return found[:-1] if records[port.name] and found and names.ROLES.get(found[-1]) == role else None

    def stem(port: FlatPort) -> list[str]:
        return [word for word in names.undirected(names.words(records[port.name])) if word not in _SIDES]

    renamed = []
    for port in ports:
        wanted = handshake(port, "ready")
        valids = [one for one in ports if one.is_input != port.is_input and wanted is not None]
        valids = [one for one in valids if handshake(one, "valid") == wanted]
        valids = [one for one in valids if stem(one) == stem(port)] or valids
        own = records[valids[0].name] if len(valids) == 1 else records[port.name]
        renamed.append(port._replace(name=own + port.name[len(records[port.name]) :]))
    return renamed
