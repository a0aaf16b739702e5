"""What depends on what in a design, with each stage of a delay line apart from the others."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from pyslang import ast

from dfe.kernel.verilog import walk
from dfe.kernel.verilog.assignments import AssignmentGraph, SignalAssignment, bare, reads, signal

_MAX_SHIFT_BITS = 4096
"""A wider shift register is followed as a whole."""


class SignalPart(NamedTuple):
    """A signal, an element of an unpacked array, or a bit of a shift register."""

    name: str
    place: int | None = None


class Dependency(NamedTuple):
    """A part that an assignment reads, in its value or in a condition around it."""

    assignment: SignalAssignment
    source: SignalPart
    is_condition: bool


class StageGraph:
    """The dependencies of each part of a signal. A choice by a constant has only the side that is taken."""

    def __init__(self, graph: AssignmentGraph) -> None:
        self._graph = graph
        self._dependencies: dict[SignalPart, list[Dependency]] = {}
        self._by_place: dict[str, dict[int | None, list[SignalAssignment]]] = {}
        self._shifts: dict[str, bool] = {}

    def parts(self, name: str) -> list[SignalPart]:
        """Those that make up a whole signal."""
        return list(self._parts(name, None))

    def is_memory(self, part: SignalPart) -> bool:
        """Whether it is an array that is read or written at an address that is no constant."""
        return self._is_array(part.name) and (part.place is None or None in self._writers(part.name))

    def assignments(self, part: SignalPart) -> list[SignalAssignment]:
        """Those that may write it."""
        writers = self._writers(part.name)
        places = writers if part.place is None else (None, part.place)
        return list({id(one): one for place in places for one in writers.get(place, ())}.values())

    def dependencies(self, part: SignalPart) -> list[Dependency]:
        """All that its assignments read."""
        if part not in self._dependencies:
            found = self._dependencies[part] = []
            for one in self.assignments(part):
                if (bits := self._value_bits(one, part)) == range(0):
                    continue
                values = set(self._read(one.value, bits))
                if getattr(one.node, "isCompound", False):
                    values.add(part)
                tests = {source for test, _ in one.guards for source in self._read(test, None)}
                found += (Dependency(one, source, source in tests) for source in values | tests)
        return self._dependencies[part]

    def cone(self, parts: Iterable[SignalPart]) -> set[SignalPart]:
        """These parts and all that can affect them."""
        found, waiting = set(), list(parts)
        while waiting:
            if (part := waiting.pop()) not in found:
                found.add(part)
                waiting += (one.source for one in self.dependencies(part))
        return found

    def reached(self, starts: Iterable[SignalPart], cone: set[SignalPart]) -> set[SignalPart]:
        """The parts of a cone that those can affect."""
        readers: dict[SignalPart, list[SignalPart]] = {}
        for part in cone:
            for one in self.dependencies(part):
                readers.setdefault(one.source, []).append(part)
        found, waiting = set(), list(cone.intersection(starts))
        while waiting:
            if (part := waiting.pop()) not in found:
                found.add(part)
                waiting += readers.get(part, ())
        return found

    def _read(self, value: Any, bits: range | None) -> Iterator[SignalPart]:
        """What those bits of a value depend on. None stands for all of them."""
        if isinstance(value, str):
            yield from self._parts(value, None)
        elif isinstance(value, ast.ConversionExpression):
            is_within = bits is not None and bits.stop <= value.operand.type.bitWidth
            yield from self._read(value.operand, bits if is_within else None)
        elif isinstance(value, ast.ConditionalExpression):
            test = value.conditions[0].expr
            choice = self._graph.constant(test)
            yield from self._read(test, None)
            for side in (
                (value.left, value.right) if choice is None else [value.left if choice else value.right]
            ):
                yield from self._read(side, bits)
        elif isinstance(value, ast.ConcatenationExpression):
            for operand, low in placed(value):
                own = bits and range(max(bits.start - low, 0), min(bits.stop - low, operand.type.bitWidth))
                if own is None or own:
                    yield from self._read(operand, own)
        elif name := signal(value):
            yield from self._parts(name, bits)
        elif value.kind in walk.SELECTS and (name := signal(value.value)) and (span := self.span(value)):
            if self._is_array(name):
                yield from (SignalPart(name, place) for place in span)
            else:
                yield from self._parts(name, span[bits.start : bits.stop] if bits else span)
        else:
            for inner in _outermost(value):
                yield from self._read(inner, None)

    def _parts(self, name: str, bits: range | None) -> Iterator[SignalPart]:
        places = (bits or range(self._graph.types[name].bitWidth)) if self._is_shift(name) else [None]
        return (SignalPart(name, place) for place in places)

    def _is_array(self, name: str) -> bool:
        return name in self._graph.types and bool(self._graph.types[name].isUnpackedArray)

    def _is_shift(self, name: str) -> bool:
        """Whether it is a vector that takes its own bits through a concatenation or a selection."""
        if name not in self._shifts:
            graph = self._graph
            is_vector = name in graph.registers and name in graph.types and graph.types[name].isIntegral
            is_small = is_vector and 1 < graph.types[name].bitWidth <= _MAX_SHIFT_BITS
            self._shifts[name] = is_small and any(
                name in map(_selected, _pieces(one.value)) for one in graph.drivers[name] if one.node
            )
        return self._shifts[name]

    def span(self, select: Any) -> range | None:
        """The elements of an array, or the bits of a plain vector, that a selection by constants names."""
        whole, constant = select.value.type, self._graph.constant
        if select.kind == ast.ExpressionKind.ElementSelect:
            first = last = constant(select.selector)
        elif select.selectionKind == ast.RangeSelectionKind.Simple:
            first, last = constant(select.left), constant(select.right)
        else:
            return None
        if first is None or last is None or not whole.hasFixedRange:
            return None
        if not whole.isUnpackedArray:
            if whole.fixedRange.width != whole.bitWidth:
                return None
            first, last = abs(first - whole.fixedRange.right), abs(last - whole.fixedRange.right)
        return range(min(first, last), max(first, last) + 1)

    def _writers(self, name: str) -> dict[int | None, list[SignalAssignment]]:
        """A signal's assignments, by the place that they write. Under None are those that may write any."""
        if name not in self._by_place:
            found = self._by_place[name] = {}
            for one in self._graph.drivers.get(name, ()):
                for place in () if self._graph.is_barred(one, {}) else self._places(one) or [None]:
                    found.setdefault(place, []).append(one)
        return self._by_place[name]

    def _places(self, one: SignalAssignment) -> range | None:
        """Those that an assignment writes, if it selects them by constants."""
        if not isinstance(one.node, ast.AssignmentExpression):
            return None
        selects = [part for part in walk.parts_of(one.node.left) if _selected(part) == one.target]
        is_split = self._is_array(one.target) or self._is_shift(one.target)
        # The parts are one selection, and the signal that it selects from.
        is_selected = len(selects) == 2 and selects[0].kind in walk.SELECTS
        return self.span(selects[0]) if is_split and is_selected else None

    def _value_bits(self, one: SignalAssignment, part: SignalPart) -> range | None:
        """The bits of its value that an assignment gives to a part. None stands for any."""
        if not isinstance(one.node, ast.AssignmentExpression) or self._is_array(part.name):
            return None
        found = []
        for target, low in placed(one.node.left):
            if signal(target) == part.name:
                span: range | None = range(target.type.bitWidth)
            elif part.name in reads(target):
                span = self.span(target) if _selected(target) == part.name else None
            else:
                continue
            if not span:
                return None
            if part.place is None:
                found.append(range(low, low + len(span)))
            elif part.place in span:
                found.append(range(bit := low + span.index(part.place), bit + 1))
        return None if len(found) > 1 else found[0] if found else range(0)


