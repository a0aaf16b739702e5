"""How numbers become the bits of a port: the rules for formats, floats and signed ranges."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from dfe.data import value_range
from dfe.data.bits import WORD_BITS, Array, DType, integer_dtype
from dfe.data.number_format import NumberFormat, integer_range
from dfe.data.value_range import ValueRangeError
from dfe.kernel.interface import StreamPorts
from dfe.kernel.port import KernelPort


class PortCoding(NamedTuple):
    """The rules for one port, or for one lane of it."""

    name: str
    """Its key in `formats`."""
    width: int
    format: NumberFormat | None = None
    signed: bool = False
    """Whether it takes only its signed range."""
    takes_whole_floats: bool = False
    """Whether it is known to hold integers, so that `3.0` can only mean 3."""
    is_bits: bool = False
    """Whether any float of its width goes as its bits."""

    @property
    def range(self) -> tuple[int, int]:
        """Of the integers that it takes."""
        signed, unsigned = (integer_range(self.width, signed=sign) for sign in (True, False))
        low, high = signed if self.signed else (signed[0], unsigned[1])
        if not self.format:
            return low, high
        own = signed if self.format.signed else unsigned
        return max(low, own[0]), min(high, own[1])

    @property
    def range_problem(self) -> str:
        """What is wrong with an integer outside `range`."""
        (low, high), width = self.range, self.width
        span = f"{low} to {high}"
        if width > WORD_BITS:
            span = f"-2**{width - 1} to 2**{high.bit_length()} - 1"
        kind = "signed " if self.signed else ""
        as_format = f" as {self.format}" if self.format else ""
        return f"does not fit {width} {kind}bits{as_format} ({span}). Scale or mask the data"

    @property
    def takes_floats(self) -> bool:
        """Whether a float may be given as a number, and not only as its bits."""
        return self.takes_whole_floats or self.format is not None

    def float_problem(self, *, is_whole: bool) -> str:
        """What is wrong with a float that it does not take, and the format to add."""
        if self.format:
            return f"is not a whole number, as {self.format} needs. Round the data"
        width, choices = self.width, []
        if is_whole and width <= WORD_BITS:
            choices.append(f"{integer_dtype(width, signed=True)} or {integer_dtype(width)} for integers")
        if width <= WORD_BITS:
            choices.append(f"one such as q{(width + 1) // 2}.{width // 2} for fixed point")
        if width in (16, 32, 64):
            choices.append(f"float{width} if the kernel takes floating point")
        what = "is not a whole number" if self.takes_whole_floats else "is a float, and there is no format"
        if not choices:
            return f"{what}. Give integers"
        return (
            f"{what}. Give integers, or add formats={{{self.name!r}: F}} (--format {self.name}=F), "
            f"where F is {', or '.join(choices)}"
        )

    def passes(self, dtype: DType) -> bool:
        """Whether an array of this dtype goes as it is, once its integers are known to be in range."""
        if self.format:
            return self.format.is_float and dtype.newbyteorder("=") == self.format.dtype
        if dtype.kind != "f" or (self.is_bits and dtype.itemsize * 8 == self.width):
            return True
        return dtype.itemsize <= 4 and not self.takes_whole_floats

    def always_fits(self, dtype: DType) -> bool:
        """Whether no value of this dtype can be out of range."""
        if dtype.kind not in "iu":
            return True
        low, high = self.range
        return low <= np.iinfo(dtype).min and np.iinfo(dtype).max <= high

    def check(self, integers: Array) -> bool:
        """Refuses what is out of range. Tells whether any is negative."""
        if not integers.size:
            return False
        (low, high), lowest = self.range, int(integers.min())
        if not low <= lowest <= int(integers.max()) <= high:
            wide = integers.astype(np.uint8) if integers.dtype == bool else integers
            raise ValueRangeError(integers, (wide < low) | (wide > high), self.range_problem)
        return lowest < 0


class SaturationCount(NamedTuple):
    """Where numbers were beyond their fixed-point format."""

    subject: str
    format: str

    def warning(self, count: int) -> str:
        """The warning for so many such numbers."""
        values = f"{count:,} value{'s were' if count > 1 else ' was'}"
        return f"{self.subject}: {values} outside the range of {self.format}, and saturated"


class PortEncoder:
    """Stores the numbers for one port, a block at a time, and keeps what it learns of them."""

    def __init__(self, subject: str, coding: PortCoding) -> None:
        self.subject = subject
        self.coding = coding
        self.saturated = 0
        self._is_signed = bool(coding.format and coding.format.signed)

    @property
    def counts_as(self) -> DType:
        """The dtype that outputs follow, given the numbers so far."""
        form = self.coding.format
        if form and form.is_float:
            return form.dtype
        return np.dtype(np.int64 if self._is_signed else np.uint64)

    @property
    def saturation(self) -> Counter[SaturationCount]:
        """How many numbers have been saturated. Empty if none has."""
        return Counter(
            {SaturationCount(self.subject, str(self.coding.format)): self.saturated} if self.saturated else {}
        )

    def store(self, numbers: Array) -> Array:
        """Raises `ValueRangeError`."""
        coding, form = self.coding, self.coding.format
        has_floats = numbers.dtype.kind == "f"
        if numbers.dtype == object:
            allows_complex = bool(form and form.dtype.kind == "c")
            numbers, has_floats = value_range.plain_numbers(numbers, allows_complex=allows_complex)
        if form and form.is_float:
            return value_range.stored_floats(numbers, form.dtype)
        if form and form.is_fixed:
            codes, saturated = form.quantised(numbers)
            self.saturated += saturated
            return value_range.stored_integers(codes, coding.width)
        if has_floats:
            numbers = self._whole(numbers)
        self._is_signed |= coding.check(numbers)
        return value_range.stored_integers(numbers, coding.width)

    def _whole(self, numbers: Array) -> Array:
        wrong = value_range.fractional(numbers)
        if wrong.any():
            first = numbers.flat[np.argmax(wrong)]
            if self.coding.takes_floats and (first != first or abs(first) == np.inf):
                raise ValueRangeError(numbers, wrong, "is among integers. Fill it in, or remove it")
            raise ValueRangeError(numbers, wrong, self.coding.float_problem(is_whole=False))
        if numbers.size and not self.coding.takes_floats:
            is_float = np.frompyfunc(lambda value: not isinstance(value, int), 1, 1)(numbers)
            raise ValueRangeError(numbers, is_float, self.coding.float_problem(is_whole=True))
        return value_range.exact_integers(numbers)


@dataclass(frozen=True)
class ReadOptions:
    """What a caller has said, and what is known of the kernel, that bears on how data is read."""

    formats: Mapping[str, NumberFormat] = field(default_factory=dict)
    """By the name of the port."""
    read_as: str | None = None
    is_library: bool = False
    hashes_bytes: bool = False
    """Whether the kernel makes a checksum, which is wanted of a file and not of its samples."""
    is_bits: bool = False
    """Whether the data is already what the ports are to carry, and need only fit them."""
    is_video: bool = False
    """Whether an array may be several images."""

    def coding(self, name: str, port: KernelPort, width: int) -> PortCoding:
        """The rules for a port, of which one element takes `width` bits."""
        form = self.formats.get(port.name)
        if self.is_bits:
            return PortCoding(name, width, form, takes_whole_floats=True, is_bits=True)
        return PortCoding(name, width, form, port.signed, takes_whole_floats=port.signed or self.is_library)

    def encoders(self, stream: StreamPorts, lane_width: int) -> list[PortEncoder]:
        """One for each field."""
        subject = f"stream {stream.name!r}"
        if len(stream.fields) == 1:
            return [PortEncoder(subject, self.coding(stream.name, stream.fields[0].port, lane_width))]
        return [
            PortEncoder(f"{subject}, field {one.name!r}", self.coding(one.name, one.port, one.port.width))
            for one in stream.fields
        ]


BITS = ReadOptions(is_bits=True)
