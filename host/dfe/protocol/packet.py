"""A packet is a header word, followed in DATA, SIDEBAND and WRITE by 1 to 256 words of payload."""

import functools
from collections.abc import Sequence
from enum import IntEnum
from struct import pack

from dfe.protocol.bit_fields import BitField, WordLayout

VERSION = 2
MAX_PACKET_WORDS = 256
MAX_SLOTS = 4
MAX_CHAIN = 16
IDENTITY_UNIT = 14
"""The same in every protocol version, so that any image answers a READ of these registers."""
EPOCHS = 8
MAX_CREDIT_WORDS = 1 << 13
LONG_PAD = 5
"""The `pad` of a packet with more than a word of padding. Its final word holds the number of bytes."""


class PacketKind(IntEnum):
    """What a packet is. Bit 1 says that words follow; bit 2 that it is for registers."""

    CREDIT = 0
    DATA = 2
    SIDEBAND = 3
    READ = 4
    WRITE = 6


_STREAM = BitField(
    "stream", 4, "The unit's input stream for DATA and SIDEBAND, or its output stream for CREDIT"
)
_UNIT_ROUTE = (
    BitField(
        "board", 4, "The board's number in its chain, 0 after a load. READ and WRITE never cross an edge"
    ),
    BitField("unit", 4, "0 to 3: slots. 4 to 6: collective ports. 8 to 12: memory. 14: identity"),
    BitField(
        "host", 1, "The packet is for the host. `unit` and `stream` then say which stream it belongs to"
    ),
    BitField("epoch", 3, "The destination's epoch. DATA and CREDIT of another epoch are dropped"),
)
ROUTE = WordLayout("route", _STREAM, *_UNIT_ROUTE)
_ROUTE = BitField("route", ROUTE.width, "Where the packet goes")
_KIND = BitField("kind", 3, ", ".join(f"{kind.value} {kind.name}" for kind in PacketKind))

DATA_HEADER = WordLayout(
    "data_header",
    BitField("length", 8, "Payload words, minus 1. The payload is a whole number of beats"),
    BitField(
        "pad", 3, f"Bytes of padding at the end, 0 to 4. If {LONG_PAD}, the final word holds their number"
    ),
    BitField("spare", 1, "0"),
    BitField("last", 1, "The final beat ends a frame"),
    _ROUTE,
    _KIND,
)
CREDIT_HEADER = WordLayout(
    "credit_header",
    BitField("words", 13, f"Additional words that the destination may send. 0 means {MAX_CREDIT_WORDS:,}"),
    _ROUTE,
    _KIND,
)
REGISTER_HEADER = WordLayout(
    "register_header",
    BitField("length", 8, "The number of consecutive registers, minus 1"),
    BitField("address", 9, "The first register"),
    *_UNIT_ROUTE,
    _KIND,
)


def credit(route: int, words: int) -> bytes:
    """The packets that let their destination send so many more words."""
    header = CREDIT_HEADER.pack(kind=PacketKind.CREDIT, route=route)
    full, rest = divmod(words, MAX_CREDIT_WORDS)
    return pack("<I", header) * full + (pack("<I", header | rest) if rest else b"")


def credited_words(header: int) -> int:
    """What one CREDIT gives."""
    return CREDIT_HEADER.get(header, "words") or MAX_CREDIT_WORDS


def read(route: int, address: int, count: int) -> bytes:
    """Asks for registers. The reply is a WRITE with the same header, addressed to the host."""
    return pack("<I", _register_header(PacketKind.READ, route, address, count))


def write(route: int, address: int, values: Sequence[int]) -> bytes:
    """A packet that sets consecutive registers."""
    return pack(
        f"<{len(values) + 1}I", _register_header(PacketKind.WRITE, route, address, len(values)), *values
    )


@functools.lru_cache(1024)
def _register_header(kind: PacketKind, route: int, address: int, count: int) -> int:
    """The address lies where other packets have the route's stream."""
    unit_route = route >> _STREAM.width << REGISTER_HEADER.shift("board")
    return REGISTER_HEADER.pack(kind=kind, address=address, length=count - 1) | unit_route
