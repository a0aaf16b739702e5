"""What can be known of a twin's values without running it, and what its operations cost."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_VIEWS = _words("asarray atleast_1d atleast_2d frombuffer ravel reshape squeeze transpose view empty_like")
_TO_ROWS = _words("atleast_2d reshape")
_REDUCTIONS = _words("all any argmax argmin count_nonzero max mean min prod reduce sum")
_SERIAL = _words("accumulate bincount cumprod cumsum flatnonzero flatten nonzero repeat take tolist where")
_VECTOR = _words(
    "abs absolute add arange array ascontiguousarray astype bitwise_and bitwise_count bitwise_or bitwise_xor "
    "clip concatenate copy diff full maximum minimum multiply negative ones ones_like pad roll sqrt square "
    "stack subtract tobytes zeros zeros_like"
)
_FILTERS = _words("convolve correlate lfilter")
_MAKERS = _words("arange empty full ones zeros")
_LONGEST_LOOP = 1 << 14
"""A greater number is taken for a mask or a key."""


@dataclass(frozen=True)
class KnownValue:
    """A constant, a setting or a global."""

    value: Any


@dataclass(frozen=True)
class SizeValue:
    """A number that grows with the data: `scale` for each beat."""

    scale: float


@dataclass(frozen=True)
class ArrayValue:
    """An array with `scale` elements for each beat."""

    scale: float
    element_bytes: int
    has_rows: bool = False
    """Whether a loop over it gives arrays."""


@dataclass(frozen=True)
class OpaqueValue:
    """Anything else. If it is looped over, it is taken to have `length` items."""

    length: int = 1


Value = KnownValue | SizeValue | ArrayValue | OpaqueValue


def length(value: Value) -> int:
    """How often a loop over a value, or up to it, is taken to run."""
    if isinstance(value, OpaqueValue):
        return value.length
    plain = value.value if isinstance(value, KnownValue) else None
    if isinstance(plain, int):
        return abs(plain) if abs(plain) <= _LONGEST_LOOP else 1
    if isinstance(plain, np.ndarray):
        return len(plain) if plain.ndim else 1
    return len(plain) if isinstance(plain, list | tuple | range | bytes) else 1


def joined(values: Sequence[Value]) -> Value:
    """What comes of combining these, or of choosing among them."""
    if arrays := [value for value in values if isinstance(value, ArrayValue)]:
        largest = max(arrays, key=lambda array: array.scale)
        return replace(largest, element_bytes=max(array.element_bytes for array in arrays))
    if sizes := [value for value in values if isinstance(value, SizeValue)]:
        return max(sizes, key=lambda size: size.scale)
    return OpaqueValue(max(map(length, values), default=1))


def vector_work(array: ArrayValue) -> dict[str, float]:
    """The work of one vectorized pass over an array."""
    return {"vector_bytes": array.scale * array.element_bytes, "vector_elements": array.scale}


def compiled_call(name: str, given: Sequence[Value], *, is_numpy: bool) -> tuple[Value, dict[str, float]]:
    """The result and the work of a function that has no source, with its object and all its arguments."""
    result, others = (
        joined(given),
        [value for value in given if not isinstance(value, ArrayValue | SizeValue)],
    )
    if isinstance(result, SizeValue) and name in _MAKERS:
        result = ArrayValue(result.scale, 8)
    if not isinstance(result, ArrayValue):
        return result, {}
    if name == "len":
        return SizeValue(result.scale), {}
    if name in ("enumerate", "zip", "reversed", "iter", "list", "append", "join") or name in _VIEWS:
        return replace(result, has_rows=result.has_rows or name in _TO_ROWS), {}
    if not is_numpy and name not in _VECTOR:
        if name == "type":
            return OpaqueValue(), {}
        if name in ("sum", "min", "max", "sorted", "map"):
            return OpaqueValue(), {"python_steps": result.scale}
        return OpaqueValue(), {"native_bytes": result.scale * result.element_bytes}
    result = replace(result, element_bytes=_dtype_bytes(others) or result.element_bytes)
    if name in _REDUCTIONS:
        return OpaqueValue(), {"serial_elements": result.scale} if result.has_rows else vector_work(result)
    if name in _FILTERS:
        return result, {"products": result.scale * length(joined(others))}
    if name == "repeat":
        result = replace(result, scale=result.scale * length(joined(others)))
    if name in _SERIAL:
        return OpaqueValue() if name == "bincount" else result, {"serial_elements": result.scale}
    return result, vector_work(result) if name in _VECTOR else {"heavy_elements": result.scale}


def _dtype_bytes(values: Sequence[Value]) -> int:
    for value in values:
        if isinstance(value, KnownValue) and value.value is not None:
            kind = value.value
            if isinstance(kind, str | np.dtype) or (isinstance(kind, type) and issubclass(kind, np.generic)):
                try:
                    return int(np.dtype(kind).itemsize)
                except (TypeError, ValueError):
                    continue
    return 0
