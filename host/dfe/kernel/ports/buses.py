"""Recognises the slaves of register buses by the names of their ports."""

import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from dfe.errors import KernelError
from dfe.kernel.bus_signals import MAX_DATA_BITS, SIGNALS, BusProtocol
from dfe.kernel.interface import RegisterBus
from dfe.kernel.pins import CoreLogic
from dfe.kernel.port import KernelPort
from dfe.kernel.ports import names
from dfe.kernel.ports.builder import InterfaceBuilder

Pins = dict[str, KernelPort]

_AXI_WRITE = ("awaddr", "awvalid", "awready", "wdata", "wvalid", "wready", "bvalid")
_AXI_READ = ("araddr", "arvalid", "arready", "rdata", "rvalid")
_AXI_BURSTS = "awlen arlen wlast rlast"
_STROBES = "strb|strobe|byteen|bytes$|(w|wr|b|byte)(sel|ma?sk|stb|keep)$|be$|^p?(sel|mask)$"
_HINTS = {
    **dict.fromkeys(("wstrb", "pstrb", "sel"), _STROBES),
    **dict.fromkeys(("bresp", "rresp"), "resp$"),
    "bready": "b(ready|rdy)",
    "rready": "r(ready|rdy)",
    "pready": "ready|rdy|wait",
    "pslverr": "slverr|^perr",
    "we": "(we|wen|wr|wrn|wren|write|rw|rnw)$",
}
"""For each signal that a slave may lack, what the name of a port has if it may be that signal."""
_SPELLINGS = {
    "wstrb": "wstrb wstrobe strb",
    "pstrb": "pstrb pwstrb pstrobe",
    "sel": "sel be select",
    "psel": "psel pselx",
    "pready": "pready prdy preadyout",
    "pslverr": "pslverr pslverror perror perr slverr",
    "adr": "adr addr address",
    "dat_i": "dat data datw datwr datmosi wdat wdata din",
    "dat_o": "dat data datr datrd datmiso rdat rdata dout",
    "we": "we wen wr wren write",
    "err": "err error",
    "tgd_i": "tgd",
    "tgd_o": "tgd",
}


@dataclass(frozen=True)
class _NamePattern:
    """What the names of one bus's ports have before and after the name of a signal."""

    before: str
    after: str
    has_long_marks: bool
    """Whether they give directions as `in` and `out`, which the ports of a stream beside them may do too."""

    def find(self, spellings: str, ports: Iterable[KernelPort]) -> list[KernelPort]:
        """The ports with one of these spellings, the likeliest first."""
        wanted = [self.before + spelling + self.after for spelling in spellings.split()]
        return sorted(
            (port for port in ports if names.squashed(port) in wanted and not _is_inverted(port)),
            key=lambda port: (
                _has_long_mark(port) != self.has_long_marks,
                wanted.index(names.squashed(port)),
            ),
        )

    def pins(
        self, protocol: BusProtocol, ports: Sequence[KernelPort], own: Mapping[str, str] | None = None
    ) -> Pins:
        """The port of each signal that has one, pointing the way of a slave's. `own` are other spellings."""
        spellings = {**_SPELLINGS, **(own or {})}
        found: Pins = {}
        for name, signal in SIGNALS[protocol].items():
            for port in self.find(spellings.get(name, name), ports):
                if port.is_input == signal.is_input and port.width == (signal.width or port.width):
                    found.setdefault(name, port)
        return found


def find_slaves(ports: Sequence[KernelPort]) -> list[RegisterBus]:
    """Every slave of a known bus among these ports."""
    recognisers = {"AXI4-Lite": _axi_lite, "APB": _apb, "Wishbone": _wishbone, "chip-select": _chip_select}
    return [
        RegisterBus(protocol, tuple(pins.items()))
        for protocol in SIGNALS
        for pins in recognisers[protocol](ports)
    ]


def stray_signal(bus: RegisterBus, others: Iterable[KernelPort]) -> str | None:
    """Why one of the ports that are left may be a signal that the bus lacks, and would go wrong without."""
    signals, present = SIGNALS[bus.protocol], dict(bus.pins)
    lacking = {name: hint for name, hint in _HINTS.items() if name in signals and name not in present}
    for port, (name, hint) in itertools.product(others, lacking.items()):
        signal = signals[name]
        is_strobes = signal.use == "strobes"
        fits = 8 * port.width == bus.width_of("write_data")
        fits = fits or (not is_strobes and port.width <= 2 * signal.width)
        if port.is_input == signal.is_input and fits and re.search(hint, names.squashed(port)):
            what, cure = f"the {name}", "If it is, give it that name in a wrapper. If not, list it"
            if is_strobes:
                what, cure = "the byte strobes", "Set it so that it writes every byte, and list it"
            return (
                f"{port.name} may or may not be {what} of its {bus.protocol} bus. "
                f"{cure} under `scalars` in ports="
            )
    return None


