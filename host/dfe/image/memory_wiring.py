"""How an image's memory unit, and a kernel's memory ports, are joined to the rest."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from dfe.kernel.interface import KernelInterface
from dfe.kernel.memory_ports import AxiMaster, MemoryPorts, RamPort
from dfe.kernel.port import KernelPort
from dfe.protocol.memory import TRANSFER_UNIT, TransferChannel

_HALVES = {
    "ar": ("dfe_axi_reader", "rdata", "rid", {"rvalid": "", "rready": "1'b1", "rlast": ""}),
    "aw": (
        "dfe_axi_writer",
        "wdata",
        "bid",
        {"wvalid": "", "wready": "", "wstrb": "'1", "wlast": "1'b0", "bvalid": "", "bready": "1'b1"},
    ),
}
"""By address channel: its module, its data, the id of its answers, and what stands for each other signal."""
_UNUSED_INPUTS = {"bresp", "buser", "rresp", "ruser"}
_CONTROLS = ("awvalid", "wvalid", "bready", "arvalid", "rready", "ce")


class MemoryUnitWiring:
    """The descriptors and ports that the memory unit needs for some slots."""

    def __init__(self, interfaces: Sequence[KernelInterface]) -> None:
        self.readers = bytearray([TRANSFER_UNIT << 4 | TransferChannel.READ])
        self.writers = bytearray([TRANSFER_UNIT << 4 | TransferChannel.WRITE])
        """These two have a byte for each descriptor: its unit, then its channel."""
        for unit, interface in enumerate(interfaces):
            for channel, stream in enumerate([*interface.inputs, *interface.outputs]):
                (self.readers if stream.is_input else self.writers).append(unit << 4 | channel)
        self.ports = [unit for unit, interface in enumerate(interfaces) if interface.memory]
        """The slots whose kernels have memory ports."""


class PortAdapter(NamedTuple):
    """An instance of a module in `hdl/memory`, which turns one port's accesses into requests."""

    module: str
    parameters: dict[str, int]
    pins: dict[str, str]

    @property
    def overrides(self) -> str:
        """Its parameters, as Verilog."""
        return ", ".join(f".{name}({value})" for name, value in self.parameters.items())


class MemoryPortWiring:
    """A kernel's memory ports, with an adapter for each RAM port and each half of a master."""

    template = "groups/memory_ports.sv.j2"
    answer = "windows_answer"

    def __init__(self, ports: MemoryPorts, pointer_windows: int) -> None:
        self.ports, self.pointer_windows = ports, pointer_windows
        self._signals = {port: f"memory_pin{number}" for number, port in enumerate(ports.ports)}
        self.adapters: list[PortAdapter] = []
        self.zeros: list[str] = []
        """The kernel's inputs that are always 0."""
        self.controls: list[str] = []
        """Its outputs that begin or end an access."""
        for one in ports.all:
            signals = {name: self._signals[port] for name, port in one.pins}
            self.zeros += [signals[name] for name in signals.keys() & _UNUSED_INPUTS]
            self.controls += [signals[name] for name in _CONTROLS if name in signals]
            number = ports.names.index(one.name)
            if isinstance(one, RamPort):
                self.adapters.append(_ram_adapter(one, number, signals))
            else:
                self.adapters += (
                    _axi_adapter(one, number, signals, a) for a in _HALVES if f"{a}valid" in signals
                )
        self.zeros.sort()

    def connections(self) -> Iterator[tuple[KernelPort, str]]:
        return iter(self._signals.items())


def _axi_adapter(master: AxiMaster, number: int, signals: Mapping[str, str], channel: str) -> PortAdapter:
    module, data, answer, others = _HALVES[channel]
    (data_bits,), (address_bits,) = master.widths(data), master.widths(f"{channel}addr")
    id_bits = master.widths(answer) or [1]
    inputs = {
        f"{channel}len": (8, "0"),
        f"{channel}size": (3, str((data_bits // 8).bit_length() - 1)),
        f"{channel}burst": (2, "1"),
        f"{channel}id": (id_bits[0], "0"),
    }
    pins = {name: f"{bits}'({signals.get(name, absent)})" for name, (bits, absent) in inputs.items()}
    pins[f"{channel}addr"] = _address(signals[f"{channel}addr"], address_bits)
    others = {f"{channel}valid": "", f"{channel}ready": "", data: "", answer: "", **others}
    pins |= {name: signals.get(name, absent) for name, absent in others.items()}
    parameters = {"PORT": number, "DATA_BITS": data_bits, "ID_BITS": id_bits[0]}
    return PortAdapter(
        module, parameters | ({"HAS_LAST": int("wlast" in signals)} if "wlast" in pins else {}), pins
    )


def _ram_adapter(ram: RamPort, number: int, signals: Mapping[str, str]) -> PortAdapter:
    ports, size = dict(ram.pins), ram.element_bytes
    address, bits = signals["address"], ports["address"].width
    if not ram.has_byte_address and (low := size.bit_length() - 1):
        address, bits = f"{{{address}, {low}'d0}}", bits + low
    enables = f"{size}'d0"
    if we := ports.get("we"):
        enables = f"{{{size}{{{signals['we']}}}}}" if we.width == 1 else f"{size}'({signals['we']})"
    pins = {"ce": signals["ce"], "we": enables, "address": _address(address, bits)}
    pins |= {"d": signals.get("d", "'0"), "q": signals.get("q", "")}
    return PortAdapter("dfe_ram_port", {"PORT": number, "WIDTH": ram.width}, pins)


def _address(signal: str, bits: int) -> str:
    """In 33 bits, of which the top one stands for all above it."""
    return f"{{{signal} >> 32 != 0, 32'({signal})}}" if bits > 32 else f"33'({signal})"
