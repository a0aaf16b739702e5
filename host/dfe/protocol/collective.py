"""The collective unit's three ports, and the table of steps that drives each."""

from enum import IntEnum

from dfe.protocol.bit_fields import BitField, WordLayout

COLLECTIVE_UNIT = 4
"""The unit of the first port. The others follow."""
TABLE_WORDS = 128
"""A port's table lies where a slot has its scalars: `mode`, then each `step`, then 0."""


class CollectiveSide(IntEnum):
    """The ports of a collective unit. Each has one input stream and one output stream."""

    LOCAL = 0
    WEST = 1
    EAST = 2


class ReduceOperator(IntEnum):
    """How a reduction combines two words."""

    NONE = 0
    SUM = 1
    MIN = 2
    MAX = 3
    AND = 4
    OR = 5
    XOR = 6


class ReduceNumber(IntEnum):
    """What kind of number a reduction takes words for."""

    UNSIGNED = 0
    SIGNED = 1
    FLOAT = 2


def _choices(members: type[IntEnum]) -> str:
    return ", ".join(f"{member.value} {member.name}" for member in members)


MODE = WordLayout(
    "mode",
    BitField("owner", 2, f"The input that first owns this port's output: {_choices(CollectiveSide)}"),
    BitField("op", 3, f"Local port: the operator on its input and the operands. {_choices(ReduceOperator)}"),
    BitField("number", 2, f"The operator's number type: {_choices(ReduceNumber)}"),
    BitField("operand", 1, "West or east port: its input is an operand. The east port cannot add floats"),
    BitField("direct", 1, "Local port: its output counts the DATA that other hosts send to this host"),
)
STEP = WordLayout(
    "step",
    BitField("words", 25, "Words to copy from this port's input"),
    BitField("last", 1, "The final word ends a frame"),
    BitField(
        "next_owners",
        6,
        "Two bits for each output, lowest first: local, west, east. "
        "0 if the step does not use that output, or else 1 + the input that owns it next",
    ),
)
MAX_STEP_WORDS = STEP.mask("words")
