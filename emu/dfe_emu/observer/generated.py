"""Reads the C++ that Verilator writes: a model's variables, and the statements that assign them.

A variable is named as a member of the model's state, such as `TOP.clk`. A local of a function is `L7_name`.
"""

import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

TRIGGERS = "TRIGGERS"
"""Stands for all the vectors in which a model notes the edges that have come."""
MEMBER = re.compile(r"\bTOP\w*\.\w+")
NAME = re.compile(rf"{MEMBER.pattern}|\bL\d+_\w+|\b{TRIGGERS}\b")

_INSTANCE = re.compile(r"^ +(Vmodel\w+) +(TOP\w*);", re.MULTILINE)
_CELL = re.compile(r"^ +(TOP\w*\.\w+) = &(TOP\w*);", re.MULTILINE)
_DECLARATION = re.compile(r"^ +(?!static |return |const )(\w[^\n(=;]*[^\n(=;*]) (\w+);", re.MULTILINE)
_PORT = re.compile(r"^ +VL_(?:IN|OUT|INOUT)\w*\((\w+),(\d+),(\d+)", re.MULTILINE)
_BITS = re.compile(r"[CSIQ]Data/\*(\d+):(\d+)\*/")
_FUNCTION = re.compile(r"^\w[^\n(]* (Vmodel\w+)\([^\n]*\) \{\n", re.MULTILINE)
_NOISE = re.compile(r"""("(?:[^"\\\n]|\\.)*"s?|'(?:[^'\\\n]|\\.)')|//[^\n]*|/\*.*?\*/""")
_DEBUG = re.compile(r"^#ifdef VL_DEBUG\n.*?^#endif", re.MULTILINE | re.DOTALL)
_LINE_END = re.compile(r"(?<=[;{}]) *\n")
_LOCAL = re.compile(r"(?!return |goto )[\w:]+(?:<.*>)? ([A-Za-z_]\w*);")
_CALL = re.compile(r"(Vmodel\w+)\(\(?&?(vlSelf|TOP\w*)\)?\);")
_BRANCH = re.compile(r"(\} else )?if \((.*)\) \{")
_TRIGGER_VECTOR = re.compile(r"TOP\.__V\w+Triggered(?:Acc)?(?:\.\w+)?")
_ARRAY_TRIGGER = re.compile(rf"(TOP\w*\.__Vtrigprevexpr\w+)\.(neq|assign)\(({MEMBER.pattern})\)")
"""How a model sees that an array has changed, where logic both reads and drives that."""
_EACH_CYCLE = re.compile(r"Vmodel___024root___eval_(?:triggers\w*__)?(?:sample|ico|act|inact|nba|obs|react)")
_SETTLING = re.compile(r"Vmodel___024root___eval_stl")
_PREAMBLE = ("TEXT", "VL_DEBUG_IF", "Vmodel__Syms*", "auto& ", "(void)", "VL_ATTR_UNUSED", "return")


class UnknownCppError(Exception):
    """The C++ has a form that this module does not know."""


class BranchCondition(NamedTuple):
    """A test that decides whether a statement runs."""

    test: str
    outcome: bool | None
    """What the test must give, or None if it is a loop's or a jump's, whose effect is less simple."""
    position: int


@dataclass
class CppStatement:
    """One statement of a model, with the tests that decide whether it runs."""

    text: str
    guards: tuple[BranchCondition, ...]
    function: int
    position: int
    """Rises through the statements and tests of all functions, in the order that they run."""


@dataclass
class _CppBlock:
    """A block of statements that is still being read."""

    guards: tuple[BranchCondition, ...]
    first: int
    """The index of its first statement."""
    is_loop: bool = False
    exits: list[BranchCondition] = field(default_factory=list)
    """Tests of the jumps that lead to its end."""


