"""Checks of an option's value. Each returns the value in its plain form, or raises `InputError`."""

import math
import operator
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any

from dfe.errors import InputError, unknown_name

if TYPE_CHECKING:
    from dfe.kernel.interface import StreamPorts


def by_stream(option: str, value: object, streams: "Sequence[StreamPorts | str]") -> dict[str, Any]:
    """Spreads an option that is one value, or a dict by stream, over the streams that it can apply to."""
    names = [stream if isinstance(stream, str) else stream.name for stream in streams]
    if not isinstance(value, Mapping):
        return {} if value is None else dict.fromkeys(names, value)
    for name in value:
        if name not in names:
            raise InputError(f"{option}: {unknown_name('stream', str(name), names)}")
    return dict(value)


def whole(option: str, value: Any, low: int | None, high: int | None) -> int:
    """A whole number in a range. `1e6` will do."""
    try:
        number = int(value) if isinstance(value, float) and value.is_integer() else operator.index(value)
    except TypeError:
        raise InputError(f"{option} must be a whole number, not {value!r}") from None
    if low is not None and high is not None and not low <= number <= high:
        raise InputError(f"{option} must be from {low:,} to {high:,}, not {number:,}")
    return number


def switch(option: str, value: object) -> bool:
    """True or False."""
    if not isinstance(value, bool):
        raise InputError(f"{option} must be True or False, not {value!r}")
    return value


def positive(option: str, value: object) -> float:
    """A finite number above 0."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise InputError(f"{option} must be a number above 0, not {value!r}")
    return float(value)


def stall_chances(option: str, value: object) -> tuple[float, float]:
    """The chances of a pause for inputs and for outputs, rounded to the 256ths that the shell has."""
    pair: Any = value if isinstance(value, tuple | list) and len(value) == 2 else (value, value)
    for chance in pair:
        if not isinstance(chance, Real) or not 0 <= float(chance) < 1:
            raise InputError(
                f"{option} is the chance of a pause in each cycle: from 0 to below 1, not {value!r}"
            )
    inputs, outputs = (min(max(round(chance * 256), 1), 255) / 256 if chance else 0.0 for chance in pair)
    return inputs, outputs
