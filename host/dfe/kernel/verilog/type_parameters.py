"""Checks the caller's text for a type parameter with the parser, so that it is one type and nothing more."""

import re
from collections.abc import Iterable
from typing import Any

from pyslang import Bag, DiagnosticEngine
from pyslang.ast import Compilation, CompilationOptions
from pyslang.syntax import SyntaxKind, SyntaxTree

from dfe.errors import KernelError
from dfe.kernel.verilog.design import ParsedDesign

MAX_TYPE_CHARACTERS = 4096
_PROBE = "dfe$type"
_EXAMPLES = "such as 'logic [7:0]', 'int' or 'my_pkg::word_t', or a number of bits"


def type_text(what: str, value: object, design: ParsedDesign) -> str:
    """The type that `value` names. A number stands for a vector of that many bits."""
    text = str(value).strip() if isinstance(value, str | int) and not isinstance(value, bool) else ""
    if len(text) > MAX_TYPE_CHARACTERS:
        raise KernelError(f"{what} has over {MAX_TYPE_CHARACTERS} characters. Declare the type in a package")
    if re.fullmatch(r"[1-9][0-9]{0,8}", text):
        text = f"logic [{int(text) - 1}:0]"
    # That leaves out directives, comments, strings, and the braces of a struct, which no override may have.
    is_plain = re.fullmatch(r"[A-Za-z_][\w$ :()\[\]+*/'-]*", text, re.ASCII) and not re.search("/[/*]", text)
    probe = f"module {_PROBE}; typedef {text} {_PROBE}_t; endmodule"
    tree = SyntaxTree.fromText(probe, design.tree.sourceManager) if is_plain else None
    if tree is None or len(tree.diagnostics) or not _is_one_typedef(tree.root):
        raise KernelError(f"{what} takes a type, {_EXAMPLES}, not {value!r:.60}")
    options = CompilationOptions()
    options.topModules = {_PROBE}
    compilation = Compilation(Bag([options]))
    compilation.addSyntaxTree(design.tree)
    compilation.addSyntaxTree(tree)
    root: Any = compilation.getRoot()
    if root.topInstances[0].body.find(f"{_PROBE}_t").canonicalType.isError:
        buffer = tree.root.getFirstToken().location.buffer
        own = (one for one in compilation.getSemanticDiagnostics() if one.location.buffer == buffer)
        why = next(map(DiagnosticEngine(tree.sourceManager).formatMessage, own), "it has an error")
        raise KernelError(f"{what} cannot be {text!r:.60}: {why}. A named type must come from a package")
    return text


def has_type(literals: Iterable[str]) -> bool:
    """Whether one of these overrides is a type. No value starts with a letter."""
    return any(text[0].isalpha() or text[0] == "_" for text in literals)


def packages_in(values: Iterable[object]) -> set[str]:
    """The packages that these values would use, if they are types."""
    texts = (value[:MAX_TYPE_CHARACTERS] for value in values if isinstance(value, str))
    return {name for text in texts for name in re.findall(r"\b([A-Za-z_]\w*) *::", text)}


def _is_one_typedef(module: Any) -> bool:
    kinds = [member.kind for member in module.members] if module.kind == SyntaxKind.ModuleDeclaration else []
    return kinds == [SyntaxKind.TypedefDeclaration]
