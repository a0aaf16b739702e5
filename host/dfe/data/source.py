"""The data for one input stream."""

import array as typed_array
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Number
from pathlib import Path

import numpy as np

from dfe.data import bits
from dfe.data.arrays import (
    CheckedValues,
    array_values,
    as_structured,
    image_values,
    listed_image_values,
    object_values,
    raw_values,
)
from dfe.data.beat_block import BeatBlock
from dfe.data.beat_layout import field_order, lane_width
from dfe.data.bits import Array, DType
from dfe.data.buffer_contents import BufferContents
from dfe.data.coding import BITS, PortEncoder, ReadOptions
from dfe.data.disk import BLOCK_BYTES, Stored, blocks
from dfe.data.files import file_values
from dfe.data.number_format import NumberFormat
from dfe.errors import InputError
from dfe.kernel.interface import StreamPorts

_CUT_BEATS = 1024
"""A long frame is cut at multiples of this, which are whole packets whatever the size of a beat."""


@dataclass(frozen=True, eq=False)
class InputSource:
    """Values that fit a stream, and become its beats piece by piece."""

    stream: StreamPorts
    values: CheckedValues
    lanes: int
    """Elements of the array in each beat. For raw data the elements are bytes."""

    @classmethod
    def of(
        cls,
        stream: StreamPorts,
        data: object,
        *,
        lanes: int = 1,
        copy: bool = False,
        reading: ReadOptions = BITS,
    ) -> "InputSource":
        """Checks every value of an array, list, dict of columns, bytes or file.

        With `copy`, the caller may change `data` afterwards. A large file is not copied: reading a part of
        it that has changed raises `InputError`.
        """
        encoders = reading.encoders(stream, lane_width(stream, lanes))
        if isinstance(data, str | os.PathLike):
            values = file_values(stream, Path(data), reading, encoders, is_for_later=copy)
            return cls._checked(stream, values, lanes, encoders)
        values = _values(stream, data, encoders, is_video=reading.is_video)
        if copy and isinstance(values.array, np.ndarray) and not isinstance(data, bytes):
            values = replace(values, array=values.array.copy())
        return cls._checked(stream, values, lanes, encoders)

    @classmethod
    def of_stored(
        cls, stream: StreamPorts, array: Stored, *, lanes: int, is_raw: bool, reading: ReadOptions = BITS
    ) -> "InputSource":
        """Checks an array that may be in a file, and leaves it there."""
        encoders = reading.encoders(stream, lane_width(stream, lanes))
        check = image_values if reading.is_video else array_values
        values = raw_values(stream, array) if is_raw else check(stream, array, encoders)
        return cls._checked(stream, values, lanes, encoders)

    @classmethod
    def _checked(
        cls, stream: StreamPorts, values: CheckedValues, lanes: int, encoders: Sequence[PortEncoder]
    ) -> "InputSource":
        if saturation := tuple(item for encoder in encoders for item in encoder.saturation.items()):
            values = replace(values, saturation=saturation)
        source = cls(stream, values, bits.byte_count(stream.width) if values.is_raw else int(lanes))
        source._check_end()
        return source

    def standing_for(self, buffer: BufferContents, lowest: object) -> "InputSource":
        """The source of a buffer whose values are like these."""
        array = np.broadcast_to(lowest, buffer.shape)  # type: ignore[call-overload]
        source = replace(self, values=replace(self.values, array=array, is_2d=array.ndim == 2, buffer=buffer))
        source._check_end()
        return source

    @property
    def is_2d(self) -> bool:
        """Whether each row is a frame."""
        return self.values.is_2d

    @property
    def length(self) -> int:
        """The size of the first axis; for raw data, its beats."""
        return self.beats if self.values.is_raw else len(self.values.array) // (self.values.image_lines or 1)

    @property
    def images(self) -> tuple[int, ...]:
        """If it was given as several images: how many, and the lines of each."""
        lines = self.values.image_lines
        return ((self.frames or len(self.values.array)) // lines, lines) if lines else ()

    @property
    def frames(self) -> int:
        """How many frames it makes. An empty one does not count."""
        if not self._frame_length:
            return 0
        return len(self.values.array) if self.is_2d else 1

    @property
    def beats(self) -> int:
        """How many beats it makes."""
        return self.frames * -(-self._frame_length // self.lanes)

    @property
    def kinds(self) -> list[DType]:
        """What each field counts as."""
        like = self.values.counts_as
        return [like[name] for name in like.names] if len(self.stream.fields) > 1 and like.names else [like]

    def has_negatives(self) -> bool:
        """It may read all of the data. Another kernel's output has them if its dtype is signed."""
        array, kinds = self.values.array, self.kinds
        if self.values.is_link:
            return any(kind.kind == "i" for kind in kinds)
        if self.values.buffer:
            return (self.values.buffer.bounds or (0, 0))[0] < 0
        given = array.dtype.names if len(kinds) > 1 else None
        names = [given[place] for place in field_order(self.stream, given)] if given else [None]
        for name, kind in zip(names, kinds, strict=False):
            stored = array.dtype[name].base if name else array.dtype
            if kind.kind == "i" and stored.kind != "i":
                return True
            if kind.kind in "if" and any(
                ((block[name] if name else block) < 0).any()
                for block, _, _ in blocks(
                    array, max(BLOCK_BYTES // array.dtype.itemsize, 1), framed=self.is_2d
                )
            ):
                return True
        return False

    def numbers(self, array: Array, formats: Mapping[str, NumberFormat]) -> Array:
        """The numbers that its stored `array` stands for, which may be unsigned bits, or fixed point."""
        fields, kinds = self.stream.fields, self.kinds
        if self.values.is_raw:
            return array
        if len(fields) == 1:
            return _numbers(array, kinds[0], self._lane_bits, formats.get(fields[0].port.name))
        names = array.dtype.names or ()
        columns = [
            _numbers(array[names[place]], kind, field.port.width, formats.get(field.port.name))
            for field, place, kind in zip(fields, field_order(self.stream, names), kinds, strict=True)
        ]
        stored = [array.dtype[place].base for place in field_order(self.stream, names)]
        is_same = [column.dtype for column in columns] == stored
        return array if is_same else as_structured(self.stream, columns, array.shape)

    def cut(self, start: int, stop: int) -> "InputSource":
        """A slice of the first axis, in the units of `length`. Nothing is copied or read."""
        start, stop, _ = slice(start, stop).indices(self.length)
        if self.values.is_raw:
            start, stop = start * self.lanes, stop * self.lanes
        elif lines := self.values.image_lines:
            start, stop = start * lines, stop * lines
        elif not self.is_2d:
            for place in sorted((start, stop)):
                if place % self.lanes and place != self.length:
                    raise InputError(
                        f"stream {self.stream.name!r}: a cut at element {place} would split a beat. "
                        f"Make chunk and overlap multiples of its {self.lanes} lanes"
                    )
        beats = start * -(-self._frame_length // self.lanes) if self.is_2d else start // self.lanes
        array, sidebands = self.values.array[start:stop], self.values.sidebands.after(beats)
        return replace(self, values=replace(self.values, array=array, sidebands=sidebands))

    def pieces(self) -> Iterator[BeatBlock]:
        """The beats, in pieces of at most about 1 MiB. They may be views of the caller's array."""
        array = self.values.array
        beat_bytes = max(self.stream.beat_bytes, self.lanes * array.dtype.itemsize)
        beats = max(BLOCK_BYTES // beat_bytes // _CUT_BEATS, 1) * _CUT_BEATS
        length = beats * self.lanes
        if 0 < self._frame_length <= length:
            # Each frame fills whole beats, however few elements it has.
            length = beats // -(-self._frame_length // self.lanes) * self._frame_length
        for block, _, last in blocks(array, length, framed=self.is_2d):
            rows = self._encode(block)
            yield BeatBlock(bits.fitted(rows, self._row_bytes(block.shape[1])), last)

    @property
    def _frame_length(self) -> int:
        return self.values.array.shape[self.is_2d]

    @property
    def _lane_bits(self) -> int:
        return 8 if self.values.is_raw else self.stream.width // self.lanes

    def _row_bytes(self, elements: int) -> int:
        beats, tail = divmod(elements, self.lanes)
        return beats * self.stream.beat_bytes + bits.byte_count(tail * self._lane_bits)

    def _check_end(self) -> None:
        """A frame may end inside a beat only if `keep` can say where."""
        tail = self._frame_length % self.lanes
        if not tail or not self.frames:
            return
        if not self.stream.keep:
            reason = "the stream has no tkeep"
        elif -tail * self._lane_bits % 8 >= self._lane_bits:
            reason = "tkeep marks only whole bytes"
        else:
            return
        unit = "bytes" if self.values.is_raw else "elements"
        raise InputError(
            f"stream {self.stream.name!r}: {self._frame_length} {unit} do not fill beats of {self.lanes}, "
            f"and {reason}. Pad {'each row' if self.is_2d else 'the data'} with {self.lanes - tail} more"
        )

    def _encode(self, block: Array) -> Array:
        """The bytes of a block's beats, a row for each of its frames."""
        stream, width, (frames, length) = self.stream, self._lane_bits, block.shape[:2]
        beats = -(-length // self.lanes)
        if len(stream.fields) > 1 and block.dtype.names:
            names = block.dtype.names
            fields = zip(stream.fields, field_order(stream, names), strict=True)
            parts = [(_words(block[names[i]], field.port.width), field.port.width) for field, i in fields]
            return bits.join(parts, (frames, beats), stream.beat_bytes).reshape(frames, -1)
        words = _words(block, width)
        if width == stream.width:
            return bits.fitted(words.view(np.uint8), stream.beat_bytes).reshape(frames, -1)
        if width % 8:
            row = bits.fitted(words.reshape(frames, -1), beats * self.lanes * words.shape[-1])
            lanes = row.reshape(frames, beats, self.lanes, -1)
            parts = [(lanes[:, :, lane], width) for lane in range(self.lanes)]
            return bits.join(parts, (frames, beats), stream.beat_bytes).reshape(frames, -1)
        row = words.view(np.uint8)[..., : width // 8].reshape(frames, -1)
        if stream.width == stream.beat_bytes * 8:
            return row
        packed = bits.fitted(row, beats * bits.byte_count(stream.width)).reshape(frames, beats, -1)
        return bits.fitted(bits.masked(packed, stream.width), stream.beat_bytes).reshape(frames, -1)


def _numbers(stored: Array, counts_as: DType, width: int, form: NumberFormat | None) -> Array:
    if stored.dtype.kind not in "iu" or width > bits.WORD_BITS:
        return stored
    if not form and not (counts_as.kind == "i" and stored.dtype.kind == "u"):
        return stored
    code = form.code if form else bits.integer_dtype(width, signed=True)
    codes = bits.values_of_words(bits.words_of_values(stored, width), width, code)
    return form.numbers(codes) if form else codes


def _words(block: Array, width: int) -> Array:
    return bits.words_of_bytes(block, width) if block.ndim == 3 else bits.words_of_values(block, width)


def check_in_step(kernel: str, streams: Sequence[StreamPorts], sources: Sequence[InputSource]) -> None:
    """Refuses inputs of different lengths that the kernel cannot hold back, since one may be meant first."""
    pairs = zip(streams, sources, strict=True)
    beats = {stream.name: source.beats for stream, source in pairs if source.beats and not stream.ready}
    if len(set(beats.values())) > 1:
        listed = " and ".join(f"{name} has {count:,}" for name, count in beats.items())
        raise InputError(
            f"{kernel} would get these inputs at once, as they have no ready, but in beats {listed}. To load "
            "one first, pass it as dfe.Whole (--whole STREAM). To feed them together, make them one length"
        )


def columns(stream: StreamPorts, inputs: Sequence[object], reading: ReadOptions) -> dict[str, object]:
    """An array or a file for each of a stream's fields, as one input."""
    found = dict(zip((field.name for field in stream.fields), inputs, strict=True))
    for field in stream.fields:
        if isinstance(path := found[field.name], str | os.PathLike):
            source = InputSource.of(StreamPorts(field.name, True, (field,)), path, reading=reading)
            if source.values.is_raw or source.values.saturation or source.values.warnings:
                raise InputError(
                    f"{path} cannot be taken as it is for {field.name}. Load it, and pass the array"
                )
            found[field.name] = source.numbers(np.asarray(source.values.array), reading.formats)
    return found


def _values(
    stream: StreamPorts, data: object, encoders: Sequence[PortEncoder], *, is_video: bool
) -> CheckedValues:
    if isinstance(data, bytes | bytearray) or (isinstance(data, memoryview) and data.format in "Bc"):
        view = memoryview(data)
        return raw_values(stream, np.frombuffer(view if view.c_contiguous else view.tobytes(), np.uint8))
    # By its attribute, as importing numpy.ma is slow.
    if isinstance(data, np.ndarray) and not data.dtype.names and np.any(getattr(data, "mask", False)):
        raise InputError(f"stream {stream.name!r}: some values are masked. Use filled() or compressed()")
    if hasattr(data, "columns") and hasattr(data, "items"):
        data = dict(data.items()) if len(stream.fields) > 1 else np.asarray(data)
    if hasattr(data, "__array__") or isinstance(data, memoryview | typed_array.array):
        data = np.atleast_1d(np.asarray(data))
        if not data.dtype.hasobject:
            return (image_values if is_video else array_values)(stream, data, encoders)
        if data.dtype.names:
            data = {name: data[name] for name in data.dtype.names}
    if is_video and isinstance(data, list | tuple) and len(stream.fields) == 1:
        return listed_image_values(stream, data, encoders)
    if isinstance(data, list | tuple | range | Mapping | Number | np.ndarray):
        return object_values(stream, data, encoders)
    raise InputError(
        f"stream {stream.name!r} cannot take a {type(data).__name__}. Pass an array, a list, bytes or a path"
    )
