"""Tells whether a kernel's clocks differ, so that the board's one clock cannot drive them all."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pyslang.ast import ExpressionKind, StatementKind

from dfe.kernel.port import KernelPort
from dfe.kernel.ports import names
from dfe.kernel.verilog import walk
from dfe.kernel.verilog.sensitivity import InstanceInputs, signal_path

_RATE = re.compile(
    r"\b(?:\d+ x|x \d+|(?:div|divided|by|mul|mult)(?: by)?(?: \d+)?|\d+(?: p)?(?: \d+)? (?:[kmg]|[kmg]? ?hz)"
    r"|double|dbl|twice|half|quarter|ddr|fast(?:er)?|slow(?:er)?|hs|ls|hf|lf|baud|rtc"
    r"|(?:ph|phi|phase|deg)(?: \d+)?|shift(?:ed)?|delayed|dly|quad(?:rature)?|n|inv(?:erted)?|neg|bar|b)\b"
    r"|(?<=clk )\d\d+|\d\d+(?= clk)|(?<= )\d\d+$"
)
"""In a name with a space between its words and numbers: a rate, a phase or an inversion."""
_PLAIN = re.compile(r"1 x|x 1|(div|by|mul|mult) 1|(ph|phase|deg) 0|0\d")
"""What says no more than a bare name does. `01` is an index."""


def difference(clocks: Sequence[KernelPort]) -> str | None:
    """Why these cannot be one clock, if their names or the logic show it."""
    for port in clocks:
        if reader := next((other for other in clocks if other.name in port.sampled_by), None):
            return f"logic on {reader.name} samples {port.name}"
    spaced = {port.name: _spaced(port.name) for port in clocks}
    marks = {
        name: {m for m in _RATE.findall(text) if not _PLAIN.fullmatch(m)} for name, text in spaced.items()
    }
    # Beside `clk_a`, `clk_b` is no inverse.
    is_lettered = any("a" in text.split() for text in spaced.values())
    first, *others = ((name, found - {"b"} if is_lettered else found) for name, found in marks.items())
    for name, found in others:
        if found != first[1]:
            return f"by their names, {first[0]} and {name} differ in rate or phase"
    return None


def _spaced(name: str) -> str:
    text = re.sub("clk|clock", " clk ", " ".join(names.undirected(names.words(name))))
    return " ".join(re.findall(r"[a-z]+|\d+", text))


def with_samplers(ports: list[KernelPort], body: Any) -> list[KernelPort]:
    """Notes which ports that may be clocks are read as data by a block that another of them clocks."""
    likely = {
        port.name for port in ports if names.is_clock(port, loosely=True) or names.is_working_clock(port)
    }
    if len(likely) < 2:
        return ports
    wiring = InstanceInputs(body)
    blocks: list[Any] = []
    body.visit(lookup_table={StatementKind.Timed: blocks.append})
    paths = {symbol.hierarchicalPath: symbol.name for symbol in body.portList if symbol.name in likely}
    samplers: dict[str, set[str]] = {name: set() for name in likely}
    for block in blocks:
        events = {signal_path(edge.expr) for edge in walk.edges_in(block.timing)}
        read = set(map(signal_path, walk.find(block.stmt, ExpressionKind.NamedValue))) - events
        clocks, data = (
            {paths.get(wiring.outermost(path or ""), "") for path in side} - {""} for side in (events, read)
        )
        for name in data:
            samplers[name] |= clocks - {name}
    return [replace(port, sampled_by=tuple(sorted(samplers.get(port.name, ())))) for port in ports]
