"""Preprocesses and parses a kernel's files as one compilation unit, for Verilator or for synthesis."""

# A kernel's data must not reach pyslang's types even through annotations, or nanobind reports leaks at exit.
from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from pyslang import Bag, Diagnostic, DiagnosticEngine, Diags, SourceManager
from pyslang.parsing import PreprocessorOptions
from pyslang.syntax import SyntaxTree

from dfe.errors import KernelError
from dfe.kernel.verilog.diagnostics import described, place
from dfe.kernel.verilog.limited_process import allow_for
from dfe.kernel.verilog.scan import module_guards
from dfe.kernel.verilog.source_text import check_size, read_text

_LINT_WAIVERS = re.compile(r"^[ \t]*`verilator_config\b[^`]*(`verilog\b)?", re.MULTILINE)
"""A section for Verilator alone, which is not Verilog."""
_HINTS = """accelerate noaccelerate suppress_faults nosuppress_faults enable_portfaults disable_portfaults
autoexpand_vectornets expand_vectornets noexpand_vectornets remove_gatenames noremove_gatenames
remove_netnames noremove_netnames"""
_PREDEFINED = dict.fromkeys(_HINTS.split(), "")
"""Cell libraries still carry those directives of Verilog-XL. As empty macros they do nothing."""
_PRAGMA = r"(?://|/\*)\s*(?:synthesis|synopsys|pragma)\s+translate_"
_SIMULATION_ONLY = re.compile(rf"{_PRAGMA}off\b.*?{_PRAGMA}on\b(?:[ \t]*\*/|[^\n]*)", re.DOTALL)


class UnreadableSourceError(KernelError):
    """A listed file that cannot be read or parsed, with what it lacks if that is why."""

    path = Path()
    missing_include: str | None = None
    unknown_macro: str | None = None


class SourceSnapshot(NamedTuple):
    """All that one parse depends on, as plain data."""

    files: tuple[Path, ...]
    """In compile order."""
    texts: Mapping[Path, str]
    """Of the files and all they include."""
    included_as: frozenset[str]
    """Each included file as slang spells its path, which may have a `./` in it."""
    includes: tuple[Path, ...]
    defines: Mapping[str, str]
    plain: frozenset[Path]
    """Files in which SystemVerilog's keywords are ordinary names."""

    def parse(self) -> SyntaxTree:
        """slang opens any included file that is not in `texts`."""
        manager, options = SourceManager(), PreprocessorOptions()
        manager.setDisableProximatePaths(True)
        options.additionalIncludePaths = list(self.includes)
        options.predefines = [f"{name}={text}" for name, text in {**_PREDEFINED, **self.defines}.items()]
        names = sorted(self.included_as.union(map(str, self.texts)))
        by_name = {name: manager.assignText(name, self.texts[Path(name)]) for name in names}
        buffers, separator = [], self.separator()
        for path in self.files:
            if path in self.plain:
                begin = manager.assignText('`begin_keywords "1364-2005"\n')
                buffers += [begin, by_name[str(path)], manager.assignText("`end_keywords\n")]
            else:
                buffers.append(by_name[str(path)])
            buffers.append(manager.assignText(separator))
        return SyntaxTree.fromBuffers(buffers, manager, Bag([options]))

    def separator(self) -> str:
        """What follows each file, so that its `default_nettype none` or its guards do not break the next."""
        guards = module_guards(self.texts, set(map(Path, self.included_as))) - self.defines.keys()
        return "`default_nettype wire\n" + "".join(f"`undef {guard}\n" for guard in sorted(guards))

    def parse_unchanged(self) -> SyntaxTree:
        """As `parse`, but a file that has since appeared earlier in the search gives way to the one read."""
        tree = self.parse()
        for written, found in _included(tree):
            if found not in self.included_as:
                paths = (os.path.join(folder, written) for folder in self.includes)  # noqa: PTH118 (keeps ./)
                read = next(path for path in paths if path in self.included_as)
                texts = {**self.texts, Path(found): f'`include "{read}"\n'}
                return self._replace(texts=texts, included_as=self.included_as | {found}).parse_unchanged()
        return tree


