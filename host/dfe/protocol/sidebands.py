"""A SIDEBAND packet gives the sidebands of all the DATA that follows it on its stream. It needs no credit.

Each of its words says which sideband it is part of, so a reader takes those that it has, whoever wrote them.
"""

from enum import IntEnum

from dfe.protocol.bit_fields import BitField, WordLayout

SIDEBAND_BITS = 24
"""Of a sideband, in each word."""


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
