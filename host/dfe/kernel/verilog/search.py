"""Finds the files that declare what a kernel's listed sources lack."""

import functools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from dfe.kernel import source_tree
from dfe.kernel.verilog.diagnostics import as_typed
from dfe.kernel.verilog.filelist import SourceListing
from dfe.kernel.verilog.folder import VERILOG_SUFFIXES, declared_twice, has_entity, too_large
from dfe.kernel.verilog.scan import ScannedFile, scan, tokens
from dfe.kernel.verilog.source_text import lenient_text

_HEADER_SUFFIXES = (".vh", ".svh", ".svi", ".inc", ".h")
_VENDOR_MODELS = {"deassign", "glbl"}
"""Words of the models that vendors write for their own simulators, which the emulator cannot follow."""


class SourceSearch:
    """The search for one kernel. It touches no folder until something is missing."""

    def __init__(self, listing: SourceListing) -> None:
        self._listing = listing
        self._beside = list(dict.fromkeys(path.parent for path in listing.files + listing.libraries))
        self._named = listing.folders + listing.includes
        self._texts: dict[Path, str] = {}
        self._trees: dict[tuple[tuple[Path, ...], tuple[str, ...]], source_tree.SourceTree] = {}
        self.folders = list(dict.fromkeys(self._beside + self._named))
        """Where a file is looked for by its name."""
        self.cures: dict[str, str] = {}
        """For each name that was not found, why not, if there is more to say than that."""

    def by_name(self, name: str) -> Path | None:
        """The first file that is named after a module or package."""
        suffixes = (*self._listing.suffixes, *VERILOG_SUFFIXES)
        paths = (folder / f"{name}{suffix}" for folder in self.folders for suffix in suffixes)
        return next((path.resolve() for path in paths if path.is_file()), None)

    def by_declaration(self, name: str, kinds: Sequence[str]) -> Path | None:
        """The file that declares a unit of one of these kinds, unless several differ."""
        found = [file for file in self._mentioning(name, self._project) if file.units.get(name) in kinds]
        # The folders that the user named settle a doubt.
        found = [file for file in found if file.path.parent in self._named] or found
        found = [file for file in found if not _is_stub(file.declaration(name))] or found
        return self._only(name, {one.path: one.declaration(name) + self._beside_it(one) for one in found})

    def _beside_it(self, file: ScannedFile) -> list[str]:
        """The text of the headers and tables beside it that it names. Copies may differ in those."""
        names = re.findall(r'"([\w./-]{1,200}\.\w{1,8})"', self._texts[file.path])
        return [lenient_text(path) for name in names if (path := file.path.parent / name).is_file()]

    def may_be_cell(self, name: str) -> bool:
        """Whether the project has no module of that name, or only stubs and vendors' simulation models."""
        own = (
            file.declaration(name) for file in self._mentioning(name, self._project) if name in file.modules
        )
        return self._listing.is_users and not any(
            _has_logic(one) and _VENDOR_MODELS.isdisjoint(one) for one in own
        )

    def macro_file(self, name: str) -> Path | None:
        """The file of macros, without any module, that defines a macro."""
        files = self._mentioning(name, self._project, _HEADER_SUFFIXES)
        found = [file for file in files if name in file.macros and not file.units and not file.is_bench]
        return self._only(name, {file.path: tokens(file.code) for file in found})

    def include_folder(self, written: str) -> Path | None:
        """The folder in which an `include` of that path succeeds."""
        parts = Path(written).parts
        files = self._tree(self._project, (Path(written).suffix.lower(),)).files
        found = {path: tokens(scan(path).code) for path in files if path.parts[-len(parts) :] == parts}
        path = self._only(written, found)
        return path and path.parents[len(parts) - 1]

    def rival_note(self, name: str, used: Path) -> str | None:
        """A warning, if a file near the sources declares `name` otherwise than the one in use."""
        near = tuple(self._listing.trees or self._beside)
        files = {file.path: file for file in self._mentioning(name, near) if name in file.units}
        if used not in files:
            return None
        own = files[used].declaration(name)
        others = [path for path, file in files.items() if file.declaration(name) != own]
        if not others:
            return None
        return (
            f"{name} is taken from {as_typed(used)}, and {as_typed(others[0])} declares it differently. "
            "To settle that, list the file that you want among the sources"
        )

    @functools.cached_property
    def _project(self) -> tuple[Path, ...]:
        starts = dict.fromkeys(self._listing.trees or self._beside)
        above = [folder for start in starts for folder in source_tree.project_folders(start)]
        return tuple(dict.fromkeys([*starts, *self._named, *above]))

    def _tree(self, folders: tuple[Path, ...], suffixes: tuple[str, ...]) -> source_tree.SourceTree:
        if not self._listing.is_open:
            return source_tree.SourceTree([], None)
        if (folders, suffixes) not in self._trees:
            self._trees[folders, suffixes] = source_tree.walk(folders, suffixes)
        return self._trees[folders, suffixes]

    def _mentioning(
        self, name: str, folders: tuple[Path, ...], more_suffixes: tuple[str, ...] = ()
    ) -> Iterator[ScannedFile]:
        suffixes = (*VERILOG_SUFFIXES, *self._listing.suffixes, *more_suffixes)
        for path in self._tree(folders, suffixes).files:
            if path not in self._texts:
                self._texts[path] = lenient_text(path)
            if _may_declare(self._texts[path], name):
                yield scan(path, self._texts[path])

    def _only(self, name: str, found: dict[Path, list[str]]) -> Path | None:
        first = next(iter(found), None)
        if first and any(other != found[first] for other in found.values()):
            self.cures[name] = (
                f"{declared_twice(name, list(found))}. List the file that you want, or name its folder in "
                "includes= or -I"
            )
            return None
        skipped = next((tree.too_large for tree in self._trees.values() if tree.too_large), None)
        if name in self.cures and not first:
            return None
        if not first and skipped:
            self.cures[name] = f"{too_large(skipped)}. List the file, or name its folder in includes= or -I"
        elif not first and any(has_entity(path, name) for path in self._listing.vhdl):
            self.cures[name] = "It is VHDL, which cannot lie under Verilog. Write the top as an entity"
        elif not first and self._listing.gaps:
            self.cures[name] = ". ".join(self._listing.gaps[:3])
        return first


def _has_logic(declaration: list[str]) -> bool:
    """An assignment, a process, or an instance with named ports."""
    return any(word == "." or word.startswith(("assign", "always")) for word in declaration)


def _is_stub(declaration: list[str]) -> bool:
    """Whether it is a module that has only plain declarations after its header."""
    body = declaration[declaration.index(";") :] if ";" in declaration else []
    return (
        "module" in declaration
        and not _has_logic(body)
        and {"=", "(", "`"}.isdisjoint(one[0] for one in body)
    )


def _may_declare(text: str, name: str) -> bool:
    """A quick test that spares most files a scan: the name must follow a keyword or a comment."""
    keywords = ("module", "interface", "package", "primitive", "automatic", "static", "define", "\\", "*/")
    at = text.find(name)
    while at >= 0:
        before = text[max(at - 200, 0) : at].rstrip()
        if before.endswith(keywords) or not before:
            return True
        if "//" in (line := before.rpartition("\n")[2]) and line.partition("//")[0].rstrip().endswith(
            keywords
        ):
            return True
        at = text.find(name, at + len(name))
    return False
