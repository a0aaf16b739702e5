"""Checks `sidebands=` and `sof=`, and gives each input what they say of it."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dfe.data import InputSource, ReadOptions, bits
from dfe.data.input_sidebands import InputSidebands, SidebandValues
from dfe.data.sideband_layout import ByteRows, number_of
from dfe.errors import InputError, unknown_name
from dfe.kernel import Kernel
from dfe.kernel.interface import StreamField, StreamPorts
from dfe.kernel.port import KernelPort

MAX_SENT_VALUES = 1 << 20
"""Of all the sidebands of a job that goes to a daemon."""


class GivenSideband(NamedTuple):
    """What a caller has set one sideband to, before it is matched to the data."""

    rows: ByteRows
    frames: int | None
    """If it had a row for each."""

    @property
    def bits_set(self) -> int:
        """Those that any value has."""
        return number_of(np.bitwise_or.reduce(self.rows))


def given_sidebands(kernel: Kernel, given: object) -> dict[str, GivenSideband]:
    """By the name of the port, with every value checked."""
    if not isinstance(given, Mapping):
        raise InputError('sidebands must map ports to values, as in {"s_axis_tdest": 3}')
    ports = {port.name: port for stream in kernel.interface.inputs for port in stream.sidebands.values()}
    for name in given:
        if name not in ports:
            raise InputError(f"{kernel.name}: {unknown_name('sideband of an input', str(name), ports)}")
    return {name: _checked(replace(ports[name], signed=False), value) for name, value in given.items()}


def merged(
    first: Mapping[str, GivenSideband], later: Mapping[str, GivenSideband]
) -> dict[str, GivenSideband]:
    """For a stream that was written to twice: one value for each port, with the bits that either had set."""
    found = {}
    for name in {*first, *later}:
        rows = np.concatenate([given[name].rows for given in (first, later) if name in given])
        found[name] = GivenSideband(np.bitwise_or.reduce(rows, keepdims=True), None)
    return found


def listed_numbers(text: str) -> list[int] | None:
    """Those of a flag, such as `3` or `0,1,0x2`. Any other text names a file."""
    with suppress(ValueError):
        return [int(part, 10 if part.strip().isdecimal() else 0) for part in text.split(",")]
    return None


def _checked(port: KernelPort, value: object) -> GivenSideband:
    if isinstance(value, str):
        value = listed_numbers(value) or value
    if isinstance(value, np.ndarray) and value.ndim == 3 and port.width <= bits.WORD_BITS:
        value = value.reshape(value.shape[0] * value.shape[1], value.shape[2])
    stream = StreamPorts(port.name, True, (StreamField(port.name, port),))
    try:
        source = InputSource.of(stream, value, reading=ReadOptions(is_bits=True))
    except InputError as error:
        raise InputError(str(error).replace("stream", "sideband", 1)) from None
    pieces = [piece.rows.reshape(-1, stream.beat_bytes) for piece in source.pieces()]
    rows = np.concatenate([np.empty((0, stream.beat_bytes), np.uint8), *pieces])
    return GivenSideband(rows[:, : bits.byte_count(port.width)], source.frames if source.is_2d else None)


def with_sidebands(
    source: InputSource, stream: StreamPorts, given: Mapping[str, GivenSideband], *, sof: bool
) -> InputSource:
    """The data of that stream, with its sidebands. Those that are given replace those of a link."""
    if not stream.sidebands:
        return source
    values, image_beats = dict(source.values.sidebands.values), 0
    for role, port in stream.sidebands.items():
        if port.name in given and (source.beats or source.values.is_link):
            values[role] = _matched(port, given[port.name], source)
    if sof and stream.user and not source.values.is_link:
        image_beats = source.beats // max(source.images[0] if source.images else 1, 1)
    elif sof and stream.user and source.values.image_lines and "user" not in values:
        raise InputError(
            f"input {stream.name} gets several images from an output that has no tuser to separate them. "
            "Give that output a tuser, or run one image at a time"
        )
    return replace(source, values=replace(source.values, sidebands=InputSidebands(values, image_beats)))


def _matched(port: KernelPort, given: GivenSideband, source: InputSource) -> SidebandValues:
    count, beats, frames = len(given.rows), source.beats, source.frames
    if count == 1 or not beats or (count == beats and given.frames in (None, frames)):
        return SidebandValues(given.rows)
    if count == frames and not source.values.is_link:
        return SidebandValues(given.rows, beats // frames)
    rows = f" in {given.frames:,} rows" if given.frames else ""
    raise InputError(
        f"sideband {port.name!r} has {count:,} values{rows}, and its stream has {beats:,} beats in "
        f"{frames:,} frame{'s' * (frames != 1)}. Give one value, or one for each beat"
        + " or for each frame"
        * (not source.values.is_link)
    )


def as_numbers(given: Mapping[str, GivenSideband]) -> dict[str, list[int]]:
    """The values as a daemon is sent them."""
    if sum(len(one.rows) for one in given.values()) > MAX_SENT_VALUES:
        raise InputError(
            f"a daemon takes at most {MAX_SENT_VALUES:,} values of sidebands in a job. "
            "Give one for each frame, split the job, or run it on a leased board"
        )
    return {name: _numbers(one.rows) for name, one in given.items()}


def _numbers(rows: ByteRows) -> list[int]:
    if (width := 8 * rows.shape[1]) > bits.WORD_BITS:
        return list(map(number_of, rows))
    return list(bits.words_of_bytes(rows, width)[:, 0].tolist())
