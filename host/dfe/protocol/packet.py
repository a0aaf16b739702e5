"""Packets: a header word, then for DATA, SIDEBAND and WRITE 1 to 256 words. Words are little-endian."""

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
"""With this number, a READ of its registers is the same word in every version, and so any image answers."""
EPOCHS = 8
MAX_CREDIT_WORDS = 1 << 13
LONG_PAD = 5
"""The `pad` of a packet that lacks more than a word. Its final word, which is no data, has the number."""


class PacketKind(IntEnum):
    """What a packet is. Bit 1 says that words follow; bit 2 that it is for registers."""

    CREDIT = 0
    DATA = 2
    SIDEBAND = 3
    READ = 4
    WRITE = 6


_STREAM = BitField(
    "stream", 4, "For DATA and SIDEBAND, an input stream of the unit; for CREDIT, an output stream"
)
_UNIT_ROUTE = (
    BitField("board", 4, "Place in the chain; 0 after a load. READ and WRITE stay on the host's own board"),
    BitField("unit", 4, "Slots are 0 to 3, the collective's ports 4 to 6, memory 8 to 12, and identity 14"),
    BitField("host", 1, "For the host, which names its channels after the units and streams they serve"),
    BitField("epoch", 3, "The destination's epoch. It drops DATA and CREDIT of any other"),
)
ROUTE = WordLayout("route", _STREAM, *_UNIT_ROUTE)
_ROUTE = BitField("route", ROUTE.width, "Where the packet goes")
_KIND = BitField(
    "kind",
    3,
    ", ".join(f"{kind.value} {kind.name}" for kind in PacketKind)
    + ". The other kinds are free: they are routed as DATA is, with words if bit 1 is set. A slot drops them",
)

DATA_HEADER = WordLayout(
    "data_header",
    BitField("length", 8, "Words that follow, less one. Always whole beats"),
    BitField("pad", 3, f"Bytes at the end that are not data, up to 4. With {LONG_PAD}, the final word says"),
    BitField("spare", 1, "0"),
    BitField("last", 1, "The final beat ends a frame"),
    _ROUTE,
    _KIND,
)
CREDIT_HEADER = WordLayout(
    "credit_header",
    BitField("words", 13, f"Further words that may be sent. 0 stands for {MAX_CREDIT_WORDS:,}"),
    _ROUTE,
    _KIND,
)
REGISTER_HEADER = WordLayout(
    "register_header",
    BitField("length", 8, "Consecutive registers, less one"),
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
