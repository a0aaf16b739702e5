"""Refuses what GHDL's synthesis gets wrong and nothing here can repair."""

import re
from collections.abc import Iterable
from pathlib import Path

from dfe.errors import KernelError
from dfe.kernel.verilog.diagnostics import as_typed
from dfe.kernel.vhdl.scan import VhdlFile

_PROCESS = re.compile(r"(?s)\bprocess\b(?!\s*\w*\s*;)(.*?)\bend\s+process\b")
_VARIABLES = re.compile(r"\bvariable\s([\w\s,]+):")
_INDEX = r"\s*\((?:[^();]|\((?:[^();]|\((?:[^();]|\([^();]*\))*\))*\))*\)"


def refuse_miscompiled(
    verilog: str, warnings: Iterable[tuple[Path, int, str]], files: list[VhdlFile]
) -> None:
    """`verilog` and `warnings` are what GHDL made of these files."""
    by_path = {file.path: file for file in files}
    for path, line, message in warnings:
        if "choice with meta-value" in message and path in by_path and _is_matching(by_path[path], line):
            raise KernelError(
                f"{as_typed(path)}:{line}: this GHDL drops a choice with '-' from a case? or select?. "
                "Write it with if and ?=, or install GHDL 6"
            )
    for module in re.split(r"(?m)^module ", verilog):
        for memory in re.findall(r"(?m)^  reg (?:\[\d+:0\] )?(\w+)\[\d+:0\] ?; // memory", module):
            unregistered = len(re.findall(rf"(?m)^  assign \w+ = {memory}\[", module))
            for file in (file for file in files if unregistered and f"{file.path}:" in module):
                # A process's variable has the process's name before its own.
                for name in set(re.findall(r"\w+", " ".join(_VARIABLES.findall(file.code)))):
                    if f"_{memory.lower()}".endswith(f"_{name}"):
                        _refuse_stale_read(file, name, unregistered)


def _is_matching(file: VhdlFile, line: int) -> bool:
    """Whether that line may be in a `case?` or a `select?`."""
    statements = re.finditer(
        r"(?s)\bcase\s*\?(?!\s*\w*\s*;).*?\bend\s+case\s*\?|\bselect\s*\?[^;]*", file.code
    )
    return any(file.line_at(one.start()) <= line <= file.line_at(one.end()) for one in statements)


def _refuse_stale_read(file: VhdlFile, name: str, unregistered: int) -> None:
    """A variable has its new word at once. A RAM's port with no register still gives the old one."""
    selected = rf"(?:{_INDEX}|\.\w+)+"
    write = re.compile(rf"(?<![\w.]){name}{selected}\s*:=[^;]*")
    read = re.compile(rf"(?<![\w.]){name}(?=\s*\()(?!{selected}\s*:=)")
    registered = re.compile(rf"<=\s*{name}{_INDEX}\s*;")
    for process in _PROCESS.finditer(file.code):
        start, end = process.start(), file.code.rfind("end if", *process.span())
        if (first := write.search(file.code, start, end)) and (
            later := read.search(file.code, first.end(), end)
        ):
            # Some reads rightly have no register: those elsewhere, and those that come before and feed logic.
            others = len(read.findall(file.code)) - len(read.findall(file.code, first.end(), end))
            if unregistered > others - len(registered.findall(file.code, start, first.end())):
                raise KernelError(
                    f"{as_typed(file.path)}:{file.line_at(later.start())}: GHDL's RAM would miss the write "
                    f"to {name} before this read. Assign the word straight to a signal, or make {name} a "
                    "signal and compare the addresses"
                )
