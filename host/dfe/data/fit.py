"""Whether values fit a width, and how numbers that have no dtype of their own are stored."""

from numbers import Integral, Real

import numpy as np

from dfe.data.bits import WORD_BITS, Array, DType, byte_count, integer_dtype, words_of_values

FLOAT_WIDTHS = (16, 32, 64)


class MisfitError(Exception):
    """A value that cannot be sent. Whoever knows where it came from turns this into an `InputError`."""

    def __init__(self, values: Array, wrong: Array, problem: str) -> None:
        self.index = tuple(int(i) for i in np.unravel_index(np.argmax(wrong), wrong.shape))
        super().__init__(f"{_shown(values[self.index])} {problem}")


def _shown(value: object) -> str:
    if isinstance(value, int) and value.bit_length() > 128:
        return f"a {value.bit_length()}-bit number"
    return f"{value!r:.40}" if isinstance(value, str) else f"{value!s:.40}"


def always_fits(dtype: DType, width: int) -> bool:
    return dtype.kind not in "iu" or dtype.itemsize * 8 <= width


def check_integers(values: Array, width: int) -> None:
    low, high = -(1 << (width - 1)), (1 << width) - 1
    if values.size and not low <= int(values.min()) <= int(values.max()) <= high:
        span = f"{low} to {high}" if width <= WORD_BITS else f"-2**{width - 1} to 2**{width} - 1"
        problem = f"does not fit {width} bits ({span}). Scale or mask the data"
        raise MisfitError(values, (values < low) | (values > high), problem)


def check_top_bytes(top: Array, width: int) -> None:
    """The highest byte of a value may hold zeros or copies of the sign above `width`."""
    used_bits = width % 8
    wrong = (top >= 1 << used_bits) & (top < 256 - (1 << (used_bits - 1)))
    if wrong.any():
        problem = f"in its highest byte does not fit {width} bits. Clear all but {used_bits} bits there"
        raise MisfitError(top, wrong, problem)


def store_numbers(numbers: Array, width: int) -> tuple[Array, DType]:
    """Checks the numbers of a list or text. Gives them in `width` bits, and the dtype that they count as."""
    if numbers.dtype == object:
        kinds = set(map(type, numbers.flat))
        if strangers := {kind for kind in kinds if not issubclass(kind, Real | np.bool_)}:
            wrong = np.frompyfunc(lambda value: type(value) in strangers, 1, 1)(numbers)
            raise MisfitError(numbers, wrong, "is not an integer or a float")
        if not all(issubclass(kind, Integral | np.bool_) for kind in kinds):
            return store_floats(numbers, width)
        if kinds != {int}:
            numbers = np.asarray(np.frompyfunc(int, 1, 1)(numbers))
    return store_floats(numbers, width) if numbers.dtype.kind == "f" else store_integers(numbers, width)


def store_integers(numbers: Array, width: int) -> tuple[Array, DType]:
    check_integers(numbers, width)
    only_unsigned = numbers.size and int(numbers.max()) >= 1 << (width - 1)
    counts_as = np.dtype(np.uint64 if only_unsigned else np.int64)
    if numbers.dtype == object:
        unsigned = numbers & ((1 << width) - 1)
        parts = [(unsigned >> shift) & ((1 << WORD_BITS) - 1) for shift in range(0, width, WORD_BITS)]
        words = np.stack(parts, axis=-1).astype(integer_dtype(width), order="C")
    else:
        words = words_of_values(numbers, width)
    stored = words[..., 0] if width <= WORD_BITS else words.view(np.uint8)[..., : byte_count(width)]
    return stored, counts_as


def store_floats(numbers: Array, width: int) -> tuple[Array, DType]:
    if width not in FLOAT_WIDTHS:
        with np.errstate(invalid="ignore"):
            fractions = numbers % 1 != 0
        problem = f"cannot go as a float to {width} bits, only to 16, 32 or 64. Give integers"
        raise MisfitError(numbers, fractions, problem)
    dtype = np.dtype(f"f{width // 8}")
    huge = (abs(numbers) > float(np.finfo(np.float64).max)) & (abs(numbers) != np.inf)
    doubles = np.where(huge, 0, numbers).astype(np.float64)
    with np.errstate(over="ignore"):
        stored = doubles.astype(dtype)
    if (wrong := huge | (np.isinf(stored) & np.isfinite(doubles))).any():
        raise MisfitError(numbers, wrong, f"is too large for {dtype}. Scale the data")
    return stored, dtype
