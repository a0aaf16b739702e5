"""Indices that can lie outside their array or vector.

Such a write does nothing, as the standard says, where both tools would drop the index's high bits. Such a
read is unknown by the standard. Here it wraps at the next power of two, and is 0 if it is then still outside.
"""

import operator
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import product, takewhile
from typing import Any

from pyslang import SourceLocation
from pyslang.ast import (
    BinaryOperator,
    EvalContext,
    ExpressionKind,
    StatementKind,
    VisitAction,
)
from pyslang.syntax import SyntaxKind

from dfe.kernel.verilog import walk
from dfe.kernel.verilog.edits import SourceEdits, Text, tokens_of

Interval = tuple[int, int]
"""The lowest and the highest value."""

_ARITHMETIC = {
    BinaryOperator.Add: operator.add,
    BinaryOperator.Subtract: operator.sub,
    BinaryOperator.Multiply: operator.mul,
}
_LOOP_TESTS = {
    BinaryOperator.LessThan: -1,
    BinaryOperator.LessThanEqual: 0,
    BinaryOperator.GreaterThanEqual: 0,
    BinaryOperator.GreaterThan: 1,
}
"""From the limit of a loop to its last value."""
_INTEGER_BITS = 32


@dataclass
class _IndexSelection:
    """One pair of brackets in the source, over all instances."""

    brackets: Any
    is_signed: bool
    ranges: set[Interval] = field(default_factory=set)
    can_stray: bool = False

    @property
    def index(self) -> Any:
        selector = self.brackets.selector
        return selector.expr if selector.kind == SyntaxKind.BitSelect else selector.left

    def limit(self, function: str) -> Text:
        """`$low` or `$high` of what it selects from."""
        if len(limits := {ends[function == "$high"] for ends in self.ranges}) == 1:
            return [f"({limits.pop()})"]
        whole = self.brackets.parent
        while whole.parent.kind == SyntaxKind.ScopedName:
            whole = whole.parent
        opening = self.brackets.openBracket.location
        return [f"{function}(", *takewhile(lambda token: token.location != opening, tokens_of(whole)), ")"]

    def as_number(self) -> tuple[str, str]:
        """What goes around the index to keep its own width in a larger expression, and make it signed."""
        return ("$signed(", ")") if self.is_signed else ("$signed({1'b0, $unsigned(", ")})")


def bound_indices(body: Any, edits: SourceEdits, is_for_synthesis: bool) -> None:
    """Masks each index of a read that can be out of range, and guards each such write."""
    survey = _IndexSurvey(body, is_for_synthesis)
    for selection in survey.reads.values():
        if selection.can_stray:
            (before, after), low, high = selection.as_number(), *map(selection.limit, ("$low", "$high"))
            mask = ["(1 << $clog2(", *high, " - ", *low, " + 1)) - 1"]
            edits.wrap(
                selection.index, "read", ["(", before], [after, " - ", *low, " & ", *mask, ") + ", *low]
            )
    for at, selections in survey.writes.items():
        tests = [piece for one in selections.values() if one.can_stray for piece in (" && ", *_test(one))]
        if tests:
            edits.wrap(survey.statements[at], "write", ["begin if (", *tests[1:], ") "], [" end"])


def _test(selection: _IndexSelection) -> Text:
    """Whether any of what is selected exists."""
    selector, (before, after) = selection.brackets.selector, selection.as_number()
    lowest = highest = [before, selection.index, after]
    if selector.kind == SyntaxKind.AscendingRangeSelect:
        highest = [*lowest, " + $signed(32'(", selector.right, ")) - 1"]
    elif selector.kind == SyntaxKind.DescendingRangeSelect:
        lowest = [*highest, " - $signed(32'(", selector.right, ")) + 1"]
    return [*highest, " >= ", *selection.limit("$low"), " && ", *lowest, " <= ", *selection.limit("$high")]