class GeneratedModel:
    """The C++ that Verilator left in a folder, as variables and statements."""

    def __init__(self, folder: Path) -> None:
        def read(path: Path) -> str:
            return path.read_text(encoding="latin-1")

        self.text = "".join(map(read, sorted(folder.glob("Vmodel*.cpp"))))
        self.bits: dict[str, int | None] = {}
        """Every variable, with its width if it is a number of up to 64 bits."""
        for kind, instance in _INSTANCE.findall(read(folder / "Vmodel__Syms.h")):
            members = (
                read(folder / f"{kind}.h").partition("// INTERNAL VARIABLES")[0].rpartition("\nclass ")[2]
            )
            for declared, name in _DECLARATION.findall(members):
                bits = _BITS.fullmatch(declared)
                self.bits[f"{instance}.{name}"] = abs(int(bits[1]) - int(bits[2])) + 1 if bits else None
            for name, high, low in _PORT.findall(members):
                width = int(high) - int(low) + 1
                self.bits[f"{instance}.{name}"] = width if width <= 64 else None
        self._cells = dict(_CELL.findall(self.text))
        self._bodies = {match[1]: match.end() for match in _FUNCTION.finditer(self.text)}
        self._positions = itertools.count()

    def defines(self, function: str) -> bool:
        return function in self._bodies

    def each_cycle(self) -> list[CppStatement]:
        """All that an edge of a clock can run."""
        return self._run(_EACH_CYCLE)

    def settling(self) -> list[CppStatement]:
        """All the combinational logic."""
        return self._run(_SETTLING)

    def _run(self, entries: re.Pattern[str]) -> list[CppStatement]:
        statements: list[CppStatement] = []
        for function in filter(entries.fullmatch, self._bodies):
            self._walk(function, "TOP", (), statements)
        return statements

    def _walk(
        self, function: str, instance: str, guards: tuple[BranchCondition, ...], found: list[CppStatement]
    ) -> None:
        """Adds a function's statements, with those of the functions that it calls."""
        number = next(self._positions)
        blocks = [_CppBlock(guards, len(found))]
        jumps: dict[str, list[BranchCondition]] = {}
        for line in self._lines(function, instance, number):
            position, block = next(self._positions), blocks[-1]
            if line.startswith("}"):
                if len(blocks) == 1:
                    raise UnknownCppError(line)
                if line.startswith("} while "):
                    block.exits.append(BranchCondition(line.removeprefix("} while ")[:-1], None, position))
                blocks.pop()
                for statement in found[block.first :] if block.exits else ():
                    statement.guards += tuple(block.exits)
            if line.endswith("{"):
                blocks.append(_opened(line, block, position, len(found)))
            elif line.startswith(("goto ", "break;", "continue;")):
                if line.startswith("goto "):
                    exits = jumps.setdefault(line[5:-1], [])
                else:
                    exits = next(outer for outer in reversed(blocks) if outer.is_loop).exits
                exits += [guard._replace(outcome=None) for guard in block.guards]
            elif line.startswith("__Vlabel"):
                for statement in found[block.first :]:
                    statement.guards += tuple(jumps.get(line.partition(":")[0], ()))
            elif (call := _CALL.fullmatch(line)) and self.defines(call[1]):
                self._walk(call[1], instance if call[2] == "vlSelf" else call[2], block.guards, found)
            elif not line.startswith("}"):
                found.append(CppStatement(line, block.guards, number, position))
        if len(blocks) > 1:
            raise UnknownCppError(function)

    def _lines(self, function: str, instance: str, number: int) -> Iterator[str]:
        """A function's statements and the heads of its blocks, with every variable under its full name."""
        start = self._bodies[function]
        text = _DEBUG.sub("", self.text[start : self.text.index("\n}\n", start - 1) + 1])
        text = _NOISE.sub(lambda match: "TEXT" if match[1] else "", text)
        text = text.replace("vlSelfRef.", f"{instance}.").replace("vlSelf->", f"{instance}.")
        # A change of the model's pins only runs combinational logic, which depends on nothing by that.
        text = _TRIGGER_VECTOR.sub(lambda match: "TEXT" if "__Vico" in match[0] else TRIGGERS, text)
        text = text.replace("vlSymsp->", "")
        for _ in self._cells:
            resolved = re.sub(rf"({MEMBER.pattern})\s*->", self._through_cell, text)
            if resolved == text:
                break
            text = resolved
        text = _ARRAY_TRIGGER.sub(_without_method, text)
        lines = list(_whole_statements(_LINE_END.split(text)))
        declared = {line: match[1] for line in lines if (match := _LOCAL.fullmatch(line))}
        local = set(declared.values())

        def qualified(word: re.Match[str]) -> str:
            return f"L{number}_{word[0]}" if word[0] in local else word[0]

        kept = "\n".join(line for line in lines if line not in declared and not line.startswith(_PREAMBLE))
        return filter(None, re.sub(r"(?<![\w.])(?!TOP|IData)[A-Za-z_]\w*", qualified, kept).split("\n"))

    def _through_cell(self, match: re.Match[str]) -> str:
        return f"{self._cells[match[1]]}." if match[1] in self._cells else match[0]


def _without_method(call: re.Match[str]) -> str:
    """The same in a form that is known to touch nothing else, as a method in general is not."""
    earlier, method, array = call.groups()
    return f"{earlier} = {array}" if method == "assign" else f"VL_NEQ_UNPACKED({earlier}, {array})"


def _whole_statements(lines: Iterable[str]) -> Iterator[str]:
    """Joins the lines of a statement that has others inside it, in a lambda."""
    words: list[str] = []
    depth = 0
    for line in lines:
        words += line.split()
        depth += line.count("(") - line.count(")")
        if not depth:
            yield " ".join(words)
            words = []
    if depth:
        raise UnknownCppError("a bracket is not closed")


def _opened(line: str, latest: _CppBlock, position: int, first: int) -> _CppBlock:
    """The block that a line opens. `latest` is the one around it, or the one that its `else` ends."""
    guards = latest.guards
    if line.startswith("} else "):
        guards = (*guards[:-1], guards[-1]._replace(outcome=False))
    if branch := _BRANCH.fullmatch(line):
        return _CppBlock((*guards, BranchCondition(branch[2], True, position)), first)
    if line.startswith("while "):
        return _CppBlock((*guards, BranchCondition(line[6:-2], None, position)), first, is_loop=True)
    if line.startswith(("do {", "for (int __Vi")):
        return _CppBlock(guards, first, is_loop=True)
    if line in ("{", "} else {"):
        return _CppBlock(guards, first)
    raise UnknownCppError(line)
