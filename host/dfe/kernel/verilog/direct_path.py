"""Finds when a sample first reaches the result of a filter that has loops or memories."""

from collections.abc import Mapping
from typing import Any

from pyslang import ast
from pyslang.ast import BinaryOperator

from dfe.kernel.verilog import walk
from dfe.kernel.verilog.assignments import AssignmentGraph, SignalAssignment, reads, signal
from dfe.kernel.verilog.latency import distances, is_always_loaded, is_on_clock
from dfe.kernel.verilog.stages import SignalPart, StageGraph

_SUMS = {BinaryOperator.Add, BinaryOperator.Subtract, BinaryOperator.BinaryXor}
_SHIFTS = {
    *(BinaryOperator.LogicalShiftLeft, BinaryOperator.LogicalShiftRight),
    *(BinaryOperator.ArithmeticShiftLeft, BinaryOperator.ArithmeticShiftRight),
}


def direct_latency(
    graph: AssignmentGraph,
    stages: StageGraph,
    source: str,
    sink: str,
    enable: str,
    running: Mapping[str, bool],
    clocks: set[str],
) -> int | None:
    """What `CoreLogic.direct_latency` gives. `running` has the level of each reset while it is off."""
    least = distances(stages, sink)
    for part in least:
        for one in stages.assignments(part):
            is_frozen = graph.is_barred(one, {**running, enable: False})
            is_plain = getattr(one.node, "isNonBlocking", False) and is_on_clock(graph, one, clocks)
            if one.is_clocked and not (is_frozen and is_plain):
                return None
    moving = {**running, enable: True}

    def registers_to(name: str, before: frozenset[str]) -> set[int]:
        """On the paths from the sample which no state or setting can cut."""
        if name == source:
            return {0}
        some = [one for one in graph.drivers.get(name, ()) if not graph.is_barred(one, moving)]
        if name in before or not some or not all(map(_is_whole, some)):
            return set()
        if not is_always_loaded(graph, some, moving):
            return set()
        return set.intersection(*(through(one, before | {name}) for one in some))

    def through(one: SignalAssignment, before: frozenset[str]) -> set[int]:
        # Only a shortest path counts, and each of its steps is nearer to the sample by its own register.
        own = least.get(SignalPart(one.target))
        steps = {
            name
            for name in _terms(graph, one.value)
            if own is not None and least.get(SignalPart(name)) == own + one.is_clocked
        }
        for name in steps - known.keys():
            known[name] = registers_to(name, before)
        return {count + one.is_clocked for name in steps for count in known[name]}

    known: dict[str, set[int]] = {}
    try:
        return min(registers_to(sink, frozenset()), default=None)
    except RecursionError:
        return None


def _is_whole(one: SignalAssignment) -> bool:
    """Whether it gives a value to all of its target, and to nothing else."""
    if one.node is None:
        return True
    return isinstance(one.node, ast.AssignmentExpression) and signal(one.node.left) == one.target


def _terms(graph: AssignmentGraph, value: Any) -> set[str]:
    """The signals that a value always follows: through sums, scaling by constants and extension."""
    if isinstance(value, ast.ConversionExpression):
        return _terms(graph, value.operand)
    if name := signal(value):
        return {name}
    if isinstance(value, ast.CallExpression) and value.subroutineName in ("$signed", "$unsigned"):
        return _terms(graph, value.arguments[0])
    if isinstance(value, ast.ConcatenationExpression) and len(reads(value)) == 1:
        return {name for operand in value.operands for name in _terms(graph, operand)}
    if isinstance(value, ast.ConditionalExpression):
        return _terms(graph, value.left) & _terms(graph, value.right)
    if value.kind in walk.SELECTS:
        return _terms(graph, value.value) if _has_top_bit(graph, value) else set()
    if not isinstance(value, ast.BinaryExpression):
        return set()
    if value.op in _SUMS:
        return _terms(graph, value.left) | _terms(graph, value.right)
    if value.op in _SHIFTS and graph.constant(value.right) is not None:
        return _terms(graph, value.left)
    if value.op == BinaryOperator.Multiply:
        for factor, other in ((value.left, value.right), (value.right, value.left)):
            if graph.constant(factor):
                return _terms(graph, other)
    return set()


def _has_top_bit(graph: AssignmentGraph, select: Any) -> bool:
    """Whether a selection drops only low bits."""
    whole = select.value.type
    return (
        isinstance(select, ast.RangeSelectExpression)
        and select.selectionKind == ast.RangeSelectionKind.Simple
        and bool(whole.isIntegral)
        and graph.constant(select.left) == whole.fixedRange.left
    )
