"""A target's TOML file."""

from abc import abstractmethod
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Literal

from pydantic import Field

from dfe.errors import InputError, unknown_name
from dfe.image.host_port import EthernetPort, PciePort, Port, UartPort, UsbBridge
from dfe.image.target import BOARDS, Target, TargetHardware, target_path
from dfe.image.target_memory import Memory, Sdram, Spram
from dfe.kernel.verilog.source_text import read_text
from dfe.toml_file import read_document
from dfe.toml_tables import TomlTable, validated

MAX_LIKE_DEPTH = 8
BAUD_TOLERANCE = 0.02
PACKET_WORDS = 64
DELAY_STEP_NS = 0.025
ECP5_CLOCK, ECP5_CLOCK_MHZ = BOARDS / "dfe_ecp5_clock.sv", 60

_WORD = r"^\w[\w-]*$"
_Words = Literal[256, 512, 1024, 2048, 4096, 8192]


class _ResourcesTable(TomlTable):
    """The `resources` of a target's file."""

    luts: int = Field(gt=0)
    ram: int = Field(gt=0)
    multipliers: int = Field(ge=0)


class _SdramTable(TomlTable):
    """The `memory` of a target with SDRAM."""

    kind: Literal["sdram"] = Field(description='"sdram" or "spram"')
    width: Literal[16, 32] = Field(description="the number of data pins: 16 or 32")
    banks: Literal[2, 4] = Field(description="2 or 4")
    rows: Literal[2048, 4096, 8192] = Field(description="2048, 4096 or 8192")
    columns: Literal[256, 512, 1024] = Field(description="256, 512 or 1024")
    byte_masks: bool = Field(description="true if the FPGA drives DQM, or else false")


class _TargetTable(TomlTable):
    """The keys that every target's file has."""

    packet_words: ClassVar[int] = PACKET_WORDS

    family: str
    device: str = Field(pattern=_WORD, description='nextpnr\'s name for the part, such as "25k" or "up5k"')
    package: str = Field(
        pattern=r"^\w[\w/-]*$",
        description="nextpnr's name for the package, such as \"CABGA381\", or a Gowin's whole part number",
    )
    speed: int | None = Field(None, ge=6, le=8, description="an ECP5's speed grade: 6, 7 or 8")
    idcode: int | None = Field(None, ge=0, lt=1 << 32, description="a JTAG code such as 0x41111043")
    resources: _ResourcesTable = Field(
        description="a table such as { luts = 5280, ram = 120, multipliers = 8 }"
    )
    top: list[str] = Field(min_length=1, description="a list of Verilog files")
    pins: str = Field(description="the name of an .lpf, .cst or .pcf file")
    clock_mhz: float = Field(ge=1, le=1000, description="a number from 1 to 1000")
    window_words: int
    stalls: bool = Field(True, description="true or false")
    loader: list[str] = Field(description='arguments of openFPGALoader, such as ["-b", "ulx3s"]')
    flash: list[str] = Field(["-f"], description="further arguments that write the flash")
    reload: float = Field(ge=0, le=3600, description="a number of seconds from 0 to 3600")
    memory: dict[str, Any] | None = Field(None, description='a table such as { kind = "spram" }')

    @abstractmethod
    def port(self, path: Path) -> Port: ...

    def min_clock_hz(self, path: Path) -> int | None:
        return None

    def macros(self) -> list[str]:
        """Verilog that goes before the top's files."""
        return []


