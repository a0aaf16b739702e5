"""A kernel's elaborated source as a list of assignments, and what depends on what."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeGuard

from pyslang import SVInt, ast
from pyslang.ast import (
    ArgumentDirection,
    BinaryOperator,
    ExpressionKind,
    StatementKind,
    SymbolKind,
    UnaryOperator,
    VisitAction,
)

from dfe.kernel.verilog import walk
from dfe.kernel.verilog.elaborate import Elaboration

_NOTS = {UnaryOperator.LogicalNot, UnaryOperator.BitwiseNot}
_DECIDED_BY = {
    BinaryOperator.LogicalAnd: False,
    BinaryOperator.BinaryAnd: False,
    BinaryOperator.LogicalOr: True,
    BinaryOperator.BinaryOr: True,
}

_LOOPS = (
    *(ast.ForLoopStatement, ast.ForeachLoopStatement, ast.RepeatLoopStatement),
    *(ast.WhileLoopStatement, ast.DoWhileLoopStatement),
)


class CaseItem(NamedTuple):
    """An item of a `case`."""

    labels: tuple[Any, ...] | None
    """None for the default."""
    earlier: tuple[Any, ...]


Guard = tuple[Any, bool | CaseItem]
"""An enclosing condition, and the value that it must have."""


@dataclass(frozen=True)
class SignalAssignment:
    """One assignment to a signal, with the conditions around it."""

    target: str
    value: Any
    """An expression, or the name of the signal at the other side of a port."""
    guards: tuple[Guard, ...] = ()
    is_clocked: bool = False
    is_step: bool = False
    """Whether it is written with `++`, `--`, `+=` or `-=`."""
    node: Any = None
    """The whole expression, unless it is a port's or a declaration's."""
    rising_edges: tuple[str, ...] = ()
    """The signals for whose `posedge` its block waits."""
    block: int = 0
    """The number of its `always` block, or 0."""
    order: int = 0
    """Higher for one that comes later in its block."""
    is_in_loop: bool = False


class AssignmentGraph:
    """A design's assignments, by the hierarchical names of the signals that they drive."""

    def __init__(self, elaboration: Elaboration) -> None:
        self._elaboration = elaboration  # owns every node
        self.types: dict[str, Any] = {}
        self.symbols: dict[str, Any] = {}
        self.drivers: dict[str, list[SignalAssignment]] = defaultdict(list)
        self.operations: list[Any] = []
        """Every binary expression, as written: a loop or a function counts once."""
        self.subroutines: list[Any] = []
        """Its tasks and functions. A body is followed only where it is called, if it `is_plain_task`."""
        self.task_calls: Counter[str] = Counter()
        """In how many places each of those is followed."""
        self._numbers = itertools.count(1)
        elaboration.body.visit(self._note)
        self.registers = {name for name, some in self.drivers.items() if any(a.is_clocked for a in some)}
        self._sources = {name: self._read_by(some) for name, some in self.drivers.items()}

    def context(self) -> Any:
        """In which expressions may read signals, once those have been given values."""
        context = ast.EvalContext(self._elaboration.body, ast.EvalFlags.IsScript)
        context.pushEmptyFrame()
        return context

    def port(self, name: str) -> str:
        """The hierarchical name of a port of the top module."""
        return f"{self._elaboration.body.hierarchicalPath}.{name}"

    def cone(self, names: Iterable[str]) -> set[str]:
        """These signals and all that can affect them."""
        found, waiting = set(), list(names)
        while waiting:
            if (name := waiting.pop()) not in found:
                found.add(name)
                waiting += self._sources.get(name, ())
        return found

    def constant(self, value: Any) -> int | None:
        """An expression's value, if it reads no signal and has no unknown bit."""
        if isinstance(value, str) or reads(value):
            return None
        number = value.eval(ast.EvalContext(self._elaboration.body)).value
        return int(number) if isinstance(number, SVInt) and not number.hasUnknown else None

    def truth(self, value: Any, given: Mapping[str, bool]) -> bool | None:
        """What a one-bit expression or signal must be, whatever the state, when some signals are `given`."""
        known: dict[str, bool | None] = dict(given)

        def of(value: Any) -> bool | None:
            if name := signal(value):
                if name not in known:
                    known[name] = None  # ends a combinational loop
                    some = self.drivers.get(name, [])
                    if len(some) == 1 and not some[0].guards and not some[0].is_clocked:
                        known[name] = of(some[0].value)
                return known[name]
            value = bare(value)
            if isinstance(value, ast.UnaryExpression) and value.op in _NOTS:
                return None if (inner := of(value.operand)) is None else not inner
            if isinstance(value, ast.BinaryExpression) and value.op in _DECIDED_BY:
                sides, decider = (of(value.left), of(value.right)), _DECIDED_BY[value.op]
                return decider if decider in sides else None if None in sides else not decider
            return None if (number := self.constant(value)) is None else bool(number)

        try:
            return of(value)
        except RecursionError:  # hundreds of stages, each of whose `ready` hangs on the next
            return None

    def is_barred(self, assignment: SignalAssignment, given: Mapping[str, bool]) -> bool:
        """Whether it cannot happen when some signals are `given`."""
        return any(
            isinstance(wanted, bool) and self.truth(test, given) is (not wanted)
            for test, wanted in assignment.guards
        )

    def _note(self, node: Any) -> VisitAction:
        if isinstance(node, ast.BinaryExpression):
            self.operations.append(node)
        elif isinstance(node, ast.SubroutineSymbol):
            self.subroutines.append(node)
        elif isinstance(node, ast.GenerateBlockSymbol) and node.isUninstantiated:
            return VisitAction.Skip
        elif isinstance(node, ast.NetSymbol | ast.VariableSymbol):
            self.types[node.hierarchicalPath] = node.type
            self.symbols[node.hierarchicalPath] = node
            if node.kind == SymbolKind.Net and node.initializer is not None:
                self._add(SignalAssignment(node.hierarchicalPath, node.initializer))
        elif isinstance(node, ast.ContinuousAssignSymbol):
            self._follow(node.assignment, SignalAssignment("", None))
        elif isinstance(node, ast.ProceduralBlockSymbol):
            if node.procedureKind != ast.ProceduralBlockKind.Initial:
                edges, block = walk.edges_in(node.body), next(self._numbers)
                rising = tuple(signal(one.expr) or "" for one in edges if one.edge == ast.EdgeKind.PosEdge)
                self._follow(
                    node.body, SignalAssignment("", None, (), bool(edges), rising_edges=rising, block=block)
                )
        elif isinstance(node, ast.InstanceSymbol):
            for connection in node.portConnections:
                self._connect(connection.port, connection.expression)
        return VisitAction.Advance

    def _connect(self, port: Any, outside: Any) -> None:
        if outside is None or getattr(port, "internalSymbol", None) is None:
            return
        inside = port.internalSymbol.hierarchicalPath
        if port.direction == ArgumentDirection.In:
            self._add(SignalAssignment(inside, outside))
        elif isinstance(outside, ast.AssignmentExpression):
            for name in _written(outside.left):
                self._add(SignalAssignment(name, inside))

    def _follow(self, root: Any, around: SignalAssignment) -> None:
        """`around` has what all the assignments in a statement share."""

        def branch(body: Any, *more: Guard) -> None:
            if body is not None:
                self._follow(body, replace(around, guards=around.guards + more))

        def add(node: Any, left: Any, value: Any, *, is_step: bool) -> None:
            one = replace(around, value=value, is_step=is_step, node=node, order=next(self._numbers))
            for name in _written(left):
                self._add(replace(one, target=name))

        def note(node: Any) -> VisitAction:
            if isinstance(node, ast.ConditionalStatement):
                branch(node.ifTrue, (node.conditions[0].expr, True))
                branch(node.ifFalse, (node.conditions[0].expr, False))
            elif isinstance(node, ast.CaseStatement):
                earlier: tuple[Any, ...] = ()
                for item in node.items:
                    branch(item.stmt, (node.expr, CaseItem(tuple(item.expressions), earlier)))
                    earlier += tuple(item.expressions)
                branch(node.defaultCase, (node.expr, CaseItem(None, earlier)))
            elif isinstance(node, _LOOPS):
                self._follow(node.body, replace(around, is_in_loop=True))
            elif isinstance(node, ast.CallExpression) and is_plain_task(node.subroutine):
                self.task_calls[node.subroutine.hierarchicalPath] += 1
                branch(node.subroutine.body)
            elif isinstance(node, ast.AssignmentExpression):
                add(
                    node,
                    node.left,
                    node.right,
                    is_step=node.op in (BinaryOperator.Add, BinaryOperator.Subtract),
                )
            elif isinstance(node, ast.UnaryExpression) and node.op in walk.STEPS:
                add(node, node.operand, node.operand, is_step=True)
            else:
                return VisitAction.Advance
            return VisitAction.Skip

        root.visit(note)

    def _add(self, assignment: SignalAssignment) -> None:
        self.drivers[assignment.target].append(assignment)

    @staticmethod
    def _read_by(assignments: list[SignalAssignment]) -> set[str]:
        values = (value for one in assignments for value in (one.value, *(test for test, _ in one.guards)))
        return {name for value in values for name in reads(value)}


