"""What a VHDL file declares and uses, from a scan of its text. Names are in lower case."""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from dfe.errors import KernelError
from dfe.kernel.verilog.scan import is_named_as_bench
from dfe.kernel.verilog.source_text import MAX_SOURCE_BYTES

_NOT_CODE = re.compile(r"""--[^\r\n]*|/\*.*?(?:\*/|\Z)|"[^"\n]*"|(?<![\w)])'.'""", re.DOTALL)
_UNIT = re.compile(
    r"\b(?:(?P<kind>entity|package\s+body|package|context)\s+(?P<name>\w+)"
    r"|(?P<part>architecture|configuration)\s+(?P<own>\w+)\s+of\s+(?P<of>\w+))\s+is\b"
)
_MODE = re.compile(r"\s*(?:(in|out|inout|buffer|linkage)\b)?")
_BUILT_IN_LIBRARIES = {"ieee", "std"}


class VhdlUnit(NamedTuple):
    """A design unit's header."""

    kind: str
    name: str
    """For an architecture, its entity's."""
    architecture: str
    start: int


class InterfaceItem(NamedTuple):
    """A generic or a port. Its name and texts are as written."""

    name: str
    mode: str
    subtype: str
    default: str
    offset: int


@dataclass(frozen=True, eq=False)
class VhdlFile:
    """A VHDL source."""

    path: Path
    whole: str
    """Each character stands for one byte. The byte order mark that editors on Windows write is blanked."""
    text: str
    """The same with its comments blanked."""
    code: str
    """The same in lower case, with strings and characters blanked too."""

    @functools.cached_property
    def units(self) -> list[VhdlUnit]:
        """In the order of the file."""
        return [
            VhdlUnit(
                " ".join((one["kind"] or one["part"]).split()), one["name"] or one["own"], "", one.start()
            )
            if one["part"] != "architecture"
            else VhdlUnit("architecture", one["of"], one["own"], one.start())
            for one in _UNIT.finditer(self.code)
        ]

    def declared(self, *kinds: str) -> list[str]:
        """The names of its units of these kinds."""
        return [unit.name for unit in self.units if unit.kind in kinds]

    @property
    def libraries(self) -> set[str]:
        """Those that it declares, other than the standard's."""
        clauses = re.findall(r"\blibrary\s+([\w\s,]+);", self.code)
        return {"work", *re.findall(r"\w+", " ".join(clauses))} - _BUILT_IN_LIBRARIES

    @functools.cached_property
    def uses(self) -> list[tuple[str, str, str]]:
        """Library, unit and architecture of each name such as `work.fifo(rtl)`."""
        libraries = self.libraries
        found = re.findall(r"(\bentity\s+)?(?<![\w.])(\w+)\s*\.\s*(\w+)(?:\s*\(\s*(\w+)\s*\))?", self.code)
        named = ((lib, name, own if entity else "") for entity, lib, name, own in found if lib in libraries)
        return [use for use in dict.fromkeys(named) if use[1] != "all"]

    @functools.cached_property
    def components(self) -> list[str]:
        """Those that it instantiates by their simple names."""
        pattern = (
            r":\s*(?:component\s+(\w+)|(?:entity\s+)?(\w+)\s*(?:\(\s*\w+\s*\)\s*)?(?:generic|port)\s+map)"
        )
        return list(dict.fromkeys(one or other for one, other in re.findall(pattern, self.code)))

    @property
    def is_bench(self) -> bool:
        """By its name, or because none of its entities has ports."""
        entities = self.declared("entity")
        is_portless = bool(entities) and not any(self.header(name)[1] for name in entities)
        return is_portless or is_named_as_bench(self.path, has_outputs=" out " in self.code)

    def line_at(self, offset: int) -> int:
        """The line of a character."""
        return self.code.count("\n", 0, offset) + 1

    def header(self, name: str, kind: str = "entity") -> tuple[list[InterfaceItem], list[InterfaceItem]]:
        """The generics and ports of an entity or component."""
        found = re.search(rf"\b{kind}\s+{re.escape(name)}\s+(?:is\b)?(?=\s*(?:generic|port)\s*\()", self.code)
        at, lists = found.end() if found else len(self.code), {}
        while clause := re.compile(r"[\s;]*(generic|port)\s*\(").match(self.code, at):
            spans = list(self._split(clause.end()))
            lists[clause[1]] = [item for start, end in spans for item in self._items(start, end)]
            at = spans[-1][1] + 1
        return lists.get("generic", []), lists.get("port", [])

    def context_of(self, entity: str) -> tuple[int, int]:
        """Where the `library`, `use` and `context` clauses before an entity start and end."""
        end = start = next(one.start for one in self.units if (one.kind, one.name) == ("entity", entity))
        while (last := self.code.rfind(";", 0, start)) >= 0:
            before = self.code.rfind(";", 0, last) + 1
            if not re.fullmatch(r"\W*(library|use|context)\s[^;]*", self.code[before:last]):
                return last + 1, end
            start = before
        return start, end

    def _split(self, start: int) -> Iterator[tuple[int, int]]:
        """The declarations up to the bracket that closes a list."""
        depth = 0
        for mark in re.compile(r"[();]").finditer(self.code, start):
            depth += {"(": 1, ")": -1, ";": 0}[mark[0]]
            if depth < 0 or (depth == 0 and mark[0] == ";"):
                yield start, mark.start()
                start = mark.end()
            if depth < 0:
                return
        yield start, len(self.code)

    def _items(self, start: int, end: int) -> Iterator[InterfaceItem]:
        colon = self.code.find(":", start, end)
        if colon < 0 or re.match(r"\s*(type|package|procedure|function|pure|impure)\b", self.code[start:end]):
            if words := re.findall(r"\w+", self.text[start:end]):
                yield InterfaceItem(words[:2][-1], words[0].lower(), "", "", start)
            return
        mode = _MODE.match(self.code, colon + 1, end)
        assert mode
        assignment = self.code.find(":=", mode.end(), end)
        subtype = self.text[mode.end() : end if assignment < 0 else assignment]
        default = "" if assignment < 0 else self.text[assignment + 2 : end]
        for name in re.compile(r"\\[^\\]*\\|\w+").finditer(self.text, start, colon):
            if name[0].lower() not in ("signal", "constant"):
                texts = (re.sub(r"\s*[\r\n]\s*", " ", text).strip() for text in (subtype, default))
                yield InterfaceItem(name[0], mode[1] or "in", next(texts), next(texts), name.start())


