"""What nextpnr's SDF lacks about cells: their logic, and delays that it leaves out.

The delays are the slowest of Project IceStorm's for the UP5K, and of Project Trellis's for the ECP5.
"""

import re
from collections.abc import Callable, Mapping

from dfe.bitstream.timing.graph import ClockToOutput, Pin, TimingArc, TimingGraph
from dfe.bitstream.timing.mac16 import time_mac16

_LUTS = {
    "ICESTORM_LC": ("LUT_INIT", ("I0", "I1", "I2", "I3"), "O"),
    "TRELLIS_COMB": ("INITVAL", ("A", "B", "C", "D"), "F"),
    **{f"LUT{n}": ("INIT", ("I0", "I1", "I2", "I3")[:n], "F") for n in range(1, 5)},
}
"""By type: the parameter that has the truth table, the inputs from its lowest, and the output."""
_CLOCK_BUFFERS = {"SB_GB", "DCCA", "BUFG"}
_CONSTANT = re.compile(r"(.*_)?(VCC|GND)|TRELLIS_RAMW")
_OUTSIDE = re.compile(r".*(PLL.*|_IO|IOLOGIC.*)|[IOT]+BUF")

_ICE40_CLOCK_TO_OUTPUT_PS = 1391
_ICE40_RESET_SETUP_PS = 530
_ICE40_RAM_SETUP_PS = 517
_ICE40_RAM_HOLD_PS = 159
_ECP5_WRITE_TO_READ_PS = (908, 929)
_GOWIN_PRODUCT_PS = (0, 7500)
"""Apicula 0.36 has 3.64 ns for a GW2A. A GW1N's logic is half as fast, and its figure is not plausible."""

Function = Callable[[Mapping[Pin, bool]], bool]


def add_missing_delays(graph: TimingGraph) -> None:
    """Adds to a graph the delays that nextpnr leaves out."""
    for name, cell in graph.cells.items():
        if correct := _CORRECTIONS.get(cell["type"]):
            correct(graph, name)


def function(graph: TimingGraph, output: Pin) -> Function | None:
    """The output's level, from those of the pins before it, if that is known."""
    name, port = output
    cell = graph.cells[name]
    if cell["type"] in _CLOCK_BUFFERS or cell["port_directions"].get(port) == "input":
        return lambda levels: all(levels.values())
    parameter, inputs, lut_output = _LUTS.get(cell["type"], ("", (), ""))
    if port != lut_output or cell["parameters"].get("MODE", "LOGIC") != "LOGIC":
        return None
    table = int(cell["parameters"][parameter].replace("x", "0"), 2)
    return lambda levels: bool(
        table >> sum(levels.get((name, pin), False) << place for place, pin in enumerate(inputs)) & 1
    )


def makes_constants(graph: TimingGraph, name: str) -> bool:
    """Whether an output of this cell that follows no input is a constant."""
    kind = graph.cells[name]["type"]
    return kind in _LUTS or bool(_CONSTANT.fullmatch(kind))


def is_outside(graph: TimingGraph, name: str) -> bool:
    """Whether it is a pad or a PLL, whose outputs keep their own time."""
    return bool(_OUTSIDE.fullmatch(graph.cells[name]["type"]))


def _time_logic_cell(graph: TimingGraph, name: str) -> None:
    """nextpnr takes a register that has only a set or a reset for a constant."""
    if checks := graph.checks.get(name):
        delay_ps = _ICE40_CLOCK_TO_OUTPUT_PS
        graph.launches.setdefault(
            (name, "O"), ClockToOutput(checks[0].clock, checks[0].is_falling, delay_ps, delay_ps)
        )
        checks[:] = (c._replace(setup_ps=_ICE40_RESET_SETUP_PS) if c.pin[1] == "SR" else c for c in checks)


def _time_block_ram(graph: TimingGraph, name: str) -> None:
    checks = graph.checks[name]
    checks[:] = (c._replace(setup_ps=_ICE40_RAM_SETUP_PS, hold_ps=_ICE40_RAM_HOLD_PS) for c in checks)


def _time_lut_ram(graph: TimingGraph, name: str) -> None:
    """What is written shows at the output, whose address need not change."""
    if checks := graph.checks.get(name):
        graph.launches[name, "F"] = ClockToOutput(
            checks[0].clock, checks[0].is_falling, *_ECP5_WRITE_TO_READ_PS
        )


def _time_gowin_multiplier(graph: TimingGraph, name: str) -> None:
    """Synthesis uses none of its registers. One that has any stays without delays, and so is refused."""
    cell, product = graph.cells[name], (name, "product")
    if any("1" in value for key, value in cell["parameters"].items() if key.endswith("REG")):
        return
    for port in cell["connections"]:
        if re.fullmatch(r"[AB](\d+|SIGN)", port):
            graph.arcs[product].append(TimingArc((name, port), *_GOWIN_PRODUCT_PS))
        elif port.startswith("DOUT"):
            graph.arcs[name, port].append(TimingArc(product, 0, 0))


def _time_gowin_lut(graph: TimingGraph, name: str) -> None:
    """nextpnr adds a LUT that passes I3 on before each register that has none, and gives it no delays."""
    if graph.cells[name]["connections"].get("I3") and not graph.arcs.get((name, "F")):
        others = (
            arc
            for other, cell in graph.cells.items()
            for arc in graph.arcs.get((other, "F"), ())
            if cell["type"] == "LUT4" and arc.source[1] == "I3"
        )
        if like := next(others, None):
            graph.arcs[name, "F"].append(like._replace(source=(name, "I3")))


_CORRECTIONS: dict[str, Callable[[TimingGraph, str], None]] = {
    "ICESTORM_LC": _time_logic_cell,
    "ICESTORM_RAM": _time_block_ram,
    "ICESTORM_DSP": time_mac16,
    "LUT4": _time_gowin_lut,
    "MULT18X18": _time_gowin_multiplier,
    "TRELLIS_COMB": _time_lut_ram,
}
