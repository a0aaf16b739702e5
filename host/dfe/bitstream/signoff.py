"""Judges the timing of a routed image, and says in the user's terms why it fails."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from dfe.bitstream import report
from dfe.bitstream.families import FAMILIES
from dfe.bitstream.path_locator import PathLocator
from dfe.bitstream.timing.analysis import TimingPath, TimingResult, analyse
from dfe.bitstream.timing.clocks import USE_AN_ENABLE
from dfe.bitstream.timing.graph import Pin, TimingGraph, UntimedError
from dfe.bitstream.timing.sdram_pins import slowest_pin
from dfe.bitstream.yosys_json import Json
from dfe.errors import KernelError
from dfe.image import Image
from dfe.image.host_port import EthernetPort
from dfe.image.target import TargetHardware
from dfe.image.target_clocks import SlowClock
from dfe.image.target_memory import Sdram

NEAR_MISS = 0.9
"""A placement that reaches this much of the clock is worth another seed."""
NEAR_RACE_PS = 500
"""So is one that loses a race by no more than this."""


@dataclass(frozen=True)
class TimingVerdict:
    """Whether a routed design meets timing, and at which clock."""

    mhz: float
    phy_mhz: float | None
    failure: str | None = None
    is_near_miss: bool = False
    slow_clock: SlowClock | None = None
    """The clock at which it passes, if that is not the target's."""
    why_slower: str | None = None


def sign_off(
    image: Image, hardware: TargetHardware, graph: TimingGraph, constraints: Json, wires: Json
) -> TimingVerdict:
    """Judges a routed design's timing. Raises `KernelError` if it cannot be timed.

    `constraints` is the `fmax` of nextpnr's report, and `wires` the `netnames` of the netlist that it placed.
    """
    locator = PathLocator(image, graph, wires)
    wanted_mhz, has_phy = hardware.clock_hz / 1e6, isinstance(hardware.port, EthernetPort)
    try:
        timing = analyse(graph)
        rates = _rates(timing, constraints)
        clocks = [(path.mhz, rates[root]) for root, path in timing.slowest.items()]
        mhz = report.reached_mhz(image, clocks, wanted_mhz)
        phy_mhz = report.reached_phy_mhz(image, clocks) if has_phy else None
        _refuse_crossings(timing, rates, (wanted_mhz, report.PHY_MHZ) if has_phy else ())
        has_sdram = isinstance(image.memory_device, Sdram)
        pin = slowest_pin(graph, FAMILIES[hardware.family].clock_margin) if has_sdram else None
    except UntimedError as error:
        places = locator.listed(error.pins)
        raise KernelError(f"{image.label} cannot be timed on {image.target.name}: {error}{places}") from None

    own = {root: path for root, path in timing.slowest.items() if report.is_rate(rates[root], wanted_mhz)}
    slow_clocks = hardware.slow_clocks(image.edges) if _is_from_the_only_pll(graph, own) else ()
    min_mhz = slow_clocks[-1].hz / 1e6 if slow_clocks else wanted_mhz

    def verdict(failure: str, *, is_near_miss: bool = True) -> TimingVerdict:
        return TimingVerdict(mhz, phy_mhz, failure, is_near_miss and mhz >= NEAR_MISS * min_mhz)

    slow_clock, why_slower = None, None
    if mhz < wanted_mhz:
        why_slower = _too_slow(locator, min(own.values(), key=lambda path: path.mhz), mhz, wanted_mhz)
        slow_clock = next((clock for clock in slow_clocks if clock.hz / 1e6 <= mhz), None)
        if not slow_clock:
            return verdict(f"{why_slower}\n{_why_no_slower(image, hardware, slow_clocks)}")
    if race := timing.race:
        return verdict(_lost_race(locator, race), is_near_miss=race.needed_ps <= NEAR_RACE_PS)
    if pin and pin.mhz < (running_mhz := slow_clock.hz / 1e6 if slow_clock else wanted_mhz):
        return verdict(
            f"with {image.label}, pin {pin.port} of {image.target.name} meets the SDRAM's timing up to "
            f"{pin.mhz:.1f} MHz, and the clock runs at {running_mhz:g}. Use a top with a slower clock, "
            "or, if the part is crowded, smaller parameters or fewer kernels",
            is_near_miss=pin.mhz >= NEAR_MISS * running_mhz,
        )
    if phy_mhz and phy_mhz < report.PHY_MHZ:
        return verdict(
            f"with {image.label}, the MAC of {image.target.name} reaches {phy_mhz:.1f} MHz, and its PHY "
            f"runs at {report.PHY_MHZ}. The part is crowded: use smaller parameters or fewer kernels"
        )
    for root, path in timing.slowest.items():
        if path.mhz < rates[root] and not report.is_rate(rates[root], wanted_mhz):
            return verdict(_too_slow(locator, path, path.mhz, rates[root]))
    return TimingVerdict(
        min(mhz, pin.mhz) if pin else mhz, phy_mhz, slow_clock=slow_clock, why_slower=why_slower
    )


