"""Tells from its uses whether a parameter that is not declared as text is meant to hold some."""

import re
from typing import Any

from pyslang.syntax import SyntaxKind

from dfe.kernel.verilog.design import ParsedDesign

_COMPARISONS = {
    *(SyntaxKind.EqualityExpression, SyntaxKind.InequalityExpression),
    *(SyntaxKind.CaseEqualityExpression, SyntaxKind.CaseInequalityExpression),
}
_CASES = {SyntaxKind.CaseStatement, SyntaxKind.CaseGenerate}
_WRAPPERS = {
    *(SyntaxKind.ParenthesizedExpression, SyntaxKind.SimplePropertyExpr, SyntaxKind.SimpleSequenceExpr),
    SyntaxKind.ConcatenationExpression,
}


def is_meant_as_text(symbol: Any, value: object, design: ParsedDesign) -> bool:
    """Whether `value` is text for a parameter without a default that is compared with text, or names a file.

    It may be passed down to a module that does so, or whose own parameter has text as its default.
    """
    if not isinstance(value, str) or symbol.syntax.initializer is not None:
        return False
    return _is_used_as_text(symbol.name, design.top.name, design, set())


def _is_used_as_text(name: str, module: str, design: ParsedDesign, seen: set[tuple[str, str]]) -> bool:
    unit = next((unit for unit in design.units if unit.is_module and unit.name == module), None)
    if unit is None or (name, module) in seen:
        return False
    seen.add((name, module))
    uses: list[Any] = []
    declarators: list[Any] = []
    unit.syntax.visit(
        lookup_table={SyntaxKind.IdentifierName: uses.append, SyntaxKind.Declarator: declarators.append}
    )
    if any(one.name.valueText == name and _is_declared_as_text(one) for one in declarators):
        return True
    for use in (use for use in uses if use.identifier.valueText == name):
        user = use.parent
        while user.kind in _WRAPPERS:
            user = user.parent
        if user.kind == SyntaxKind.NamedParamAssignment:
            instance = user.parent.parent
            if instance.kind == SyntaxKind.HierarchyInstantiation and _is_used_as_text(
                user.name.valueText, instance.type.valueText, design, seen
            ):
                return True
        elif _takes_text(user):
            return True
    return False


def _is_declared_as_text(declarator: Any) -> bool:
    declaration = declarator.parent
    return declaration.kind == SyntaxKind.ParameterDeclaration and (
        declaration.type.kind == SyntaxKind.StringType
        or (declarator.initializer is not None and _is_string(declarator.initializer.expr))
    )


def _takes_text(user: Any) -> bool:
    if user.kind in _COMPARISONS:
        return _is_string(user.left) or _is_string(user.right)
    if user.kind in _CASES:
        return any(_is_string(label) for item in user.items for label in getattr(item, "expressions", ()))
    if user.kind == SyntaxKind.OrderedArgument and user.parent.parameters[0] is user:
        return bool(re.fullmatch(r"\$(readmem[bh]|fopen)", user.parent.parent.getFirstToken().valueText))
    return False


def _is_string(node: Any) -> bool:
    return bool(node.kind == SyntaxKind.StringLiteralExpression)
