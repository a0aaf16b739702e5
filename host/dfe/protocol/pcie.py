"""A PCIe board has 32-bit registers in BAR 0. Each access must be to one whole register.

Packets pass through two ring buffers of equal size in the host's memory. The first goes to the board, and the
second comes from it. The counters count words since the start, and wrap at 24 bits.
"""

from dfe.protocol.bit_fields import BitField, WordLayout
from dfe.protocol.registers import RegisterMap

VERSION = 1
VENDOR_ID, DEVICE_ID = 0x10EE, 0x0DFE
COUNT_BITS = 24


class PcieRegisterMap(RegisterMap):
    """The registers in a PCIe board's BAR 0."""

    VERSION = 0, "read", "`version`, with the version of this block"
    CONTROL = 1, "write", "`pcie_control`"
    STATUS = 2, "read", "`pcie_status`"
    BASE_LOW = 3, "write", "The rings' bus address, a multiple of their total size. Ignored unless `stopped`"
    BASE_HIGH = 4, "write", "The upper 32 bits of that address"
    SENT = 5, "write", "Words that the host has put into the first ring"
    FETCHED = 6, "read", "Words of the first ring that have reached the shell"
    WRITTEN = (
        7,
        "read",
        "Words that the board has put into the second ring. They reach the host before this count",
    )
    TAKEN = 8, "write", "Words of the second ring that the host has consumed"


PCIE_CONTROL = WordLayout(
    "pcie_control",
    BitField("run", 1, "1 starts a board that has stopped, and clears its faults. 0 tells it to stop"),
    BitField("ring_log2", 5, "With `run`, log2 of the words in each ring: 10 to 20"),
)
PCIE_FAULTS = (
    BitField("refused", 1, "Fault: a read was completed as unsupported or aborted"),
    BitField("damaged", 1, "Fault: a completion was poisoned, or was not the next part of its read"),
    BitField("timed_out", 1, "Fault: a read was not completed in time"),
    BitField("no_master", 1, "Fault: bus mastering was off"),
)
PCIE_STATUS = WordLayout(
    "pcie_status",
    BitField("running", 1, "The rings are in use. Any fault stops them"),
    BitField("stopped", 1, "No read is outstanding, the counters are 0, and the shell is in reset"),
    *PCIE_FAULTS,
)
