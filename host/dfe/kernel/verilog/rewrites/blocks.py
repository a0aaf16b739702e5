"""Forms of `always` and `initial` blocks that one of the tools does not take."""

import re
from typing import Any

from pyslang import ConstantValue, SVInt
from pyslang.ast import (
    EdgeKind,
    EvalContext,
    EvalFlags,
    ExpressionKind,
    StatementKind,
    SymbolKind,
    TimingControlKind,
)
from pyslang.syntax import SyntaxKind

from dfe.kernel.verilog import walk
from dfe.kernel.verilog.edits import SourceEdits, Text

_LONG_CHAIN = 16
_REPORT = re.compile(
    r"\$(f?(display|write|strobe|monitor)[boh]?|info|warning|error|fatal|dump\w+|timeformat)"
)


def run_implicit_blocks_at_start(body: Any, edits: SourceEdits) -> None:
    """`always @*` becomes `always_comb`. If it reads no signal it would never run, but is still logic."""
    for block in walk.procedures(body, is_initial=False):
        is_timed = block.syntax.kind == SyntaxKind.AlwaysBlock and block.body.kind == StatementKind.Timed
        if is_timed and block.body.timing.kind == TimingControlKind.ImplicitEvent:
            edits.replace(block.syntax.keyword, ["always_comb "])
            edits.replace(block.body.timing.syntax, [" "])


def make_initial_assignments_blocking(body: Any, edits: SourceEdits) -> None:
    """Yosys takes no `<=` in an `initial` block."""
    for block in walk.procedures(body, is_initial=True):
        for assignment in walk.find(block, ExpressionKind.Assignment):
            if assignment.isNonBlocking:
                edits.replace(assignment.syntax.operatorToken, ["="])


def add_missing_var(body: Any, edits: SourceEdits) -> None:
    """Simulators take `type(x) y`, where the standard and Yosys ask for `var type(x) y`."""
    for variable in walk.find(body, SymbolKind.Variable):
        declaration = variable.syntax and variable.syntax.parent
        is_data = declaration and declaration.kind == SyntaxKind.DataDeclaration
        is_reference = is_data and declaration.type.kind == SyntaxKind.TypeReference
        if is_reference and all(word.rawText != "var" for word in declaration.modifiers):
            is_constant = any(word.rawText == "const" for word in declaration.modifiers)
            edits.wrap(declaration.type if is_constant else declaration, "var", ["var "], [])


def drop_reports(body: Any, edits: SourceEdits) -> None:
    """Calls that only tell a user something go, as assertions do. Yosys refuses most of them."""
    for statement in walk.find(body, StatementKind.ExpressionStatement):
        if statement.expr.kind == ExpressionKind.Call and _REPORT.fullmatch(statement.expr.subroutineName):
            edits.replace(statement.syntax, [";"])


def make_subroutines_automatic(body: Any, edits: SourceEdits) -> None:
    """Yosys stops at a static one with a real variable, or with an argument that is declared twice."""
    for subroutine in walk.find(body, SymbolKind.Subroutine):
        prototype = getattr(subroutine.syntax, "prototype", None)
        if prototype is None or prototype.lifetime.rawText:
            continue
        variables = {variable.name for variable in walk.find(subroutine, SymbolKind.Variable)}
        if walk.real_variables(subroutine) or any(one.name in variables for one in subroutine.arguments):
            edits.wrap(prototype.keyword, "automatic", [], [" automatic "])


def flatten_long_chains(body: Any, edits: SourceEdits) -> None:
    """A long `if`, `else if` chain becomes a `case`. Yosys's work grows with the square of the nesting."""
    for block in walk.procedures(body, is_initial=False):
        statements = [one.syntax for one in walk.find(block, StatementKind.Conditional)]
        for first in statements:
            if first.parent.kind == SyntaxKind.ElseClause:
                continue
            chain = [first]
            while (rest := chain[-1].elseClause) is not None and rest.clause.kind == first.kind:
                chain.append(rest.clause)
            # Asynchronous resets must stay as they are.
            chain = chain[max(len(walk.edges_of(block)) - 1, 0) :]
            if len(chain) >= _LONG_CHAIN:
                _as_case(chain, edits)


def _as_case(chain: list[Any], edits: SourceEdits) -> None:
    for link in chain:
        edits.replace(link.ifKeyword, ["case (1'b0) " * (link is chain[0]), "!"])
        edits.replace(link.closeParen, ["):"])
        if link.elseClause is not None:
            edits.replace(link.elseClause.elseKeyword, ["default: " * (link is chain[-1])])
    edits.wrap(chain[0], "case", [], [" endcase "])


def spell_out_resets(body: Any, edits: SourceEdits) -> None:
    """Yosys knows an asynchronous reset only as an `if`, and not as in `q <= rst ? 0 : d`."""
    for block in walk.procedures(body, is_initial=False):
        if len(edges := walk.edges_of(block)) != 2:
            continue
        statements = walk.statements_of(block.body.stmt)
        choices = [_reset_choice(statement, edges) for statement in statements]
        found = [choice for choice in choices if choice]
        if found and len(found) == len(choices) and len({id(edge) for edge, _ in found}) == 1:
            edge = found[0][0]
            test = ["if (", "!" * (edge.edge == EdgeKind.NegEdge), edge.expr.syntax, ") begin "]
            resets = [piece for _, text in found for piece in text]
            edits.wrap(block.body.stmt.syntax, "reset", [*test, *resets, "end else "], [])


def _reset_choice(statement: Any, edges: list[Any]) -> tuple[Any, Text] | None:
    """For `q <= rst ? a : b`, the edge of `rst`, and the statement as it is while that is active."""
    if (
        statement.kind != StatementKind.ExpressionStatement
        or statement.expr.kind != ExpressionKind.Assignment
    ):
        return None
    assignment, choice = statement.expr, walk.bare(statement.expr.right)
    if choice.kind != ExpressionKind.ConditionalOp:
        return None
    test = choice.conditions[0].expr
    named = walk.find(test, ExpressionKind.NamedValue)
    for edge in edges:
        signal = edge.expr.symbol if edge.expr.kind == ExpressionKind.NamedValue else None
        if signal is None or not any(walk.key_of(name.symbol) == walk.key_of(signal) for name in named):
            continue
        context = EvalContext(signal, EvalFlags.IsScript)
        context.pushEmptyFrame()
        context.createLocal(signal, ConstantValue(SVInt(1, int(edge.edge == EdgeKind.PosEdge), False)))
        if outcome := test.eval(context):
            # Both arms stay, since together they settle the width and sign.
            syntax = choice.syntax
            while syntax.kind == SyntaxKind.ParenthesizedExpression:
                syntax = syntax.expression
            arms = [f" 1'b{outcome.isTrue():d} ? ", syntax.left, " : ", syntax.right, "; "]
            return edge, [assignment.syntax.left, " ", assignment.syntax.operatorToken, *arms]
    return None