def _is_from_the_only_pll(graph: TimingGraph, roots: Iterable[Pin]) -> bool:
    return [(name, "CLKOS") for name, cell in graph.cells.items() if cell["type"] == "EHXPLLL"] == list(roots)


def _why_no_slower(image: Image, hardware: TargetHardware, slow_clocks: Sequence[SlowClock]) -> str:
    if slow_clocks:
        return f"The clock of {image.target.name} goes no lower than {slow_clocks[-1].hz / 1e6:.1f} MHz"
    if isinstance(hardware.port, EthernetPort):
        reason = "the Ethernet link must keep up with its PHY. A target with a UART has no such limit"
    elif hardware.family != "ecp5":
        reason = "a build sets only an ECP5's PLL"
    elif image.edges:
        reason = "the boards of a ring must share one rate"
    elif not hardware.min_clock_hz:
        reason = "the target has no min_clock_mhz below its clock_mhz"
    elif not hardware.slow_clocks(image.edges):
        reason = "no rate from min_clock_mhz up suits the target's baud"
    else:
        reason = "it does not come from the top's only PLL"
    return f"The clock cannot be lowered, since {reason}"


def _rates(timing: TimingResult, constraints: Json) -> dict[Pin, float]:
    """Each root's MHz."""
    rates = {
        timing.nets[net]: clock["constraint"] for net, clock in constraints.items() if net in timing.nets
    }
    for root, path in timing.slowest.items():
        if root not in rates:
            raise UntimedError(
                f"the rate of the clock from {root[0]} is not known. {USE_AN_ENABLE}", path.pins
            )
    return rates


def _refuse_crossings(
    timing: TimingResult, rates: dict[Pin, float], synchronized_mhz: tuple[float, ...]
) -> None:
    """Only the Ethernet link has synchronizers, between the shell's clock and the PHY's."""
    for roots, pins in timing.crossings.items():
        found = [rates.get(root, 0) for root in roots]
        if not synchronized_mhz or not all(
            any(report.is_rate(f, mhz) for f in found) for mhz in synchronized_mhz
        ):
            names = " and ".join(sorted(name for name, _ in roots))
            raise UntimedError(
                f"a path joins the clocks from {names}, which are not related. {USE_AN_ENABLE}", pins
            )


def _too_slow(locator: PathLocator, path: TimingPath, mhz: float, wanted_mhz: float) -> str:
    image, graph = locator.image, locator.graph
    missed = (
        f"{image.label} reaches {mhz:.1f} MHz on {image.target.name}, whose full rate is {wanted_mhz:g}: "
        f"{path.cycles * (1e3 / mhz - 1e3 / wanted_mhz):.1f} ns too slow."
    )
    places = locator.listed(path.pins)
    if not places and (kernel := locator.kernel_between(path.pins)):
        return (
            f"{missed}\nThe slowest path starts and ends in the slot around {kernel}. "
            "If the kernel's outputs follow its inputs with no register between, add one. "
            "Otherwise use narrower streams or fewer kernels"
        )
    if not places:
        return f"{missed}\nThe slowest path is in the shell. Use fewer kernels, or a top with a slower clock"
    nets = len({net for pin in path.pins if (net := graph.net(pin))})
    allowed = "" if path.cycles == 1 else f", has {path.cycles:g} cycles between the edges at its ends"
    cure = USE_AN_ENABLE if path.is_hold else "Cut it with a register"
    return f"{missed}\nThe slowest path, of {nets} nets{allowed}:{places}\n{cure}"


def _lost_race(locator: PathLocator, path: TimingPath) -> str:
    image = locator.image
    what = (
        "a register's clock comes so late that its input has already changed, which breaks its hold time"
        if path.is_hold
        else "a register's input changes at the edge that makes its clock, and misses that clock"
    )
    return (
        f"{image.label} fails on {image.target.name} at any clock rate: {what} by "
        f"{path.needed_ps / 1e3:.1f} ns.{locator.listed(path.pins)}\n{USE_AN_ENABLE}"
    )
