"""The registers of the identity block and of a slot."""

from enum import IntEnum
from typing import Self

from dfe.protocol.bit_fields import BitField, WordLayout
from dfe.protocol.packet import ROUTE
from dfe.protocol.sidebands import SIDEBAND_ROLES

MAGIC = 0xDFE

BLOCK_WORDS = 8
"""A slot's own registers come first, then a block for each stream: inputs, then outputs."""
SCALARS_ADDRESS = 0x100
RESULTS_ADDRESS = 0x180
"""The word of a one-bit result has, above that bit, a count of the cycles in which it was high."""
MAX_PULSES = 1 << 30
"""That count stops here."""
MAX_COUNT = 1 << 31
KERNEL_RESET_CYCLES = 16
"""The cycles of reset at the start of each run."""
GRACE_CYCLES = 1 << 20
"""How long a kernel that has given all that was expected may stay silent before it is stopped."""
DEMAND_BITS = 22
"""The bits of an output's BEATS that are compared with its demand."""


class RegisterMap(IntEnum):
    """A block's registers, each with its offset, its access and its meaning."""

    access: str
    meaning: str

    def __new__(cls, offset: int, access: str, meaning: str) -> Self:
        register = int.__new__(cls, offset)
        register._value_ = offset
        register.access = access
        register.meaning = meaning
        return register


class IdentityRegisterMap(RegisterMap):
    """The registers that say what a board holds, and where it is in its chain."""

    VERSION = 0, "read", "`version`. Every later protocol keeps this register here"
    SHAPE = 1, "read", "`shape`"
    PLACE = 2, "both", "`place`, on a board with edges"
    START = 3, "write", "Starts, in the same cycle, all slots that have `together` set"
    HASH = 4, "read", "The image's hash, in four words, lowest first"


class CapabilityRegisterMap(RegisterMap):
    """The identity unit's second block, which says what an image has. What it lacks reads as 0."""

    UNITS = 0, "read", "Bit n is set if unit n exists and takes DATA"
    SYMBOL_CYCLES = 1, "read", "Cycles per bit of the host's UART, if the build may have lowered the clock"


class SlotRegisterMap(RegisterMap):
    """The offsets of the registers that control a slot's run."""

    CONTROL = 0, "both", "`control`"
    STATE = 1, "both", "Read: `state`. Write: 1 lets the current silence pause the run, 0 resumes it"
    QUIET = 2, "read", "Cycles since a beat moved, data arrived, a packet left or a stream stopped the kernel"
    CYCLES = 3, "read", "Cycles from the first beat in to the last beat out, inclusive"
    CAPTURE = (
        4,
        "both",
        "Write: `capture`. Read: the cycle in which the awaited result rose, "
        "or in which a result last changed if the kernel has no output stream",
    )
    STALL = 5, "write", "`stall`"
    SEED = 6, "write", "The seed of the random stalls. It must not be 0"
    LIMIT = 7, "write", "`limit`"


class StreamRegisterMap(RegisterMap):
    """The registers that each stream has."""

    STATUS = 0, "read", "`status`"
    BEATS = 1, "both", "Read: beats transferred. Write: an output's demand, the count that it must reach"
    STARVED = 2, "read", "Cycles with `ready` and no `valid`, between the first beat and the last"
    BLOCKED = 3, "read", "Cycles with `valid` and no `ready`"
    VIOLATION = 4, "read", "The cycle of an output's first handshake violation"
    ROUTE = 5, "write", "`setting`"
    LIMIT = 6, "write", "The output's limit in beats, minus 1. The slot is held when all outputs reach theirs"
    LATEST = 7, "read", "The cycle of an output's latest beat, if the image has `monitors`"


