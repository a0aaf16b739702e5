"""Spells names, strings and numbers in Verilog, so that text stays text."""

import os
import re
from collections.abc import Callable, Mapping

from pyslang.parsing import TokenKind

MARK = "\0"
"""Stands before and after each identifier of a marked text. No source has one."""
SIMPLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_$]*")
# Without their underscores. A name that matches by chance is escaped needlessly, which changes nothing.
_KEYWORDS = {name.removesuffix("Keyword").lower() for name in TokenKind.__members__ if "Keyword" in name}


def identifier(name: str) -> str:
    """A name as Verilog takes it, which is escaped if need be."""
    if SIMPLE_NAME.fullmatch(name) and name.replace("_", "") not in _KEYWORDS:
        return name
    return f"\\{name} "


def speller(rename: Mapping[str, str]) -> Callable[[str], str]:
    """A function like `identifier` that first replaces the names in `rename`."""
    return lambda name: identifier(rename.get(name, name))


def overrides(parameters: Mapping[str, str]) -> str:
    """What stands in the `#( )` of an instance."""
    return ", ".join(f".{identifier(name)}({text})" for name, text in parameters.items())


def string(text: str) -> str:
    """A string literal."""
    spelled = (
        chr(byte) if 32 <= byte < 127 and byte not in b'"\\`' else f"\\{byte:03o}"
        for byte in os.fsencode(text)
    )
    return f'"{"".join(spelled)}"'


def vector(value: int, width: int) -> str:
    """An unsigned literal of that width."""
    return f"{width}'h{value % (1 << width):x}"


def integer(value: int) -> str:
    """Signed and of at least 32 bits, like a plain decimal number."""
    if abs(value) < 1 << 31:
        return str(value)
    width = value.bit_length() + 1
    return f"{width}'sh{value % (1 << width):x}"


def without_lint(text: str, codes: str) -> str:
    """Verilog that is not the user's own, with these of Verilator's warnings turned off."""
    waivers = "".join(f"// verilator lint_off {code}\n" for code in codes.split())
    return f"// verilator lint_save\n{waivers}{text}// verilator lint_restore\n"
