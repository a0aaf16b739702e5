"""Finds wires whose value in hardware the source does not give: those with two drivers, or from a stub."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from pyslang import SVInt
from pyslang.ast import (
    ArgumentDirection,
    EvalContext,
    ExpressionKind,
    NetType,
    RangeSelectionKind,
    SymbolKind,
)

from dfe.errors import KernelError
from dfe.kernel.verilog import walk
from dfe.kernel.verilog.diagnostics import as_typed, place
from dfe.kernel.verilog.edits import tokens_of

_PLAIN = (NetType.NetKind.Wire, NetType.NetKind.Tri, NetType.NetKind.UWire)
_DECLARATIONS = (SymbolKind.Port, SymbolKind.Net, SymbolKind.Variable, SymbolKind.Parameter)
_MAX_PARTS = 256
"""A wire with more drivers than this is not checked: each pair is compared."""


class _Driver(NamedTuple):
    """What drives a wire, or a part of one."""

    target: Any
    """None for the whole wire."""
    value: Any
    """An expression, or the output port's own signal in an instance."""
    location: Any


def refuse_shorted_wires(body: Any) -> None:
    """Raises `KernelError`, unless the drivers say the same, or the design may turn one of them off."""
    wires: dict[walk.Key, Any] = {}
    drivers: dict[walk.Key, list[_Driver]] = defaultdict(list)
    for wire, driver in _drivers(body):
        if wire.kind == SymbolKind.Net and wire.netType.netKind in _PLAIN:
            wires[walk.key_of(wire)] = wire
            drivers[walk.key_of(wire)].append(driver)
    for key, some in drivers.items():
        parts = [(one, _selected(one.target, body)) for one in some] if 1 < len(some) <= _MAX_PARTS else []
        for (one, first), (other, second) in itertools.combinations(parts, 2):
            if first is None or second is None or not all(map(_overlap, first, second)):
                continue
            if _spelled(one.value) == _spelled(other.value) or not all(
                _is_live(d, body) for d in (one, other)
            ):
                continue
            if _has_tristates(body):
                return
            manager = body.parentScope.compilation.sourceManager
            here, there = (
                f"{as_typed(p)}:{n}" for p, n in (place(manager, d.location) for d in (other, one))
            )
            raise KernelError(f"{here}: {wires[key].name} is driven here and at {there}. Give it one driver")


def refuse_stubs(body: Any) -> None:
    """Raises `KernelError` for an empty module, such as a vendor's black box, whose output is used."""
    mentions = Counter[walk.Key]()
    for instance in walk.find(body, SymbolKind.Instance):
        members = list(instance.body)
        if not instance.isModule or any(one.kind not in _DECLARATIONS or _has_value(one) for one in members):
            continue
        outputs = [one.expression for one in instance.portConnections if _is_assignment(one.expression)]
        wires = [walk.key_of(wire) for one in outputs for wire in walk.written(one.left)]
        if not wires:
            continue
        # A wire that only this instance names does no harm.
        if not mentions:
            inner = (port.internalSymbol for port in walk.find(body, SymbolKind.Port))
            mentions = walk.mentions(body) + Counter(walk.key_of(one) for one in inner if one is not None)
        if any(mentions[wire] > 1 for wire in wires):
            path, line = place(body.parentScope.compilation.sourceManager, instance.definition.location)
            raise KernelError(
                f"{as_typed(path)}:{line}: module {instance.definition.name} is an empty stub, and its "
                "outputs are used. List the file with its logic, or a model of it, in place of this one"
            )


def _has_value(member: Any) -> bool:
    return member.kind in (SymbolKind.Net, SymbolKind.Variable) and member.initializer is not None


def _drivers(body: Any) -> Iterator[tuple[Any, _Driver]]:
    for symbol in walk.find(body, SymbolKind.Net, SymbolKind.ContinuousAssign, SymbolKind.Instance):
        if symbol.kind == SymbolKind.Net:
            if symbol.initializer is not None:
                yield symbol, _Driver(None, symbol.initializer, symbol.location)
        elif symbol.kind == SymbolKind.ContinuousAssign:
            yield from _assigned(
                symbol.assignment.left if _is_assignment(symbol.assignment) else None, symbol
            )
        else:
            for one in symbol.portConnections:
                is_output = one.port.kind == SymbolKind.Port and one.port.direction == ArgumentDirection.Out
                if is_output and one.port.internalSymbol is not None and _is_assignment(one.expression):
                    yield from _assigned(one.expression.left, one.port.internalSymbol)


def _is_assignment(expression: Any) -> bool:
    return expression is not None and expression.kind == ExpressionKind.Assignment


def _assigned(left: Any, source: Any) -> Iterator[tuple[Any, _Driver]]:
    if left is None:
        return
    value = source.assignment.right if source.kind == SymbolKind.ContinuousAssign else source
    for target in left.operands if left.kind == ExpressionKind.Concatenation else [left]:
        for wire in walk.written(target) if target.kind != ExpressionKind.Concatenation else ():
            yield wire, _Driver(target, value, target.sourceRange.start)


def _selected(target: Any, body: Any) -> list[range] | None:
    """The indices that it takes in each dimension, as far as it selects. None if they are not known."""
    if target is None or target.kind in walk.NAMES:
        return []
    if target.kind not in walk.SELECTS or (outer := _selected(target.value, body)) is None:
        return None
    is_element = target.kind == ExpressionKind.ElementSelect
    ends = [target.selector] * 2 if is_element else [target.left, target.right]
    values = [end.eval(EvalContext(body)).value for end in ends]
    if not all(isinstance(value, SVInt) and not value.hasUnknown for value in values):
        return None
    left, right = map(int, values)
    if not is_element and target.selectionKind != RangeSelectionKind.Simple:
        right = left + (right - 1) * (1 if target.selectionKind == RangeSelectionKind.IndexedUp else -1)
    return [*outer, range(min(left, right), max(left, right) + 1)]


def _overlap(one: range, other: range) -> bool:
    return one.start < other.stop and other.start < one.stop


def _spelled(value: Any) -> object:
    """Equal for drivers that give the same value."""
    if hasattr(value, "hierarchicalPath"):
        return value.parentScope.containingInstance.name, value.name
    value = walk.bare(value)
    return [token.rawText for token in tokens_of(value.syntax)] if value.syntax else None


def _is_live(driver: _Driver, body: Any) -> bool:
    """False for a signal that is only passed on, and that nothing assigns."""
    source = driver.value if hasattr(driver.value, "hierarchicalPath") else None
    if source is None and walk.bare(driver.value).kind in walk.NAMES:
        source = walk.bare(driver.value).symbol
    if source is None or source.kind != SymbolKind.Net or source.initializer is not None:
        return True
    inputs = (one for one in walk.find(body, SymbolKind.Port) if one.direction != ArgumentDirection.Out)
    written = (s for one in walk.find(body, ExpressionKind.Assignment) for s in walk.written(one.left))
    return walk.key_of(source) in map(
        walk.key_of, (*written, *filter(None, (p.internalSymbol for p in inputs)))
    )


def _has_tristates(body: Any) -> bool:
    literals = walk.find(body, ExpressionKind.IntegerLiteral, ExpressionKind.UnbasedUnsizedIntegerLiteral)
    has_z = any("z" in str(one.value).lower() for one in literals)
    return has_z or bool(walk.find(body, SymbolKind.PrimitiveInstance))
