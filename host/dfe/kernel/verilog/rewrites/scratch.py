"""Variables that several blocks share without passing a value, such as a loop's counter.

Yosys would see several drivers, so each block, task and function gets a copy of its own.
"""

from collections import Counter, defaultdict
from typing import Any

from pyslang.ast import ExpressionKind, StatementKind, SymbolKind, VariableLifetime
from pyslang.syntax import SyntaxKind

from dfe.kernel.verilog import walk
from dfe.kernel.verilog.edits import SourceEdits

_NAMED_FROM_AFAR = (ExpressionKind.HierarchicalValue, SyntaxKind.ScopedName)


class _CarriesValueError(Exception):
    """A variable may be read where its value came from another block, or from an earlier cycle."""


def make_scratch_variables_local(body: Any, edits: SourceEdits) -> None:
    """Declares each such variable again in every block that uses it."""
    for symbol, user in _scratch_uses(body):
        _declare(symbol, user, edits)


def assigned_twice(body: Any) -> list[str]:
    """The paths of the other variables that several `always` blocks assign whole."""
    writers = Counter[walk.Key]()
    for block in walk.procedures(body, is_initial=False):
        targets = (assignment.left for assignment in walk.find(block, ExpressionKind.Assignment))
        writers.update(list({walk.key_of(one.symbol): 0 for one in targets if one.kind in walk.NAMES}))
    scratch = {walk.key_of(symbol) for symbol, _ in _scratch_uses(body)}
    return [key[0] for key, count in writers.items() if count > 1 and key not in scratch]


def _scratch_uses(body: Any) -> list[tuple[Any, Any]]:
    """Each such variable, with each block or subroutine that names it."""
    users: dict[walk.Key, list[Any]] = defaultdict(list)
    symbols: dict[walk.Key, Any] = {}
    for user in walk.find(body, SymbolKind.ProceduralBlock, SymbolKind.Subroutine):
        named = {walk.key_of(name.symbol): name.symbol for name in walk.find(user, *walk.NAMES)}
        for key in named:
            users[key].append(user)
        symbols |= named
    shared = {
        key[1]
        for key, found in users.items()
        if (len(found) > 1 or found[0].kind == SymbolKind.Subroutine) and _is_of_a_module(symbols[key])
    }
    everywhere = walk.mentions(body) if shared else {}
    ports = (port.internalSymbol for port in walk.find(body, SymbolKind.Port))
    shared -= {symbol.location for symbol in ports if symbol is not None}
    # An edit holds for every instance of its module.
    for key in everywhere:
        if key[1] in shared and not _is_scratch(key, users[key], everywhere[key]):
            shared.remove(key[1])
    return [(symbol, user) for key, symbol in symbols.items() if key[1] in shared for user in users[key]]


def _is_of_a_module(symbol: Any) -> bool:
    """Whether it is a variable that is declared outside all blocks and subroutines."""
    if symbol.kind != SymbolKind.Variable or symbol.lifetime != VariableLifetime.Static or not symbol.syntax:
        return False
    declaration = symbol.syntax.parent
    inner = (SyntaxKind.SequentialBlockStatement, SyntaxKind.FunctionDeclaration, SyntaxKind.TaskDeclaration)
    return bool(declaration.kind == SyntaxKind.DataDeclaration and declaration.parent.kind not in inner)


def _is_scratch(key: walk.Key, users: list[Any], mentions: int) -> bool:
    """Whether only these name it, and each assigns all of it before it reads it."""
    flow = _DefiniteAssignment(key, users)
    try:
        for user in users:
            flow.after(_statement_of(user), is_set=False)
    except _CarriesValueError:
        return False
    names = [n for user in users for n in walk.find(user, *walk.NAMES) if walk.key_of(n.symbol) == key]
    kinds = {kind for name in names for kind in (name.kind, name.syntax and name.syntax.kind)}
    return len(names) >= mentions and kinds.isdisjoint(_NAMED_FROM_AFAR)


