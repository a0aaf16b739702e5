"""Number formats: what the bits of a port mean, as `formats=` names it."""

import re
from dataclasses import dataclass

import numpy as np

from dfe.data.bits import WORD_BITS, Array, DType, integer_dtype
from dfe.data.value_range import ValueRangeError
from dfe.errors import InputError

EXACT_FLOAT_BITS = 53
"""A float64 holds every integer of this many bits."""

_FIXED = re.compile(r"(u?)q(\d{1,3})\.(\d{1,3})", re.ASCII | re.IGNORECASE)
_CHOICES = "Use qM.N or uqM.N, such as q1.15, or a NumPy name, such as int16 or float32"


@dataclass(frozen=True)
class NumberFormat:
    """Fixed point, or a NumPy dtype."""

    dtype: DType
    """Of the numbers on the host. For fixed point that is float64."""
    bits: int
    signed: bool
    fraction_bits: int | None = None
    """None unless it is fixed point."""

    @classmethod
    def of(cls, given: object) -> "NumberFormat":
        """Parses `qM.N`, `uqM.N` or a NumPy dtype."""
        if isinstance(given, str) and (match := _FIXED.fullmatch(given.strip())):
            bits, fraction_bits = int(match[2]) + int(match[3]), int(match[3])
            if not 0 < bits <= WORD_BITS:
                raise InputError(f"the format {given} has {bits} bits. Fixed point has 1 to {WORD_BITS}")
            return cls(np.dtype(np.float64), bits, not match[1], fraction_bits)
        try:
            dtype = np.dtype(given).newbyteorder("=") if isinstance(given, str | type | np.dtype) else None
        except (TypeError, ValueError, SyntaxError):
            dtype = None
        if dtype is None or not (dtype.kind in "iub" or dtype.char in "efdFD"):
            raise InputError(f"{given!r:.80} is not a format. {_CHOICES}")
        return cls(dtype, 1 if dtype.kind == "b" else dtype.itemsize * 8, dtype.kind in "ifc")

    def __str__(self) -> str:
        if self.fraction_bits is None:
            return self.dtype.name
        return f"{'q' if self.signed else 'uq'}{self.bits - self.fraction_bits}.{self.fraction_bits}"

    @property
    def is_fixed(self) -> bool:
        """Whether it is fixed point."""
        return self.fraction_bits is not None

    @property
    def is_integer(self) -> bool:
        """Whether it is a NumPy integer or `bool`."""
        return self.dtype.kind in "iub"

    @property
    def is_float(self) -> bool:
        """Whether it is floating point, real or complex."""
        return not (self.is_fixed or self.is_integer)

    @property
    def code(self) -> DType:
        """The dtype that holds its bits."""
        return integer_dtype(self.bits, signed=self.signed) if self.is_fixed else self.dtype

    def suits(self, width: int) -> bool:
        """An integer may be wider than its port, as NumPy has none of 12 or 24 bits."""
        return self.bits == width or (self.bits > width and self.is_integer)

    def widened(self, width: int) -> "NumberFormat | None":
        """The same with more bits before the point, if there is one."""
        if self.is_float or not self.bits < width <= WORD_BITS:
            return None
        if self.is_integer:
            return NumberFormat.of(integer_dtype(width, signed=self.signed))
        return NumberFormat(self.dtype, width, self.signed, self.fraction_bits)

    def quantised(self, numbers: Array) -> tuple[Array, int]:
        """Fixed point's integers for the numbers, and how many were saturated. A tie goes to the even one."""
        if (missing := numbers != numbers).any():
            raise ValueRangeError(numbers, missing, f"has no value in {self}. Fill it in, or remove it")
        low, high = integer_range(self.bits, signed=self.signed)
        if numbers.dtype == object:
            numbers = np.clip(numbers, -(1 << 2 * WORD_BITS), 1 << 2 * WORD_BITS)
        exact = np.float64 if self.bits <= EXACT_FLOAT_BITS else np.longdouble
        with np.errstate(over="ignore"):
            scaled = np.rint(np.ldexp(numbers.astype(exact), self.fraction_bits or 0))
        # high + 1 is a power of two, and so exact in any float.
        above, below = scaled >= float(high + 1), scaled < float(low)
        codes = np.where(above | below, 0, scaled).astype(self.code)
        codes[above], codes[below] = high, low
        return codes, int(np.count_nonzero(above | below))

    def numbers(self, codes: Array) -> Array:
        """What values of the dtype `code` stand for."""
        if self.fraction_bits is None:
            return codes
        numbers: Array = np.ldexp(codes.astype(np.float64), -self.fraction_bits)
        return numbers

    def number(self, bits: int, width: int) -> int | float:
        """What the bits of a scalar port stand for."""
        bits &= (1 << width) - 1
        if self.is_float:
            return float(np.frombuffer(bits.to_bytes(width // 8, "little"), self.dtype)[0])
        code = bits - (bits >> width - 1 << width) if self.signed else bits
        return code if self.fraction_bits is None else code / (1 << self.fraction_bits)


def integer_range(width: int, *, signed: bool) -> tuple[int, int]:
    """The lowest and the highest integer of that width."""
    return (-(1 << width - 1), (1 << width - 1) - 1) if signed else (0, (1 << width) - 1)
