"""Ways through an elaborated design, which its analyses and rewrites share."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from pyslang.ast import (
    EdgeKind,
    ExpressionKind,
    ProceduralBlockKind,
    RangeSelectionKind,
    StatementKind,
    SymbolKind,
    TimingControlKind,
    UnaryOperator,
    VisitAction,
)
from pyslang.syntax import SyntaxKind

NAMES = (ExpressionKind.NamedValue, ExpressionKind.HierarchicalValue)
SELECTS = (ExpressionKind.ElementSelect, ExpressionKind.RangeSelect)
STEPS = (
    *(UnaryOperator.Preincrement, UnaryOperator.Postincrement),
    *(UnaryOperator.Predecrement, UnaryOperator.Postdecrement),
)

Key = tuple[str, object]
"""Tells a variable from every other, even from one that it hides."""


def key_of(symbol: Any) -> Key:
    """The key of a variable or net."""
    return symbol.hierarchicalPath, symbol.location


def visit(node: Any, handlers: dict[Any, Callable[[Any], object]]) -> None:
    """By kind of node. Branches of a generate that are not taken are left out."""

    def enter(block: Any) -> VisitAction:
        return VisitAction.Skip if block.isUninstantiated else VisitAction.Advance

    node.visit(lookup_table={SymbolKind.GenerateBlock: enter, **handlers})


def find(node: Any, *kinds: Any) -> list[Any]:
    """The nodes of these kinds, in the order in which `visit` meets them."""
    found: list[Any] = []
    visit(node, dict.fromkeys(kinds, found.append))
    return found


def mentions(node: Any) -> Counter[Key]:
    """How often each variable is named."""
    return Counter(key_of(name.symbol) for name in find(node, *NAMES))


def procedures(body: Any, *, is_initial: bool) -> list[Any]:
    """The `initial` blocks, or else the `always` blocks of every sort."""
    found = find(body, SymbolKind.ProceduralBlock)
    if is_initial:
        return [block for block in found if block.procedureKind == ProceduralBlockKind.Initial]
    once = (ProceduralBlockKind.Initial, ProceduralBlockKind.Final)
    return [block for block in found if block.procedureKind not in once]


def edges_of(block: Any) -> list[Any]:
    """The `posedge` and `negedge` events that an `always` block waits for."""
    return edges_in(block.body.timing) if block.body.kind == StatementKind.Timed else []


def edges_in(node: Any) -> list[Any]:
    """The `posedge` and `negedge` events anywhere in a node."""
    events = find(node, TimingControlKind.SignalEvent)
    return [event for event in events if event.edge in (EdgeKind.PosEdge, EdgeKind.NegEdge)]


def statements_of(statement: Any) -> list[Any]:
    """Those in a `begin` and `end`, or else the one itself."""
    if statement.kind == StatementKind.Block:
        return statements_of(statement.body)
    if statement.kind == StatementKind.List:
        return [inner for one in statement.list for inner in statements_of(one)]
    return [statement]


def bare(expression: Any) -> Any:
    """Without the conversions that the source leaves unsaid."""
    while expression.kind == ExpressionKind.Conversion and expression.isImplicit:
        expression = expression.operand
    return expression


def target_of(expression: Any) -> Any:
    """What an assignment, `++` or `--` writes. None for any other expression."""
    if expression.kind == ExpressionKind.Assignment:
        return expression.left
    is_step = expression.kind == ExpressionKind.UnaryOp and expression.op in STEPS
    return expression.operand if is_step else None


def parts_of(target: Any) -> Iterator[Any]:
    """The names that the left of an assignment writes, and the selections from them."""
    if target.kind == ExpressionKind.Concatenation:
        for operand in target.operands:
            yield from parts_of(operand)
        return
    yield target
    if target.kind in (*SELECTS, ExpressionKind.MemberAccess):
        yield from parts_of(target.value)


def written(target: Any) -> list[Any]:
    """The variables or nets that the left of an assignment writes."""
    return [part.symbol for part in parts_of(target) if part.kind in NAMES]


def index_of(select: Any) -> Any:
    """The index of a selection, or the left end of its range."""
    return bare(select.selector if select.kind == ExpressionKind.ElementSelect else select.left)


def brackets_of(select: Any) -> Any:
    """The syntax of a selection's brackets, unless it is one such as `[7:0]`."""
    if select.kind not in SELECTS:
        return None
    if select.kind == ExpressionKind.RangeSelect and select.selectionKind == RangeSelectionKind.Simple:
        return None
    syntax = index_of(select).syntax
    while syntax is not None and syntax.kind != SyntaxKind.ElementSelect:
        syntax = syntax.parent
    return syntax


def dimensions_of(kind: Any) -> tuple[range, ...]:
    """The indices of each fixed, unpacked dimension of a type, upwards."""
    if not (kind.isUnpackedArray and kind.hasFixedRange):
        return ()
    return range(kind.fixedRange.lower, kind.fixedRange.upper + 1), *dimensions_of(kind.arrayElementType)


def real_variables(scope: Any) -> list[Any]:
    """The variables and arguments that are real numbers, or arrays of them."""

    def is_real(kind: Any) -> bool:
        return is_real(kind.arrayElementType) if kind.isUnpackedArray else bool(kind.isFloating)

    return [one for one in find(scope, SymbolKind.Variable, SymbolKind.FormalArgument) if is_real(one.type)]