class _UartTargetTable(_TargetTable):
    """The keys of a target with a UART."""

    family: Literal["ecp5", "gowin", "ice40"] = Field(description='"ecp5", "gowin" or "ice40"')
    window_words: _Words = Field(description="a power of two from 256 to 8192")
    min_clock_mhz: float | None = Field(None, ge=12, le=1000, description="a number from 12")
    baud: int = Field(ge=9600, description="a whole number from 9600")
    edge_baud: int = Field(ge=9600, description="a whole number from 9600")
    link_words: _Words = Field(description="a power of two from 256 to 8192")
    usb: str = Field(pattern=r"^[0-9a-fA-F]{4}:[0-9a-fA-F]{4}$", description='USB ids such as "0403:6015"')
    usb_interface: int = Field(0, ge=0, le=255, description="the number of the bridge's UART interface")
    usb_product: str = Field("", description="words of the bridge's product string")
    usb_delay: float = Field(0.016, ge=0, le=1, description="a number of seconds from 0 to 1")
    choose_by: Literal["serial", "bus", "nothing"] = Field(description='"serial", "bus" or "nothing"')

    def port(self, path: Path) -> Port:
        for name, baud in (("baud", self.baud), ("edge_baud", self.edge_baud)):
            cycles = self.clock_mhz * 1e6 / baud
            if round(cycles) < 4 or abs(round(cycles) / cycles - 1) > BAUD_TOLERANCE:
                raise InputError(
                    f"{path}: at {self.clock_mhz:g} MHz a bit of {name} {baud:,} lasts {cycles:.2f} cycles. "
                    f"Choose a rate that makes it a whole number from 4, within {BAUD_TOLERANCE:.0%}"
                )
        bridge = UsbBridge(
            self.usb.lower(), self.usb_interface, self.usb_delay, self.choose_by, self.usb_product
        )
        return UartPort(self.baud, self.edge_baud, self.link_words, bridge)

    def min_clock_hz(self, path: Path) -> int | None:
        if self.min_clock_mhz is None or self.min_clock_mhz >= self.clock_mhz:
            return None
        if (self.family, self.clock_mhz) != ("ecp5", ECP5_CLOCK_MHZ) or str(ECP5_CLOCK) not in self.top:
            raise InputError(
                f"{path}: min_clock_mhz is for an ECP5 whose top takes its {ECP5_CLOCK_MHZ} MHz "
                f"from OpenDFE's {ECP5_CLOCK.name}. Leave it out"
            )
        return round(self.min_clock_mhz * 1e6)


class _EthernetTargetTable(_TargetTable):
    """The keys of a target with Ethernet."""

    family: Literal["ecp5"] = Field(description='"ecp5", for Ethernet')
    clock_mhz: float = Field(ge=50, le=1000, description="a number from 50 to 1000, for Ethernet")
    window_words: _Words = Field(description="a power of two from 256 to 8192")
    link_words: Literal[2048, 4096, 8192] = Field(description="2048, 4096 or 8192")
    edge_words: Literal[1024, 2048, 4096, 8192] = Field(description="a power of two from 1024 to 8192")
    rx_delay_ns: float = Field(2, ge=0, le=127 * DELAY_STEP_NS, description="a number from 0 to 3.175")
    tx_delay_ns: float = Field(0, ge=0, le=127 * DELAY_STEP_NS, description="a number from 0 to 3.175")

    def port(self, path: Path) -> Port:
        return EthernetPort(self.link_words, self.edge_words)

    def macros(self) -> list[str]:
        delays_ns = {"RX": self.rx_delay_ns, "TX": self.tx_delay_ns}
        return [
            f"`define DFE_RGMII_{way}_STEPS {round(ns / DELAY_STEP_NS)}\n" for way, ns in delays_ns.items()
        ]


class _PcieTargetTable(_TargetTable):
    """The keys of a target with PCIe."""

    packet_words: ClassVar[int] = 256

    family: Literal["xc7"] = Field(description='"xc7", for PCIe')
    device: str = Field(pattern=r"^xc7a[0-9]+t$", description='an Artix-7, such as "xc7a100t"')
    speed: int = Field(ge=2, le=3, description="a speed grade that can do Gen2: 2 or 3")
    pins: str = Field(description="the name of an .xdc file")
    clock_mhz: float = Field(ge=125, le=125, description="125, for PCIe")
    window_words: Literal[1024, 2048, 4096, 8192, 16384, 32768, 65536] = Field(
        description="a power of two from 1024 to 65536"
    )

    def port(self, path: Path) -> Port:
        return PciePort()


_PORTS: dict[str, type[_TargetTable]] = {
    UartPort.name: _UartTargetTable,
    EthernetPort.name: _EthernetTargetTable,
    PciePort.name: _PcieTargetTable,
}


