"""How a kernel's register bus is joined to its bridge."""

from collections.abc import Iterator

from dfe.kernel.bus_signals import MAX_ADDRESS_BITS, SIGNALS
from dfe.kernel.interface import RegisterBus
from dfe.kernel.port import KernelPort


class BusWiring:
    """A register bus, with its master and bridge."""

    template = "groups/register_bus.sv.j2"
    answer = "master_answer"

    def __init__(self, bus: RegisterBus) -> None:
        protocol = "Wishbone" if bus.protocol == "chip-select" else bus.protocol
        self.bus, self._signals = bus, SIGNALS[protocol]
        present = dict(bus.pins)
        self.bridge = {
            "AXI4-Lite": "dfe_axil_bridge",
            "APB": "dfe_apb_bridge",
            "Wishbone": f"dfe_wishbone_bridge #(.PIPELINED({int(bus.wishbone_mode == 'pipelined')}))",
        }[protocol]
        self.counts_answers = bus.protocol == "Wishbone" and not bus.wishbone_mode
        """Whether it has a `dfe_wishbone_monitor`."""
        self.address_bits = min(max(bus.width_of("address"), 1), MAX_ADDRESS_BITS)
        self.handshakes = {
            name: signal.width or 1
            for name, signal in self._signals.items()
            if signal.use == "handshake" or name == "pstrb"
        }
        """The bridge's ports towards the kernel, with their widths."""
        self.absent = {
            name: self._signals[name].if_absent
            for name in self.handshakes
            if name not in present and not self._signals[name].is_input
        } | ({} if bus.width_of("read_data") else {"read_data": 0})
        if 0 < (bits := bus.width_of("read_data")) < bus.data_bits:
            self.absent[f"read_data[{bus.data_bits - 1}:{bits}]"] = 0

    def connections(self) -> Iterator[tuple[KernelPort, str]]:
        """Each of its ports, with the signal that it meets."""
        for name, port in self.bus.pins:
            use, width = self._signals[name].use, port.width
            signals = {
                "handshake": "(bridge_cyc || bridge_is_busy)" if name == "cyc" else f"bridge_{name}",
                "address": f"{width}'(bridge_address)",
                "write_data": f"bridge_write_data[0+:{width}]",
                "read_data": f"bridge_read_data[0+:{width}]",
                "strobes": f"{{{width}{{bridge_{name}}}}}" if name in self.handshakes else "'1",
                "size": f"{width}'({((self.bus.data_bits - 1) // 8).bit_length()})",
                "high": "1'b1",
                "unused": f"{width}'d0" if port.is_input else "",
            }
            yield port, signals[use]
        if self.bus.configured:
            yield self.bus.configured, "is_configured"
