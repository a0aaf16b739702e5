"""What the beats of an output stream become."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from dfe.data import bits
from dfe.data.arrays import is_plain_bits
from dfe.data.bits import Array, DType
from dfe.data.layout import field_index, field_order, lane_width
from dfe.data.source import Source
from dfe.errors import InputError
from dfe.kernel.interface import Stream


@dataclass(frozen=True)
class Format:
    """The elements that an output's beats are cut into."""

    stream: Stream
    element: DType
    """In native order. An element over 64 bits is a subarray of `uint8`."""
    width: int
    """Bits of a beat that make one element."""
    lanes: int = 1
    by_field: bool = False
    """Whether each field of the element comes from a field of the stream, in the same order."""

    @classmethod
    def of(
        cls, stream: Stream, first: Source | None, *, lanes: int = 1, dtype: DTypeLike | None = None
    ) -> "Format":
        """The format that `dtype` asks for, or else the one that follows from the `first` input."""
        width, lanes = lane_width(stream, lanes), int(lanes)
        if dtype is not None:
            return cls._asked(stream, _parsed(stream, dtype), width, lanes)
        if first and first.values.is_raw and stream.keep and lanes == 1:
            return cls(stream, np.dtype(np.uint8), 8, bits.byte_count(stream.width))
        like: DType = first.values.counts_as if first else np.dtype(np.uint8)
        inputs = {"": like}
        if first and len(first.stream.fields) > 1 and like.names:
            inputs = {name.lower(): like[name] for name in like.names}
        if len(stream.fields) == 1:
            signed = stream.fields[0].port.signed
            return cls(stream, _following(list(inputs.values()), width, signed), width, lanes)
        fields = []
        for field in stream.fields:
            name = field.name.lower()
            models = [inputs[name]] if name in inputs else list(inputs.values())
            fields.append((field.name, _following(models, field.port.width, field.port.signed)))
        return cls(stream, np.dtype(fields), width, by_field=True)

    @classmethod
    def _asked(cls, stream: Stream, dtype: DType, width: int, lanes: int) -> "Format":
        subject, names = f"stream {stream.name!r}", dtype.names or ()
        if len(stream.fields) == 1 or all(field_index(stream, name) is None for name in names):
            _check_holds(subject, dtype, width, stream.width if len(stream.fields) == 1 else None)
            return cls(stream, dtype, width, lanes)
        fields = [(names[place], dtype[place]) for place in field_order(stream, names)]
        for field, (name, part) in zip(stream.fields, fields, strict=True):
            _check_holds(f"{subject}, field {name!r}", part, field.port.width, None)
        return cls(stream, np.dtype(fields), width, by_field=True)

    @cached_property
    def beat_bytes(self) -> int:
        return self.stream.beat_bytes

    @cached_property
    def is_verbatim(self) -> bool:
        """Whether the bytes of beats are already the bytes of elements."""
        return (
            not self.by_field
            and self.width == self.element.itemsize * 8
            and self.element.itemsize * self.lanes == self.beat_bytes
        )

    def count(self, row_bytes: int) -> int:
        """The elements in a row. One that has only some of its bytes kept still counts."""
        beats, tail_bytes = divmod(row_bytes, self.beat_bytes)
        if not tail_bytes:
            return beats * self.lanes
        whole, begun = tail_bytes * 8 // self.width, (tail_bytes - 1) * 8 // self.width + 1
        return beats * self.lanes + min(max(whole, begun), self.lanes)

    def decode(self, rows: Array) -> Array:
        """The bytes of the elements in each row of a piece that is not empty."""
        count = self.count(rows.shape[1])
        if not self.is_verbatim:
            row_bytes = -(-rows.shape[1] // self.beat_bytes) * self.beat_bytes
            beats = bits.fitted(rows, row_bytes).reshape(len(rows), -1, self.beat_bytes)
            rows = np.ascontiguousarray(self._elements(beats)).reshape(len(rows), -1).view(np.uint8)
        return bits.fitted(rows, count * self.element.itemsize)

    def _elements(self, beats: Array) -> Array:
        if self.by_field:
            records, offset = np.empty(beats.shape[:2], self.element), 0
            for field, name in zip(self.stream.fields, self.element.names or (), strict=True):
                words = bits.extract(beats, offset, field.port.width)
                records[name] = bits.values_of_words(words, field.port.width, self.element[name])
                offset += field.port.width
            return records
        if self.lanes == 1:
            words = beats.view(bits.integer_dtype(self.width))
        elif self.width % 8:
            lanes = [bits.extract(beats, lane * self.width, self.width) for lane in range(self.lanes)]
            words = np.stack(lanes, axis=2)
        else:
            used = beats[..., : self.lanes * self.width // 8]
            words = bits.words_of_bytes(used.reshape(*beats.shape[:2], self.lanes, -1), self.width)
        return bits.values_of_words(words, self.width, self.element)


def _following(inputs: list[DType], width: int, port_is_signed: bool) -> DType:
    """The dtype for `width` bits of output, given those of the first input: one, or one for each field."""
    like = inputs[0]
    is_integer = like.kind in "iu" or (like.kind == "b" and port_is_signed)
    if not is_integer and len(set(inputs)) == 1 and _width(like) == width:
        return like
    return bits.element_dtype(width, signed=port_is_signed or any(dtype.kind == "i" for dtype in inputs))


def _width(dtype: DType) -> int:
    return 1 if dtype.kind == "b" else dtype.itemsize * 8


def _parsed(stream: Stream, dtype: DTypeLike) -> DType:
    try:
        return np.dtype(dtype).newbyteorder("=")
    except (TypeError, ValueError, SyntaxError):
        raise InputError(
            f"stream {stream.name!r}: {dtype!r} is not a dtype. Use a NumPy name, such as int16 or float32"
        ) from None


def _check_holds(subject: str, dtype: DType, width: int, divisible_bits: int | None) -> None:
    """Refuses a dtype that cannot be `width` bits. `divisible_bits` is what lanes could cut instead."""
    if dtype == bits.element_dtype(width):
        return
    if dtype.kind != "b" and not is_plain_bits(dtype):
        raise InputError(f"{subject}: dtype {dtype} cannot be received. Choose an integer or a float")
    own = _width(dtype)
    if own == width or (own > width and dtype.kind in "iu"):
        return
    cure = f"Choose a dtype of {width} bits" if width <= bits.WORD_BITS else "Leave it out for rows of uint8"
    if divisible_bits and divisible_bits % own == 0:
        cure += f", or pass lanes={divisible_bits // own}"
    elif divisible_bits and own < width:
        cure += ", or cut each beat with lanes="
    raise InputError(f"{subject}: dtype {dtype} has {own} bits, but each element has {width}. {cure}")
