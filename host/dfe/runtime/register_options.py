"""Checks of `registers=` and `read=` that need no kernel. Each returns a plain value."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

from dfe.errors import InputError
from dfe.runtime.value_checks import whole

MAX_ACCESSES = 1 << 16
"""Of each of the two options."""
_MAX_VALUE = (1 << 128) - 1


def address(option: str, value: object) -> int:
    """An address. A key of a TOML or JSON table is text, such as `"0x10"`."""
    if isinstance(value, str):
        with suppress(ValueError):
            value = int(value, 10 if value.isdecimal() else 0)
    return whole(f"an address of {option}", value, 0, (1 << 32) - 1)


def register_value(option: str, value: object) -> int:
    """What is written. The bus says how many bits it may have."""
    number = whole(f"a value of {option}", value, None, None)
    if abs(number) > _MAX_VALUE:
        raise InputError(
            f"a value of {option} has {number.bit_length():,} bits, and no bus has more than 128"
        )
    return number


def register_writes(option: str, value: object) -> list[list[int]]:
    """A dict or a list of pairs, as a list of pairs."""
    form = f"{option} must map addresses to values, as in {{0x10: 3}}, or be a list of such pairs"
    pairs = []
    for pair in _listed(option, value.items() if isinstance(value, Mapping) else value, form):
        if len(both := _listed(option, pair, form)) != 2:
            raise InputError(form)
        pairs.append([address(option, both[0]), register_value(option, both[1])])
    return pairs


def register_reads(option: str, value: object) -> list[int]:
    """An address or a list of them, as a list that has each once."""
    is_one = isinstance(value, str) or not isinstance(value, Iterable)
    listed = (
        [value] if is_one else _listed(option, value, f"{option} takes a list of addresses, as in [0x18]")
    )
    return list(dict.fromkeys(address(option, one) for one in listed))


def _listed(option: str, value: Any, form: str) -> list[Any]:
    if isinstance(value, str | bytes | Mapping):
        raise InputError(form)
    try:
        listed = list(islice(value, MAX_ACCESSES + 1))
    except TypeError:
        raise InputError(form) from None
    if len(listed) > MAX_ACCESSES:
        raise InputError(f"{option} takes at most {MAX_ACCESSES:,} addresses. Pass such data as a stream")
    return listed
