"""A frame of the reliable link is a `frame_header`, up to 126 words, and zlib's CRC-32 of both.

On a serial wire, each byte is first XORed with its index in the frame, modulo 256, so that common data needs
few escapes. Then 0x7E becomes 0x7D 0x5E, and 0x7D becomes 0x7D 0x5D. A 0x7E goes before and after the frame.
"""

import zlib
from collections.abc import Iterator
from enum import IntEnum

from dfe.protocol.bit_fields import BitField, WordLayout

FRAME_WORDS = 126
FLAG, ESCAPE = 0x7E, 0x7D
SEQUENCE_BITS = 14


class FrameSignal(IntEnum):
    """What a frame of the reliable link is for."""

    DATA = 0
    PROBE = 1
    HELLO = 2
    WELCOME = 3


FRAME_HEADER = WordLayout(
    "frame_header",
    BitField(
        "first", SEQUENCE_BITS, "Words sent before this frame. In HELLO, a random number that WELCOME repeats"
    ),
    BitField("ack", SEQUENCE_BITS, "Words that have been received in order"),
    BitField("attempt", 1, "Toggles each time that the sender goes back to retransmit"),
    BitField(
        "wanted_attempt", 1, "The receiver toggles this at a gap, to make its peer retransmit from `ack`"
    ),
    BitField(
        "signal", 2, "0 DATA, 1 PROBE, 2 HELLO, 3 WELCOME. PROBE is DATA that needs an answer even if empty"
    ),
)

_LONGEST_BYTES = 4 * (FRAME_WORDS + 2)
_PLACES = bytes(place % 256 for place in range(_LONGEST_BYTES))


def encode(header: int, payload: bytes | bytearray = b"") -> bytes:
    """A frame as its bytes on a wire."""
    body = header.to_bytes(4, "little") + payload
    body = _whitened(body + zlib.crc32(body).to_bytes(4, "little"))
    return b"\x7e" + body.replace(b"\x7d", b"\x7d\x5d").replace(b"\x7e", b"\x7d\x5e") + b"\x7e"


class ByteFraming:
    """Finds the good frames in bytes, however they were cut or damaged."""

    def __init__(self) -> None:
        self.damaged = 0
        self._rest = b""

    encode = staticmethod(encode)

    def frames(self, data: bytes) -> Iterator[tuple[int, bytes]]:
        *pieces, rest = (self._rest + data).split(b"\x7e")
        self._rest = rest[: 2 * _LONGEST_BYTES + 1]
        for piece in filter(None, pieces):
            body = piece.replace(b"\x7d\x5e", b"\x7e").replace(b"\x7d\x5d", b"\x7d")
            body = _whitened(body) if 8 <= len(body) <= _LONGEST_BYTES and len(body) % 4 == 0 else b""
            if body and zlib.crc32(body[:-4]) == int.from_bytes(body[-4:], "little"):
                yield int.from_bytes(body[:4], "little"), body[4:-4]
            else:
                self.damaged += 1


def _whitened(body: bytes) -> bytes:
    return (int.from_bytes(body) ^ int.from_bytes(_PLACES[: len(body)])).to_bytes(len(body))
