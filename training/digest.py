"""A digest of what can change a specimen's label. Comments, layout and folders are left out."""

import ast
import hashlib
import inspect
from collections.abc import Callable, Iterator
from pathlib import Path

from pyslang.syntax import SyntaxTree

from dfe.kernel.verilog.edits import tokens_of
from training.specimen import Specimen

_IGNORED_FIELDS = ("annotation", "returns", "kind", "ctx")


def digest(specimen: Specimen) -> str:
    """A digest of a specimen's Verilog tokens and memory files, its settings, and its twin's code."""
    spec = specimen.kernel.spec
    verilog = spec.code.marked(is_for_synthesis=False)
    tree = SyntaxTree.fromText(verilog.spelled())
    parts = (
        [token.rawText for token in tokens_of(tree.root)],
        [path.read_bytes() for path in verilog.memories.values()],
        sorted(spec.parameters.items()),
        sorted(specimen.scalars.items()),
        specimen.lanes,
        list(_code(specimen.twin, set())),
    )
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:12]


def _code(function: Callable[..., object], seen: set[object]) -> Iterator[object]:
    """The statements that a function needs of its file, and then those of what it imports from `dfe`."""
    seen.add(function)
    statements = ast.parse(Path(inspect.getfile(function)).read_text()).body
    names = {function.__name__}
    while True:
        needed = [one for one in statements if _is_needed(one, names)]
        used = {node.id for one in needed for node in _nodes(one) if isinstance(node, ast.Name)}
        if used <= names:
            break
        names |= used
    yield _plain(needed)
    for name in sorted(names):
        other = function.__globals__.get(name)
        if not inspect.isfunction(other) or other.__module__ == function.__module__ or other in seen:
            continue
        if other.__module__.startswith("dfe."):
            yield from _code(other, seen)


def _is_needed(statement: ast.stmt, names: set[str]) -> bool:
    """Whether a statement at the top of a file can bear on any of these names."""
    match statement:
        case ast.FunctionDef(name) | ast.Assign([ast.Name(name)]):
            return name in names
        case ast.Import(aliases) | ast.ImportFrom(names=aliases):
            return any((alias.asname or alias.name).partition(".")[0] in names for alias in aliases)
    return True


def _fields(node: ast.AST) -> list[tuple[str, object]]:
    """A node's fields that act in a run. A twin that raises has no label, so messages are left out."""
    fields = () if isinstance(node, ast.Raise) else ast.iter_fields(node)
    return [
        (name, value) for name, value in fields if name not in _IGNORED_FIELDS and value not in (None, [])
    ]


def _nodes(tree: object) -> Iterator[ast.AST]:
    if isinstance(tree, list):
        for item in tree:
            yield from _nodes(item)
    elif isinstance(tree, ast.AST):
        yield tree
        yield from _nodes([value for _, value in _fields(tree)])


def _plain(tree: object) -> object:
    """A syntax tree as lists, without docstrings. `ast.dump` would differ between versions of Python."""
    if isinstance(tree, list):
        return [_plain(item) for item in tree if not _is_docstring(item)]
    if isinstance(tree, ast.AST):
        return [type(tree).__name__, *((name, _plain(value)) for name, value in _fields(tree))]
    return tree


def _is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
