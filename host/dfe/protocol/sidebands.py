"""A SIDEBAND packet sets the sidebands of all later DATA on its stream. It needs no credit.

Each payload word is a `sideband_word`, which names its sideband. A receiver ignores sidebands that it lacks.
"""

from enum import IntEnum

from dfe.protocol.bit_fields import BitField, WordLayout

SIDEBAND_BITS = 24
"""The bits of a sideband's value that one word carries."""


class SidebandRole(IntEnum):
    """What a sideband is. `STRB` has a 1 for each byte that is kept and whose strobe is low."""

    USER = 0
    ID = 1
    DEST = 2
    STRB = 3
    ERROR = 4
    CHANNEL = 5
    EMPTY = 6


SIDEBAND_ROLES = len(SidebandRole)
SIDEBAND_WORD = WordLayout(
    "sideband_word",
    BitField("bits", SIDEBAND_BITS, "A part of a sideband's value"),
    BitField("part", 5, "Which part, from the lowest"),
    BitField("role", 3, ", ".join(f"{role.value} {role.name.lower()}" for role in SidebandRole)),
)
