"""Turns the caller's values for generics into VHDL expressions, so that text stays text."""

import math
import os
import re
from collections.abc import Mapping

from dfe.errors import KernelError, unknown_name
from dfe.kernel.verilog.parameters import MAX_PARAMETER_BITS, number_or_list
from dfe.kernel.vhdl.scan import InterfaceItem, VhdlFile, base_type, type_mark

INTEGERS = ("integer", "natural", "positive")
_BITS = ("std_logic", "std_ulogic", "bit")
_VECTORS = ("std_logic_vector", "std_ulogic_vector", "unsigned", "signed", "bit_vector")
_ELEMENTS = {"integer_vector": "integer", "real_vector": "real", "boolean_vector": "boolean"}
_NAME = re.compile(r"[A-Za-z](_?[A-Za-z0-9])*")
_DIGITS = re.compile(r'(?i)(?:0?(?P<base>[box])"?)?(?P<digits>[0-9a-f_]+)"?')
_DIGIT_BITS = {"b": 1, "o": 3, "x": 4}
_MAX_INTEGER = (1 << 31) - 1


class GenericValues:
    """The expression of each generic that is set, and conditions that GHDL is to check."""

    def __init__(
        self, generics: list[InterfaceItem], given: Mapping[str, object], files: list[VhdlFile]
    ) -> None:
        self._files = files
        self.expressions: dict[str, str] = {}
        self.checks: list[tuple[str, str]] = []
        """A VHDL condition, and what to say if it is false."""
        self.values: dict[str, int | str | float] = {one.name: _shown(one.default) for one in generics}
        by_name = {one.name.lower(): one for one in generics}
        for name, value in given.items():
            if not (generic := by_name.get(str(name).lower())):
                raise KernelError(unknown_name("parameter", str(name), self.values))
            value = value.tolist() if hasattr(value, "tolist") else value
            self.expressions[generic.name] = self._expression(generic.name, generic.subtype, value)
            self.values[generic.name] = value if isinstance(value, int | float) else _shown(str(value))
        for generic in generics:
            if not generic.subtype:
                raise KernelError(
                    f"generic {generic.name} is a {generic.mode}. Set it in an entity of your own"
                )
            if not generic.default and generic.name not in self.expressions:
                raise KernelError(
                    f"generic {generic.name} has no default. Give it with parameters= or --param"
                )

    def _expression(self, name: str, subtype: str, value: object) -> str:
        what, kind = f"generic {name}", base_type(subtype, self._files)
        if kind == "string":
            return _string(what, value)
        if kind in _VECTORS:
            return self._vector(name, subtype, kind, value)
        if kind == "time" and re.fullmatch(r"\d+(\.\d+)? *([fpnum]s|sec)", str(value)):
            return re.sub(r"([a-z]+)", r" \1", str(value))
        if (
            isinstance(value, str)
            and _NAME.fullmatch(value)
            and kind not in (*INTEGERS, *_BITS, "boolean", "real")
        ):
            return value  # A value of an enumeration, or a package's constant.
        plain = number_or_list(what, value.strip("'") if isinstance(value, str) else value)
        if isinstance(plain, list) and (members := self._members(kind, len(plain))):
            items = [self._expression(f"{name}({n})", one, plain[n]) for n, one in enumerate(members[1])]
            return f"({', '.join(f'{key} => {item}' for key, item in zip(members[0], items, strict=True))})"
        if not isinstance(plain, int | float) or not math.isfinite(float(min(max(plain, -1e308), 1e308))):
            raise KernelError(f"{what} is of type {type_mark(subtype)}, so it cannot be {value!r:.40}")
        if kind == "real":
            return f"{float(plain):.17e}"
        if kind in (*_BITS, "boolean"):
            if plain not in (0, 1):
                raise KernelError(f"{what} takes 0, 1, true or false, not {value!r:.40}")
            return f"'{int(plain)}'" if kind in _BITS else str(bool(plain)).lower()
        if not -_MAX_INTEGER <= plain <= _MAX_INTEGER or plain != int(plain):
            raise KernelError(f"{what} takes a whole number of at most 31 bits and a sign, not {value!r:.40}")
        return str(int(plain))

    def _members(self, kind: str, count: int) -> tuple[list[str], list[str]] | None:
        """The choices and subtypes of an aggregate of that many values, for an array or a record."""
        code = " ".join(file.code for file in self._files if kind in file.code)
        if record := re.search(rf"(?s)\btype\s+{kind}\s+is\s+record\b(.*?)\bend\s+record", code):
            declarations = re.findall(r"([\w\s,]+):([^;]+);", record[1])
            fields = [(name, one) for names, one in declarations for name in re.findall(r"\w+", names)]
            return (
                ([name for name, _ in fields], [one for _, one in fields]) if len(fields) == count else None
            )
        array = re.search(rf"\btype\s+{kind}\s+is\s+array\s*\(([^;]*?)\)\s*of\s+([^;]+)", code)
        if not count or not (array or kind in _ELEMENTS):
            return None
        low = (
            f"{kind}'low"
            if array and "<>" not in array[1]
            else "1"
            if array and "positive" in array[1]
            else "0"
        )
        return [f"{low} + {n}" for n in range(count)], [array[2] if array else _ELEMENTS[kind]] * count

    def _vector(self, name: str, subtype: str, kind: str, value: object) -> str:
        what, mark, length = f"generic {name}", type_mark(subtype), self._length(subtype)
        digits = (
            _DIGITS.fullmatch(value.strip('"') if value[:1] == '"' else value)
            if isinstance(value, str)
            else None
        )
        is_bare_bits = bool(digits and not digits["base"] and set(digits["digits"]) <= set("01_"))
        if digits and is_bare_bits and length and len(digits["digits"]) > 1:
            raise KernelError(
                f"{what}: {value} may be bits or a decimal number. Write 0b{digits['digits']}, or 0x…"
            )
        width = None
        if digits and (digits["base"] or is_bare_bits):
            digit_bits, text = _DIGIT_BITS[(digits["base"] or "b").lower()], digits["digits"].replace("_", "")
            if not text or max(int(digit, 16) for digit in text) >> digit_bits:
                raise KernelError(f"{what} takes a number, such as 16, 0x10 or 0b101, not {value!r:.40}")
            number, width = int(text, 1 << digit_bits), digit_bits * len(text)
        else:
            plain = number_or_list(what, value)
            if not isinstance(plain, int):
                raise KernelError(f"{what} takes a whole number, not {value!r:.40}")
            number, width = int(plain), getattr(plain, "width", None)
        if max(number.bit_length(), width or 0) >= MAX_PARAMETER_BITS:
            raise KernelError(f"{what} has over {MAX_PARAMETER_BITS} bits. Put large tables in a package")
        if not length:
            if width is None:
                raise KernelError(f'{what} takes its width from its value. Give it as text, such as "0x1021"')
            return f'"{number % (1 << width):0{width}b}"'
        needed = (~number if number < 0 else number).bit_length() + (
            number < 0 or (kind == "signed" and not width)
        )
        self.checks.append((f"{length} >= {needed}", f"{what} has too few bits for {number:#x}"[:200]))
        package, sign = f"ieee.numeric_{'bit' if kind == 'bit_vector' else 'std'}", "un" * (number >= 0)
        bits = f"{number % (1 << needed + 1):0{needed + 1}b}"
        return f'{mark}({package}.resize({package}.{sign}signed\'("{bits}"), {length}))'

    def _length(self, subtype: str) -> str | None:
        """An expression for a vector's length, unless its subtype leaves that open."""
        inner = subtype.partition("(")[2].rpartition(")")[0]
        if bounds := re.fullmatch(r"(?is)(.*)\b(downto|to)\b(.*)", inner):
            high, low = (bounds[1], bounds[3]) if bounds[2].lower() == "downto" else (bounds[3], bounds[1])
            return f"(({high}) - ({low}) + 1)"
        if inner:
            return re.sub(r"(?i)'(reverse_)?range", "'length", inner)
        mark = type_mark(subtype)
        return (
            None
            if re.sub("^(unresolved|u)_", "", mark.lower().rpartition(".")[2]) in _VECTORS
            else f"{mark}'length"
        )


def _string(what: str, value: object) -> str:
    if not isinstance(value, str | os.PathLike):
        raise KernelError(f"{what} takes text, not {value!r:.40}")
    content = os.fsencode(value)
    if 8 * len(content) > MAX_PARAMETER_BITS:
        raise KernelError(f"{what} has over {MAX_PARAMETER_BITS // 8} characters. Put it in a package")
    spelled = (
        chr(byte) * (1 + (byte == ord('"'))) if 32 <= byte < 127 else f'" & character\'val({byte}) & "'
        for byte in content
    )
    return f'"{"".join(spelled)}"'


def _shown(text: str) -> int | str:
    return int(text) if re.fullmatch(r"-?\d{1,18}", text) else text.strip('"')
