"""The host's entries in the cache, and the digests that name them."""

import ast
import contextlib
import threading
from collections.abc import Callable, Iterable
from pathlib import Path

from dfe.ast_lock import PARSING
from dfe.errors import BoardError, translate_emulator_errors
from dfe_emu import cache


def cached_folder(
    kind: str,
    inputs: Iterable[str | bytes],
    fill: Callable[[Path], None],
    cancelled: threading.Event | None = None,
) -> Path:
    """The folder in the cache that `fill` makes, once, from what follows from `inputs`."""
    with translate_emulator_errors():
        return cache.entry(kind, cache.digest(*inputs), fill, cancelled)


def cached_digest(inputs: Iterable[str | bytes], compute: Callable[[], str]) -> str:
    """What `compute` returns, which must follow from `inputs`. A fault of the cache costs only time."""

    def fill(folder: Path) -> None:
        (folder / "digest").write_text(compute())

    with contextlib.suppress(BoardError, OSError):
        return (cached_folder("digests", inputs, fill) / "digest").read_text()
    return compute()


def code_digest(folder: Path) -> str:
    """A digest of the Python under a folder, which its comments, docstrings and layout do not change."""
    sources = [path.read_bytes() for path in sorted(folder.rglob("*.py"))]
    return cached_digest(sources, lambda: cache.digest(*map(_syntax, sources)))


def _syntax(source: bytes) -> str:
    with PARSING:
        tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(body := getattr(node, "body", None), list):
            body[:] = [statement for statement in body if not _is_docstring(statement)]
    return ast.dump(tree)


def _is_docstring(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