class _IndexSurvey:
    """All selections with an index, and whether a tool could take each for another."""

    def __init__(self, body: Any, is_for_synthesis: bool) -> None:
        self.reads: dict[SourceLocation, _IndexSelection] = {}
        self.writes: dict[SourceLocation, dict[SourceLocation, _IndexSelection]] = defaultdict(dict)
        """By statement."""
        self.statements: dict[SourceLocation, Any] = {}
        self._body, self._is_for_synthesis = body, is_for_synthesis
        self._targets: set[SourceLocation] = set()
        self._counters: dict[walk.Key, Interval] = {}
        self._handlers: dict[Any, Any] = {
            StatementKind.ForLoop: self._note_loop,
            StatementKind.ExpressionStatement: self._note_statement,
            ExpressionKind.Assignment: self._note_target,
            ExpressionKind.UnaryOp: self._note_target,
            **dict.fromkeys(walk.SELECTS, self._note_read),
        }
        walk.visit(body, self._handlers)

    def _note_loop(self, loop: Any) -> VisitAction:
        outer, test = self._counters, loop.stopExpr
        starts = {walk.key_of(variable): variable.initializer for variable in loop.loopVars}
        for start in loop.initializers:
            if start.kind == ExpressionKind.Assignment and start.left.kind == ExpressionKind.NamedValue:
                starts[walk.key_of(start.left.symbol)] = start.right
        if test is not None and test.kind == ExpressionKind.BinaryOp and test.op in _LOOP_TESTS:
            counter = walk.bare(test.left)
            key = walk.key_of(counter.symbol) if counter.kind == ExpressionKind.NamedValue else None
            if key and (start := starts.get(key)) is not None:
                limits = (limit + _LOOP_TESTS[test.op] for limit in self._interval(test.right))
                ends = [*self._interval(start), *limits]
                self._counters = outer | {key: (min(ends), max(ends))}
        walk.visit(loop.body, self._handlers)
        self._counters = outer
        return VisitAction.Skip

    def _note_statement(self, statement: Any) -> None:
        target = walk.target_of(statement.expr)
        if target is None or target.kind == ExpressionKind.Concatenation or statement.syntax is None:
            return
        at = statement.syntax.getFirstToken().location
        self.statements[at] = statement.syntax
        for part in walk.parts_of(target):
            if selection := self._selection(part, self.writes[at]):
                # Yosys is right about vectors, and an index with an effect cannot be worked out twice.
                is_exempt = (self._is_for_synthesis and part.value.type.isIntegral) or _has_effect(
                    walk.index_of(part)
                )
                # The padding that a row may get must stay empty.
                is_exact = part.value.kind == ExpressionKind.ElementSelect and part.value.type.isUnpackedArray
                selection.can_stray |= not is_exempt and self._can_stray(part, is_exact=is_exact)

    def _note_target(self, expression: Any) -> None:
        if (target := walk.target_of(expression)) is not None:
            found = (walk.brackets_of(part) for part in walk.parts_of(target))
            self._targets.update(one.openBracket.location for one in found if one is not None)

    def _note_read(self, select: Any) -> None:
        if (selection := self._selection(select, self.reads)) is None:
            return
        # The bits of a slice that starts below its vector are known where they do exist.
        is_slice = select.kind == ExpressionKind.RangeSelect
        is_exempt = is_slice and self._interval(walk.index_of(select))[0] < select.value.type.fixedRange.lower
        if not is_exempt and selection.brackets.openBracket.location not in self._targets:
            selection.can_stray |= self._can_stray(select)

    def _selection(self, select: Any, known: dict[SourceLocation, _IndexSelection]) -> _IndexSelection | None:
        if (brackets := walk.brackets_of(select)) is None or not select.value.type.hasFixedRange:
            return None
        fresh = _IndexSelection(brackets, walk.index_of(select).type.isSigned)
        selection = known.setdefault(brackets.openBracket.location, fresh)
        selection.ranges.add((select.value.type.fixedRange.lower, select.value.type.fixedRange.upper))
        return selection

    def _can_stray(self, select: Any, *, is_exact: bool = False) -> bool:
        """Whether the index can wrap, or if it `is_exact` whether it can be outside at all."""
        (lowest, highest), declared = self._interval(walk.index_of(select)), select.value.type.fixedRange
        room = declared.width if is_exact else 1 << (declared.width - 1).bit_length()
        return bool(lowest < declared.lower or highest >= declared.lower + room)

    def _interval(self, expression: Any) -> Interval:
        """Bounds on its value. A negative bound on an unsigned one means that it can wrap."""
        if not expression.type.isIntegral:
            return 0, 0
        if (constant := expression.eval(EvalContext(self._body))) and not constant.hasUnknown():
            return (int(constant.value),) * 2
        width, is_signed = expression.type.bitWidth, expression.type.isSigned
        widest = (-1 << width - 1, (1 << width - 1) - 1) if is_signed else (0, (1 << width) - 1)
        found = widest
        if expression.kind == ExpressionKind.NamedValue:
            found = self._counters.get(walk.key_of(expression.symbol), widest)
        elif expression.kind == ExpressionKind.Conversion and expression.operand.type.isIntegral:
            found = self._interval(expression.operand)
        elif expression.kind == ExpressionKind.BinaryOp and expression.op in _ARITHMETIC:
            pairs = product(self._interval(expression.left), self._interval(expression.right))
            values = [_ARITHMETIC[expression.op](*pair) for pair in pairs]
            found = min(values), max(values)
        if widest[0] <= found[0] and found[1] <= widest[1]:
            return found
        # One of an integer's width is taken to go below 0, and not to a huge value.
        return (found[0], widest[1]) if width >= _INTEGER_BITS and found[0] < 0 else widest


def _has_effect(index: Any) -> bool:
    found = walk.find(index, ExpressionKind.Assignment, ExpressionKind.UnaryOp)
    return any(walk.target_of(one) is not None for one in found)