def read_target(path: Path) -> Target:
    """The target that a TOML file describes."""
    keys = _keys(path)
    given = validated(str(path), _PORTS[keys.pop("port")], keys)
    clock_hz = round(given.clock_mhz * 1e6)
    top = (*given.macros(), *(read_text(Path(name)) for name in given.top))
    memory = _memory(path, given, "".join(top))
    hardware = TargetHardware(
        **given.model_dump(include={"family", "device", "package", "speed", "idcode"}),
        luts=given.resources.luts,
        ram_kbit=given.resources.ram,
        multipliers=given.resources.multipliers,
        top=top,
        pins=read_text(Path(given.pins)),
        clock_hz=clock_hz,
        port=given.port(path),
        loader=tuple(given.loader),
        flash=tuple(given.flash),
        min_clock_hz=given.min_clock_hz(path),
        memory=memory,
    )
    target = Target(path.stem, clock_hz, given.reload, given.packet_words, given.window_words, given.stalls)
    file = None if path.parent == BOARDS else path
    return replace(target, hardware=hardware, file=file, memory_bytes=memory.size_bytes if memory else 0)


def _memory(path: Path, given: _TargetTable, top: str) -> Memory | None:
    if given.memory is None:
        return None
    if given.memory.get("kind") == Spram.name:
        if len(given.memory) > 1 or given.device not in Spram.devices:
            raise InputError(
                f"{path}: SPRAM is for an iCE40 {' or '.join(Spram.devices)}, and has no key but kind. "
                "Leave the rest out"
            )
        return Spram()
    table = validated(f"{path}, memory", _SdramTable, given.memory)
    low_mhz, high_mhz = Sdram.clocks_mhz
    if given.family not in Sdram.families or not low_mhz <= given.clock_mhz <= high_mhz:
        raise InputError(
            f"{path}: SDRAM is for an ECP5 or a Gowin at {low_mhz} to {high_mhz} MHz. Leave memory out"
        )
    if "DFE_MEMORY" not in top:
        raise InputError(
            f"{path}: its top has no pins for SDRAM. Add them inside `ifdef DFE_MEMORY, as ulx3s.sv does"
        )
    return Sdram(**table.model_dump(exclude={"kind"}))


def _keys(path: Path, depth: int = 0) -> dict[str, Any]:
    """With those of its `like` that suit its port. A file is beside it, or else one of OpenDFE's own."""
    if depth > MAX_LIKE_DEPTH:
        raise InputError(f"{path}: like goes in a circle, or through more than {MAX_LIKE_DEPTH} files")

    def found(name: object) -> object:
        if not isinstance(name, str):
            return name
        return str(
            next((f / name for f in (path.parent, BOARDS) if (f / name).is_file()), path.parent / name)
        )

    keys = read_document(path)
    for key in {"top", "pins"} & keys.keys():
        keys[key] = list(map(found, keys[key])) if isinstance(keys[key], list) else found(keys[key])
    like = keys.pop("like", None)
    inherited = {} if like is None else _keys(target_path(str(like), path.parent), depth + 1)
    if keys.keys() & {"top", "family", "clock_mhz"}:
        # Other logic in another top may count on the clock's rate.
        inherited.pop("min_clock_mhz", None)
    # An ECP5's memory is outside it. Any other's is inside, and so goes with the part.
    part = set() if inherited.get("family") == "ecp5" else {"device"}
    if keys.keys() & {"top", "pins", "family", "package", "clock_mhz", *part}:
        inherited.pop("memory", None)
    port = str(keys.pop("port", inherited.get("port", UartPort.name))).lower()
    if port not in _PORTS:
        raise InputError(f"{path}: {unknown_name('port', port, _PORTS)}")
    others = {key for model in _PORTS.values() for key in model.model_fields} - set(_PORTS[port].model_fields)
    for key in sorted(others & keys.keys()):
        owner = next(name for name, model in _PORTS.items() if key in model.model_fields)
        raise InputError(f'{path}: {key} is not for port {port}. Leave it out, or write port = "{owner}"')
    return {key: value for key, value in inherited.items() if key not in others} | keys | {"port": port}
