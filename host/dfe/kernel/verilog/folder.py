"""Chooses and orders the sources in a folder, from a scan of their text, which need not parse."""

import re
from pathlib import Path
from typing import NamedTuple

from dfe.errors import KernelError
from dfe.kernel.verilog.source_text import check_size, read_text

_NOT_CODE = re.compile(r'//[^\n]*|/\*.*?\*/|(?<!`include )"(?:\\.|[^"\\\n])*"', re.DOTALL)
_UNIT = re.compile(r"\b(module|interface|package|primitive|program)\s+(?:automatic\s+|static\s+)?(\w+)")
_PORTLESS = re.compile(r"\b(?:module|program)\s+(\w+)\s*(?:\(\s*\)\s*)?;")


class _ScannedFile(NamedTuple):
    """The names that a source declares and uses."""

    path: Path
    units: frozenset[str]
    """Its modules, packages and the like."""
    provides: frozenset[str]
    """Packages and macros, which must be read before their use."""
    words: frozenset[str]
    includes: frozenset[str]
    is_bench: bool


def sources_in(folder: Path) -> list[Path]:
    """The .v and .sv files in a folder, by name."""
    visible = folder.glob("[!.]*")  # Editors leave hidden copies about.
    return sorted(path for path in visible if path.suffix.lower() in (".v", ".sv") and path.is_file())


def read_folder(folder: Path, top: str | None) -> list[Path]:
    """The sources in compile order, without test benches or, if `top` is known, what it cannot need."""
    paths = sources_in(folder)
    if not paths:
        inner = [str(child) for child in sorted(folder.glob("*/")) if sources_in(child)]
        cure = f"Did you mean {' or '.join(inner[:3])}?" if inner else "Name the kernel's file or folder"
        raise KernelError(f"{folder} has no .v or .sv files. {cure}")
    check_size(len(paths), sum(path.stat().st_size for path in paths), str(folder))
    files = [_scan(path) for path in paths]
    included = {name for file in files if not file.is_bench for name in file.includes}
    files = [file for file in files if file.path.name not in included or top in file.units] or files
    files = [file for file in files if not file.is_bench or top in file.units] or files
    if any(top in file.units for file in files):
        files = _needed(files, top)
    return _ordered(files)


def _scan(path: Path) -> _ScannedFile:
    code = _NOT_CODE.sub(" ", read_text(path))
    units = _UNIT.findall(code)
    names = frozenset(name for _, name in units)
    packages = [name for kind, name in units if kind == "package"]
    return _ScannedFile(
        path,
        units=names,
        provides=frozenset(packages + re.findall(r"`define\s+(\w+)", code)),
        words=frozenset(re.findall(r"\w+", code)),
        includes=frozenset(Path(name).name for name in re.findall(r'`include "([^"]+)"', code)),
        is_bench=_is_bench(path, code, names),
    )


def _is_bench(path: Path, code: str, units: frozenset[str]) -> bool:
    words = set(path.stem.lower().split("_"))
    if words & {"tb", "testbench"} or ("test" in words and "output" not in code):
        return True
    return bool(units) and units == set(_PORTLESS.findall(code))


def _needed(files: list[_ScannedFile], top: str | None) -> list[_ScannedFile]:
    needed = [file for file in files if top in file.units or not file.units]
    for user in needed:
        wanted = user.words - user.provides - user.units
        needed += [file for file in files if file not in needed and wanted & (file.units | file.provides)]
    return [file for file in files if file in needed]


def _ordered(files: list[_ScannedFile]) -> list[Path]:
    """Files of macros and declarations first, and every file after those whose packages or macros it uses."""
    waiting = sorted(files, key=lambda file: bool(file.units))
    order = []
    while waiting:
        unread = frozenset().union(*(file.provides for file in waiting))
        ready = (file for file in waiting if (unread & file.words) <= file.provides)
        file = next(ready, waiting[0])
        waiting.remove(file)
        order.append(file.path)
    return order
