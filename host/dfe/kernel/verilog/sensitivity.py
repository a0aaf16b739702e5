"""Finds the signals whose edges trigger logic, which gives away clocks and resets of any name."""

from collections import defaultdict
from typing import Any

from pyslang.ast import ArgumentDirection, EdgeKind, ExpressionKind, SymbolKind, TimingControlKind
from pyslang.syntax import SyntaxKind

from dfe.kernel.port import EdgeSensitivity


class InstanceInputs:
    """The signals that are wired straight to the inputs of instances."""

    def __init__(self, body: Any) -> None:
        self._outer: dict[str, str] = {}
        body.visit(lookup_table={SymbolKind.Instance: self._note})

    def _note(self, instance: Any) -> None:
        for connection in instance.portConnections:
            port = connection.port
            is_input = port.kind == SymbolKind.Port and port.direction == ArgumentDirection.In
            if is_input and port.internalSymbol is not None and (path := signal_path(connection.expression)):
                self._outer[port.internalSymbol.hierarchicalPath] = path

    def outermost(self, path: str) -> str:
        """The signal at the outer end of the wires that lead to this one."""
        while path in self._outer:
            path = self._outer[path]
        return path


def find_edges(body: Any) -> dict[str, EdgeSensitivity]:
    """By the path of the outermost signal that is wired straight to a `posedge` or `negedge`."""
    wiring = InstanceInputs(body)
    found: dict[str, EdgeSensitivity] = defaultdict(lambda: EdgeSensitivity.NONE)

    def note_event(event: Any) -> None:
        if event.edge in (EdgeKind.PosEdge, EdgeKind.NegEdge) and (path := signal_path(event.expr)):
            found[wiring.outermost(path)] |= _edge(event)

    body.visit(lookup_table={TimingControlKind.SignalEvent: note_event})
    return found


def _edge(event: Any) -> EdgeSensitivity:
    around = event.syntax.parent
    if around.kind != SyntaxKind.BinaryEventExpression:
        return EdgeSensitivity.CLOCK
    if event.edge == EdgeKind.NegEdge:
        return EdgeSensitivity.FALLING
    return (
        EdgeSensitivity.CLOCK
        if around.sourceRange.start == event.syntax.sourceRange.start
        else EdgeSensitivity.RISING
    )


def signal_path(expression: Any) -> str | None:
    """The hierarchical name of the signal, if the expression is just that."""
    while expression is not None and expression.kind == ExpressionKind.Conversion:
        expression = expression.operand
    if expression is None or expression.kind != ExpressionKind.NamedValue:
        return None
    return str(expression.symbol.hierarchicalPath)
