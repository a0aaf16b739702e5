"""What the tools found, in the user's terms."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from dfe.bitstream.families import FAMILIES
from dfe.errors import InputError, KernelError
from dfe.image import Image
from dfe.image.target import TargetHardware

PHY_MHZ = 125

IN_KERNEL = re.compile(
    r"\bslot(\d)\.kernel\.([\w.\[\]]+?)(?:_(?:SB_|LUT4|TRELLIS|CCU2C|PFUMX|L6MUX|MULT18|DP16|LUT[123]_|DFF|SDP)|\$|$)"
)


class ResourceUse(NamedTuple):
    """How much of one resource a design uses, and how much the part has."""

    used: int
    available: int


@dataclass(frozen=True)
class BuildReport:
    """The size and speed of a routed design."""

    luts: ResourceUse
    """Of an iCE40, its logic cells."""
    ram_kbit: ResourceUse
    multipliers: ResourceUse
    mhz: float
    """The fastest clock at which every path meets timing."""
    wanted_mhz: float
    """The target's full clock rate."""
    clock_mhz: float
    """The rate at which it runs."""
    phy_mhz: float | None = None
    """The same for the clock of an Ethernet PHY."""
    why_slower: str | None = None
    """The path that misses the full rate, if the clock was lowered."""


def uses(log: str, hardware: TargetHardware, fillers: int = 0) -> dict[str, ResourceUse]:
    """Resource use from nextpnr's log, which has it even if placement fails. `fillers` are not counted."""
    family = FAMILIES[hardware.family]
    found = {
        m[1]: ResourceUse(int(m[2]), int(m[3]))
        for m in re.finditer(r"(?m)^Info:\s+(\w+):\s+(\d+)/\s*(\d+)\s", log)
    }
    luts, rams, multipliers = (
        found.pop(kind, ResourceUse(0, 0)).used for kind in (family.lut, family.ram, family.multiplier)
    )
    return {
        "LUTs": ResourceUse(max(luts - fillers, 0), hardware.luts),
        "kbit of block RAM": ResourceUse(rams * family.ram_kbit, hardware.ram_kbit),
        "multipliers": ResourceUse(multipliers, hardware.multipliers),
        **found,
    }


def check_fit(image: Image, found: Mapping[str, ResourceUse]) -> None:
    """Raises `KernelError` if a design needs more of anything than the part has."""
    excess = [
        f"{used:,} {name} of {available:,}, which is {used - available:,} too many"
        for name, (used, available) in found.items()
        if used > available
    ]
    if excess:
        raise KernelError(
            f"{image.label} does not fit {image.target.name}: with the shell it needs {'; '.join(excess)}. "
            "Use smaller parameters, fewer kernels or a larger board"
        )


def is_rate(found_mhz: float, wanted_mhz: float) -> bool:
    """Whether two rates match. nextpnr rounds a period to picoseconds, and a PLL may be a little off."""
    return math.isclose(found_mhz, wanted_mhz, rel_tol=0.005)


def reached_mhz(image: Image, clocks: Sequence[tuple[float, float]], wanted_mhz: float) -> float:
    """The highest rate of the shell's clock. Each of `clocks` is the MHz reached, and those it runs at."""
    own = [reached for reached, rate in clocks if is_rate(rate, wanted_mhz)]
    if not own:
        found = " and ".join(f"{rate:.4g} MHz" for _, rate in clocks) or "no clock"
        raise InputError(
            f"target {image.target.name} has clock_mhz = {wanted_mhz:g}, but its top makes {found}. "
            "Change the PLL in the top too"
        )
    assert image.target.hardware
    return float(min(own)) / FAMILIES[image.target.hardware.family].clock_margin


def reached_phy_mhz(image: Image, clocks: Sequence[tuple[float, float]]) -> float:
    """The highest rate of the Ethernet PHY's clock."""
    found = [reached for reached, rate in clocks if is_rate(rate, PHY_MHZ)]
    if not found:
        raise InputError(
            f"target {image.target.name} has no clock of {PHY_MHZ} MHz. "
            f'Add to its pins: FREQUENCY PORT "rgmii_rxc" {PHY_MHZ} MHZ;'
        )
    return float(min(found))


def source_path(given: str) -> str:
    """The path of a source that Yosys has named.

    Yosys gives a user's file as seen from the build's folder, and one in that folder by name alone.
    """
    path = re.sub(r"^(\.\./|/)*", "", given)
    return f"/{path}" if "/" in path else path