VERSION_WORD = WordLayout(
    "version", BitField("protocol", 20, "The protocol's version"), BitField("magic", 12, "0xDFE")
)
SHAPE = WordLayout(
    "shape",
    BitField("packet_log2", 4, "Log2 of the longest payload, in words"),
    BitField("window_log2", 5, "Log2 of the window, in words"),
    BitField("stalls", 1, "Slots can make random stalls"),
    BitField("monitors", 1, "Outputs detect handshake violations"),
    BitField("edges", 1, "There are ports for the west and east neighbours"),
    BitField("floats", 1, "The collective unit can combine floats"),
    BitField("target", 15, "The low bits of the CRC-32 of the target's name"),
)
PLACE = WordLayout(
    "place",
    BitField("board", 4, "This board's number in its chain. Numbers rise from west to east"),
    BitField("west", 1, "The west edge is open. A closed edge drops all packets, both ways"),
    BitField("east", 1, "The same for the east edge"),
    BitField(
        "linked", 2, "Read only. The low bit is set if the west link is up, and the high bit for the east"
    ),
)
CONTROL = WordLayout(
    "control",
    BitField("epoch", 3, "The slot accepts only packets of this epoch"),
    BitField("run", 1, "0 empties the slot, clears its counters and credits, and holds the kernel in reset"),
    BitField("sof", 1, "Raise `tuser[0]` on each input's first beat"),
    BitField("together", 1, "With `run`, wait for START, and count CYCLES from the end of reset"),
    BitField("from_reset", 1, "Count CYCLES from the end of reset, as if there were no input stream"),
)
STATE = WordLayout(
    "state",
    BitField("moved", 1, "A beat has moved, or the awaited result has risen, since STATE was last read"),
    BitField("held", 1, "The run has reached a limit. Counters and results are frozen"),
    BitField("paused", 1, "The kernel is stopped after a silence, until the host resumes it"),
    BitField("risen", 1, "The awaited result has risen since the latest beat in"),
    BitField("again", 1, "The awaited result has risen more than once"),
    BitField("changing", 1, "A result is changing"),
    BitField("observed", 1, "The board is emulated, so `settled` is known"),
    BitField("settled", 1, "The kernel can do nothing more unless its inputs change"),
    BitField("used", 1, "The slot has had a run since the board was loaded. No reset clears this"),
)
CAPTURE = WordLayout(
    "capture",
    BitField("word", 7, "The index of the awaited result's word"),
    BitField("awaits", 1, "The run waits for a one-bit result to rise"),
    BitField("follows", 1, "Capture the results in every cycle"),
    BitField("live", 1, "Reads give the current results, not the captured ones, until the slot is held"),
)
LIMIT = WordLayout(
    "limit",
    BitField(
        "cycles", 31, "The run's length in cycles, minus 1. With `of_silence`, a silence's length, minus 2"
    ),
    BitField(
        "of_silence", 1, "1: pause the slot after a silence of that length. 0: hold it after that many cycles"
    ),
)
SETTING = WordLayout(
    "setting",
    BitField("route", ROUTE.width, "Where an output sends its DATA, or an input its CREDIT"),
    BitField("stops", 1, "Stop the kernel while this input is empty, or this output is full"),
    BitField(
        "paced",
        1,
        "Stop the kernel while no output is short of its demand. "
        "On an input, this applies only while the input is empty",
    ),
    BitField("extends_sign", 1, "In an image with memory, the output sign-extends each beat"),
    BitField("leads", 1, "Inputs without this bit wait until the kernel has taken all of this input"),
)
STALL = WordLayout(
    "stall",
    BitField("inputs", 8, "The probability that an input stalls in a cycle, in 256ths"),
    BitField("outputs", 8, "The same for an output"),
)
STATUS = WordLayout(
    "status",
    BitField("valid", 1, "The stream's `valid` signal"),
    BitField("ready", 1, "The stream's `ready` signal"),
    BitField("busy", 1, "An output has beats that have not left the slot"),
    BitField("overflow", 1, "An input was sent more than its credit, and lost a word"),
    BitField("waits", 1, "This stream is stopping the kernel"),
    BitField("holes", 1, "An output's `keep` had a 0 below a 1"),
    BitField("dropped", 1, "Violation: `valid` fell before its beat was taken"),
    BitField("changed", 1, "Violation: a beat changed before it was taken"),
    BitField("last", 1, "An output's latest beat ended a frame"),
    BitField("negative", 1, "An input has taken a beat with a negative value on a port declared `signed`"),
    BitField(
        "sidebands",
        SIDEBAND_ROLES,
        "One bit for each sideband `role`: an output has given a value other than 0",
    ),
)


def stream_address(channel: int) -> int:
    """The block of the slot's `channel`th stream, counting inputs first."""
    return BLOCK_WORDS * (channel + 1)
