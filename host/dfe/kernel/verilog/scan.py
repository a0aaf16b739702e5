"""What a Verilog file declares and uses, from a scan of its text, which need not parse."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from dfe.kernel.verilog.source_text import lenient_text

_NOT_CODE = re.compile(r'//[^\n]*|/\*.*?(?:\*/|\Z)|("(?:\\.|[^"\\\n])*")', re.DOTALL)
_UNIT = re.compile(
    r"\b(?:macro)?(module|interface|package|primitive|program)\s+(?:automatic\s+|static\s+)?\\?([\w$]+)"
    r"\s*(?=[(#;`]|import\b|\Z)"
)
_PORTLESS = re.compile(r"\b(?:module|program)\s+(\w+)\s*(?:\(\s*\)\s*)?;")
_BENCH_FOLDERS = {"bench", "sim", "tb", "test", "testbench", "tests"}


class ScannedFile(NamedTuple):
    """The names that a source declares and uses."""

    path: Path
    code: str
    """Its text without comments."""
    units: dict[str, str]
    """The keyword of each of its modules, packages and the like, by name."""
    macros: frozenset[str]
    words: frozenset[str]
    includes: frozenset[str]
    is_bench: bool

    @property
    def modules(self) -> list[str]:
        """The names of its modules."""
        return [name for name, kind in self.units.items() if kind == "module"]

    @property
    def provides(self) -> frozenset[str]:
        """Its packages and macros, which must be read before their use."""
        return self.macros.union(name for name, kind in self.units.items() if kind == "package")

    def declaration(self, name: str) -> list[str]:
        """The tokens of one of its units, which layout and comments do not change."""
        start = next((found.start() for found in _UNIT.finditer(self.code) if found[2] == name), 0)
        end = re.compile(rf"\bend{self.units.get(name, 'of file')}\b").search(self.code, start)
        # A macro of the file may make the same tokens mean something else.
        directives = re.findall(r"`(?:define|include)\b[^\n]*", self.code[:start])
        return tokens(" ".join([*directives, self.code[start : end and end.start()]]))


def scan(path: Path, text: str | None = None) -> ScannedFile:
    """A file that cannot be read declares nothing."""
    code = _NOT_CODE.sub(lambda found: found[1] or " ", lenient_text(path) if text is None else text)
    bare = _NOT_CODE.sub(" ", code)
    units = {name: kind for kind, name in _UNIT.findall(bare)}
    return ScannedFile(
        path,
        code,
        units,
        macros=frozenset(re.findall(r"`define\s+(\w+)", bare)),
        words=frozenset(re.findall(r"[\w$]+", bare)),
        includes=frozenset(Path(name).name for name in re.findall(r'`include\s*"([^"]+)"', code)),
        is_bench=is_named_as_bench(path, has_outputs="output" in bare)
        or (bool(units) and units.keys() == set(_PORTLESS.findall(bare))),
    )


def module_guards(texts: Mapping[Path, str], headers: set[Path]) -> set[str]:
    """The guards of headers that are included only within modules, each of which needs what they declare.

    Most synthesis tools read each file on its own, so that a guard lasts only for one.
    """
    found = ((path, re.search(r"`ifndef\s+(\w+)\s+`define\s+\1\b", texts[path])) for path in headers)
    guards = {path.name: guard[1] for path, guard in found if guard}
    for path, text in texts.items() if guards else ():
        if "`include" in text:
            outside = re.sub(r"(?s)\bmodule\b.*?(\bendmodule\b|$)", " ", scan(path, text).code)
            guards = {name: guard for name, guard in guards.items() if f'{name}"' not in outside}
    # One that another file names is a setting.
    return {guard for guard in guards.values() if sum(guard in text for text in texts.values()) == 1}


def tokens(code: str) -> list[str]:
    """Words, strings and runs of operators, to compare code by."""
    return re.findall(r"""[\w$']+|"[^"\n]*"|[-+*/&|^~<>=!%]+|\S""", code)


def is_named_as_bench(path: Path, *, has_outputs: bool) -> bool:
    """Whether a file's name makes it a test bench."""
    words = set(path.stem.lower().split("_"))
    return bool(words & {"tb", "testbench"}) or ("test" in words and not has_outputs)


def is_among_benches(path: Path, root: Path) -> bool:
    """Whether a file lies in a folder of tests below `root`."""
    below = path.parent.relative_to(root).parts if path.is_relative_to(root) else ()
    return not _BENCH_FOLDERS.isdisjoint(map(str.lower, below))


def ordered(files: Iterable[ScannedFile]) -> list[Path]:
    """Files of macros and declarations first, and every file after those whose packages or macros it uses."""
    waiting = sorted(files, key=lambda file: bool(file.units))
    provides = {file.path: file.provides for file in waiting}
    order = []
    while waiting:
        unread = frozenset().union(*(provides[file.path] for file in waiting))
        ready = (file for file in waiting if (unread & file.words) <= provides[file.path])
        file = next(ready, waiting[0])
        waiting.remove(file)
        order.append(file.path)
    return order
