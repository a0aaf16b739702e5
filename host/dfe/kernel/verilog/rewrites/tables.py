"""`initial` blocks that compute with real numbers, such as a table of sines. Yosys is given their results."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from pyslang import Diags, LiteralBase, SourceLocation, SVInt
from pyslang.ast import (
    EvalContext,
    EvalFlags,
    EvalResult,
    Expression,
    ExpressionKind,
    StatementKind,
    SymbolKind,
)
from pyslang.syntax import SyntaxKind

from dfe.kernel.verilog import walk
from dfe.kernel.verilog.edits import Identifier, InstanceVariant, SourceEdits, Text

_INNER_SCOPES = (SymbolKind.InstanceArray, SymbolKind.GenerateBlockArray, SymbolKind.GenerateBlock)


def evaluate_tables(body: Any, edits: SourceEdits) -> list[Any]:
    """Returns the blocks that it has replaced. One that cannot be evaluated is left for Yosys to refuse."""
    instances: dict[SourceLocation, list[tuple[Any, list[Any]]]] = defaultdict(list)
    for block, scopes in _initial_blocks(body, []):
        if any(map(_has_reals, _with_callees(block))):
            instances[block.location].append((block, scopes))
    evaluated = []
    for found in instances.values():
        variants = [InstanceVariant(_facts(scopes), _results(block)) for block, scopes in found]
        if all(text for _, text in variants) and edits.choose(found[0][0].syntax.statement, variants):
            evaluated += [block for block, _ in found]
    _drop_reals(body, evaluated, edits)
    return evaluated


def _initial_blocks(scope: Any, around: list[Any]) -> Iterator[tuple[Any, list[Any]]]:
    """Each with the scopes around it, from its module inwards."""
    for member in scope:
        if member.kind == SymbolKind.Instance:
            yield from _initial_blocks(member.body, [])
        elif member.kind in _INNER_SCOPES and not getattr(member, "isUninstantiated", False):
            yield from _initial_blocks(member, [*around, scope])
        elif member.kind == SymbolKind.ProceduralBlock and member.syntax.kind == SyntaxKind.InitialBlock:
            yield member, [*around, scope]


def _with_callees(block: Any) -> list[Any]:
    reached = {block.location: block}
    waiting = [block]
    while waiting:
        for call in walk.find(waiting.pop(), ExpressionKind.Call):
            if not call.isSystemCall and call.subroutine.location not in reached:
                reached[call.subroutine.location] = call.subroutine
                waiting.append(call.subroutine)
    return list(reached.values())


def _has_reals(node: Any) -> bool:
    nodes: list[Any] = []
    node.visit(nodes.append)
    return any(isinstance(one, Expression) and one.type.isFloating for one in nodes)


def _facts(scopes: list[Any]) -> list[tuple[Text, str]]:
    """The parameters and genvars that a block sees."""
    visible = {one.name: one for scope in scopes for one in scope if one.kind == SymbolKind.Parameter}
    numbers = {name: one.value.value for name, one in visible.items() if one.type.isNumeric}
    return [([Identifier(name)], _literal(value)) for name, value in numbers.items()]


def _results(block: Any) -> Text:
    """Assignments that have the block's effect. Empty if that cannot be told."""
    calls = (call for node in _with_callees(block) for call in walk.find(node, ExpressionKind.Call))
    if any(call.subroutineName.startswith("$readmem") for call in calls):
        return []
    declared = {walk.key_of(one.symbol) for one in walk.find(block, StatementKind.VariableDeclaration)}
    names = [name for name in walk.find(block, *walk.NAMES) if name.symbol.kind == SymbolKind.Variable]
    if any(name.kind == ExpressionKind.HierarchicalValue for name in names):
        return []
    outer = {key: name.symbol for name in names if (key := walk.key_of(name.symbol)) not in declared}
    context = EvalContext(block, EvalFlags.IsScript | EvalFlags.RequireConstant)
    context.pushEmptyFrame()
    before = set()
    for key, symbol in outer.items():
        start = symbol.type.defaultValue if symbol.initializer is None else symbol.initializer.eval(context)
        context.createLocal(symbol, start)
        before |= {(key, *element) for element in _elements(symbol.type, start)}
    if block.body.eval(context) != EvalResult.Success:
        return []
    if any(problem.code == Diags.ConstEvalStaticSkipped for problem in context.diagnostics):
        return []
    text: list[Any] = ["begin "]
    for key, symbol in outer.items():
        for indices, value in _elements(symbol.type, context.findLocal(symbol)):
            if (key, indices, value) not in before:
                text += [Identifier(symbol.name), f"{indices} = {value};\n"]
    return [*text, "end"]


def _elements(kind: Any, constant: Any, indices: str = "") -> Iterator[tuple[str, str]]:
    """The vectors in a value, each as its indices and a literal."""
    kind = kind.canonicalType
    if kind.isIntegral and constant:
        yield indices, _literal(constant.value)
    elif kind.isUnpackedArray and kind.hasFixedRange and constant:
        left, right = kind.fixedRange.left, kind.fixedRange.right
        order = range(left, right + 1) if left <= right else range(left, right - 1, -1)
        for index, element in zip(order, constant.value, strict=True):
            yield from _elements(kind.arrayElementType, element, f"{indices}[{index}]")


def _literal(value: SVInt | float) -> str:
    return value.toString(LiteralBase.Binary, True) if isinstance(value, SVInt) else repr(value)


def _drop_reals(body: Any, evaluated: list[Any], edits: SourceEdits) -> None:
    """Yosys stops at the very declaration of a real variable."""
    variables = walk.real_variables(body)
    left = walk.mentions(body) if variables else Counter()
    for block in evaluated:
        left -= walk.mentions(block)
    for variable in variables:
        declaration = variable.syntax.parent if variable.syntax is not None else None
        is_plain = declaration is not None and declaration.kind == SyntaxKind.DataDeclaration
        is_in_module = not variable.parentScope.isProceduralContext
        if is_plain and is_in_module and not left[walk.key_of(variable)]:
            edits.replace(variable.syntax.parent.type, ["integer "])
