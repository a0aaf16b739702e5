"""Turns the caller's parameter values into Verilog literals that fit."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

from pyslang import SVInt
from pyslang.ast import SymbolKind
from pyslang.syntax import SyntaxKind

from dfe.errors import KernelError, unknown_name
from dfe.kernel import literals
from dfe.kernel.verilog.design import ParsedDesign
from dfe.kernel.verilog.elaborate import Elaboration
from dfe.kernel.verilog.packed_parameters import meant_counts
from dfe.kernel.verilog.text_parameters import is_meant_as_text
from dfe.kernel.verilog.type_parameters import type_text

MAX_PARAMETER_BITS = 1 << 16
"""The widest literal that Verilator reads."""

_BASED = re.compile(r"(-?)(\d{0,5})'(s?)([bodh])([0-9a-f_]+)", re.IGNORECASE)
_BASES = {"b": 2, "o": 8, "d": 10, "h": 16}


class _SizedLiteral(int):
    """A number that was written with a size, such as 8'hFF: a pattern of bits."""

    width: int
    signed: bool


def override(design: ParsedDesign, values: Mapping[str, object]) -> dict[str, str]:
    """The literal for each value, in the order of declaration."""
    if not values:
        return {}
    defaults = Elaboration(design, {})
    declared = {symbol.name: symbol for symbol in defaults.body.parameters}
    for name in values:
        _check_settable(name, declared, defaults.body)
    texts = {
        name: type_text(f"parameter {name}", _plain(values[name]), design)
        for name in values
        if declared[name].kind == SymbolKind.TypeParameter
    }
    # A parameter's width may depend on others, so those with no dimensions are settled first.
    for name in sorted(
        (name for name in declared if name in values and name not in texts),
        key=lambda name: _is_sized(declared[name]),
    ):
        current = Elaboration(design, texts) if texts and _is_sized(declared[name]) else defaults
        symbol = declared[name]
        kind = None if _is_untyped(symbol) else current.body.find(name).type
        is_text = _is_text(symbol) or is_meant_as_text(symbol, values[name], design)
        texts[name] = _literal(f"parameter {name}", values[name], kind, is_text)
        if kind is not None and kind.isIntegral and not texts[name].startswith('"'):
            _check_count(values[name], current.body.find(name), current.body)
    return {name: texts[name] for name in declared if name in texts}


def elaborated(elaboration: Elaboration, texts: Mapping[str, str]) -> dict[str, int | str | float]:
    """Every parameter that can be set. One that is no number or string is given as Verilog text."""
    values: dict[str, int | str | float] = {}
    for symbol in elaboration.body.parameters:
        if symbol.isLocalParam:
            continue
        if symbol.kind == SymbolKind.TypeParameter:
            values[symbol.name] = str(symbol.targetType.type)
        elif texts[symbol.name].startswith('"') if symbol.name in texts else _is_text(symbol):
            values[symbol.name] = as_text(symbol.value)
        elif symbol.type.isFloating and symbol.value:
            values[symbol.name] = float(symbol.value.value)
        elif (
            symbol.type.isIntegral and isinstance(symbol.value.value, SVInt) and not symbol.value.hasUnknown()
        ):
            values[symbol.name] = int(symbol.value.value)
        else:
            values[symbol.name] = str(symbol.value)
    return values


def as_text(constant: Any) -> str:
    """One of slang's constants as a string."""
    try:
        return str(constant.convertToStr().value or "")
    except UnicodeDecodeError as error:
        return os.fsdecode(error.object)


def number_or_list(what: str, value: object) -> object:
    """The value in Python's own types, with text read as on a command line."""
    value = _plain(value)
    return _from_text(what, value, None) if isinstance(value, str) else value


def is_pattern(value: object) -> bool:
    """Whether it was written with a size, such as 8'hFF."""
    return isinstance(value, _SizedLiteral)


def flattened(values: Sequence[Any]) -> list[Sequence[Any]]:
    """The sequence, then its rows joined, and so on for as long as it has even rows."""
    levels = [values]
    while values and all(isinstance(row, list) and len(row) == len(values[0]) for row in values):
        levels.append(values := [value for row in values for value in row])
    return levels


