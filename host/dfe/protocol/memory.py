"""The memory unit joins streams to board memory. Each stream has a `descriptor` among its slot's registers.

An input's descriptor sends frames from memory as DATA, for CREDIT. An output's takes DATA, with no credit.
The host's transfers use the descriptors of a unit that has no kernel: one reads, one writes and one clears.
A kernel's memory ports reach only the buffers that the host has opened, each with the registers of `window`.
"""

from enum import IntEnum

from dfe.protocol.bit_fields import BitField, WordLayout
from dfe.protocol.registers import RegisterMap

MEMORY_UNIT = 8
"""A slot's DATA and CREDIT for the memory go to this unit plus its own."""
TRANSFER_UNIT = 12
"""Has the descriptors of the host's transfers, and takes their packets."""
DESCRIPTORS_ADDRESS = 0x90
DESCRIPTOR_WORDS = 4
WINDOWS_ADDRESS = 0xD0
POINTER_WINDOWS = 7
"""Follow those of the ports. The top bits of a pointer are 1 for the first."""
MEMORY_ADDRESS_BITS = 28
"""Of a byte's address."""
ALIGNMENT_BYTES = 64
"""Of every buffer: the widest beat of a memory port."""


class TransferChannel(IntEnum):
    """The descriptors of the host's transfers."""

    READ = 0
    WRITE = 1
    CLEAR = 2


class DescriptorRegisterMap(RegisterMap):
    """The registers that join one stream to a buffer. A reset of its slot closes it."""

    ROUTE = 0, "both", "Write: where an input's DATA goes, or where an output's is sent. Read: `transfer`"
    ADDRESS = 1, "write", "Of the first byte"
    BYTES = 2, "both", "Of each frame of an input. The room that an output has left; a write opens it"
    FRAMES = 3, "both", "Write: an input's frames, which starts it. Read: those that an output has ended"


class WindowRegisterMap(RegisterMap):
    """The registers that open a slot's windows on memory, and tell of its ports. A reset closes them all."""

    NUMBER = 0, "both", "Write: the window that the next two are of. Read: `port_status`"
    BASE = 1, "both", "Write: its address in memory. Read: the kernel's address that failed"
    BYTES = 2, "both", "Write: its size, which opens it. Read: a bit for each window that has been written"
    SHIFT = 3, "both", "Write: the bits of a word's offset in a pointer. Read: the words that were accessed"


PORT_STATUS = WordLayout(
    "port_status",
    BitField("port", 5, "That of the access that failed"),
    BitField("beyond", 1, "Its address has more than 32 bits"),
    BitField("write", 1, "It is a write"),
    BitField("failed", 1, "An access lay outside the windows, and the kernel is stopped"),
    BitField("misframed", 1, "A `wlast` has disagreed with its `awlen`, and the kernel is stopped"),
    BitField("pending", 1, "A write is on its way out of the slot, and a reset would drop it"),
)
TRANSFER = WordLayout(
    "transfer",
    BitField("busy", 1, "Words are on their way into memory"),
    BitField("overflow", 1, "A packet did not fit. It and all after it were dropped"),
)


def descriptor_address(channel: int) -> int:
    """The first register of a stream's descriptor. Inputs are numbered first."""
    return DESCRIPTORS_ADDRESS + DESCRIPTOR_WORDS * channel
