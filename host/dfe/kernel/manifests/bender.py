"""Reads `Bender.yml`, with the dependencies that are on disk."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from dfe.errors import KernelError
from dfe.kernel.verilog.filelist import SourceListing, read_list
from dfe.kernel.verilog.source_text import MAX_FILES, check_size, read_text

_TARGETS = ("rtl", "synthesis", "verilator")
_GROUP_KEYS = {"target", "include_dirs", "defines", "files", "flist"}
_TYPED_FILE_KEYS = {"sv", "v", "vhd"}
_SOURCE_SUFFIXES = {".sv", ".v", ".vp", ".svh", ".vh", ".vhd", ".vhdl"}
_MAX_DEPTH = 64


def read_bender(path: Path, listing: SourceListing) -> None:
    """Adds a package's sources after those of its dependencies. A macro `TARGET_X` adds the target `x`."""
    added = (name.removeprefix("TARGET_").lower() for name in listing.defines if name.startswith("TARGET_"))
    targets = {*_TARGETS, *added}
    try:
        _BenderProject(path, listing).add_package(path, targets, 0)
    except RecursionError:
        raise KernelError(f"{path} is nested too deeply to read. Flatten its groups") from None
    listing.defines |= {f"TARGET_{name.upper()}": "1" for name in sorted(targets)}


class _BenderProject:
    """The package that the user named, into whose folders Bender checks out all others."""

    def __init__(self, root: Path, listing: SourceListing) -> None:
        self._root, self._listing = root, listing
        self._packages: set[str] = set()
        self._defines: dict[str, str] = {}
        self._entries = 0
        self._overrides: dict[str, Path] = {}
        for folder in reversed(root.parents):
            for file in filter(os.path.isfile, (folder / ".bender.yml", folder / "Bender.local")):
                for name, one in _table(_document(file).get("overrides"), "overrides", file).items():
                    if isinstance(one, Mapping) and "path" in one:
                        self._overrides[name.lower()] = _path(one["path"], file)

    def add_package(self, path: Path, targets: set[str], depth: int) -> None:
        document = _document(path)
        if "package" not in document:
            raise KernelError(f"{path} has no `package`, so it is not one of Bender's manifests")
        self._listing.lists.append(path)
        for name, dependency in _table(document.get("dependencies"), "dependencies", path).items():
            entry = dependency if isinstance(dependency, Mapping) else {}
            if name.lower() in self._packages or not _matches(entry, targets, path):
                continue
            self._packages.add(name.lower())
            passed = _values(entry.get("pass_targets"), "pass", targets, path)
            if manifest := self._dependency(name, entry, path):
                self.add_package(manifest, targets | {str(one).lower() for one in passed}, depth + 1)
            else:
                self._listing.gaps.append(f"{name} is not checked out. Run `bender checkout`")
        known = len(self._listing.files)
        folders = _values(document.get("export_include_dirs"), "dir", targets, path)
        self._listing.includes += [_path(folder, path) for folder in folders]
        self._add_sources(document.get("sources"), targets, path, 0)
        if depth:
            self._listing.libraries += self._listing.files[known:]

    def _dependency(self, name: str, entry: Mapping[str, Any], user: Path) -> Path | None:
        workspace = _table(_document(self._root).get("workspace"), "workspace", self._root)
        if name.lower() in self._overrides:
            folders = [self._overrides[name.lower()]]
        elif "path" in entry:
            folders = [_path(entry["path"], user)]
        elif "checkout_dir" in workspace:
            folders = [_path(workspace["checkout_dir"], self._root) / name]
        else:
            checkouts = sorted(self._root.parent.glob(".bender/git/checkouts/*"))
            folders = [folder for folder in checkouts if folder.name.rpartition("-")[0] == name.lower()]
        found = [folder / "Bender.yml" for folder in folders if (folder / "Bender.yml").is_file()]
        if len(found) > 1:
            raise KernelError(
                f"{name} is checked out both in {found[0].parent} and in {found[1].parent}. "
                "Delete .bender, and run `bender checkout`"
            )
        return next(iter(found), None)

    def _add_sources(self, entry: object, targets: set[str], path: Path, depth: int) -> None:
        self._entries += 1  # YAML's aliases can repeat a group any number of times.
        if depth > _MAX_DEPTH or self._entries > 100 * MAX_FILES:
            raise KernelError(f"{path} has groups over {_MAX_DEPTH} deep, or too many. Join some of them")
        if isinstance(entry, list):
            for item in entry:
                self._add_sources(item, targets, path, depth + 1)
        elif isinstance(entry, Mapping) and len(entry) == 1 and entry.keys() <= _TYPED_FILE_KEYS:
            self._add_file(_path(next(iter(entry.values())), path), path)
        elif isinstance(entry, Mapping):
            if _matches(entry, targets, path):
                self._add_group(entry, targets, path)
                self._add_sources(entry.get("files"), targets, path, depth + 1)
        elif entry is not None:
            named = _path(entry, path)
            is_pattern = re.search(r"[*?\[]", str(entry)) and not named.exists()
            pattern = os.path.relpath(named, path.parent)
            for file in sorted(path.parent.glob(pattern)) if is_pattern else [named]:
                if file.suffix.lower() in _SOURCE_SUFFIXES:
                    self._add_file(file.resolve(), path)

    def _add_group(self, group: Mapping[str, Any], targets: set[str], path: Path) -> None:
        if unknown := sorted(map(str, group.keys() - _GROUP_KEYS)):
            raise KernelError(
                f"{path}: unknown key {unknown[0]!r:.60} in sources, which might change the design. "
                "Save the output of `bender script flist-plus` as a .f file, and name that"
            )
        folders = _values(group.get("include_dirs"), "dir", targets, path)
        self._listing.includes += [_path(folder, path) for folder in folders]
        for name, given in _table(group.get("defines"), "defines", path).items():
            for value in _values([given], "value", targets, path):
                text = "1" if value is None else _scalar(value, path)
                if self._defines.setdefault(name, text) != text:
                    raise KernelError(
                        f"{path} defines {name} as {text}, and another group as {self._defines[name]}. "
                        "A kernel is one compilation unit, so give it one value"
                    )
                self._listing.defines[name] = text
        for listed in _values(group.get("flist"), "", targets, path):
            read_list(_path(listed, path), self._listing)

    def _add_file(self, file: Path, manifest: Path) -> None:
        if file.is_file():
            self._listing.files.append(file)
            check_size(len(self._listing.files), 0, str(manifest))
        else:
            self._listing.gaps.append(f"{manifest} lists {file}, which is not there. Correct its path")


