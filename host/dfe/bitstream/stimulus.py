"""What a kernel and its netlist are given when they are compared."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dfe.data import InputSource
from dfe.kernel.interface import KernelInterface, StreamPorts

MAX_BEATS = 1 << 16
LAST = 0x8000
"""In a beat's mark. The bits below count the bytes that `keep` leaves out."""
_FRAME_BEATS = 64

Bits = NDArray[np.uint8]
"""A row for each value, with a column for each bit, the lowest first."""
Values = Callable[[np.random.Generator, int, int], Bits]
"""Makes that many values of that width."""


@dataclass(frozen=True)
class ComparisonStimulus:
    """The inputs of one comparison, which is a run from power-up."""

    name: str
    """Reads on from a difference: "on random data"."""
    inputs: Sequence[bytes]
    """For each stream, its beats. Each is big-endian, and followed by two bytes of mark."""
    scalars: Mapping[str, int]
    stall: int = 0
    """The chance of a pause, in sixteenths."""
    accesses: str = ""
    """To its register bus, as `bus_stimulus` writes them."""


def given_trial(
    sources: Sequence[InputSource], scalars: Mapping[str, int], max_beats: int
) -> ComparisonStimulus:
    """The start of a user's own data."""
    return ComparisonStimulus(
        "on the given data", [_recorded(source, max_beats) for source in sources], scalars
    )


def made_trials(
    interface: KernelInterface, constants: Sequence[int], beats: int
) -> Iterator[ComparisonStimulus]:
    """Stimuli that are made up for an interface.

    `constants` are those that the kernel compares something with, such as its opcodes.
    """
    rng, beats = np.random.default_rng(0), min(beats, MAX_BEATS)

    def compared(rng: np.random.Generator, count: int, width: int) -> Bits:
        known = np.concatenate([_bits_of(value, width) for value in (0, 1, *constants)])
        return np.where(rng.random((count, 1)) < 0.8, rng.choice(known, count), _uniform(rng, count, width))

    def inputs(values: Values, is_ragged: bool = False) -> list[bytes]:
        return [_made(stream, values, beats, rng, is_ragged) for stream in interface.inputs]

    def scalars(values: Values) -> dict[str, int]:
        """An enable stays on."""
        ports = (scalar.port for scalar in interface.scalars if not scalar.default)
        return {port.name: _number(values(rng, 1, port.width)[0]) for port in ports}

    # A gain or length of 0 hides everything.
    wide = [scalar.port for scalar in interface.scalars if scalar.port.width > 1]
    picked = {port.name: (3 + 2 * n) % (1 << port.width) for n, port in enumerate(wide)}
    switches = {scalar.port.name: 1 for scalar in interface.scalars if scalar.port.width == 1}
    yield ComparisonStimulus("on the values 0, 1, 2 and so on", inputs(_ramp), picked)
    yield ComparisonStimulus("on random data", inputs(_uniform), {})
    yield ComparisonStimulus(
        "on random data, with stalls", inputs(_uniform, True), picked | switches, stall=4
    )
    yield ComparisonStimulus("on small values", inputs(_small), scalars(_small))
    for stall, settings in ((0, _uniform), (8, _any_size)):
        yield ComparisonStimulus("on values of every size", inputs(_any_size, True), scalars(settings), stall)
        yield ComparisonStimulus(
            "on its own constants", inputs(compared, bool(stall)), scalars(compared), stall
        )


def _ramp(rng: np.random.Generator, count: int, width: int) -> Bits:
    counted = np.arange(count, dtype="<u4").view(np.uint8).reshape(count, 4)
    return np.unpackbits(counted, axis=1, count=width, bitorder="little")


def _uniform(rng: np.random.Generator, count: int, width: int) -> Bits:
    return np.unpackbits(rng.integers(0, 256, (count, -(-width // 8)), np.uint8), axis=1, count=width)


def _small(rng: np.random.Generator, count: int, width: int) -> Bits:
    return _uniform(rng, count, width) & (np.arange(width) < 4)


def _any_size(rng: np.random.Generator, count: int, width: int) -> Bits:
    """Every length in bits is as likely, and so are both signs. That reaches 0, -1 and the extremes."""
    magnitudes = _uniform(rng, count, width) & (np.arange(width) < rng.integers(0, width + 1, (count, 1)))
    return magnitudes ^ _uniform(rng, count, 1)


def _bits_of(value: int, width: int) -> Bits:
    return np.array([[value >> bit & 1 for bit in range(width)]], np.uint8)


def _number(bits: Bits) -> int:
    return int.from_bytes(np.packbits(bits, bitorder="little").tobytes(), "little")


def _made(
    stream: StreamPorts, values: Values, beats: int, rng: np.random.Generator, is_ragged: bool
) -> bytes:
    """If it `is_ragged`, frames have any length and may end inside a beat."""
    bits = np.zeros((beats, 8 * stream.beat_bytes), np.uint8)
    bits[:, : stream.width] = np.hstack([values(rng, beats, field.port.width) for field in stream.fields])
    ends = rng.random(beats) < 2 / _FRAME_BEATS if is_ragged else np.arange(1, beats + 1) % _FRAME_BEATS == 0
    ends[-1] = True
    lanes = -(-stream.width // 8)
    unkept = rng.integers(0, lanes, beats) if is_ragged and stream.keep else 0
    marks = ends * (LAST + unkept) + stream.beat_bytes - lanes
    return _records(np.packbits(bits, axis=1, bitorder="little"), marks)


def _recorded(source: InputSource, max_beats: int) -> bytes:
    size, records = source.stream.beat_bytes, bytearray()
    for piece in source.pieces():
        if len(records) >= max_beats * (size + 2):
            break
        rows, length = piece.rows.shape
        if length:
            missing = -length % size
            marks = np.zeros((rows, (length + missing) // size), np.uint16)
            marks[:, -1] = missing | LAST * piece.last
            records += _records(np.pad(piece.rows, ((0, 0), (0, missing))).reshape(-1, size), marks.ravel())
    return bytes(records)


def _records(beats: NDArray[np.uint8], marks: NDArray[np.integer]) -> bytes:
    return np.column_stack([beats[:, ::-1], marks.astype(">u2")[:, None].view(np.uint8)]).tobytes()
