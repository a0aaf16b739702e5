"""Reads the top module's ports, and takes its interfaces and unpacked arrays apart into vectors."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any

from pyslang import SVInt
from pyslang.ast import ArgumentDirection, EvalContext, ExpressionKind, SymbolKind

from dfe.errors import KernelError
from dfe.kernel.literals import identifier
from dfe.kernel.pins import CorePins
from dfe.kernel.port import KernelPort
from dfe.kernel.ports import names
from dfe.kernel.ports.wrapper import wrapper_error
from dfe.kernel.verilog import walk
from dfe.kernel.verilog.clocks import with_samplers
from dfe.kernel.verilog.elaborate import Elaboration
from dfe.kernel.verilog.interface_ports import InterfaceInstance
from dfe.kernel.verilog.reset_level import with_reset_levels
from dfe.kernel.verilog.sensitivity import find_edges

MAX_PARTS = 4096
"""Vectors that one port may be taken apart into."""


def read_pins(elaboration: Elaboration, interfaces: Mapping[str, InterfaceInstance]) -> CorePins:
    """Raises `KernelError` for a port that nothing can connect to."""
    return _PortReader(elaboration, interfaces).pins()


class _PortReader:
    """Gathers the pins, a port at a time."""

    def __init__(self, elaboration: Elaboration, interfaces: Mapping[str, InterfaceInstance]) -> None:
        self._elaboration, self._interfaces = elaboration, interfaces
        self._ports: dict[str, KernelPort] = {}
        self._members: dict[str, str] = {}
        self._aggregates: dict[str, tuple[str, str]] = {}
        self._obstacles: dict[str, str] = {}

    def pins(self) -> CorePins:
        body = self._elaboration.body
        symbols, edges, repeated = (
            [symbol for symbol in body.portList if symbol.name],
            find_edges(body),
            set(),
        )
        for symbol in symbols:
            if symbol.kind == SymbolKind.InterfacePort:
                self._add_interface(symbol)
            elif obstacle := self._obstacle(symbol):
                self._obstacles[symbol.name] = obstacle
            elif symbol.type.isUnpackedArray:
                self._add_array(symbol)
            else:
                kind, is_input = symbol.type, symbol.direction == ArgumentDirection.In
                self._add(
                    KernelPort(
                        symbol.name, is_input, kind.bitWidth, kind.isSigned, edges[symbol.hierarchicalPath]
                    )
                )
                if _is_repeated(symbol):
                    repeated.add(symbol.name)
        ports = with_samplers(with_reset_levels(list(self._ports.values()), body), body)
        for name, obstacle in self._obstacles.items():
            raise wrapper_error(body.name, f"port {name} is {obstacle}", ports, self._obstacles)
        return CorePins(
            tuple(ports), self._members, self._aggregates, frozenset(repeated), dict(_defaults(body))
        )

    def _obstacle(self, symbol: Any) -> str | None:
        """Why nothing can connect to this port, if so."""
        if symbol.type.isError:
            self._elaboration.report_type_of(symbol)
        if symbol.direction not in (ArgumentDirection.In, ArgumentDirection.Out):
            return "an inout" if symbol.direction == ArgumentDirection.InOut else "a ref"
        return None if _element_of(symbol.type).isIntegral else "not a vector of bits"

    def _add(self, port: KernelPort) -> None:
        if port.name in self._ports:
            raise KernelError(f"two parts of the ports would both be named {port.name}. Rename one of them")
        self._ports[port.name] = port

    def _add_parts(self, name: str, expression: str, kind: Any, *, is_input: bool) -> None:
        element = _element_of(kind)
        for indices in _indices(name, walk.dimensions_of(kind)):
            part = name
            for index in indices:
                part = names.numbered(part, index)
            self._add(KernelPort(part, is_input, element.bitWidth, element.isSigned))
            self._members[part] = expression + "".join(f"[{index}]" for index in indices)

    def _add_array(self, symbol: Any) -> None:
        local, kind, ranges = f"dfe_array{len(self._aggregates)}", symbol.type, ""
        while kind.isUnpackedArray:
            ranges += f"[{kind.fixedRange.left}:{kind.fixedRange.right}]"
            kind = kind.arrayElementType
        declaration = f"wire {'signed ' * kind.isSigned}[{kind.bitWidth - 1}:0] {local} {ranges};"
        self._aggregates[symbol.name] = local, declaration
        self._add_parts(symbol.name, local, symbol.type, is_input=symbol.direction == ArgumentDirection.In)

    def _add_interface(self, symbol: Any) -> None:
        if not (declared := self._interfaces.get(symbol.name)):
            self._obstacles[symbol.name] = "an interface of any type"
            return
        instance = symbol.connection[0]
        while instance.kind == SymbolKind.InstanceArray:
            instance = instance.elements[0]
        own = {port.name: port for port in instance.body.portList}
        signals = self._signals(symbol, instance.body)
        if obstacle := next(filter(None, (self._obstacle_of(signal) for signal, _ in signals)), None):
            self._obstacles[symbol.name] = obstacle
            return
        dimensions = [range(one.lower, one.upper + 1) for one in symbol.declaredRange]
        wires, connections = list[str](), list[str]()
        for port in (port for port in own.values() if port.direction == ArgumentDirection.In):
            wire = f"{declared.name}_port{len(wires)}"
            wires.append(f"wire [{port.type.bitWidth - 1}:0] {wire};")
            connections.append(f".{identifier(port.name)}({wire})")
            self._add_parts(f"{symbol.name}_{port.name}", wire, port.type, is_input=True)
        self._aggregates[symbol.name] = declared.name, " ".join([*wires, declared.declaration(connections)])
        for indices in _indices(symbol.name, dimensions):
            stem = "_".join([symbol.name, *map(str, indices)])
            element = declared.name + "".join(f"[{index}]" for index in indices)
            for signal, is_input in signals:
                if signal.name not in own:
                    expression = f"{element}.{identifier(signal.name)}"
                    self._add_parts(f"{stem}_{signal.name}", expression, signal.type, is_input=is_input)

    def _signals(self, port: Any, body: Any) -> list[tuple[Any, bool]]:
        """Each signal of an interface that is ours to drive or to read, and whether it is an input."""
        inner = set(_written(body))
        if port.modport:
            listed = [one for one in body.find(port.modport) if one.kind == SymbolKind.ModportPort]
            found = [(one.internalSymbol or one, one.direction == ArgumentDirection.In) for one in listed]
        else:
            # Without a modport, the outputs are what the core assigns.
            path = body.hierarchicalPath.partition("[")[0]
            own = {
                key.rpartition(".")[2]
                for key in _written(self._elaboration.body)
                if key.startswith((f"{path}.", f"{path}["))
            }
            found = [
                (one, one.name not in own)
                for one in body
                if one.kind in (SymbolKind.Variable, SymbolKind.Net)
            ]
        return [
            (one, is_input) for one, is_input in found if not (is_input and one.hierarchicalPath in inner)
        ]

    @staticmethod
    def _obstacle_of(signal: Any) -> str | None:
        if signal.kind == SymbolKind.ModportPort:
            return f"an interface whose modport makes {signal.name} of an expression"
        is_vector = _element_of(signal.type).isIntegral
        return None if is_vector else f"an interface whose {signal.name} is not a vector of bits"


def _defaults(body: Any) -> Iterator[tuple[str, int]]:
    inputs = (
        one for one in body.portList if one.kind == SymbolKind.Port and one.direction == ArgumentDirection.In
    )
    for port in (one for one in inputs if one.initializer is not None):
        if isinstance(value := port.initializer.eval(EvalContext(body)).value, SVInt):
            value.flattenUnknowns()
            yield port.name, int(value) % (1 << port.type.bitWidth)


def _written(scope: Any) -> Iterator[str]:
    """The paths of the signals that a module or an interface assigns."""
    for assignment in walk.find(scope, ExpressionKind.Assignment):
        for symbol in walk.written(assignment.left):
            inner = symbol.internalSymbol if symbol.kind == SymbolKind.ModportPort else None
            yield (inner or symbol).hierarchicalPath
    yield from (
        net.hierarchicalPath for net in walk.find(scope, SymbolKind.Net) if net.initializer is not None
    )


def _element_of(kind: Any) -> Any:
    return _element_of(kind.arrayElementType) if kind.isUnpackedArray and kind.hasFixedRange else kind


def _indices(name: str, dimensions: Any) -> list[tuple[int, ...]]:
    found = list(itertools.islice(itertools.product(*dimensions), MAX_PARTS + 1))
    if len(found) > MAX_PARTS:
        raise KernelError(f"port {name} has over {MAX_PARTS:,} elements. Pass such data as a stream")
    return found


def _is_repeated(symbol: Any) -> bool:
    if symbol.type.isPackedArray and symbol.type.arrayElementType.bitWidth > 1:
        return True
    inner = symbol.internalSymbol if symbol.kind == SymbolKind.Port else None
    return inner is not None and "*" in str(inner.declaredType.typeSyntax or "")
