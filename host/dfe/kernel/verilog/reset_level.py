"""Finds the synchronous resets that are active low, though their names do not say so."""

from dataclasses import replace
from typing import Any

from pyslang import SVInt
from pyslang.ast import BinaryOperator, EvalContext, ExpressionKind, StatementKind, UnaryOperator

from dfe.kernel.port import EdgeSensitivity, KernelPort
from dfe.kernel.ports import names
from dfe.kernel.verilog import walk
from dfe.kernel.verilog.sensitivity import InstanceInputs, signal_path

_NEGATIONS = (UnaryOperator.LogicalNot, UnaryOperator.BitwiseNot)
_IS_EQUALITY = {
    BinaryOperator.Equality: True,
    BinaryOperator.CaseEquality: True,
    BinaryOperator.Inequality: False,
    BinaryOperator.CaseInequality: False,
}


def with_reset_levels(ports: list[KernelPort], body: Any) -> list[KernelPort]:
    """Marks as `FALLING` each reset that selects constants when it is low, and never when it is high."""
    resets = [port for port in ports if names.is_reset(port)]
    resets = resets or [port for port in ports if names.is_reset(port, loosely=True)]
    unmarked = {port.name for port in resets if not port.edges and not names.is_active_low(port)}
    if not unmarked:
        return ports
    wiring, choices = InstanceInputs(body), []

    def note(condition: Any, if_true: Any, if_false: Any) -> None:
        if len(condition) == 1 and (test := _tested(condition[0].expr, body)):
            choices.append((*test, if_true, if_false))

    body.visit(
        lookup_table={
            StatementKind.Conditional: lambda node: note(node.conditions, node.ifTrue, node.ifFalse),
            ExpressionKind.ConditionalOp: lambda node: note(node.conditions, node.left, node.right),
        }
    )
    paths = {symbol.hierarchicalPath: symbol.name for symbol in body.portList if symbol.name in unmarked}
    levels: dict[str, set[bool]] = {name: set() for name in unmarked}
    for path, level, *branches in choices:
        if (name := paths.get(wiring.outermost(path))) and True not in levels[name]:
            clears = [None if branch is None else _is_constant(branch, body) for branch in branches]
            if clears in ([True, False], [False, True]) or (level and clears == [True, None]):
                levels[name].add(level == clears[0])
    return [
        replace(port, edges=EdgeSensitivity.FALLING) if levels.get(port.name) == {False} else port
        for port in ports
    ]


def _tested(condition: Any, body: Any) -> tuple[str, bool] | None:
    """The signal of a condition such as `!x` or `x == 0`, and the level at which that holds."""
    if path := signal_path(condition):
        return path, True
    if condition.kind == ExpressionKind.UnaryOp and condition.op in _NEGATIONS:
        return (path, False) if (path := signal_path(condition.operand)) else None
    if condition.kind == ExpressionKind.BinaryOp and condition.op in _IS_EQUALITY:
        path = signal_path(condition.left)
        other = condition.right.eval(EvalContext(body)) if path else None
        if path and other is not None and isinstance(other.value, SVInt):
            return path, other.isTrue() == _IS_EQUALITY[condition.op]
    return None


def _is_constant(branch: Any, body: Any) -> bool | None:
    """Whether an expression is constant, or all that a statement assigns is. None if it assigns nothing."""
    if isinstance(branch.kind, ExpressionKind):
        return branch.eval(EvalContext(body)).value is not None
    expressions = (statement.expr for statement in walk.find(branch, StatementKind.ExpressionStatement))
    writes = (one for one in expressions if walk.target_of(one) is not None)
    found = [one.kind == ExpressionKind.Assignment and _is_constant(one.right, body) for one in writes]
    return all(found) if found else None
