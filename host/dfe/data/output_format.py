"""What the beats of an output stream become."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from dfe.data import bits
from dfe.data.arrays import CheckedValues, is_plain_bits
from dfe.data.beat_layout import field_index, field_names, field_order, lane_width
from dfe.data.bits import Array, DType
from dfe.data.coding import ReadOptions
from dfe.data.disk import BLOCK_BYTES, Stored, blocks
from dfe.data.media import MediaInfo
from dfe.data.number_format import NumberFormat
from dfe.data.source import InputSource
from dfe.errors import InputError
from dfe.kernel.interface import StreamField, StreamPorts
from dfe.kernel.port import KernelPort

_NO_MEDIA = MediaInfo()


def sign_problem(reader: StreamPorts, gives: str) -> str:
    """What is wrong where a signed input reads another kernel's unsigned output, and the cure."""
    return (
        f"input {reader.name} is signed, and the unsigned output that feeds it {gives} a value beyond its "
        "range. Scale that output or, if its bits are signed, say so with its dtype or format"
    )


@dataclass(frozen=True)
class OutputFormat:
    """The elements that an output's beats are cut into."""

    stream: StreamPorts
    element: DType
    """In native order. An element over 64 bits is a subarray of `uint8`."""
    width: int
    """Bits of a beat that make one element."""
    lanes: int = 1
    by_field: bool = False
    """Whether each field of the element comes from a field of the stream, in the same order."""
    numbers: tuple[NumberFormat | None, ...] = ()
    """The format that was given for each field. Empty if there is none."""
    media: MediaInfo = _NO_MEDIA
    signs: tuple[bool, ...] = ()
    """Whether each field counts as signed, which a row of bytes does not show. By default, as its port."""

    @classmethod
    def of(
        cls,
        stream: StreamPorts,
        first: InputSource | None,
        *,
        lanes: int = 1,
        dtype: DTypeLike | None = None,
        formats: Mapping[str, NumberFormat] | None = None,
        has_negatives: bool = False,
    ) -> "OutputFormat":
        """The format that `dtype` or `formats` asks for, or else the one that follows from the `first` input.

        `formats` is by the name of the port. `has_negatives` says whether any input or scalar is negative.
        """
        width, lanes = lane_width(stream, lanes), int(lanes)
        numbers = tuple((formats or {}).get(field.port.name) for field in stream.fields)
        if dtype is not None:
            form = cls._asked(stream, _parsed(stream, dtype), width, lanes)
        elif first and first.values.is_raw and stream.keep and lanes == 1 and not any(numbers):
            form = cls(stream, np.dtype(np.uint8), 8, bits.byte_count(stream.width))
        else:
            form = cls._following(stream, _models(first), numbers, width, lanes, has_negatives)
        return replace(form, media=form._media(first))

    @classmethod
    def _following(
        cls,
        stream: StreamPorts,
        models: Mapping[str, "_InputField"],
        numbers: tuple[NumberFormat | None, ...],
        width: int,
        lanes: int,
        has_negatives: bool,
    ) -> "OutputFormat":
        is_single, fields, signs = len(stream.fields) == 1, [], []
        for field, number in zip(stream.fields, numbers, strict=True):
            name = field.name.lower()
            like = [models[name]] if name in models and not is_single else list(models.values())
            own_width = width if is_single else field.port.width
            signs.append(field.port.signed or has_negatives or any(model.is_signed for model in like))
            dtype = number.dtype if number else _following(like, own_width, field.port.signed, signs[-1])
            fields.append((field.name, dtype))
        element, numbers = fields[0][1] if is_single else np.dtype(fields), numbers if any(numbers) else ()
        return cls(stream, element, width, lanes, not is_single, numbers, signs=tuple(signs))

    def _media(self, first: InputSource | None) -> MediaInfo:
        media, number = (
            (first and first.values.media) or MediaInfo(),
            self.numbers[0] if self.numbers else None,
        )
        widths = {field.port.width for field in self.stream.fields} if self.by_field else {self.width}
        is_fraction = len(set(self.numbers)) == 1 and str(number).startswith("q1.")
        interleaved = 1 if self.lanes % media.interleaved else media.interleaved
        return replace(media, interleaved=interleaved, bits=max(widths), is_fraction=is_fraction)

    def seen_by(self, reader: StreamPorts) -> "OutputFormat":
        """Records that have come through one port still have their fields, for a reader that has several."""
        if not (names := self.element.names) or self.by_field or not self.lanes == 1 < len(reader.fields):
            return self
        ports = (KernelPort(name, False, _width(self.element[name].base)) for name in names)
        stream = replace(self.stream, fields=tuple(StreamField(port.name, port) for port in ports))
        return replace(self, stream=stream, by_field=True) if stream.width == self.width else self

    def values_for(
        self, reader: StreamPorts, reading: ReadOptions, array: Stored, *, is_2d: bool, is_raw: bool
    ) -> CheckedValues:
        """These elements, as the input of another kernel. That gets their bits, and must not misread them."""
        _check_field_order(self.stream, reader)
        own, wanted = self.field_formats(), [reading.formats.get(field.port.name) for field in reader.fields]
        like, unsigned, widths = self.code, [], [field.port.width for field in reader.fields]
        # Each lane may go to a field of its own.
        step = self.lanes if widths == [self.width] * self.lanes else 1
        if step > 1 or widths == [field.port.width for field in self.stream.fields]:
            kinds = [like[name] for name in like.names or ()] if self.by_field else [like] * step
            own *= step
            for place, (field, given, asked) in enumerate(zip(reader.fields, own, wanted, strict=False)):
                takes_integers = reading.is_library or field.port.signed
                if given and not (asked or given.is_float or given.signed) and field.port.signed:
                    raise InputError(
                        f"output {self.stream.name} gives {given}, and input {reader.name} is signed, so it "
                        "would misread that. Use a signed format, or convert between them"
                    )
                if given and (asked != given if asked else given.is_float and takes_integers):
                    raise InputError(
                        f"output {self.stream.name} gives {given}, and input {reader.name} would read those "
                        f"bits as {asked or 'integers'}. Give both one format, or convert between them"
                    )
                is_signed = field.port.signed and (not asked or asked.dtype.kind == "i")
                if is_signed and not is_raw and kinds[place].kind == "u":
                    unsigned.append(field)
                kinds[place] = asked.code if asked else kinds[place]
            like = np.dtype(list(zip(like.names or (), kinds, strict=True))) if self.by_field else kinds[0]
        # A slot watches the top bits of all of its signed ports together.
        if unsigned and (self.lanes > step or unsigned != [one for one in reader.fields if one.port.signed]):
            raise InputError(sign_problem(reader, "may give"))
        for block, _, _ in blocks(array, BLOCK_BYTES // 8 * step, framed=False) if unsigned else ():
            for field in unsigned:
                place = reader.fields.index(field)
                column = block[(block.dtype.names or ())[place]] if self.by_field else block[0, place::step]
                if int(column.max(initial=0)) >> field.port.width - 1:
                    raise InputError(sign_problem(reader, f"gives {column.max()},"))
        return CheckedValues(
            array, like, is_2d, is_raw, is_link=True, needs_sign_check=bool(unsigned), media=self.media
        )

    def field_formats(self) -> list[NumberFormat | None]:
        """For each part of an element, its format if it is fixed or floating point."""
        parts = [self.element[name] for name in self.element.names or ()] if self.by_field else [self.element]
        return [
            number if number and number.is_fixed else NumberFormat.of(part) if part.kind in "fc" else None
            for part, number in zip(parts, self.numbers or [None] * len(parts), strict=True)
        ]

    def wide_integer(self, place: int) -> tuple[int, bool] | None:
        """The width and the sign of that field of an element, if it is a row of bytes."""
        port = self.stream.fields[place if self.by_field else 0].port
        part, width = (self.element[place], port.width) if self.by_field else (self.element, self.width)
        return (width, self.signs[place] if self.signs else port.signed) if part.shape else None

    @cached_property
    def has_wide_integers(self) -> bool:
        """Whether any field is a row of bytes."""
        return any(map(self.wide_integer, range(len(self.stream.fields) if self.by_field else 1)))

    @cached_property
    def code(self) -> DType:
        """The element, with integers in place of fixed point."""
        if not self.has_fixed_point:
            return self.element
        if not self.by_field:
            return next(number.code for number in self.numbers if number)
        parts = zip(self.element.names or (), self.numbers, strict=True)
        return np.dtype([(name, number.code if number else self.element[name]) for name, number in parts])

    @cached_property
    def has_fixed_point(self) -> bool:
        """Whether any field is fixed point."""
        return any(number and number.is_fixed for number in self.numbers)

    def codes(self, elements: Array) -> Array:
        """Decoded elements in the dtype `code`."""
        return self._converted(elements, self.code, lambda number, part: number.quantised(part)[0])

    def _converted(
        self, elements: Array, dtype: DType, convert: Callable[[NumberFormat, Array], Array]
    ) -> Array:
        """The elements with each fixed-point part converted."""
        if not self.has_fixed_point:
            return elements
        elements = np.asarray(elements)
        if not self.by_field:
            return next(convert(number, elements) for number in self.numbers if number)
        records = np.empty(elements.shape, dtype)
        for name, number in zip(dtype.names or (), self.numbers, strict=True):
            records[name] = convert(number, elements[name]) if number and number.is_fixed else elements[name]
        return records

    @classmethod
    def _asked(cls, stream: StreamPorts, dtype: DType, width: int, lanes: int) -> "OutputFormat":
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
        """The bytes of a beat on the wire."""
        return self.stream.beat_bytes

    @cached_property
    def is_verbatim(self) -> bool:
        """Whether the bytes of beats are already the bytes of elements."""
        return (
            not (self.by_field or self.has_fixed_point)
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
            elements = self._converted(self._codes(beats), self.element, NumberFormat.numbers)
            rows = np.ascontiguousarray(elements).reshape(len(rows), -1).view(np.uint8)
        return bits.fitted(rows, count * self.element.itemsize)

    def _codes(self, beats: Array) -> Array:
        if self.by_field:
            records = np.empty(beats.shape[:2], self.code)
            for (port, low), name in zip(self.stream.placed_fields, self.element.names or (), strict=True):
                words = bits.extract(beats, low, port.width)
                records[name] = bits.values_of_words(words, port.width, self.code[name])
            return records
        if self.lanes == 1:
            words = beats.view(bits.integer_dtype(self.width))
        elif self.width % 8:
            lanes = [bits.extract(beats, lane * self.width, self.width) for lane in range(self.lanes)]
            words = np.stack(lanes, axis=2)
        else:
            used = beats[..., : self.lanes * self.width // 8]
            words = bits.words_of_bytes(used.reshape(*beats.shape[:2], self.lanes, -1), self.width)
        return bits.values_of_words(words, self.width, self.code)


def _check_field_order(output: StreamPorts, reader: StreamPorts) -> None:
    """Refuses a reader that has the output's fields in another order, since bits go by position."""
    given, taken = ([field.name.lower() for field in stream.fields] for stream in (output, reader))
    if given != taken and sorted(given) == sorted(taken):
        raise InputError(
            f"output {output.name} has the fields {field_names(output)}, and input {reader.name} has them in "
            f"the order {field_names(reader)}, so they would be swapped. Declare the ports in one order, or "
            "list them in that order under `data` in ports="
        )


class _InputField(NamedTuple):
    """A field of the first input."""

    dtype: DType
    is_signed: bool
    """Whether its dtype says so. An `int64` that holds bytes is only NumPy's default."""


def _models(first: InputSource | None) -> dict[str, _InputField]:
    """By lower-case name."""
    if not first:
        return {"": _InputField(np.dtype(np.uint8), False)}
    kinds, names = first.kinds, first.values.counts_as.names or ()
    if len(kinds) == 1:
        names, widths = ("",), [first.stream.width // first.lanes]
    else:
        widths = [field.port.width for field in first.stream.fields]
    return {
        name.lower(): _InputField(kind, kind.kind == "i" and (first.values.is_link or _width(kind) <= width))
        for name, kind, width in zip(names, kinds, widths, strict=False)
    }


def _following(models: list[_InputField], width: int, port_is_signed: bool, signed: bool) -> DType:
    """The dtype for `width` bits of output, given the first input's: one, or one for each field."""
    like = models[0].dtype
    is_integer = like.kind in "iu" or ((like.kind == "b" or like.names) and port_is_signed)
    if not is_integer and len({model.dtype for model in models}) == 1 and _width(like) == width:
        return like
    return bits.element_dtype(width, signed=signed)


def _width(dtype: DType) -> int:
    return 1 if dtype.kind == "b" else dtype.itemsize * 8


def _parsed(stream: StreamPorts, dtype: DTypeLike) -> DType:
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