def _document(path: Path) -> Mapping[str, Any]:
    """With every scalar as it is written, since a macro's `010` or `true` is Verilog's to read."""
    try:
        return _table(yaml.load(read_text(path), _TextLoader), "the file", path)
    except yaml.YAMLError as error:
        raise KernelError(f"{path} is not valid YAML: {' '.join(str(error).split())[:300]}") from None


class _TextLoader(yaml.SafeLoader):
    """YAML whose only plain values are text and null."""

    yaml_implicit_resolvers = {  # noqa: RUF012 (PyYAML's own way to set it)
        first: [pair for pair in pairs if pair[0].endswith((":null", ":merge"))]
        for first, pairs in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


def _table(value: object, what: str, path: Path) -> Mapping[str, Any]:
    if not isinstance(value, Mapping | None) or not all(isinstance(key, str) for key in value or {}):
        raise KernelError(f"{path}: {what} must be a mapping of names to values")
    return value or {}


def _scalar(value: object, path: Path) -> str:
    if not isinstance(value, str) or "\0" in value:
        raise KernelError(f"{path} has a {type(value).__name__} where a name or a path should be")
    return value


def _path(value: object, manifest: Path) -> Path:
    return (manifest.parent / os.path.expandvars(_scalar(value, manifest))).resolve()


def _values(entries: object, key: str, targets: set[str], path: Path) -> list[object]:
    """Those that apply. Each entry is a value, or a mapping that has one under `key`, and a target."""
    listed = entries if isinstance(entries, list) else [] if entries is None else [entries]
    chosen = (one for one in listed if not isinstance(one, Mapping) or _matches(one, targets, path))
    return [one.get(key) if isinstance(one, Mapping) else one for one in chosen]


def _matches(entry: Mapping[str, Any], targets: set[str], path: Path) -> bool:
    """Whether the entry's target expression, such as `all(rtl, not(asic))`, holds."""
    text = _scalar(entry.get("target") or "*", path)
    words = re.findall(r"[\w.:-]+|\S", text.lower())[::-1]

    def expression() -> bool:
        word = words.pop()
        if word == "(":
            (value,) = operands()
            return value
        if word in ("all", "any", "not") and words.pop() == "(":
            values = operands()
            return all(values) if word == "all" else any(values) == (word == "any")
        if not re.fullmatch(r"[\w.:-]+|\*", word):
            raise ValueError(word)
        return word == "*" or word in targets

    def operands() -> list[bool]:
        values = []
        while words[-1] != ")":
            values.append(expression())
            if words[-1] != ")" and words.pop() != ",":
                raise ValueError(text)
        words.pop()
        return values

    try:
        value = expression()
        if not words:
            return value
    except (IndexError, ValueError):
        pass
    raise KernelError(f"{path}: cannot read the target {text!r:.80}. Write it with all(), any() and not()")
