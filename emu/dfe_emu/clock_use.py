"""Tells, from the C++ that Verilator has written, whether a kernel uses its clock as more than a clock."""

import re
from collections.abc import Iterator
from pathlib import Path

_FUNCTION = re.compile(r"^\w+ (Vmodel\w+)\(.*\) \{$", re.MULTILINE)
_CLOCK_READ = re.compile(r"(?<!_gate__DOT__)clock_gate__DOT__level\b(?!\s+= )")


def has_logic_on_pins(folder: Path) -> bool:
    """Whether any logic that is no register reads an input of the top module."""
    return any(re.search(r"_ico_(?:sequent|comb)", text) for text in _texts(folder))


def reads_kernel_clock(folder: Path) -> bool:
    """Whether any logic reads the level of the clock that a slot gives its kernel."""
    for text in _texts(folder):
        _, *parts = _FUNCTION.split(text)
        for name, body in zip(parts[::2], parts[1::2], strict=True):
            if re.search(r"_(?:ico|nba)", name) and _CLOCK_READ.search(body):
                return True
    return False


def _texts(folder: Path) -> Iterator[str]:
    """The files of what runs in each cycle."""
    paths = (path for path in folder.glob("Vmodel*.cpp") if not path.stem.endswith("__Slow"))
    return (path.read_text(encoding="latin-1") for path in paths)
