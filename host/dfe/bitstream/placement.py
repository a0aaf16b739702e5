"""Placement and routing of a netlist, by nextpnr."""

import json
import math
import os
import time

from dfe.bitstream import report
from dfe.bitstream.families import FAMILIES, part_flags
from dfe.bitstream.report import BuildReport, ResourceUse
from dfe.bitstream.signoff import sign_off
from dfe.bitstream.slowing import slowed
from dfe.bitstream.spreading import Spread, spread_of
from dfe.bitstream.synthesis import NETLIST
from dfe.bitstream.timing.graph import read_graph
from dfe.bitstream.workspace import BuildWorkspace
from dfe.bitstream.yosys_json import Json
from dfe.errors import InputError, KernelError
from dfe.image.image import BOARD_TOP
from dfe.image.target_clocks import SlowClock
from dfe_emu.errors import EmulatorError

SEEDS = 3
TIMEOUT_VARIABLE, TIMEOUT_S = "DFE_ROUTE_TIMEOUT", 1800
_LAYOUT, _ROUTED, _DELAYS, _REPORT, _LOG, _SPREAD = (
    "layout.txt",
    "routed.json",
    "delays.sdf",
    "timing.json",
    "place.log",
    "spread.json",
)
_QUICK_SEARCH = {"router2/estimateWeight": "1.75"}
"""Weighs the distance that is left above the default 1.25, so that the router tries fewer wires."""


def timeout_s() -> float:
    """The time limit for each run of nextpnr."""
    given = os.environ.get(TIMEOUT_VARIABLE) or TIMEOUT_S
    try:
        seconds = float(given)
    except ValueError:
        seconds = 0
    if not 0 < seconds < math.inf:
        raise InputError(f"{TIMEOUT_VARIABLE} is {given!r}. Set it to a number of seconds, such as 7200")
    return seconds


def place_and_route(work: BuildWorkspace) -> tuple[BuildReport, SlowClock | None]:
    """Leaves `layout.txt` in the folder, and gives the clock that it was lowered to, if any.

    Raises `KernelError` if the design does not fit, is not routed in time or fails timing.
    """
    image, hardware, folder, family = work.image, work.hardware, work.folder, FAMILIES[work.hardware.family]
    (folder / f"pins.{family.pins}").write_text(hardware.pins)
    wanted_mhz = hardware.clock_hz / 1e6
    # Some families' layout is the routed netlist itself.
    files = {
        "--write": _ROUTED,
        "--sdf": _DELAYS,
        "--report": _REPORT,
        "--log": _LOG,
        family.layout_flag: _LAYOUT,
    }
    wires, spread = _prepare(work)
    flags = [*part_flags(hardware), *(word for pair in files.items() for word in pair)]
    flags += ["--json", _SPREAD, "--router", "router2"] if spread else ["--json", NETLIST]
    flags += ["--quiet", "--freq", str(wanted_mhz), "--timing-allow-fail", "--ignore-loops"]
    for seed in range(1, SEEDS + 1):
        work.say("placing and routing" + ", spread out" * bool(spread) + f", with seed {seed}" * (seed > 1))
        found = _nextpnr(work, [*flags, "--seed", str(seed)], spread.fillers if spread else 0)
        delays, routed, figures = (
            (folder / name).read_text("utf-8", "replace") for name in (_DELAYS, files["--write"], _REPORT)
        )
        graph = read_graph(delays, json.loads(routed))
        verdict = sign_off(image, hardware, graph, json.loads(figures)["fmax"], wires)
        if not verdict.is_near_miss:
            break
    if verdict.failure:
        raise KernelError(verdict.failure)
    layout = folder / _LAYOUT
    if spread:
        layout.write_text(spread.without_fillers(layout.read_text()))
    if clock := verdict.slow_clock:
        layout.write_text(slowed(layout.read_text(), graph.cells, hardware.symbol_cycles, clock))
    for name in (_DELAYS, _ROUTED, _SPREAD):
        (folder / name).unlink(missing_ok=True)
    luts, ram_kbit, multipliers, *_ = found.values()
    phy_mhz = verdict.phy_mhz and round(verdict.phy_mhz, 1)
    rates_mhz = round(verdict.mhz, 1), wanted_mhz, round(clock.hz / 1e6, 1) if clock else wanted_mhz
    return BuildReport(luts, ram_kbit, multipliers, *rates_mhz, phy_mhz, verdict.why_slower), clock


def _prepare(work: BuildWorkspace) -> tuple[Json, Spread | None]:
    """The netlist's wires, and its spread. That lengthens paths, so it needs a clock that can be lowered."""
    design = json.loads((work.folder / NETLIST).read_text())
    module, hardware = design["modules"][BOARD_TOP], work.hardware
    spread = spread_of(module, hardware.device) if hardware.slow_clocks(work.image.edges) else None
    if spread:
        spread.add_fillers(module)
        module["settings"] = _QUICK_SEARCH
        (work.folder / _SPREAD).write_text(json.dumps(design))
    return module["netnames"], spread


def _nextpnr(work: BuildWorkspace, flags: list[str], fillers: int) -> dict[str, ResourceUse]:
    image, path = work.image, work.folder / _LOG
    limit_s, began_s = image.sandbox.tool_s if image.sandbox else timeout_s(), time.monotonic()
    try:
        output = work.run(FAMILIES[work.hardware.family].placer, *flags, timeout_s=limit_s)
    except EmulatorError as error:
        if time.monotonic() < began_s + limit_s:
            raise
        output = str(error)
    log = path.read_text(errors="replace") if path.exists() else ""
    found = report.uses(log, work.hardware, fillers)
    report.check_fit(image, found)
    if output and time.monotonic() >= began_s + limit_s:
        raise KernelError(_out_of_time(work, log, found["LUTs"], limit_s))
    if output:
        errors = "\n".join(line for line in output.splitlines() if line.startswith("ERROR"))
        raise KernelError(
            f"nextpnr cannot place {image.label} on {image.target.name}:\n{errors or output[-1000:]}"
        )
    return found


def _out_of_time(work: BuildWorkspace, log: str, luts: ResourceUse, limit_s: float) -> str:
    image = work.image
    size = f" It takes {luts.used:,} of {luts.available:,} LUTs." if luts.used else ""
    step, cause = (
        ("routed", "Its wires are congested, as by wide multiplexers, permutations or LUT RAM")
        if "Info: Routing" in log
        else ("placed", "The part may be too full, or the machine busy")
    )
    wait = (
        "build it outside the daemon, whose sandbox sets that limit"
        if image.sandbox
        else f"set {TIMEOUT_VARIABLE} to more seconds"
    )
    return (
        f"{image.label} was not {step} on {image.target.name} within {limit_s:g} s.{size} {cause}. "
        f"Use smaller parameters, fewer kernels or a larger board, or {wait}"
    )
