"""What a board says about itself."""

import zlib
from collections.abc import Sequence
from typing import NamedTuple

from dfe.errors import BoardError
from dfe.protocol import packet
from dfe.protocol.collective import COLLECTIVE_UNIT
from dfe.protocol.memory import MEMORY_UNIT
from dfe.protocol.packet import IDENTITY_UNIT, ROUTE
from dfe.protocol.registers import (
    BLOCK_WORDS,
    MAGIC,
    SHAPE,
    VERSION_WORD,
    CapabilityRegisterMap,
    IdentityRegisterMap,
)

IDENTITY_REQUEST = packet.read(ROUTE.pack(unit=IDENTITY_UNIT), 0, 2 * BLOCK_WORDS)
IDENTITY_REPLY_BYTES = 4 * (1 + 2 * BLOCK_WORDS)

_WIDEST_BEAT_WORDS = 16
_LARGEST_WINDOW_WORDS = 1 << 16


class ForeignImageError(BoardError):
    """A board holds something that this host cannot drive."""

    def __init__(self, board: str, finding: str) -> None:
        super().__init__(f"board {board} {finding}. Load it again")
        self.finding = finding


def target_code(name: str) -> int:
    """The digest of a target's name that an image reports."""
    return zlib.crc32(name.encode(errors="replace")) & SHAPE.get(SHAPE.mask("target"), "target")


class BoardIdentity(NamedTuple):
    """A board's image and its capabilities, from its identity registers."""

    image_hash: str
    slots: int
    packet_words: int
    window_words: int
    has_stalls: bool
    has_collective: bool = False
    has_memory: bool = False
    target_code: int = 0
    symbol_cycles: int = 0
    """Of its UART, if a build may have lowered its clock."""

    @classmethod
    def of(cls, board: str, registers: Sequence[int]) -> "BoardIdentity":
        """Reads the identity unit's registers. Raises `ForeignImageError` if this host cannot drive it."""
        version, shape = registers[IdentityRegisterMap.VERSION], registers[IdentityRegisterMap.SHAPE]
        if VERSION_WORD.get(version, "magic") != MAGIC:
            raise ForeignImageError(board, "does not hold an OpenDFE image")
        if (protocol := VERSION_WORD.get(version, "protocol")) != packet.VERSION:
            raise ForeignImageError(board, f"speaks protocol {protocol}, not {packet.VERSION}")
        capabilities = registers[BLOCK_WORDS:]
        units = capabilities[CapabilityRegisterMap.UNITS]
        identity = cls(
            image_hash="".join(
                f"{word:08x}" for word in reversed(registers[IdentityRegisterMap.HASH : BLOCK_WORDS])
            ),
            slots=(units % (1 << packet.MAX_SLOTS)).bit_length(),
            packet_words=1 << SHAPE.get(shape, "packet_log2"),
            window_words=1 << SHAPE.get(shape, "window_log2"),
            has_stalls=bool(SHAPE.get(shape, "stalls")),
            has_collective=bool(units >> COLLECTIVE_UNIT & 1),
            has_memory=bool(units >> MEMORY_UNIT & 1),
            target_code=SHAPE.get(shape, "target"),
            symbol_cycles=capabilities[CapabilityRegisterMap.SYMBOL_CYCLES],
        )
        if not identity._is_buildable:
            raise ForeignImageError(
                board,
                f"reports impossible slot, packet or window sizes (its SHAPE register is {shape:#010x})",
            )
        return identity

    @property
    def _is_buildable(self) -> bool:
        """The shell's own limits. With a packet longer than the window, say, no input could ever be sent."""
        return (
            (self.slots > 0 or self.has_collective)
            and _WIDEST_BEAT_WORDS <= self.packet_words <= packet.MAX_PACKET_WORDS
            and 4 * self.packet_words <= self.window_words <= _LARGEST_WINDOW_WORDS
        )
