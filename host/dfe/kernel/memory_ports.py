"""The ports through which a kernel reaches board memory: AXI4 masters, and the RAM ports of HLS."""

from dataclasses import dataclass

from dfe.kernel.port import KernelPort

MAX_MEMORIES = 24
"""AXI masters and arrays together."""
MAX_MEMORY_BITS = 512
MAX_ID_BITS = 32

_ADDRESS_SIGNALS = (
    "valid",
    "addr",
    "len",
    "size",
    "burst",
    "id",
    "lock",
    "cache",
    "prot",
    "qos",
    "region",
    "user",
)
AXI_OUTPUTS = (
    *(channel + name for channel in ("aw", "ar") for name in _ADDRESS_SIGNALS),
    *("wvalid", "wdata", "wstrb", "wlast", "wid", "wuser", "bready", "rready"),
)
AXI_INPUTS = (
    *("awready", "wready", "bvalid", "bid", "bresp", "buser"),
    *("arready", "rvalid", "rdata", "rid", "rlast", "rresp", "ruser"),
)
AXI_WRITE = ("awvalid", "awaddr", "awready", "wvalid", "wdata", "wready")
AXI_READ = ("arvalid", "araddr", "arready", "rvalid", "rdata")
"""These two are what each half needs."""
RAM_OUTPUTS = ("address", "ce", "we", "d", "clock", "reset")


@dataclass(frozen=True)
class AxiMaster:
    """An AXI4 or AXI4-Lite master, which may only read or only write."""

    name: str
    pins: tuple[tuple[str, KernelPort], ...]
    """Each port, after its signal's name."""

    def widths(self, *signals: str) -> list[int]:
        """Of those of the signals that it has."""
        return [port.width for name, port in self.pins if name in signals]

    @property
    def problem(self) -> str | None:
        """Why a slot cannot serve it."""
        pins = dict(self.pins)
        halves = [needed for needed in (AXI_WRITE, AXI_READ) if needed[0] in pins]
        if not halves or any(name not in pins for half in halves for name in half):
            return f"{self.name} lacks a signal that an AXI master must have"
        for name, port in self.pins:
            if name not in (AXI_INPUTS if port.is_input else AXI_OUTPUTS) or port.width < 1:
                return f"{port.name} is no signal of an AXI master"
        for width in self.widths("wdata", "rdata"):
            if not 32 <= width <= MAX_MEMORY_BITS or width.bit_count() > 1:
                return (
                    f"{self.name} has {width} bits of data. It must be a power of two from 32 to "
                    f"{MAX_MEMORY_BITS}: change its parameters"
                )
        if "wstrb" in pins and [8 * pins["wstrb"].width] != self.widths("wdata"):
            return f"{pins['wstrb'].name} must have a bit for each byte of its data"
        if max(self.widths("awid", "arid", "bid", "rid"), default=0) > MAX_ID_BITS:
            return f"the ids of {self.name} have more than {MAX_ID_BITS} bits"
        return None


@dataclass(frozen=True)
class RamPort:
    """One port of an array that HLS keeps outside its kernel. A read is answered in the next cycle."""

    name: str
    """Of the array, which may have several."""
    pins: tuple[tuple[str, KernelPort], ...]
    """Each port, after its signal's name: `q`, or one of `RAM_OUTPUTS`."""
    has_byte_address: bool = False
    """As in HLS's `bram` interface. Otherwise the address counts elements."""

    @property
    def width(self) -> int:
        """The bits of an element."""
        return max((port.width for name, port in self.pins if name in ("d", "q")), default=0)

    @property
    def element_bytes(self) -> int:
        """What an element takes in memory: its bytes, rounded up to a power of two."""
        return 1 << (-(-self.width // 8) - 1).bit_length()

    @property
    def reach(self) -> int:
        """The elements that its address can name."""
        addresses = 1 << dict(self.pins)["address"].width
        return addresses // self.element_bytes if self.has_byte_address else addresses

    @property
    def problem(self) -> str | None:
        """Why a slot cannot serve it."""
        pins = dict(self.pins)
        is_whole = {"address", "ce"} <= pins.keys() and ("d" in pins) == ("we" in pins) and self.width > 0
        if not is_whole or any(
            port.width < 1 or name not in (("q",) if port.is_input else RAM_OUTPUTS)
            for name, port in self.pins
        ):
            return f"{self.name} lacks a signal that a RAM port must have"
        if self.width > MAX_MEMORY_BITS or {pins[n].width for n in pins.keys() & {"d", "q"}} != {self.width}:
            return f"the elements of {self.name} must have one width, of up to {MAX_MEMORY_BITS} bits"
        if "we" in pins and pins["we"].width not in (1, -(-self.width // 8), self.element_bytes):
            return f"{pins['we'].name} must have one bit, or one for each byte of an element"
        return None


@dataclass(frozen=True)
class MemoryPorts:
    """The group of all of a kernel's memory ports."""

    masters: tuple[AxiMaster, ...] = ()
    rams: tuple[RamPort, ...] = ()

    @property
    def all(self) -> tuple[AxiMaster | RamPort, ...]:
        """The masters, and then the ports of the arrays."""
        return (*self.masters, *self.rams)

    @property
    def names(self) -> list[str]:
        """Of each master and array, in the order of their windows."""
        return list(dict.fromkeys(one.name for one in self.all))

    @property
    def ports(self) -> list[KernelPort]:
        """Its ports."""
        return [port for one in self.all for _, port in one.pins]

    @property
    def problem(self) -> str | None:
        """Why a slot cannot serve them. A seal may say anything."""
        if not 0 < len(self.names) <= MAX_MEMORIES or len(self.rams) > 4 * MAX_MEMORIES:
            return f"it has {len(self.names)} AXI masters and arrays, and the limit is {MAX_MEMORIES}"
        widths = {one.name: one.width for one in self.rams}
        if name := next((one.name for one in self.rams if one.width != widths[one.name]), None):
            return f"the ports of {name} must have one width"
        return next(filter(None, (one.problem for one in self.all)), None)