class VerilogParser:
    """Parses a kernel's files. It reads each once, however often it is parsed."""

    def __init__(self, includes: Sequence[Path], defines: Mapping[str, str], is_for_synthesis: bool) -> None:
        self._includes = tuple(includes)
        self._defines = {"SYNTHESIS" if is_for_synthesis else "VERILATOR": "1", **defines}
        self._is_for_synthesis = is_for_synthesis
        self.texts: dict[Path, str] = {}
        """Every source and included file so far."""
        self._included_as: frozenset[str] = frozenset()
        self._plain: frozenset[Path] = frozenset()

    def snapshot(self, files: Sequence[Path]) -> SourceSnapshot:
        """All that is needed to parse these files again."""
        return SourceSnapshot(
            tuple(files), dict(self.texts), self._included_as, self._includes, self._defines, self._plain
        )

    def add_include_folder(self, folder: Path) -> bool:
        """Whether the folder is new. It is searched last."""
        is_new = folder not in self._includes
        self._includes += (folder,) * is_new
        return is_new

    def parse(self, files: Sequence[Path]) -> SyntaxTree:
        """The tree of these files. Raises `UnreadableSourceError` for a syntax error."""
        tree = self._parse_with_includes(files)
        # Many a .v file holds SystemVerilog, so it counts as plain Verilog only if that takes it further.
        while errors := _errors(tree):
            path = _source_of(tree.sourceManager, errors[0])
            if path.suffix.lower() != ".v" or path in self._plain:
                raise _unreadable(tree.sourceManager, errors)
            self._plain |= {path}
            retry = self._parse_with_includes(files)
            if _first_error_line(retry, path) <= _first_error_line(tree, path):
                self._plain -= {path}
                raise _unreadable(tree.sourceManager, errors)
            tree = retry
        return tree

    def _parse_with_includes(self, files: Sequence[Path]) -> SyntaxTree:
        """slang opens included files itself and trips over Latin-1, so it gets our text on a second go."""
        self._read(files)
        while True:
            tree = self.snapshot(files).parse()
            fresh = {found for _, found in _included(tree)} - self._included_as
            if not fresh:
                return tree
            self._read(sorted(map(Path, fresh)))
            self._included_as |= fresh

    def _read(self, files: Sequence[Path]) -> None:
        size_bytes = sum(map(len, self.texts.values()))
        for path in files:
            if path not in self.texts:
                text = _LINT_WAIVERS.sub(_blank, _text_of(path))
                self.texts[path] = _SIMULATION_ONLY.sub(_blank, text) if self._is_for_synthesis else text
                size_bytes += len(self.texts[path])
                check_size(len(self.texts), size_bytes)
        allow_for(size_bytes)


def may_differ_for_synthesis(texts: Iterable[str]) -> bool:
    """Whether synthesis could see other code in these sources than the emulator does."""
    return any(word in text for text in texts for word in ("SYNTHESIS", "VERILATOR", "translate_"))


def _text_of(path: Path) -> str:
    try:
        return read_text(path)
    except KernelError as error:
        unreadable = UnreadableSourceError(str(error))
    unreadable.path = path
    raise unreadable


def _unreadable(manager: SourceManager, errors: list[Diagnostic]) -> UnreadableSourceError:
    """The errors of the first file that has any."""
    path = _source_of(manager, errors[0])
    own = [error for error in errors if _source_of(manager, error) == path]
    unreadable = UnreadableSourceError(described(manager, own))
    unreadable.path = path
    for error in reversed(own):
        if error.code == Diags.CouldNotOpenIncludeFile:
            unreadable.missing_include = str(error.args[0])
        elif error.code == Diags.UnknownDirective:
            unreadable.unknown_macro = str(error.args[0]).lstrip("`")
    return unreadable


def _included(tree: SyntaxTree) -> list[tuple[str, str]]:
    """Each file that was included: its name in the directive, and the path at which slang found it."""
    directives = tree.getIncludeDirectives()
    return [(one.path, tree.sourceManager.getRawFileName(one.buffer.id)) for one in directives if one.buffer]


def _blank(found: re.Match[str]) -> str:
    return "\n" * found[0].count("\n")


def _errors(tree: SyntaxTree) -> list[Diagnostic]:
    """Without those that leave a sound tree, such as all that slang has an option to waive."""
    engine = DiagnosticEngine(tree.sourceManager)
    return [
        found
        for found in tree.diagnostics
        if found.isError() and not engine.getOptionName(found.code)
        if found.code not in (Diags.DirectiveInsideDesignElement, Diags.TypeRefDeclVar)
    ]


def _source_of(manager: SourceManager, error: Diagnostic) -> Path:
    """The listed file that holds the error or includes it."""
    buffer = manager.getFullyExpandedLoc(error.location).buffer
    while parent := manager.getIncludedFrom(buffer):
        buffer = manager.getFullyExpandedLoc(parent).buffer
    return manager.getFullPath(buffer)


def _first_error_line(tree: SyntaxTree, path: Path) -> float:
    manager = tree.sourceManager
    lines = (
        place(manager, error.location)[1] for error in _errors(tree) if _source_of(manager, error) == path
    )
    return next(lines, float("inf"))