def placed(value: Any) -> Iterator[tuple[Any, int]]:
    """The operands of a concatenation, or else the one value, each with its lowest bit."""
    low = 0
    for operand in (
        reversed(list(value.operands)) if isinstance(value, ast.ConcatenationExpression) else [value]
    ):
        yield operand, low
        low += operand.type.bitWidth


def _pieces(value: Any) -> list[Any]:
    """The operands of every concatenation in a value, or else the value if it is a selection."""
    joined = [one for found in walk.find(value, ast.ExpressionKind.Concatenation) for one in found.operands]
    return joined or [one for one in [bare(value)] if one.kind in walk.SELECTS]


def _selected(value: Any) -> str | None:
    """The signal that a value is, or is selected from."""
    return signal(value.value if value.kind in walk.SELECTS else value)


def _outermost(value: Any) -> list[Any]:
    """The choices, selections and signals within a value, without those that are within these."""
    found: list[Any] = []
    is_root = True

    def note(node: Any) -> ast.VisitAction:
        nonlocal is_root
        was_root, is_root = is_root, False
        if was_root or not isinstance(node, ast.Expression):
            return ast.VisitAction.Advance
        if node.kind not in (ast.ExpressionKind.ConditionalOp, *walk.SELECTS, *walk.NAMES):
            return ast.VisitAction.Advance
        found.append(node)
        return ast.VisitAction.Skip

    value.visit(note)
    return found
