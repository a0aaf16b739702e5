"""The folders in which a kernel's other files are looked for, and a bounded walk of them."""

import os
import stat
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from dfe.kernel.verilog.source_text import MAX_SOURCE_BYTES

MAX_ENTRIES = 50_000
MAX_TREE_BYTES = 128 << 20
"""Of the files that a walk returns, which may all be read."""

_PROJECT_MARKS = {".git", ".hg", ".svn", "license", "licence", "copying"}
_SOURCE_FOLDERS = {"core", "cores", "design", "hdl", "hw", "ip", "lib", "rtl", "source", "sources", "src",
                   "srcs", "sv", "top", "verilog", "vhdl"}  # fmt: skip
_OTHERS_FOLDERS = {"node_modules", "site-packages", "__pycache__"}


class SourceTree(NamedTuple):
    """The files with some suffixes that a walk found."""

    files: list[Path]
    too_large: Path | None
    """The folder at which the walk stopped. It gave only the files that lie directly in it."""


def project_folders(folder: Path) -> list[Path]:
    """A folder and those above it, up to the root of its project."""
    chain = []
    for one in (folder, *folder.parents):
        if _is_shared(one):
            break
        chain.append(one)
    names = [_names_in(one) for one in chain]
    roots = [n for n, found in enumerate(names) if any(_is_project_mark(name) for name in found)]
    roots = roots or [n for n, found in enumerate(names) if any(map(_is_manifest, found))]
    named = [n + 1 for n, one in enumerate(chain[:3]) if one.name.lower() in _SOURCE_FOLDERS]
    return chain[: (roots[0] if roots else max(named, default=0)) + 1] or [folder]


def walk(folders: Iterable[Path], suffixes: Collection[str]) -> SourceTree:
    """The files under each folder in turn, until a limit. A home or shared folder gives only its own."""
    files: dict[Path, None] = {}
    seen: set[Path] = set()
    entries = size_bytes = 0
    for folder in folders:
        found: list[Path] = []
        waiting = [folder]
        for current in waiting:
            if current in seen:
                continue
            seen.add(current)
            inner, own, count = _listed(current, suffixes)
            entries, size_bytes = entries + count, size_bytes + sum(own.values())
            if entries > MAX_ENTRIES or size_bytes > MAX_TREE_BYTES:
                return SourceTree([*files, *(path for path in found if path.parent == folder)], folder)
            found += own
            if not _is_shared(current):
                # A link to a folder above would widen the search.
                waiting += [one for one in inner if not folder.is_relative_to(one) and not _is_shared(one)]
        files |= dict.fromkeys(sorted(found))
    return SourceTree(list(files), None)


def _listed(folder: Path, suffixes: Collection[str]) -> tuple[list[Path], dict[Path, int], int]:
    """A folder's subfolders, its files with their sizes, and how many entries it has."""
    inner, files, count = [], {}, 0
    try:
        with os.scandir(folder) as entries:
            for count, entry in enumerate(entries, 1):
                if count > MAX_ENTRIES:
                    break
                if entry.name.startswith(".") or entry.name in _OTHERS_FOLDERS:
                    continue
                is_source = entry.name[entry.name.rfind(".") :].lower() in suffixes
                if entry.is_symlink() and not os.path.exists(entry):  # noqa: PTH110 (also false for a loop)
                    continue
                if entry.is_dir():
                    inner.append(_real(entry))
                elif is_source and entry.is_file() and entry.stat().st_size <= MAX_SOURCE_BYTES:
                    files[_real(entry)] = entry.stat().st_size
    except OSError:
        pass  # What cannot be listed holds nothing that could be read.
    return inner, files, count


def _real(entry: os.DirEntry[str]) -> Path:
    return Path(entry).resolve() if entry.is_symlink() else Path(entry)


def _is_shared(folder: Path) -> bool:
    """Whether it holds unrelated things, as a home folder, those above it and `/tmp` do."""
    home = Path(os.path.realpath(os.path.expanduser("~")))  # noqa: PTH111 (Path.home raises without a user)
    try:
        return home.is_relative_to(folder) or bool(folder.stat().st_mode & stat.S_ISVTX)
    except OSError:
        return True


def _names_in(folder: Path) -> list[str]:
    try:
        return [name.lower() for name in os.listdir(folder)]  # noqa: PTH208 (only names are wanted)
    except OSError:
        return []


def _is_project_mark(name: str) -> bool:
    return name.removesuffix(".txt").removesuffix(".md") in _PROJECT_MARKS


def _is_manifest(name: str) -> bool:
    return name == "bender.yml" or name.endswith(".core")
