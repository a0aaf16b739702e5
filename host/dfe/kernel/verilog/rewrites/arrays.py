"""Arrays of several dimensions. Yosys takes each row for one wide word, which no block RAM can hold."""

import math
from collections import Counter, defaultdict
from typing import Any

from pyslang import SourceLocation
from pyslang.ast import ExpressionKind, SymbolKind
from pyslang.syntax import SyntaxKind

from dfe.kernel.verilog import walk
from dfe.kernel.verilog.edits import SourceEdits

_MIN_WORDS = 32
"""A smaller array is logic anyway."""


def flatten_arrays(body: Any, edits: SourceEdits, replaced: list[Any]) -> None:
    """Gives one dimension to each array that is only used a word at a time, and not in a `replaced` block.

    Its index is the old ones side by side, so rows are padded to a power of two.
    """
    arrays: dict[SourceLocation, list[Any]] = defaultdict(list)
    for variable in walk.find(body, SymbolKind.Variable):
        if len(walk.dimensions_of(variable.type)) > 1:
            arrays[variable.location].append(variable)
    if not arrays:
        return
    words: dict[SourceLocation, list[list[Any]]] = defaultdict(list)
    for select in walk.find(body, ExpressionKind.ElementSelect):
        if select.value.type.isUnpackedArray and select.type.isIntegral:
            *selects, name = walk.parts_of(select)
            if name.kind == ExpressionKind.NamedValue and all(map(walk.brackets_of, selects)):
                words[name.symbol.location].append(selects[::-1])
    uses = Counter(location for _, location in walk.mentions(body).elements())
    taken = {location for block in replaced for _, location in walk.mentions(block)}
    ports = (port.internalSymbol for port in walk.find(body, SymbolKind.Port))
    taken.update(symbol.location for symbol in ports if symbol is not None)
    for location, variables in arrays.items():
        syntax, (shape, *others) = variables[0].syntax, {walk.dimensions_of(one.type) for one in variables}
        is_plain = syntax is not None and syntax.parent.kind == SyntaxKind.DataDeclaration
        if not is_plain or others or syntax.initializer is not None or len(syntax.dimensions) != len(shape):
            continue
        is_by_words = uses[location] == sum(len(selects) == len(shape) for selects in words[location])
        if is_by_words and location not in taken and math.prod(map(len, shape)) >= _MIN_WORDS:
            _flatten(syntax, shape, words[location], edits)


def _flatten(declarator: Any, shape: tuple[range, ...], uses: list[list[Any]], edits: SourceEdits) -> None:
    widths = [max((len(dimension) - 1).bit_length(), 1) for dimension in shape]
    first, *others = declarator.dimensions
    edits.replace(first, [f"[0:{(len(shape[0]) << sum(widths[1:])) - 1}]"])
    for dimension in others:
        edits.replace(dimension, [])
    for selects in uses:
        for select, dimension, width in zip(selects, shape, widths, strict=True):
            brackets, sign = walk.brackets_of(select), "" if walk.index_of(select).type.isSigned else "un"
            opening, closing = "[{" if select is selects[0] else "", "}]" if select is selects[-1] else ","
            edits.respell(brackets.openBracket, f"{opening}$unsigned({width}'(${sign}signed(")
            edits.respell(brackets.closeBracket, f") - ({dimension[0]}))){closing}")
