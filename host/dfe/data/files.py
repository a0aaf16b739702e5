"""Reads an input file of any kind into checked values for a stream."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from dfe.data.arrays import CheckedValues, array_values, image_values, object_values, raw_values
from dfe.data.beat_layout import field_names
from dfe.data.coding import PortCoding, PortEncoder, ReadOptions
from dfe.data.disk import BLOCK_BYTES, FileArray, InputFile, OpenFile, Stored, transposed
from dfe.data.file_kinds import kind_of
from dfe.data.media import MediaInfo
from dfe.data.npy import read_npy
from dfe.data.output_claims import check_not_claimed
from dfe.data.png import in_colour_order, read_png
from dfe.data.wav import read_wav
from dfe.errors import InputError
from dfe.kernel.interface import StreamPorts


def file_values(
    stream: StreamPorts,
    path: Path,
    reading: ReadOptions,
    encoders: Sequence[PortEncoder],
    *,
    is_for_later: bool,
) -> CheckedValues:
    """`is_for_later` says that the caller goes on before the data is sent, and may write to the file."""
    try:
        check_not_claimed(path)
        file = InputFile.open(path)
        file.watch()
        if not file.size and path.suffix.lower() != ".npy":
            raise InputError(f"stream {stream.name!r}: the input is empty. Check what wrote {path}")
        takes_bytes = len(encoders) == 1 and encoders[0].coding.width == 8
        kind, content = kind_of(file, path, reading, takes_bytes=takes_bytes, has_keep=bool(stream.keep))
        if is_for_later and content is file and kind in ("raw", "npy"):
            file.take_checksums()
        if kind == "npy" and reading.is_video:
            values = image_values(stream, read_npy(content), encoders)
        else:
            values = _values(stream, content, kind, encoders)
        # A queue of many small jobs must not hold a descriptor for each.
        if values.array.nbytes <= BLOCK_BYTES:
            values = replace(values, array=np.asarray(values.array))
        file.check_unchanged()
    except FileNotFoundError:
        raise InputError(f"stream {stream.name!r}: there is no file {path}. Check the path") from None
    except IsADirectoryError:
        raise InputError(f"stream {stream.name!r}: {path} is a folder. Name a file in it") from None
    except OSError as error:
        raise InputError(f"stream {stream.name!r}: cannot read {path}: {error.strerror or error}") from None
    if reading.hashes_bytes and kind == "text" and not reading.read_as:
        note = f"{path.name} was read as numbers. To send its bytes, say read_as='raw' (--read-as raw)"
        return replace(values, warnings=(note,))
    return values


def _values(stream: StreamPorts, file: OpenFile, kind: str, encoders: Sequence[PortEncoder]) -> CheckedValues:
    if kind == "raw":
        return raw_values(stream, FileArray(file, np.dtype(np.uint8), (file.size,)))
    if kind == "npy":
        return array_values(stream, read_npy(file), encoders)
    if kind in ("text", "decimal", "table"):
        from dfe.data.text import text_values

        return text_values(stream, file, encoders, kind)
    for encoder in encoders:
        encoder.subject += f": {file.name}"
    if kind == "wav":
        return _sound(stream, file, encoders)
    return _picture(stream, file, encoders) if kind == "png" else _memory(stream, file, kind, encoders)


def _sound(stream: StreamPorts, file: OpenFile, encoders: Sequence[PortEncoder]) -> CheckedValues:
    samples, rate_hz = read_wav(file, encoders[0].coding)
    length, channels = samples.shape
    if not length:
        raise InputError(f"{file.name} is empty: it has no samples. Check what wrote it")
    coding, lanes = encoders[0].coding, stream.width // encoders[0].coding.width
    if samples.dtype.kind == "f" and not coding.format and coding.takes_whole_floats:
        # Silence and full scale would pass as whole numbers.
        raise InputError(
            f"{file.name} holds floats from -1 to 1. Add the format q1.{coding.width - 1}, with "
            f"formats={{{coding.name!r}: F}} (--format {coding.name}=F)"
        )
    media = MediaInfo(rate_hz, shape=(channels, length))
    if len(encoders) > 1:
        _check_channels(stream, file, channels)
    elif lanes % channels == 0:
        samples, media = samples.reshape(length * channels), replace(media, interleaved=channels)
    elif stream.last:
        assert isinstance(samples, FileArray)
        samples = transposed(samples)
    else:
        raise InputError(
            f"{file.name} has {channels} channels, and stream {stream.name!r} has no tlast to part them. "
            f"Save one channel, or pass lanes={channels} if a beat holds them all"
        )
    values = array_values(stream, samples, encoders)
    if samples.dtype == np.int32 and not coding.format and coding.width == 24:
        # These are signed, and no wider than the stream, though their dtype is.
        signed = np.dtype([(name, np.int16) for name in values.counts_as.names or ()] or np.int16)
        values = replace(values, counts_as=signed)
    return replace(values, media=media)


def _picture(stream: StreamPorts, file: OpenFile, encoders: Sequence[PortEncoder]) -> CheckedValues:
    width = encoders[0].coding.width
    places = len(encoders) if len(encoders) > 1 else stream.width // width
    pixels = read_png(file, width, places if len(encoders) > 1 or places == 3 else 1)
    rows, columns, channels = pixels.shape
    media = MediaInfo(shape=(rows, columns))
    array: Stored
    if len(encoders) > 1:
        _check_channels(stream, file, channels)
        names = tuple(field.name for field in stream.fields)
        array = pixels[..., [in_colour_order(names).index(name) for name in names]]
    elif places % channels == 0:
        array, media = pixels.reshape(rows, -1), replace(media, interleaved=channels)
    else:
        lanes = f", or pass lanes={channels} for red lowest" if stream.width == 8 * channels else ""
        raise InputError(
            f"{file.name} has {channels} channels, and stream {stream.name!r} takes one for each pixel. "
            f"Save the picture as grey, with no transparency{lanes}"
        )
    return replace(array_values(stream, array, encoders), media=media)


def _check_channels(stream: StreamPorts, file: OpenFile, channels: int) -> None:
    if channels != len(stream.fields):
        raise InputError(
            f"stream {stream.name!r} needs a channel for each of its fields ({field_names(stream)}), "
            f"but {file.name} has {channels}"
        )


def _memory(stream: StreamPorts, file: OpenFile, kind: str, encoders: Sequence[PortEncoder]) -> CheckedValues:
    """A word is one element. With fields it is a whole beat, the first field in its lowest bits."""
    width = stream.width if len(encoders) > 1 else encoders[0].coding.width
    from dfe.data.memory_files import read_words

    words = read_words(file, kind, width)
    if not words.values:
        raise InputError(f"{file.name} is empty: it has no words. Check what wrote it")
    if len(encoders) == 1 and not words.are_bits:
        return object_values(stream, words.values, encoders)
    for index, word in enumerate(words.values):
        if not isinstance(word, int) or not -(1 << width - 1) <= word < 1 << width:
            raise InputError(
                f"stream {stream.name!r}: {file.name}, index {index}: the word does not fit {width} bits"
            )
    columns, offset = {}, 0
    for field, encoder in zip(stream.fields, encoders, strict=True):
        columns[field.name] = [_number(int(word) >> offset, encoder.coding) for word in words.values]
        offset += encoder.coding.width
    plain = [PortEncoder(one.subject, PortCoding(one.coding.name, one.coding.width)) for one in encoders]
    values = object_values(stream, columns, plain)
    if len(encoders) == 1 and (form := encoders[0].coding.format) and form.is_float:
        return replace(values, array=np.asarray(values.array).view(form.dtype), counts_as=form.dtype)
    return values


def _number(word: int, coding: PortCoding) -> int:
    """The low bits of a word, with the sign that the port gives them."""
    bits = word & (1 << coding.width) - 1
    signed = coding.format.signed if coding.format else coding.signed
    return bits - (bits >> coding.width - 1 << coding.width) if signed else bits
