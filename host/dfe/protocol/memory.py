"""The memory unit joins streams to board memory. Each stream has a `descriptor` among its slot's registers.

An input's descriptor reads frames from memory and sends them as DATA, when it has credit. An output's
descriptor writes DATA to memory, and needs no credit. The host has three descriptors: read, write and clear.
A kernel's memory ports reach only the buffers that the host has opened with the `window` registers.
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
"""Windows that pointers select. They follow the ports' own, and a pointer's top bits number them from 1."""
MEMORY_ADDRESS_BITS = 28
"""The width of a byte address."""
ALIGNMENT_BYTES = 64
"""The alignment of every buffer, which is the widest beat of a memory port."""


class TransferChannel(IntEnum):
    """The descriptors of the host's transfers."""

    READ = 0
    WRITE = 1
    CLEAR = 2


class DescriptorRegisterMap(RegisterMap):
    """The registers that join one stream to a buffer. A reset of its slot closes it."""

    ROUTE = 0, "both", "Write: where an input's DATA goes, or where an output's is sent. Read: `transfer`"
    ADDRESS = 1, "write", "The address of the buffer's first byte"
    BYTES = 2, "both", "Input: bytes in each frame. Output: bytes of room left. A write opens an output"
    FRAMES = (
        3,
        "both",
        "Write: the frames that an input sends, which starts it. Read: frames that an output ended",
    )


class WindowRegisterMap(RegisterMap):
    """The registers that open a slot's windows on memory, and tell of its ports. A reset closes them all."""

    NUMBER = 0, "both", "Write: selects the window that BASE and BYTES set. Read: `port_status`"
    BASE = 1, "both", "Write: the window's address in memory. Read: the kernel's address that failed"
    BYTES = 2, "both", "Write: the window's size, which opens it. Read: a bit for each window written to"
    SHIFT = 3, "both", "Write: the width of the word offset in a pointer. Read: the count of words accessed"


PORT_STATUS = WordLayout(
    "port_status",
    BitField("port", 5, "The memory port whose access failed"),
    BitField("beyond", 1, "That access had an address of more than 32 bits"),
    BitField("write", 1, "That access was a write"),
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
