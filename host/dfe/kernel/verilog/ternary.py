"""Evaluates a design's expressions on bits that are 0, 1 or unknown."""

from collections.abc import Hashable
from functools import cache
from typing import Any

from pyslang import ConstantValue, SVInt, ast
from pyslang.ast import BinaryOperator, ExpressionKind

from dfe.kernel.verilog import walk
from dfe.kernel.verilog.assignments import AssignmentGraph, SignalAssignment, reads, signal
from dfe.kernel.verilog.stages import StageGraph, placed

MAX_STEPS = 2_500_000
"""The work for one design, which takes a few seconds at most. A step is a look at a signal or a condition."""
_MAX_CHOICES = 48
_SEES_UNKNOWNS = (
    *(BinaryOperator.CaseEquality, BinaryOperator.CaseInequality),
    *(BinaryOperator.WildcardEquality, BinaryOperator.WildcardInequality),
)


class TooMuchWorkError(Exception):
    """More than `MAX_STEPS` were taken."""


class TernaryEvaluator:
    """What the `SymbolicCycle`s of one design share."""

    def __init__(self, graph: AssignmentGraph, stages: StageGraph) -> None:
        self._graph, self._stages, self._context = graph, stages, graph.context()
        self._steps_left = MAX_STEPS
        self._numbers: dict[Hashable, int] = {}
        self._nodes: dict[int, tuple[Any, tuple[str, ...]]] = {}
        self._bits: dict[tuple[int, tuple[str, ...]], str] = {}
        self._spans: dict[int, list[tuple[int, int, int]] | None] = {}
        self._widths = {name: int(kind.bitWidth) for name, kind in graph.types.items() if kind.isIntegral}
        self.is_table = cache(self._is_table)
        self.blocking, self.origins = cache(self._blocking), cache(self._origins)
        self.equalities: dict[Hashable, tuple[Hashable, str]] = {}
        """By the term of a condition: that of a value, and the bits that it has if the condition holds."""
        self.places: dict[int, tuple[int, int]] = {}
        """The block of each condition, by its `id`, and the order of the first assignment under it."""
        for one in sorted((a for some in graph.drivers.values() for a in some), key=lambda a: a.order):
            for test, _ in one.guards:
                self.places.setdefault(id(test), (one.block, one.order))

    def spend(self, steps: int) -> None:
        self._steps_left -= steps
        if self._steps_left < 0:
            raise TooMuchWorkError

    def number(self, key: Hashable) -> int:
        """The same for equal keys, so that a term stays small."""
        return self._numbers.setdefault(key, len(self._numbers))

    def writers(self, name: str) -> list[SignalAssignment]:
        return self._graph.drivers.get(name, [])

    def width(self, value: Any) -> int:
        """Of a signal or an expression. It is 0 for one that is no vector."""
        if isinstance(value, str):
            return self._widths.get(value, 0)
        return int(value.type.bitWidth) if value.type.isIntegral else 0

    def reads(self, value: Any) -> tuple[str, ...]:
        if id(value) not in self._nodes:
            self._nodes[id(value)] = value, tuple(sorted(reads(value)))  # Its `id` lasts while it is kept.
        return self._nodes[id(value)][1]

    def is_literal(self, value: Any) -> bool:
        """Whether it is a constant vector."""
        return not self.reads(value) and value.kind != ExpressionKind.ValueRange

    def bits(self, value: Any, operands: tuple[str, ...]) -> str:
        """Those of an expression, from those of the signals that it `reads`."""
        if (key := (id(value), operands)) not in self._bits:
            self._bits[key] = self._evaluate(value, operands)
        return self._bits[key]

    def spans(self, one: SignalAssignment) -> list[tuple[int, int, int]] | None:
        """Each part that it writes: its lowest bit in the signal and in the value, and its length.

        The list is empty if it writes the whole signal, and None if the parts are not known.
        """
        if id(one) not in self._spans:
            self._spans[id(one)] = self._find_spans(one) if self.width(one.target) else None
        return self._spans[id(one)]

    def _find_spans(self, one: SignalAssignment) -> list[tuple[int, int, int]] | None:
        if one.node is None:
            is_whole = not isinstance(one.value, str) or self.width(one.value) == self.width(one.target)
            return [] if is_whole and len(self.writers(one.target)) == 1 else None
        if not isinstance(one.node, ast.AssignmentExpression) or one.node.isCompound:
            return None
        if signal(one.node.left) == one.target:
            return []
        found = []
        for target, low in placed(one.node.left):
            if signal(target) == one.target:
                found.append((0, low, self.width(target)))
            elif one.target in reads(target):
                is_plain = target.kind in walk.SELECTS and signal(target.value) == one.target
                if not (span := is_plain and self._stages.span(target)) or span.stop > self.width(one.target):
                    return None
                found.append((span.start, low, len(span)))
        return found or None

    def _evaluate(self, value: Any, operands: tuple[str, ...]) -> str:
        unknown = "x" * (self.width(value) or 1)
        self.spend(20 + len(unknown))
        if "x" in "".join(operands) and _hides_unknowns(value):
            return unknown
        self._context.pushEmptyFrame()
        for name, bits in zip(self.reads(value), operands, strict=True):
            if self.width(name) and (symbol := self._graph.symbols.get(name)):
                number = SVInt(f"{len(bits)}'{'s' * symbol.type.isSigned}b{bits}")
                self._context.createLocal(symbol, ConstantValue(number))
        number = value.eval(self._context).value
        self._context.popFrame()
        if not isinstance(number, SVInt):
            return unknown
        return "".join(str(number[bit]) for bit in reversed(range(number.bitWidth))).replace("z", "x")

    def _is_table(self, name: str) -> bool:
        """Whether it is a choice among many constants, such as an S-box, which is not worth following."""
        some = self.writers(name)
        return len(some) > _MAX_CHOICES and not any(one.is_clocked or self.reads(one.value) for one in some)

    def _blocking(self, name: str, block: int) -> list[SignalAssignment]:
        """The blocking assignments to a signal in one block."""
        return [one for one in self.writers(name) if one.block == block and _is_blocking(one)]

    def _origins(self, name: str) -> list[str]:
        """It, and the signals that may affect it within a cycle."""
        found, waiting = set(), [name]
        while waiting:
            if (name := waiting.pop()) not in found:
                found.add(name)
                for one in filter(_is_blocking, self.writers(name)):
                    for value in (one.node or one.value, *(test for test, _ in one.guards)):
                        waiting += self.reads(value)
        return sorted(found)


def merged(one: str, other: str) -> str:
    """The bits on which two values agree."""
    return one if one == other else "".join(a if a == b else "x" for a, b in zip(one, other, strict=True))


def _is_blocking(one: SignalAssignment) -> bool:
    return not (one.is_clocked and getattr(one.node, "isNonBlocking", False))


def _hides_unknowns(value: Any) -> bool:
    """Whether it may give known bits that depend on unknown ones, as an `if` in a function does."""
    return (
        any(
            call.subroutineName not in ("$signed", "$unsigned")
            for call in walk.find(value, ExpressionKind.Call)
        )
        or any(one.op in _SEES_UNKNOWNS for one in walk.find(value, ExpressionKind.BinaryOp))
        or any(
            not one.type.isFourState and reads(one)
            for one in walk.find(value, ExpressionKind.Conversion, *walk.SELECTS)
        )
    )
