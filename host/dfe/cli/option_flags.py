"""Makes the flag of a row in the table of options. Its value arrives as the Python keyword's would."""

from collections.abc import Callable, Sequence
from typing import Any

import click

from dfe.errors import InputError
from dfe.runtime.option_types import FILE, SWITCH, OptionSpec, ValueShape

Command = Callable[..., Any]

_PREFIXES = {
    ValueShape.BY_STREAM: "[STREAM=]",
    ValueShape.BY_PORT: "[NAME=]",
    ValueShape.BY_NAME: "NAME=",
    ValueShape.BY_ADDRESS: "ADDRESS=",
}


def option_flag(name: str, spec: OptionSpec) -> Callable[[Command], Command]:
    """The decorator that gives a command this flag."""
    flags = spec.flags or (f"--{name.replace('_', '-')}",)
    if spec.kind == SWITCH:
        return click.option(*flags, name, is_flag=True, help=spec.help)
    # A file's name may have an equals sign in it, so a flag takes one file for all streams.
    shape = ValueShape.ONE if spec.kind == FILE else spec.shape
    flag, is_repeated = flags[-1], shape == ValueShape.LIST or shape in _PREFIXES

    def convert(text: str) -> object:
        try:
            return text if spec.kind.type in (str, Any) else number(text)
        except ValueError:
            raise InputError(f"{flag}: {text!r} is not a number. Write it like 12, -3 or 0xff") from None

    def gather(_context: object, _parameter: object, given: Any) -> object:
        if shape == ValueShape.PAIR and "," in (given or ""):
            return tuple(map(convert, given.split(",")))
        if not is_repeated:
            return None if given is None else convert(given)
        if shape == ValueShape.LIST:
            return list(map(convert, given))
        if shape == ValueShape.BY_ADDRESS:
            return [_assignment(flag, text, convert, may_be_bare=False) for text in given] or None
        if shape == ValueShape.BY_STREAM and len(given) == 1 and "=" not in given[0]:
            return convert(given[0])
        if shape == ValueShape.BY_PORT:
            given = _with_default(flag, given)
        pairs = dict(_assignment(flag, text, convert, may_be_bare=name == "defines") for text in given)
        return pairs if shape == ValueShape.BY_NAME else pairs or None

    metavar = _PREFIXES.get(shape, "") + spec.kind.metavar
    return click.option(*flags, name, metavar=metavar, help=spec.help, multiple=is_repeated, callback=gather)


def _assignment(
    flag: str, text: str, convert: Callable[[str], object], may_be_bare: bool
) -> tuple[str, object]:
    name, has_value, value = text.partition("=")
    if not (has_value or may_be_bare):
        raise InputError(f"{flag} takes NAME=VALUE, not {text!r}")
    return name.strip(), convert(value) if has_value else None


def _with_default(flag: str, texts: Sequence[str]) -> list[str]:
    """A value with no name is for every stream that no other names."""
    if sum("=" not in text for text in texts) > 1:
        raise InputError(f"{flag} is given twice with no name. Write NAME=FORMAT for all but one")
    return [text if "=" in text else f"*={text}" for text in texts]


def number(text: str) -> int | float:
    """Decimal, 0x, 0b or 0o; or a float."""
    for base in (10, 0):
        try:
            return int(text, base)
        except ValueError:
            continue
    return float(text)
