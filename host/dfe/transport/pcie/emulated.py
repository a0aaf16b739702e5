"""A PCIe board's top level under Verilator, behind a model of its hard block, link and host."""

from dfe.image import Target
from dfe.transport.emulated import EmulatedPortTransport
from dfe.transport.interface import LinkTiming
from dfe.transport.pcie.rings import BUS_ADDRESS, RING_BYTES, DmaRings
from dfe_emu.pcie import PcieLinkSettings, RootComplex

_CURE = "Check how its top-level module connects the PCIe hard block"


class EmulatedPcieTransport(EmulatedPortTransport):
    """The transport to an emulated board, through a model of PCIe."""

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self.pace = LinkTiming(silence_cycles=4096)
        self.slot = PcieLinkSettings()
        """For the next load."""

    def _connect(self, name: str) -> DmaRings:
        root = RootComplex(self._running_model(), self.slot, BUS_ADDRESS, 2 * RING_BYTES)
        return DmaRings(root, self.target.clock_hz, name, _CURE)
