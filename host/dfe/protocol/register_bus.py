"""Commands for a kernel's register bus travel as DATA, with credit.

A command is a `bus_command`, an address, and the words of the data or mask. WAIT_SET repeats a read until a
bit of the mask is set, and WAIT_CLEAR until none is. Each command except WRITE is answered by a DATA packet
with the value that was read.
"""

from enum import IntEnum

from dfe.protocol.bit_fields import BitField, WordLayout
from dfe.protocol.packet import ROUTE

BUS_STREAM = 15
"""The stream that carries the commands, their credit and their answers."""
BUS_ADDRESS = 0xF8
"""The bus master's one register in the slot. It is written as `bus_setting` and read as `bus_status`."""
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
    BitField("more", 1, "Stop the kernel after this command, until the next one arrives"),
    BitField("late", 1, "The run is over. The slot counts no cycles and takes no output during this command"),
)
BUS_SETTING = WordLayout(
    "bus_setting",
    BitField("route", ROUTE.width, "Where the answers and the credit go"),
    BitField("configures", 1, "The inputs start only after the first command that has no `more`"),
    BitField(
        "is_read", 1, "Registers will be read after the run, so the emulator watches the state behind them"
    ),
)
BUS_STATUS = WordLayout(
    "bus_status",
    BitField("done", DONE_BITS, "The count of finished commands"),
    BitField("error", 1, "The slave answered the current command with an error"),
    BitField("timeout", 1, "The slave did not answer the current command in time"),
    BitField("twice", 1, "The slave answered the current command twice"),
)
