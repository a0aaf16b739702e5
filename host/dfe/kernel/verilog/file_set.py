"""The files of one reading of a kernel: those that were listed or found, less those that do not parse."""

import re
from collections.abc import Iterable
from pathlib import Path

from pyslang.syntax import SyntaxTree

from dfe.errors import KernelError
from dfe.kernel.verilog.filelist import SourceListing
from dfe.kernel.verilog.parse import SourceSnapshot, UnreadableSourceError, VerilogParser
from dfe.kernel.verilog.scan import ScannedFile, ordered, scan
from dfe.kernel.verilog.search import SourceSearch

_DECLARING_WORDS = {"bind", "function", "import", "localparam", "parameter", "task", "typedef"}


class SourceFileSet:
    """Parses a kernel's files, finding missing headers on the way and setting faulty files aside."""

    def __init__(self, listing: SourceListing, search: SourceSearch, is_for_synthesis: bool) -> None:
        self._search = search
        self._listed = list(dict.fromkeys(listing.files + listing.libraries))
        self._listed = [path for path in self._listed if path not in listing.vhdl]
        self._before: list[Path] = []
        """Found files of packages and macros."""
        self._after: list[Path] = []
        self._faults: dict[Path, tuple[ScannedFile, str]] = {}
        includes = [*listing.includes, *search.folders, Path.cwd()]
        self._parser = VerilogParser(includes, listing.defines, is_for_synthesis)

    def add(self, packages: Iterable[Path], others: Iterable[Path]) -> bool:
        """Whether any of these files is new."""
        known = {*self._listed, *self._before, *self._after, *self._parser.texts}
        before = [path for path in dict.fromkeys(packages) if path not in known]
        after = [path for path in dict.fromkeys(others) if path not in known and path not in before]
        if before:
            self._before = ordered(map(scan, before + self._before))
        self._after += after
        return bool(before or after)

    def parse(self) -> SyntaxTree:
        """The tree of the files that parse."""
        while True:
            try:
                return self._parser.parse(self._files())
            except UnreadableSourceError as error:
                refusal = None if self._find_missing(error) else self._set_aside(error)
            if refusal:
                raise KernelError(refusal)

    def snapshot(self) -> SourceSnapshot:
        """All that is needed to parse them again."""
        return self._parser.snapshot(self._files())

    def first_fault(self) -> str | None:
        """The error of the first file that was set aside."""
        return next((message for _, message in self._faults.values()), None)

    def fault_of(self, name: str) -> str | None:
        """The error of a file that declares `name` and was set aside."""
        faults = self._faults.values()
        return next((text for file, text in faults if name in (file.units or [file.path.stem])), None)

    def check_unneeded(self, needed: set[str], top: str, possible_tops: set[str] | None) -> None:
        """Raises the error of a file that was set aside, unless the design is the same without it.

        `possible_tops` is None if the user chose the top, and else has the names of what the user listed.
        """
        if not self._faults:
            return
        codes = [scan(path, text) for path, text in self._parser.texts.items() if path not in self._faults]
        mentioned = frozenset().union(*(file.words - file.macros for file in codes))
        for file, message in self._faults.values():
            has_macro = not mentioned.isdisjoint(file.macros)
            is_rival = not needed.isdisjoint(file.units)
            may_be_top = (
                possible_tops is not None
                and file.path in self._listed
                and (not file.units or not mentioned.issuperset(file.modules))
                and (top not in possible_tops or top in file.words or file.path.stem in possible_tops)
            )
            if has_macro or (not file.is_bench and is_rival):
                raise KernelError(message)
            if may_be_top and not file.is_bench:
                raise KernelError(f"{message}\nIf the kernel does not need that file, choose top= or --top")

    def _files(self) -> list[Path]:
        lead = 0
        while self._before and lead < len(self._listed) and not scan(self._listed[lead]).units:
            lead += 1  # A found package may use the listed macros.
        macros = [path for path in self._before if not scan(path).units]
        packages = [path for path in self._before if path not in macros]
        files = [*macros, *self._listed[:lead], *packages, *self._listed[lead:], *self._after]
        return [path for path in files if path not in self._faults]

    def _find_missing(self, error: UnreadableSourceError) -> bool:
        if error.missing_include:
            folder = self._search.include_folder(error.missing_include)
            return bool(folder and self._parser.add_include_folder(folder))
        path = error.unknown_macro and self._search.macro_file(error.unknown_macro)
        return bool(path and self.add([path], []))

    def _set_aside(self, error: UnreadableSourceError) -> str | None:
        """Returns the error's text if the kernel cannot do without the file."""
        files, message = self._files(), str(error)
        if cure := self._search.cures.get(error.missing_include or error.unknown_macro or ""):
            message += f"\n{cure}"
        # A module that never ends runs on into the next files, and the error is found there.
        earlier = files[: files.index(error.path)] if error.path in files else files
        unclosed = (path for path in earlier if _is_unclosed(self._parser.texts.get(path, "")))
        path = next(unclosed, error.path)
        if path != error.path and (own := self._own_error(path)):
            message = own
        else:
            path = error.path
        file = scan(path)
        may_declare = not file.code or (not file.units and file.words & _DECLARING_WORDS)
        if len(files) == 1 or path not in files or may_declare:
            return message
        self._faults[path] = file, message
        return None

    def _own_error(self, path: Path) -> str | None:
        """The error in the files up to this one."""
        files = self._files()
        try:
            self._parser.parse(files[: files.index(path) + 1])
        except UnreadableSourceError as error:
            return str(error)
        return None


def _is_unclosed(text: str) -> bool:
    code = scan(Path(), text).code
    pairs = ((r"\bmodule\b", r"\bendmodule\b"), (r"\bpackage\b", r"\bendpackage\b"), ("`ifn?def", "`endif"))
    return any(len(re.findall(begin, code)) > len(re.findall(end, code)) for begin, end in pairs)
