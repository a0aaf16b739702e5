"""Times an SDRAM's pins: each output against its clock pin, and read data back into the FPGA.

nextpnr has delays up to the pads' buffers, but none for those or for an ECP5's IO registers. Allowances stand
for them and for the board's tracks.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from dfe.bitstream.timing import cells
from dfe.bitstream.timing.graph import Pin, TimingArc, TimingGraph, UntimedError

_SETUP_PS, _HOLD_PS, _ACCESS_PS, _OUTPUT_HOLD_PS = 2000, 1000, 8000, 2000
"""The worst of the boards' SDRAMs, at a CAS latency of 2."""
_SKEW_PS = 2000
"""The allowance for two pins' buffers and tracks to differ."""
_ROUND_TRIP_PS = (1000, 7000)
"""The least and the most for the clock's way out and the data's way back, beyond nextpnr's delays."""
_PORT = re.compile(r"(?:\w+_)?sdram_(\w+)(?:\[\d+\])?")

_Span = tuple[int, int]
"""The first and the last instant, after an edge of the board's clock at its root."""
_Readers = dict[Pin, list[tuple[Pin, TimingArc]]]
"""The pins that follow each pin."""


class PinLimit(NamedTuple):
    """The fastest clock that one of an SDRAM's pins allows. It is 0 if no clock will do."""

    mhz: float
    port: str


def slowest_pin(graph: TimingGraph, margin: float) -> PinLimit:
    """The pin that limits the clock most. Each of nextpnr's delays counts `margin` times."""
    pads = {
        name: found
        for name, port in graph.pads.items()
        if (found := _PORT.fullmatch(port)) and found[1] not in ("cke", "cs_n")
    }
    clock = next((_leaving(graph, name) for name, port in pads.items() if port[1] == "clk"), None)
    if not clock or not any(port[1] == "dq" for port in pads.values()):
        raise UntimedError(
            "its top has no ports sdram_clk and sdram_dq. Give the SDRAM's pins those names", []
        )
    readers: _Readers = {}
    for pin, arcs in graph.arcs.items():
        for arc in arcs:
            readers.setdefault(arc.source, []).append((pin, arc))

    def limits() -> Iterator[PinLimit]:
        for name, port in pads.items():
            if port[1] != "clk" and (output := _leaving(graph, name)):
                setup_ps = margin * (output[1] - clock[0]) + _SETUP_PS
                hold_ps = margin * (clock[1] - output[0]) + _HOLD_PS
                yield PinLimit(0.5e6 / (max(setup_ps, hold_ps, 0) + _SKEW_PS), port[0])
            if port[1] == "dq":
                early_ps, late_ps = _entering(graph, readers, name)
                is_held = margin * (clock[0] + early_ps) + _ROUND_TRIP_PS[0] + _OUTPUT_HOLD_PS >= 0
                needed_ps = margin * max(clock[1] + late_ps, 0) + _ROUND_TRIP_PS[1] + _ACCESS_PS
                yield PinLimit(1e6 / needed_ps if is_held else 0, port[0])

    return min(limits())


def _leaving(graph: TimingGraph, pad: str) -> _Span | None:
    """When a pad's data and enable change. None if they never do."""
    ports = graph.cells[pad]["port_directions"]
    return _widest([_arrival(graph, (pad, port)) for port, side in ports.items() if side == "input"])


def _arrival(graph: TimingGraph, pin: Pin) -> _Span | None:
    if launch := graph.launches.get(pin):
        sources = [(launch.clock, launch.min_ps, launch.max_ps)]
    elif graph.arcs.get(pin):
        sources = list(graph.arcs[pin])
    elif graph.cells[pin[0]]["type"].endswith("IOLOGIC") and pin[1] != "CLK":
        sources = [((pin[0], "CLK"), 0, 0)]
    else:
        is_output = graph.cells[pin[0]]["port_directions"].get(pin[1]) == "output"
        return (0, 0) if is_output and cells.is_outside(graph, pin[0]) else None
    spans = [(_arrival(graph, source), min_ps, max_ps) for source, min_ps, max_ps in sources]
    return _widest([span and (span[0] + min_ps, span[1] + max_ps) for span, min_ps, max_ps in spans])


def _entering(graph: TimingGraph, readers: _Readers, pad: str) -> _Span:
    """By how much the way from a pad to its register is longer than that of the register's clock."""
    pin, early_ps, late_ps = (pad, "O"), 0, 0
    # A Gowin's register has a LUT before it.
    while len(readers.get(pin, ())) == 1:
        ((pin, arc),) = readers[pin]
        early_ps, late_ps = early_ps + arc.min_ps, late_ps + arc.max_ps
    checks = graph.checks.get(pin[0], [])
    if pin in readers or not checks or not (clock := _arrival(graph, checks[0].clock)):
        raise UntimedError(
            f"pin {graph.pads[pad]} does not go to one register. Wire it to dfe_system alone", []
        )
    own = [check for check in checks if check.pin == pin]
    setup_ps = max((check.setup_ps or 0 for check in own), default=0)
    hold_ps = max((check.hold_ps or 0 for check in own), default=0)
    return early_ps - hold_ps - clock[1], late_ps + setup_ps - clock[0]


def _widest(spans: list[_Span | None]) -> _Span | None:
    found = [span for span in spans if span]
    return (min(early for early, _ in found), max(late for _, late in found)) if found else None