def scan_vhdl(path: Path) -> VhdlFile:
    """A file that cannot be read declares nothing."""
    try:
        is_readable = path.is_file() and path.stat().st_size <= MAX_SOURCE_BYTES
        whole = path.read_bytes().decode("latin-1") if is_readable else ""
    except OSError:
        whole = ""
    whole = whole.replace("\xef\xbb\xbf", "   ", 1)
    text = _NOT_CODE.sub(lambda found: found[0] if found[0][0] in "\"'" else _blank(found), whole)
    code = _NOT_CODE.sub(_blank, whole).encode("latin-1").lower().decode("latin-1")
    return VhdlFile(path, whole, text, code)


def base_type(subtype: str, files: list[VhdlFile]) -> str:
    """The type's name behind any subtypes that these files declare, in lower case."""
    name = type_mark(subtype).lower().rpartition(".")[2]
    for _ in range(64):
        pattern = re.compile(rf"\b(?:subtype|alias)\s+{re.escape(name)}\s+is\s+([^;]+)")
        bases = {type_mark(one).rpartition(".")[2] for file in files for one in pattern.findall(file.code)}
        if len({re.sub("^(unresolved|u)_", "", base) for base in bases}) > 1:
            raise KernelError(f"several files declare a subtype {name}, of different types. Rename one")
        if not bases:
            break
        name = bases.pop()
    return re.sub("^(unresolved|u)_", "", name)


def type_mark(subtype: str) -> str:
    """The name in a subtype such as `unsigned(7 downto 0)`."""
    names = re.findall(r"[\w.]+", re.split(r"(?i)\(|\brange\b", subtype)[0])
    return str(names[-1]) if names else ""


def _blank(found: re.Match[str]) -> str:
    return re.sub(r"[^\n]", " ", found[0])
