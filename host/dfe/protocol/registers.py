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
"""With which each run of a kernel begins."""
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

    VERSION = 0, "read", "`version`, which every later protocol keeps here"
    SHAPE = 1, "read", "`shape`"
    PLACE = 2, "both", "`place`, on a board with edges"
    START = 3, "write", "Starts at once all slots that wait with `together`"
    HASH = 4, "read", "The image's hash, in four words, lowest first"


class CapabilityRegisterMap(RegisterMap):
    """The identity unit's second block, which says what an image has. What it lacks reads as 0."""

    UNITS = 0, "read", "A bit for each unit that takes DATA, by its number"
    SYMBOL_CYCLES = 1, "read", "Cycles in a symbol of the host's UART, if a build may have lowered the clock"


class SlotRegisterMap(RegisterMap):
    """The offsets of the registers that control a slot's run."""

    CONTROL = 0, "both", "`control`"
    STATE = 1, "both", "Read: `state`. Write: 1 if the present silence is to pause the run, or 0"
    QUIET = 2, "read", "Cycles since a beat moved, data arrived, a packet left or a stream waited"
    CYCLES = 3, "read", "Cycles from the first beat in to the last beat out, both counted"
    CAPTURE = 4, "both", "Write: `capture`. Read: the cycle of the rise, or without outputs of a last change"
    STALL = 5, "write", "`stall`"
    SEED = 6, "write", "State of the random stalls; not 0"
    LIMIT = 7, "write", "`limit`"


class StreamRegisterMap(RegisterMap):
    """The registers that each stream has."""

    STATUS = 0, "read", "`status`"
    BEATS = 1, "both", "Read: beats taken or given. Write: an output's demand, as a value of this"
    STARVED = 2, "read", "Cycles with `ready` and no `valid`, between the first beat and the last"
    BLOCKED = 3, "read", "Cycles with `valid` and no `ready`"
    VIOLATION = 4, "read", "The cycle of an output's first handshake violation"
    ROUTE = 5, "write", "`setting`"
    LIMIT = 6, "write", "Beats that an output passes, less one. When all have, the slot is held"
    LATEST = 7, "read", "With monitors, the cycle of an output's latest beat"


VERSION_WORD = WordLayout(
    "version", BitField("protocol", 20, "The protocol's version"), BitField("magic", 12, "0xDFE")
)
SHAPE = WordLayout(
    "shape",
    BitField("packet_log2", 4, "Words in the longest packet, as a power of two"),
    BitField("window_log2", 5, "Words that an input stream holds, as a power of two"),
    BitField("stalls", 1, "Slots can make random stalls"),
    BitField("monitors", 1, "Outputs watch for handshake violations"),
    BitField("edges", 1, "There are ports for the west and east neighbours"),
    BitField("floats", 1, "The collective unit can combine floats"),
    BitField("target", 15, "The low bits of the CRC-32 of the target's name"),
)
PLACE = WordLayout(
    "place",
    BitField("board", 4, "This board's place in its chain, rising eastwards"),
    BitField("west", 1, "The west edge is open. A closed edge drops all packets, both ways"),
    BitField("east", 1, "The same for the east edge"),
    BitField("linked", 2, "Read only: the link to the west, and to the east, is up"),
)
CONTROL = WordLayout(
    "control",
    BitField("epoch", 3, "The epoch of packets that the slot takes"),
    BitField("run", 1, "0 empties the slot, clears its counters and credits, and holds the kernel in reset"),
    BitField("sof", 1, "Raise `tuser[0]` on each input's first beat"),
    BitField("together", 1, "With `run`, wait for START, and count CYCLES from the end of reset"),
    BitField("from_reset", 1, "Count CYCLES from the end of reset, as if there were no input stream"),
)
STATE = WordLayout(
    "state",
    BitField("moved", 1, "Since the last read of STATE a beat has moved, or the awaited result has risen"),
    BitField(
        "held", 1, "The run has reached its limit: counters and results stand, and the kernel is in reset"
    ),
    BitField("paused", 1, "The kernel is stopped after a silence. It can go on"),
    BitField("risen", 1, "The awaited result has risen since the latest beat in"),
    BitField("again", 1, "It has risen more than once"),
    BitField("changing", 1, "A result is changing"),
    BitField("observed", 1, "The board is emulated, so `settled` is known"),
    BitField("settled", 1, "The kernel can do nothing more unless its inputs change"),
    BitField("used", 1, "The slot has had a run since the board was loaded. No reset clears this"),
)
CAPTURE = WordLayout(
    "capture",
    BitField("word", 7, "The word of the results that holds the awaited one"),
    BitField("awaits", 1, "A one-bit result is awaited"),
    BitField("follows", 1, "Capture the results in every cycle"),
    BitField("live", 1, "Until the slot is held, a read gives the results as they are, not as captured"),
)
LIMIT = WordLayout(
    "limit",
    BitField("cycles", 31, "Cycles that the kernel gets, less one, or those of a silence, less two"),
    BitField("of_silence", 1, "It is on each silence, and pauses the run. Otherwise the slot is held at it"),
)
SETTING = WordLayout(
    "setting",
    BitField("route", ROUTE.width, "Of an output's DATA, or of an input's CREDIT"),
    BitField("stops", 1, "The kernel is stopped while this input has no beat, or this output has no room"),
    BitField(
        "paced",
        1,
        "It is stopped while this input has no beat, or this is an output, unless an output has a demand",
    ),
    BitField("extends_sign", 1, "With memory, an output fills the bits above each beat with its top one"),
    BitField("leads", 1, "The slot's inputs without this wait until the kernel has taken all of this one"),
)
STALL = WordLayout(
    "stall",
    BitField("inputs", 8, "Chance in 256 that an input pauses in a cycle"),
    BitField("outputs", 8, "The same for an output"),
)
STATUS = WordLayout(
    "status",
    BitField("valid", 1, "A beat is on offer"),
    BitField("ready", 1, "A beat would be taken"),
    BitField("busy", 1, "An output has beats that have not left the slot"),
    BitField("overflow", 1, "An input was sent more than its credit, and lost a word"),
    BitField("waits", 1, "The kernel is stopped for this stream"),
    BitField("holes", 1, "An output's `keep` had a 0 below a 1"),
    BitField("dropped", 1, "Violation: `valid` fell before its beat was taken"),
    BitField("changed", 1, "Violation: a beat changed before it was taken"),
    BitField("last", 1, "An output's latest beat, if there has been one, ended a frame"),
    BitField("negative", 1, "An input has taken a beat with a negative value on a port declared `signed`"),
    BitField(
        "sidebands", SIDEBAND_ROLES, "A bit for each role: an output has given a beat where it was not 0"
    ),
)


def stream_address(channel: int) -> int:
    """The block of the slot's `channel`th stream, counting inputs first."""
    return BLOCK_WORDS * (channel + 1)
