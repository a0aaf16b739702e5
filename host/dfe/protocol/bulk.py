"""Many packets at a time: rows of bytes into DATA packets, and a board's words into packets."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dfe.protocol.packet import DATA_HEADER, LONG_PAD, PacketKind
from dfe.protocol.sideband_pairs import SidebandPairs

WORD = np.dtype("<u4")

_HAS_PAYLOAD = DATA_HEADER.pack(kind=PacketKind.DATA)
_LENGTH = DATA_HEADER.mask("length")
_SIDEBAND = DATA_HEADER.pack(kind=PacketKind.SIDEBAND)
_KIND = DATA_HEADER.mask("kind")
_LOOKAHEAD_PACKETS = 1024


class PacketBatch(NamedTuple):
    """Consecutive DATA packets, as one array of words."""

    words: NDArray[np.uint32]
    ends: NDArray[np.int64]
    """For each packet, the words up to its end, headers included."""
    costs: NDArray[np.int64]
    """For each packet, the credit that it and those before it need."""


def packetise(
    rows: NDArray[np.uint8], route: int, *, beat_bytes: int, packet_words: int, last: bool
) -> PacketBatch:
    """Cuts each row into packets. `last` goes on the final packet of every row."""
    count, size = rows.shape
    line_bytes = max(beat_bytes, 4)
    pad = -size % line_bytes
    full, tail = divmod((size + pad) // 4 - 1, packet_words)
    tail += 1
    body = full * (packet_words + 1)

    words = np.empty((count, body + 1 + tail), WORD)
    packets = words[:, :body].reshape(count, full, packet_words + 1)
    packets[:, :, 0] = DATA_HEADER.pack(kind=PacketKind.DATA, route=route, length=packet_words - 1)
    ending = {"length": tail - 1, "pad": min(pad, LONG_PAD), "last": last}
    words[:, body] = DATA_HEADER.pack(kind=PacketKind.DATA, route=route, **ending)
    words[:, -line_bytes // 4 :] = 0
    if pad >= LONG_PAD:
        words[:, -1] = pad
    split = 4 * full * packet_words
    packets.view(np.uint8)[:, :, 4:] = rows[:, :split].reshape(count, full, 4 * packet_words)
    words.view(np.uint8)[:, 4 * (body + 1) :][:, : size - split] = rows[:, split:]

    lengths = np.full((count, full + 1), packet_words)
    lengths[:, -1] = tail
    costs = lengths.cumsum()
    return PacketBatch(words.reshape(-1), costs + np.arange(1, len(costs) + 1), costs)


def packetise_with_sidebands(
    rows: NDArray[np.uint8],
    route: int,
    places: NDArray[np.int64],
    sidebands: NDArray[np.uint32],
    *,
    beat_bytes: int,
    packet_words: int,
    last: bool,
) -> PacketBatch:
    """The same, with a SIDEBAND packet of those words ahead of each beat in `places`, the first being 0."""
    header = DATA_HEADER.pack(kind=PacketKind.SIDEBAND, route=route, length=sidebands.shape[1] - 1)
    announcements = np.insert(sidebands, 0, header, axis=1)
    if len(places) == 1:
        plain = packetise(rows, route, beat_bytes=beat_bytes, packet_words=packet_words, last=last)
        return PacketBatch(
            np.append(announcements, plain.words), plain.ends + announcements.size, plain.costs
        )
    count, size = rows.shape
    row_beats, line_bytes = -(-size // beat_bytes), max(beat_bytes, 4)
    is_new = np.zeros((count, row_beats), bool)
    is_new.flat[places] = True
    opens = is_new.copy()
    opens[:, :: 4 * packet_words // beat_bytes] = True
    starts = np.flatnonzero(opens)
    beats = np.diff(starts, append=opens.size)
    ends_row = (starts + beats) % row_beats == 0
    sizes = beats * beat_bytes - ends_row * (-size % beat_bytes)
    pads = -sizes % line_bytes
    lengths, is_announced = (sizes + pads) // 4, is_new.flat[starts]
    ends = (lengths + 1 + is_announced * announcements.shape[1]).cumsum()
    payloads = ends - lengths

    words = np.zeros(ends[-1], WORD)
    words[payloads[is_announced, None] + np.arange(-1 - announcements.shape[1], -1)] = announcements
    fields = {"length": lengths - 1, "pad": np.minimum(pads, LONG_PAD), "last": ends_row * int(last)}
    words[payloads - 1] = DATA_HEADER.pack(kind=PacketKind.DATA, route=route) + sum(
        values << DATA_HEADER.shift(name) for name, values in fields.items()
    )
    unit = np.dtype(f"<u{min(beat_bytes, 4)}")
    padded = np.pad(rows, ((0, 0), (0, -size % beat_bytes))).reshape(-1).view(unit)
    shifts = (4 * payloads - starts * beat_bytes) // unit.itemsize
    words.view(unit)[np.arange(len(padded)) + shifts.repeat(beats * beat_bytes // unit.itemsize)] = padded
    words[ends[pads >= LONG_PAD] - 1] = pads[pads >= LONG_PAD]
    return PacketBatch(words, ends, lengths.cumsum())


def by_pad(header: int, rows: NDArray[np.uint32]) -> Iterator[tuple[int, NDArray[np.uint32]]]:
    """DATA packets with one header, as runs of rows that end in the same number of bytes that are no data."""
    if (pad := DATA_HEADER.get(header, "pad")) < LONG_PAD:
        yield pad, rows
    else:
        for run in np.split(rows, np.flatnonzero(np.diff(rows[:, -1])) + 1):
            yield run.item(0, -1), run


class PacketParser:
    """Splits words into packets, however they were cut on the way."""

    def __init__(self) -> None:
        self._rest = b""

    def parse(self, data: bytes) -> Iterator[tuple[int, NDArray[np.uint32] | SidebandPairs]]:
        """Yields each run of packets with the same header, as that header and a row of words for each.

        SIDEBAND packets that alternate with DATA packets come together, under the first one's header.
        """
        data = self._rest + data
        words = np.frombuffer(data, WORD, len(data) // 4)
        word, size, at = words.item, len(words), 0
        while at < size:
            header = word(at)
            stride = (header & _LENGTH) + 2 if header & _HAS_PAYLOAD else 1
            count = min((size - at) // stride, _LOOKAHEAD_PACKETS)
            if count == 0:
                break
            if header & _KIND == _SIDEBAND and (pairs := SidebandPairs.at_start(words[at:])):
                yield header, pairs
                at += pairs.words
                continue
            if count == 1 or word(at + stride) != header:
                count = 1
            else:
                count = int((words[at : at + count * stride : stride] != header).argmax()) or count
            yield header, words[at : at + count * stride].reshape(count, stride)[:, 1:]
            at += count * stride
        self._rest = data[4 * at :]