class _DefiniteAssignment:
    """Definite assignment of one variable."""

    def __init__(self, key: walk.Key, users: list[Any]) -> None:
        self._key = key
        self._is_in_subroutines = any(user.kind == SymbolKind.Subroutine for user in users)

    def after(self, statement: Any, *, is_set: bool) -> bool:
        """Whether the block has surely set it by the end of a statement. Raises at a read before that."""
        if statement is None:
            return is_set
        match statement.kind:
            case StatementKind.Block | StatementKind.List:
                for one in walk.statements_of(statement):
                    is_set = self.after(one, is_set=is_set)
                return is_set
            case StatementKind.ExpressionStatement:
                return self._after_all([statement.expr], is_set)
            case StatementKind.Conditional:
                tests = [condition.expr for condition in statement.conditions]
                return self._after_choice(tests, [statement.ifTrue, statement.ifFalse], is_set)
            case StatementKind.Case:
                tests = [statement.expr, *(one for item in statement.items for one in item.expressions)]
                arms = [*(item.stmt for item in statement.items), statement.defaultCase]
                return self._after_choice(tests, arms, is_set)
            case StatementKind.ForLoop:
                is_set = self._after_all(statement.initializers, is_set)
                return self._after_loop([statement.stopExpr], statement.body, statement.steps, is_set)
            case StatementKind.WhileLoop:
                return self._after_loop([statement.cond], statement.body, [], is_set)
            case StatementKind.RepeatLoop:
                return self._after_loop([statement.count], statement.body, [], is_set)
            case StatementKind.ForeachLoop:
                return self._after_loop([statement.arrayRef], statement.body, [], is_set)
            case StatementKind.Disable if not is_set:
                raise _CarriesValueError
            case StatementKind.VariableDeclaration:
                return self._after_reads(statement.symbol.initializer, is_set)
        return self._after_reads(statement, is_set)

    def _after_choice(self, tests: list[Any], arms: list[Any], is_set: bool) -> bool:
        is_set = self._after_all(tests, is_set)
        outcomes = [self.after(arm, is_set=is_set) for arm in arms]
        return all(outcomes)

    def _after_loop(self, tests: list[Any], body: Any, steps: list[Any], is_set: bool) -> bool:
        """The body may never run. A second round starts with what the first has left."""
        for _ in range(2):
            is_set = self._after_all(tests, is_set)
            is_set &= self._after_all(steps, self.after(body, is_set=is_set))
        return is_set

    def _after_all(self, expressions: list[Any], is_set: bool) -> bool:
        for one in filter(None, expressions):
            is_plain = one.kind == ExpressionKind.Assignment and not (one.isNonBlocking or one.isCompound)
            if is_plain and one.left.kind in walk.NAMES and walk.key_of(one.left.symbol) == self._key:
                self._after_reads(one.right, is_set)
                is_set = True
            else:
                is_set = self._after_reads(one, is_set)
        return is_set

    def _after_reads(self, node: Any, is_set: bool) -> bool:
        """Any mention counts as a read. A subroutine that shares the variable leaves its own value in it."""
        if node is None:
            return is_set
        is_set = is_set and not (self._is_in_subroutines and self._calls_a_user(node, set()))
        if not is_set and walk.mentions(node)[self._key]:
            raise _CarriesValueError
        return is_set

    def _calls_a_user(self, node: Any, seen: set[walk.Key]) -> bool:
        for call in walk.find(node, ExpressionKind.Call):
            if not call.isSystemCall and (key := walk.key_of(call.subroutine)) not in seen:
                seen.add(key)
                if walk.mentions(call.subroutine)[self._key] or self._calls_a_user(call.subroutine, seen):
                    return True
        return False


def _statement_of(user: Any) -> Any:
    is_timed = user.kind == SymbolKind.ProceduralBlock and user.body.kind == StatementKind.Timed
    return user.body.stmt if is_timed else user.body


def _declare(symbol: Any, user: Any, edits: SourceEdits) -> None:
    declarator = symbol.syntax
    declaration = [declarator.parent.type, " ", declarator.name, *declarator.dimensions, "; "]
    if user.kind == SymbolKind.Subroutine:
        edits.wrap(user.syntax.semi, symbol.name, [], [" ", *declaration])
    elif (syntax := _statement_of(user).syntax) is not None:
        edits.wrap(syntax, symbol.name, ["begin ", *declaration], [" end"])