def is_plain_task(subroutine: Any) -> TypeGuard[Any]:
    """Whether a call is the same as its body: it has no argument, calls no other and runs to its end."""
    return (
        isinstance(subroutine, ast.SubroutineSymbol)
        and subroutine.subroutineKind == ast.SubroutineKind.Task
        and not list(subroutine.arguments)
        and not walk.find(subroutine.body, StatementKind.Return, StatementKind.Disable, StatementKind.Timed)
        and all(call.isSystemCall for call in walk.find(subroutine.body, ExpressionKind.Call))
    )


def bare(expression: Any) -> Any:
    """An expression without its conversions of type."""
    while isinstance(expression, ast.ConversionExpression):
        expression = expression.operand
    return expression


def signal(value: Any) -> str | None:
    """Its name, if it is a whole signal and nothing more."""
    if isinstance(value := bare(value), str):
        return value
    is_signal = isinstance(value, ast.ValueExpressionBase) and isinstance(
        value.symbol, ast.NetSymbol | ast.VariableSymbol
    )
    return str(value.symbol.hierarchicalPath) if is_signal else None


def reads(value: Any) -> set[str]:
    """The names of the signals that an expression reads."""
    named = [value] if isinstance(value, str) else walk.find(value, *walk.NAMES)
    return {name for node in named if (name := signal(node))}


def _written(left: Any) -> list[str]:
    return [symbol.hierarchicalPath for symbol in walk.written(left)]