def _check_count(value: object, symbol: Any, body: Any) -> None:
    """Four values split the width of eight just as evenly, and would be read as other numbers."""
    if isinstance(value, str) and "," not in value and "[" not in value:
        return
    if isinstance(values := number_or_list(symbol.name, value), list):
        given, meant = [len(level) for level in flattened(values)], meant_counts(symbol, body)
        if meant and meant.isdisjoint(given):
            raise KernelError(
                f"parameter {symbol.name} holds {' or '.join(map(str, sorted(meant)))} values, not "
                f"{given[-1]}. Set the parameter that counts them too, or give all its bits as one number"
            )


def _check_settable(name: str, declared: Mapping[str, Any], body: Any) -> None:
    if name not in declared:
        known = [symbol.name for symbol in declared.values() if not symbol.isLocalParam]
        raise KernelError(unknown_name("parameter", str(name), known))
    if declared[name].isLocalParam:
        raise KernelError(
            f"{name} is a localparam of {body.name}, so it cannot be set. Declare it as a parameter in #( )"
        )


def _is_untyped(symbol: Any) -> bool:
    """Such a parameter takes the type of its value."""
    syntax = symbol.declaredType.typeSyntax
    return (
        syntax.kind == SyntaxKind.ImplicitType
        and not len(syntax.dimensions)
        and not symbol.type.isUnpackedArray
    )


def _is_sized(symbol: Any) -> bool:
    """Whether its type may depend on other parameters."""
    is_named = symbol.declaredType.typeSyntax.kind == SyntaxKind.NamedType
    return is_named or not (_is_untyped(symbol) or symbol.type.isPredefinedInteger)


def _is_text(symbol: Any) -> bool:
    return bool(
        symbol.type.isString or (symbol.initializer is not None and symbol.initializer.isImplicitString)
    )


def _literal(what: str, value: Any, kind: Any, is_text: bool) -> str:
    """`kind` is the declared type, if there is one."""
    if isinstance(value, os.PathLike):
        value, is_text = os.fspath(value), is_text or kind is None
    value = _plain(value)
    if kind is not None and kind.isError:
        raise KernelError(f"the type of {what} is unknown. Set the parameters that it depends on, too")
    if isinstance(value, str):
        if is_text:
            return _string(what, value, kind)
        value = _from_text(what, value, kind)
    if kind is not None and kind.isUnpackedArray:
        return _pattern(what, value, kind)
    if isinstance(value, Sequence):
        return _packed(what, value, kind)
    if not isinstance(value, int | float):
        raise KernelError(f"{what} takes a number, a string or a sequence of them, not {value!r:.40}")
    if kind is not None and not (kind.isIntegral or kind.isFloating):
        raise KernelError(f"{what} is of type {kind}, so it cannot be {value!r}")
    if kind.isFloating if kind is not None else not isinstance(value, int):
        if not abs(value) < 1e308:
            raise KernelError(f"{what} must be a finite number")
        return repr(float(value))
    return _integer(what, value, kind)


