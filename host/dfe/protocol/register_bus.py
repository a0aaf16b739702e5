"""A kernel's register bus takes commands as DATA, with credit: a `bus_command`, an address, and the words of
the data or mask. Each command but a write is answered by a DATA packet with the value that was read."""

from enum import IntEnum

from dfe.protocol.bit_fields import BitField, WordLayout
from dfe.protocol.packet import ROUTE

BUS_STREAM = 15
"""Of its commands, their credit and their answers."""
BUS_ADDRESS = 0xF8
"""Of its one register in the slot, which is written as `bus_setting` and read as `bus_status`."""
BUS_WINDOW_WORDS = 256
BUS_TIMEOUT_CYCLES = 1 << 20
"""The kernel's cycles that one access may take, with its retries."""
DONE_BITS = 10
"""Enough to tell apart the commands that a window can hold."""


class BusOp(IntEnum):
    """What a command does. The two waits read again and again, until a bit of the mask is set, or none is."""

    WRITE = 0
    READ = 1
    WAIT_SET = 2
    WAIT_CLEAR = 3


BUS_COMMAND = WordLayout(
    "bus_command",
    BitField("op", 2, ", ".join(f"{op.value} {op.name}" for op in BusOp)),
    BitField("more", 1, "The kernel is stopped after it, until the next command has come"),
    BitField("late", 1, "The run is over: the slot does not count its cycles, and takes no output in them"),
)
BUS_SETTING = WordLayout(
    "bus_setting",
    BitField("route", ROUTE.width, "Of the answers and the credit"),
    BitField("configures", 1, "The inputs start only after the first command that has no `more`"),
    BitField("is_read", 1, "Registers are read at the end, so the emulator watches all that they can show"),
)
BUS_STATUS = WordLayout(
    "bus_status",
    BitField("done", DONE_BITS, "Commands that are finished"),
    BitField("error", 1, "The slave has answered the next with an error"),
    BitField("timeout", 1, "It has not answered the next"),
    BitField("twice", 1, "It has answered the next twice"),
)
