"""Blocking assignments to registers that other blocks read.

A simulator may run the reader before or after the writer. In hardware the reader sees the old value, so the
new one is put off until the end of the clock edge, as `<=` does.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from pyslang.ast import ExpressionKind, StatementKind, SymbolKind, VariableLifetime
from pyslang.syntax import SyntaxKind

from dfe.kernel.verilog import walk
from dfe.kernel.verilog.edits import Identifier, SourceEdits, tokens_of
from dfe.kernel.verilog.sensitivity import InstanceInputs

_LOOPS = (
    *(StatementKind.ForLoop, StatementKind.ForeachLoop, StatementKind.RepeatLoop),
    *(StatementKind.WhileLoop, StatementKind.DoWhileLoop, StatementKind.ForeverLoop),
)


@dataclass
class _ClockedWriter:
    """A clocked block, and what it does to one variable."""

    block: Any
    symbol: Any
    blocking: list[Any] = field(default_factory=list)
    has_nonblocking: bool = False


def defer_blocking_writes(body: Any, edits: SourceEdits) -> None:
    """Makes other blocks see a register's old value until the clock edge is over."""
    clocked = [block for block in walk.procedures(body, is_initial=False) if walk.edges_of(block)]
    writers: dict[walk.Key, list[_ClockedWriter]] = defaultdict(list)
    for block in clocked:
        for key, writer in _writers(block).items():
            writers[key] += [writer] * bool(writer.blocking)
    if not any(writers.values()):
        return
    seen = walk.mentions(body)
    for block in walk.procedures(body, is_initial=True):
        seen -= walk.mentions(block)
    ports = (port.internalSymbol for port in walk.find(body, SymbolKind.Port))
    seen.update(walk.key_of(symbol) for symbol in ports if symbol is not None)
    # A subroutine may be called by the writer, and a divided clock is meant to come before the data.
    exempt = {key[0] for task in walk.find(body, SymbolKind.Subroutine) for key in walk.mentions(task)}
    edges = (key[0] for block in clocked for edge in walk.edges_of(block) for key in walk.mentions(edge))
    exempt.update(map(InstanceInputs(body).outermost, edges))

    for key, found in writers.items():
        if not found or key[0] in exempt:
            continue
        if len(found) == 1 and seen[key] <= walk.mentions(found[0].block)[key]:
            continue
        if all(_can_be_nonblocking(writer, key) for writer in found):
            for assignment in (one for writer in found for one in writer.blocking):
                edits.replace(assignment.syntax.operatorToken, ["<="])
        elif len(found) == 1 and not found[0].has_nonblocking:
            _work_on_a_copy(found[0], key, edits)


def make_writes_nonblocking(body: Any, edits: SourceEdits) -> None:
    """Where that changes nothing. Yosys needs `<=` for a memory, and takes no mix of `=` and `<=`."""
    in_tasks = {key for task in walk.find(body, SymbolKind.Subroutine) for key in walk.mentions(task)}
    for block in filter(walk.edges_of, walk.procedures(body, is_initial=False)):
        for key, writer in _writers(block).items():
            is_needed = writer.blocking and (writer.symbol.type.isUnpackedArray or writer.has_nonblocking)
            if is_needed and key not in in_tasks and _can_be_nonblocking(writer, key):
                for assignment in writer.blocking:
                    edits.replace(assignment.syntax.operatorToken, ["<="])


def _writers(block: Any) -> dict[walk.Key, _ClockedWriter]:
    writers: dict[walk.Key, _ClockedWriter] = {}
    for write in walk.find(block, ExpressionKind.Assignment, ExpressionKind.UnaryOp):
        if (target := walk.target_of(write)) is None:
            continue
        for symbol in walk.written(target):
            if symbol.kind == SymbolKind.Variable and symbol.lifetime == VariableLifetime.Static:
                writer = writers.setdefault(walk.key_of(symbol), _ClockedWriter(block, symbol))
                if write.kind == ExpressionKind.Assignment and write.isNonBlocking:
                    writer.has_nonblocking = True
                else:
                    writer.blocking.append(write)
    return writers


def _can_be_nonblocking(writer: _ClockedWriter, key: walk.Key) -> bool:
    """Whether each write is a plain statement, and the block never reads what it has written."""
    for write in writer.blocking:
        if write.syntax is None or write.syntax.kind != SyntaxKind.AssignmentExpression:
            return False
        if write.syntax.parent.kind != SyntaxKind.ExpressionStatement or len(walk.written(write.left)) > 1:
            return False

    def uses(node: Any) -> set[str]:
        """Which of "read", "=" and "<=" it does to the variable."""
        assignments = walk.find(node, ExpressionKind.Assignment)
        writes = [one for one in assignments if key in map(walk.key_of, walk.written(one.left))]
        found = {"<=" if one.isNonBlocking else "=" for one in writes}
        return found | {"read"} if walk.mentions(node)[key] > len(writes) else found

    def clash(earlier: set[str], later: set[str]) -> bool:
        """A read would lose the new value, or a `=` would come to override a `<=`."""
        return ("=" in earlier and "read" in later) or ("<=" in earlier and "=" in later)

    if any(clash(own, own) for own in map(uses, walk.find(writer.block, *_LOOPS))):
        return False
    for sequence in walk.find(writer.block, StatementKind.List):
        earlier: set[str] = set()
        for later in map(uses, sequence.list):
            if clash(earlier, later):
                return False
            earlier |= later
    return True


def _work_on_a_copy(writer: _ClockedWriter, key: walk.Key, edits: SourceEdits) -> None:
    names = [name for name in walk.find(writer.block, *walk.NAMES) if walk.key_of(name.symbol) == key]
    at = {name.sourceRange.start for name in names}
    inside = writer.block.body.stmt.syntax
    tokens = [token for token in tokens_of(inside) if token.location in at]
    if len(tokens) < len(at) or any(token.valueText != writer.symbol.name for token in tokens):
        return
    own, copy = Identifier(writer.symbol.name), Identifier(f"{writer.symbol.name}$next")
    for token in tokens:
        edits.respell(token, copy)
    declaration = ["/* verilator tracing_off */ var type(", own, ") ", copy, "; /* verilator tracing_on */ "]
    before = ["begin ", *declaration, copy, " = ", own, "; "]
    edits.wrap(inside, copy, before, [" ", own, " <= ", copy, "; end"])
