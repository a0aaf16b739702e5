"""The timing graph of a routed design, from the SDF file and the netlist that nextpnr writes."""

import itertools
import re
from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass, field
from typing import NamedTuple

from dfe.bitstream.yosys_json import Json
from dfe.errors import BoardError

Pin = tuple[str, str]
"""A cell's name and its port."""

_DELAYS = r"\(([-\d.e+:]+)\) \(([-\d.e+:]+)\)"
_ENTRY = re.compile(
    rf"\(INTERCONNECT (?P<wire>.+) {_DELAYS}\)"
    r"|\(INSTANCE (?P<cell>.*)\)"
    rf"|\(IOPATH (?P<start>\S+) (?P<end>\S+) {_DELAYS}\)"
    rf"|\(SETUPHOLD \(posedge (?P<data>\S+)\) \((?P<edge>pos|neg)edge (?P<clock>\S+)\) {_DELAYS}\)"
)


class TimingArc(NamedTuple):
    """A wire or a way through logic, from `source`."""

    source: Pin
    min_ps: int
    max_ps: int


class ClockToOutput(NamedTuple):
    """How a register's output follows an edge of its clock."""

    clock: Pin
    is_falling: bool
    min_ps: int
    max_ps: int


class SetupHoldCheck(NamedTuple):
    """How long a pin must be steady around an edge of a clock. `None` sets no limit."""

    pin: Pin
    clock: Pin
    is_falling: bool
    setup_ps: int | None
    hold_ps: int | None


@dataclass
class TimingGraph:
    """A routed design's pins, with the delays between them and the checks at its registers."""

    cells: Json
    nets: dict[int, str]
    """Their names, by number."""
    arcs: dict[Pin, list[TimingArc]] = field(default_factory=lambda: defaultdict(list))
    """By the pin at which they end."""
    launches: dict[Pin, ClockToOutput] = field(default_factory=dict)
    checks: dict[str, list[SetupHoldCheck]] = field(default_factory=lambda: defaultdict(list))
    """By cell."""
    pads: dict[str, str] = field(default_factory=dict)
    """The bit of the top's port, such as `sdram_a[3]`, by the cell that it is wired to."""

    def net(self, pin: Pin) -> str | None:
        """The name of the net at a pin, if it has one."""
        bits = self.cells[pin[0]]["connections"].get(pin[1])
        return self.nets.get(bits[0]) if bits else None


class UntimedError(Exception):
    """A design whose timing cannot be told. The message has the cause and the cure."""

    def __init__(self, message: str, pins: list[Pin]) -> None:
        super().__init__(message)
        self.pins = pins


def read_graph(sdf: str, routed: Json) -> TimingGraph:
    """Builds the graph from nextpnr's SDF text and routed netlist."""
    (module,) = routed["modules"].values()
    nets = {wire["bits"][0]: name for name, wire in module["netnames"].items() if wire["bits"]}
    graph, cell = TimingGraph(module["cells"], nets), ""
    for found in _ENTRY.finditer(re.sub(r"\\(.)", r"\1", sdf)):
        if found["cell"] is not None:
            cell = found["cell"]
            continue
        first, second = ([round(float(ps)) for ps in text.split(":")] for text in _last_two(found))
        span = min(first[0], second[0]), max(first[2], second[2])
        if found["wire"]:
            source, sink = _ends(found["wire"], graph.cells)
            graph.arcs[sink].append(TimingArc(source, *span))
        elif found["start"]:
            graph.arcs[cell, found["end"]].append(TimingArc((cell, found["start"]), *span))
        else:
            pins = (cell, found["data"]), (cell, found["clock"])
            graph.checks[cell].append(SetupHoldCheck(*pins, found["edge"] == "neg", first[2], second[2]))
    _find_launches(graph)
    ports = {bit for port in module["ports"].values() for bit in port["bits"] if bit in nets}
    for name, one in graph.cells.items():
        for bit in ports.intersection(itertools.chain(*one["connections"].values())):
            graph.pads[name] = nets[bit]
    return graph


def _last_two(found: re.Match[str]) -> tuple[str, str]:
    last = found.lastindex or 0
    return found[last - 1], found[last]


def _ends(wire: str, cells: Container[str]) -> tuple[Pin, Pin]:
    """A name that Yosys made from a path may have spaces, which nextpnr does not escape."""
    for space in re.finditer(" ", wire):
        source, _, output = wire[: space.start()].rpartition("/")
        sink, _, port = wire[space.end() :].rpartition("/")
        if source in cells and sink in cells:
            return (source, output), (sink, port)
    raise BoardError(f"nextpnr gave a delay for a wire that it does not list: {wire}")


def _find_launches(graph: TimingGraph) -> None:
    """SDF gives a register's delay as it gives logic's. Only the checks say which pin is a clock."""
    is_falling = {check.clock: check.is_falling for checks in graph.checks.values() for check in checks}
    for pin, arcs in graph.arcs.items():
        for arc in [arc for arc in arcs if arc.source in is_falling]:
            arcs.remove(arc)
            graph.launches[pin] = ClockToOutput(arc.source, is_falling[arc.source], arc.min_ps, arc.max_ps)
