"""How many of a run's buffers can have a pointer."""

from dfe.kernel.interface import KernelInterface
from dfe.protocol.memory import MEMORY_ADDRESS_BITS, POINTER_WINDOWS

_WORD_BITS = 32
"""Of an address, and of the register that has a bit for each window."""
_MOST = (1 << _WORD_BITS - MEMORY_ADDRESS_BITS) - 1


def pointer_windows(interface: KernelInterface) -> int:
    """Those of a kernel's slot. It has more than usual if more of its scalars are as wide as an address."""
    if not (ports := interface.memory) or not ports.masters:
        return 0
    address_bits = min(width for master in ports.masters for width in master.widths("awaddr", "araddr"))
    wide = sum(scalar.port.width >= address_bits for scalar in interface.scalars)
    return max(POINTER_WINDOWS, min(wide, _MOST, _WORD_BITS - len(ports.names)))