def bus_problem(buses: Sequence[RegisterBus], logic: CoreLogic | None) -> str | None:
    """Why a slot cannot serve these slaves."""
    if len(buses) > 1:
        listed = " and ".join(bus.ports[0].name for bus in buses)
        return (
            f"{listed} belong to {len(buses)} register buses, and a kernel may have one. "
            "Tie off the others in a wrapper"
        )
    if buses and buses[0].data_bits > MAX_DATA_BITS:
        return f"its register bus has {buses[0].data_bits} bits of data, and the limit is {MAX_DATA_BITS}"
    if buses and (pins := dict(buses[0].pins)).keys() & {"dat_i", "dat_o", "we"} == {"dat_i", "dat_o"}:
        return (
            f"the Wishbone slave of {pins['stb'].name} has data both ways, and no `we` to tell a write "
            "from a read. Give it one in a wrapper"
        )
    if buses and buses[0].protocol == "chip-select":
        pins = dict(buses[0].pins)
        if not (logic and logic.reads_at_once([pins["adr"], pins["stb"]], pins["we"], pins["dat_o"])):
            return (
                f"{pins['dat_o'].name} may not follow {pins['adr'].name} within a cycle, and no port says "
                "when it is valid. Wrap it as a Wishbone slave, with an ack in that cycle"
            )
    return None


def finished_bus(top: str, builder: InterfaceBuilder, logic: CoreLogic | None) -> RegisterBus | None:
    """The kernel's one bus. A Wishbone slave gets the mode that the user, its ports or its logic give."""
    bus, mode = next(iter(builder.buses), None), builder.wishbone_mode
    if not bus or bus.protocol != "Wishbone":
        if mode:
            raise KernelError(f"ports: wishbone is given, and {top} has no Wishbone slave. Leave it out")
        return bus
    if not mode and "stall" in dict(bus.pins):
        mode = "pipelined"
    if not mode and logic:
        mode = logic.wishbone_mode(bus, builder.resets)
    return replace(bus, wishbone_mode=mode)


def _axi_lite(ports: Sequence[KernelPort]) -> list[Pins]:
    """Its two halves may have stems of their own, as `s_axil_wr` and `s_axil_rd` are. One may be missing."""
    halves: dict[str, Pins] = {}
    for needed, channels in ((_AXI_WRITE, ("aw", "w", "b")), (_AXI_READ, ("ar", "r"))):
        for pattern in _patterns(needed[0], ports):
            pins = {
                name: port
                for name, port in pattern.pins("AXI4-Lite", ports).items()
                if name.startswith(channels)
            }
            if _has(pins, needed) and not pattern.find(_AXI_BURSTS, ports):
                stem = pattern.before.removesuffix("wr").removesuffix("rd") + pattern.after
                halves.setdefault(stem, {}).update(pins)
    return list(halves.values())


def _apb(ports: Sequence[KernelPort]) -> list[Pins]:
    found = (pattern.pins("APB", ports) for pattern in _patterns("penable", ports))
    return [
        pins
        for pins in found
        if _has(pins, ("psel", "penable")) and ("prdata" in pins or "pwdata" in pins)
        if "pwrite" in pins or "pwdata" not in pins
    ]


def _wishbone(ports: Sequence[KernelPort]) -> list[Pins]:
    """It takes two of `cyc`, `adr` and `we` to tell a bus from a stream with `stb` and `ack`."""
    found = [pattern.pins("Wishbone", ports) for pattern in _patterns("stb", ports)]
    # A slave with no `stb` takes all of `cyc` for an access.
    if not any(port.is_input and re.search("stb|strobe", names.squashed(port)) for port in ports):
        found = [one.pins("Wishbone", ports, {"stb": "cyc", "cyc": ""}) for one in _patterns("cyc", ports)]
    return [
        pins
        for pins in found
        if _has(pins, ("stb", "ack")) and ("dat_i" in pins or "dat_o" in pins)
        if sum(name in pins for name in ("cyc", "adr", "we")) > 1
    ]


def _chip_select(ports: Sequence[KernelPort]) -> list[Pins]:
    found = []
    for pattern in _patterns("cs", ports):
        pins = pattern.pins("chip-select", ports, {"stb": "cs", "dat_i": "writedata", "dat_o": "readdata"})
        if _has(pins, ("stb", "we", "adr", "dat_i", "dat_o")):
            found.append(pins)
    return found


def _patterns(signal: str, ports: Sequence[KernelPort]) -> list[_NamePattern]:
    """One for each input that has this signal in its name."""
    patterns = {}
    for port in ports:
        before, found, after = names.squashed(port).rpartition(signal)
        if found and port.is_input:
            patterns[before, after] = _NamePattern(before, after, _has_long_mark(port))
    return list(patterns.values())


def _is_inverted(port: KernelPort) -> bool:
    """Tells `we_n` from `wen`."""
    return names.undirected(names.words(port.name))[-2:] == ("we", "n")


def _has_long_mark(port: KernelPort) -> bool:
    return not (names.DIRECTIONS - names.MARKERS).isdisjoint(names.words(port.name))


def _has(pins: Mapping[str, KernelPort], needed: Iterable[str]) -> bool:
    return all(name in pins for name in needed)
