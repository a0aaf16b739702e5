"""Nets that are more than wires, such as `wor` and `wand`.

Verilator combines their drivers only if each is an `assign` of a variable to the whole net. So each driver
is given a wire of its own, which is widened into such a variable.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from pyslang import SourceLocation
from pyslang.ast import ExpressionKind, NetType, SymbolKind
from pyslang.syntax import SyntaxKind

from dfe.errors import KernelError
from dfe.kernel.verilog import walk
from dfe.kernel.verilog.diagnostics import as_typed, place
from dfe.kernel.verilog.edits import Identifier, SourceEdits, Text, tokens_of

_KIND = NetType.NetKind
_UNDRIVEN = {_KIND.WOr: "'0", _KIND.TriOr: "'0", _KIND.WAnd: "'1", _KIND.TriAnd: "'1"}
"""The value that has no effect on each sort of net."""
_PLAIN_TYPES = {
    _KIND.TriOr: ("wor", ""),
    _KIND.TriAnd: ("wand", ""),
    _KIND.Supply0: ("wire", " = '0"),
    _KIND.Supply1: ("wire", " = '1"),
}
PULL = "dfe_pull"
"""The attribute of a net that has a pull, with its level."""
_PULLED = {_KIND.Tri0: 0, _KIND.Tri1: 1}
_PULL_GATES = {"pulldown": 0, "pullup": 1}
_PLAIN_TARGETS = (SyntaxKind.IdentifierName, SyntaxKind.IdentifierSelectName)


def widen_drivers_of_wired_nets(body: Any, edits: SourceEdits) -> None:
    """Raises `KernelError` for a driver that has no name in the source to change."""
    wired = [net for net in walk.find(body, SymbolKind.Net) if net.netType.netKind in _UNDRIVEN]
    targets: dict[walk.Key, list[Any]] = defaultdict(list)
    for assignment in walk.find(body, ExpressionKind.Assignment) if wired else ():
        for target in _operands(assignment.left):
            for net in walk.written(target):
                targets[walk.key_of(net)].append(target)
    numbers: dict[SourceLocation, int] = {}
    for net in wired:
        own = targets[walk.key_of(net)]
        if len(own) + (net.initializer is not None) < 2:
            continue
        if net.initializer is not None:
            wide = f"dfe$wide{numbers.setdefault(net.location, len(numbers))}"
            edits.replace(net.syntax.initializer, [])
            edits.add_items(net.syntax, wide, [], _widening(net, wide, [net.syntax.initializer]))
        for target in own:
            if (syntax := target.syntax) is None or syntax.kind not in _PLAIN_TARGETS:
                path, line = place(body.parentScope.compilation.sourceManager, target.sourceRange.start)
                raise KernelError(
                    f"{as_typed(path)}:{line}: the emulator cannot combine this driver of the wired net "
                    f"{net.name} with its others. Drive a plain wire here, and assign that to the net"
                )
            number = numbers.setdefault(target.sourceRange.start, len(numbers))
            wire, wide = f"dfe$driver{number}", f"dfe$wide{number}"
            edits.replace(syntax, [wire])
            widening = _widening(net, wide, [*tokens_of(syntax)[1:], f" = {wire}"])
            edits.add_items(syntax, wide, ["wire [$bits(", syntax, f")-1:0] {wire}; "], widening)


def use_plain_net_types(body: Any, edits: SourceEdits) -> None:
    """Yosys knows wired nets by only one of their names, and supply nets not at all."""
    for net in walk.find(body, SymbolKind.Net):
        plain, value = _PLAIN_TYPES.get(net.netType.netKind, ("", ""))
        if plain and net.syntax.parent.kind == SyntaxKind.NetDeclaration:
            edits.replace(net.syntax.parent.netType, [plain])
            edits.wrap(net.syntax, "supply", [], [value])


def assign_to_wired_nets(body: Any, edits: SourceEdits) -> None:
    """Yosys joins a net to the value in its declaration, and so would short that to its other drivers."""
    for net in walk.find(body, SymbolKind.Net):
        if net.initializer is not None and net.netType.netKind in _UNDRIVEN | _PULLED:
            edits.replace(net.syntax.initializer, [])
            edits.add_items(
                net.syntax, net.name, [], [" assign ", Identifier(net.name), net.syntax.initializer, ";"]
            )


def mark_pulls(body: Any, edits: SourceEdits) -> None:
    """A `tri0` or `tri1` net, or one with a pull gate, is a wire with the attribute `PULL`."""
    for net in walk.find(body, SymbolKind.Net):
        if (level := _PULLED.get(net.netType.netKind)) is not None:
            declaration = net.syntax.parent
            for token in tokens_of(declaration):
                if token.rawText == net.netType.name:
                    edits.replace(token, ["wire"])
            edits.wrap(declaration, PULL, [f"(* {PULL} = {level} *) "], [])
    numbers: dict[SourceLocation, int] = {}
    for gate in walk.find(body, SymbolKind.PrimitiveInstance):
        if (level := _PULL_GATES.get(gate.primitiveType.name)) is not None:
            wire = f"dfe$pull{numbers.setdefault(gate.location, len(numbers))}"
            pulled = tokens_of(gate.syntax.connections[0])
            mark = [f" (* {PULL} = {level} *) wire [$bits(", *pulled, f")-1:0] {wire} = ", *pulled, ";"]
            edits.add_items(gate.syntax, wire, [], mark)


def _operands(target: Any) -> Iterator[Any]:
    if target.kind == ExpressionKind.Concatenation:
        yield from (inner for operand in target.operands for inner in _operands(operand))
    else:
        yield target


def _widening(net: Any, wide: str, rest: Text) -> Text:
    """`rest` completes an assignment to the variable."""
    name, undriven = Identifier(net.name), _UNDRIVEN[net.netType.netKind]
    start = [" var type(", name, f") {wide}; always_comb begin {wide} = {undriven}; {wide}"]
    return [*start, *rest, "; end assign ", name, f" = {wide};"]
