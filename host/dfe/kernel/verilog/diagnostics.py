"""Words slang's complaints as errors that point into the user's source."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from pyslang import Diagnostic, DiagnosticEngine, Diags, SourceLocation, SourceManager

from dfe.errors import KernelError

_MAX_SHOWN = 3
_ADD_FILE = "Add the file that declares it to the sources"
_CURES = {
    Diags.UnknownModule: _ADD_FILE,
    Diags.UnknownInterface: _ADD_FILE,
    Diags.UnknownPackage: _ADD_FILE,
    Diags.UnknownClassOrPackage: _ADD_FILE,
    Diags.CouldNotOpenIncludeFile: "Name its folder in includes= or -I",
    Diags.UnknownDirective: "Give it in defines= or -D, or list the file that defines it first",
}


def place(manager: SourceManager, location: SourceLocation) -> tuple[Path, int]:
    """File and line. What comes from a macro is placed where the macro is used."""
    location = manager.getFullyExpandedLoc(location)
    return manager.getFullPath(location.buffer), manager.getLineNumber(location)


def as_typed(path: Path) -> Path:
    """A file as a message shows it: from the current folder, if it lies there."""
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def report(
    manager: SourceManager, problems: Iterable[Diagnostic], cures: Mapping[str, str] | None = None
) -> None:
    """Raises `KernelError` for `problems`, if there are any. `cures` are by the name that is unknown."""
    if text := described(manager, problems, cures):
        raise KernelError(text)


def described(
    manager: SourceManager, problems: Iterable[Diagnostic], cures: Mapping[str, str] | None = None
) -> str:
    """The first few of `problems`. Later ones mostly follow from those."""
    by_line: dict[tuple[Path, int], Diagnostic] = {}
    for problem in problems:
        by_line.setdefault(place(manager, problem.location), problem)
    shown = list(by_line.values())[:_MAX_SHOWN]
    # Without its include file, the rest of a source is bound to be wrong.
    shown = [problem for problem in by_line.values() if problem.code == Diags.CouldNotOpenIncludeFile][
        :1
    ] or shown
    return "\n".join(_describe(manager, problem, cures or {}) for problem in shown)


def _describe(manager: SourceManager, problem: Diagnostic, cures: Mapping[str, str]) -> str:
    message = " ".join(DiagnosticEngine(manager).formatMessage(problem).split())
    if cure := _CURES.get(problem.code):
        message += f". {cures.get(str(problem.args[0]), cure)}"
    location = manager.getFullyExpandedLoc(problem.location)
    path, line = place(manager, location)
    if not path.is_absolute():  # It is in text of ours, such as the defines.
        return message
    if (named := Path(manager.getFileName(location))) != path and named.suffix.lower() in (".vhd", ".vhdl"):
        return f"{as_typed(named)}:{line}: {message}"  # The Verilog was generated from that.
    source = manager.getSourceText(location.buffer).rstrip("\0").encode()
    start = source.rfind(b"\n", 0, location.offset) + 1
    before = source[start : location.offset].decode(errors="replace")
    after = source[location.offset :].partition(b"\n")[0].decode(errors="replace")
    left = before.expandtabs(4).lstrip()[-80:]
    quoted = f"    {left}{after[:80].rstrip()}\n    {' ' * len(left)}^"
    return f"{as_typed(path)}:{line}:{len(before) + 1}: {message}\n{quoted}"
