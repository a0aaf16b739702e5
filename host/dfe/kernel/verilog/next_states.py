"""Reads a register whose next value is worked out apart as if that were written under its clock.

GHDL and Amaranth write `next = q; if (ce) next = d;` and `q <= next`, for `if (ce) q <= d`.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from pyslang import ast

from dfe.kernel.verilog.assignments import AssignmentGraph, Guard, SignalAssignment, bare, signal

_MAX_DEPTH = 16
"""Of choices and copies. A signal that lies deeper is left as it is."""


def with_next_states_inlined(graph: AssignmentGraph) -> AssignmentGraph:
    """Changes the graph's assignments to such registers."""
    for name in graph.registers:
        one, *others = graph.drivers[name]
        if others or not _is_whole(one) or not signal(one.value):
            continue
        choices = list(_choices(graph, name, one.value, one.guards, _MAX_DEPTH))
        if any(value is None for value, _ in choices):
            graph.drivers[name] = [
                replace(one, value=value, guards=guards) for value, guards in choices if value is not None
            ]
    return graph


def _choices(
    graph: AssignmentGraph, register: str, value: Any, guards: tuple[Guard, ...], depth: int
) -> Iterator[tuple[Any, tuple[Guard, ...]]]:
    """Each value that the register may take, with its conditions. None stands for its own."""
    if _is_copy(graph, value, register):
        yield None, guards
    elif depth and isinstance(choice := bare(value), ast.ConditionalExpression):
        for side, is_taken in ((choice.left, True), (choice.right, False)):
            yield from _choices(
                graph, register, side, (*guards, (choice.conditions[0].expr, is_taken)), depth - 1
            )
    elif depth and (some := _combinational(graph, value)):
        found = [list(_choices(graph, register, one.value, guards + one.guards, depth - 1)) for one in some]
        # A later assignment wins, so only the first may be left out for keeping the register's value.
        keeps = [any(own is None for own, _ in choices) for choices in found]
        is_plain = keeps[0] and not any(keeps[1:]) and not some[0].guards
        yield from (choice for choices in found for choice in choices) if is_plain else [(value, guards)]
    else:
        yield value, guards


def _combinational(graph: AssignmentGraph, value: Any) -> list[SignalAssignment]:
    """The assignments to a signal, if none is clocked and each writes all of it."""
    some = graph.drivers.get(signal(value) or "", [])
    return some if all(not one.is_clocked and _is_whole(one) for one in some) else []


def _is_copy(graph: AssignmentGraph, value: Any, register: str) -> bool:
    width = graph.types[register].bitWidth if register in graph.types else 0
    for _ in range(_MAX_DEPTH):
        if (name := signal(value)) not in graph.types or graph.types[name].bitWidth != width:
            return False
        if name == register:
            return True
        if len(some := _combinational(graph, value)) != 1 or some[0].guards:
            return False
        value = some[0].value
    return False


def _is_whole(one: SignalAssignment) -> bool:
    node = one.node
    return (
        isinstance(node, ast.AssignmentExpression) and signal(node.left) == one.target and not node.isCompound
    )