def _plain(value: Any) -> Any:
    """NumPy's numbers and arrays as Python's own, and any sequence as a list."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Sequence) and not isinstance(value, str):
        return [_plain(item) for item in value[: MAX_PARAMETER_BITS + 1]]
    return value


def _integer(what: str, value: Any, kind: Any) -> str:
    if kind is not None:
        number = fit(what, value, kind.bitWidth, _is_signed(kind))
        return str(number) if 0 <= number < 1 << 31 else literals.vector(number, kind.bitWidth)
    _check_width(what, value.bit_length() + 1)
    if isinstance(value, _SizedLiteral):
        return literals.vector(value, value.width).replace("'", "'s" if value.signed else "'")
    return literals.integer(int(value))


def _string(what: str, text: str, kind: Any) -> str:
    size_bytes = len(os.fsencode(text))
    if kind is not None and kind.isIntegral and 8 * size_bytes > kind.bitWidth:
        raise KernelError(f"{what} holds {kind.bitWidth // 8} characters, but {text!r} has {size_bytes}")
    _check_width(what, 8 * size_bytes)
    return literals.string(text)


def _from_text(what: str, text: str, kind: Any) -> object:
    """Reads what was typed on a command line: a number, a name from an enum, or a list with commas."""
    text = text.strip()
    if "," in text or text.startswith("["):
        return [_from_text(what, item, None) for item in text.strip("[]()").rstrip(", ").split(",")]
    if kind is not None and kind.isEnum and literals.SIMPLE_NAME.fullmatch(text):
        members = {member.name: int(member.value.value) for member in kind.canonicalType}
        if text not in members:
            raise KernelError(f"{what}: {unknown_name('value', text, members)}")
        return members[text]
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    try:
        if based := _BASED.fullmatch(text):
            return _from_based(what, based)
        if re.fullmatch(r"[-+]?[\d_]+", text):
            return int(text)
        return int(text, 0) if re.match(r"[-+]?0[box]", text.lower()) else float(text)
    except ValueError as error:
        if isinstance(error, KernelError):
            raise
        raise KernelError(f"{what} takes a number, such as 16, 0x10 or 8'hFF, not {text!r:.40}") from None


def _from_based(what: str, based: re.Match[str]) -> int:
    minus, size, signed, base, digits = based.groups()
    value = int(digits.replace("_", ""), _BASES[base.lower()])
    if size and value.bit_length() > int(size):
        raise KernelError(f"{what}: {based[0]} does not fit its own {size} bits")
    if minus or not size or not int(size):
        return -value if minus else value
    negative = signed and value.bit_length() == int(size)
    bits = _SizedLiteral(value - (1 << int(size)) if negative else value)
    bits.width, bits.signed = int(size), bool(signed)
    return bits


def _pattern(what: str, values: object, kind: Any) -> str:
    """An assignment pattern in which element 0 has the lowest index."""
    if not kind.hasFixedRange:
        raise KernelError(f"{what} is an array with no fixed size. Set it in a wrapper")
    span = kind.fixedRange
    if not isinstance(values, Sequence) or len(values) != span.width:
        given = len(values) if isinstance(values, Sequence) else 1
        raise KernelError(f"{what} is an array of {span.width} values, not {given}")
    element = kind.arrayElementType
    items = [_literal(f"{what}[{n}]", value, element, element.isString) for n, value in enumerate(values)]
    return "'{" + ", ".join(reversed(items) if span.left > span.right else items) + "}"


def _packed(what: str, values: Sequence[Any], kind: Any) -> str:
    if kind is None or not kind.isIntegral or kind.isPredefinedInteger:
        raise KernelError(f"{what} takes one value, not a sequence: it is no array or packed vector")
    values = flattened(values)[-1]
    inner = kind.arrayElementType if kind.isPackedArray else None
    if inner is not None and inner.bitWidth > 1 and len(values) not in _element_counts(kind):
        raise KernelError(f"{what} is an array of {kind.fixedRange.width} values, not {len(values)}")
    if not values or kind.bitWidth % len(values):
        raise KernelError(f"{what} has {kind.bitWidth} bits, which do not split into {len(values)} values")
    _check_width(what, kind.bitWidth)
    width = kind.bitWidth // len(values)
    signed = _is_signed(kind) or (inner is not None and _is_signed(inner))
    fitted = (fit(f"{what}[{n}]", value, width, signed) for n, value in enumerate(values))
    return literals.vector(
        sum(value % (1 << width) << n * width for n, value in enumerate(fitted)), kind.bitWidth
    )


def _element_counts(kind: Any) -> list[int]:
    """How many values fill a packed array, taken to each depth but that of single bits."""
    counts, inner = [], kind
    while inner.isPackedArray and (inner := inner.arrayElementType).bitWidth > 1:
        counts.append(kind.bitWidth // inner.bitWidth)
    return counts


def _is_signed(kind: Any) -> bool:
    """Not so an `int` or `integer`, which often holds a mask or a seed such as 0xDEADBEEF."""
    return bool(kind.isSigned and not (kind.isPredefinedInteger and kind.bitWidth >= 32))


def fit(what: str, value: Any, width: int, signed: bool) -> int:
    """The value as an integer, if that many bits hold it."""
    if not (isinstance(value, int) or (isinstance(value, float) and value.is_integer())):
        raise KernelError(f"{what} takes a whole number, not {value!r:.40}")
    number = int(value)
    _check_width(what, number.bit_length())
    low, high = -(1 << width - 1), (1 << width - (signed and not isinstance(value, _SizedLiteral))) - 1
    if not low <= number <= high:
        limits = f": {low} to {high}" if width <= 64 else ""
        shown = number if number.bit_length() <= 128 else f"a number of {number.bit_length()} bits"
        raise KernelError(f"{what} cannot be {shown}, as it has {width} bits{limits}")
    return number


def _check_width(what: str, width: int) -> None:
    if width > MAX_PARAMETER_BITS:
        raise KernelError(f"{what} has over {MAX_PARAMETER_BITS} bits. Load large tables with $readmemh")
