"""Checks setup and hold at every register, so that each takes the value that it takes in a simulation."""

import graphlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from dfe.bitstream.timing import cells
from dfe.bitstream.timing.clocks import USE_AN_ENABLE, ClockEdge, ClockNetwork, TracedClock
from dfe.bitstream.timing.graph import Pin, SetupHoldCheck, TimingGraph, UntimedError
from dfe.bitstream.timing.resets import add_reset_paths

HAS_LOOP = "it has a combinational loop. Cut it with a register"

_Arrivals = dict[ClockEdge, tuple[int, int]]
"""The first and the last instant at which a pin changes, after each edge that it follows."""


class TimingPath(NamedTuple):
    """A path between two registers.

    It needs `cycles` periods of its clock to last `needed_ps`. If that is no period, no clock will do.
    """

    pins: list[Pin]
    needed_ps: int
    cycles: float
    is_hold: bool

    @property
    def mhz(self) -> float:
        """The fastest clock at which it meets timing."""
        return 1e6 * self.cycles / self.needed_ps


@dataclass
class TimingResult:
    """What a timing analysis found: the slowest paths, the worst race and the clock crossings."""

    slowest: dict[Pin, TimingPath] = field(default_factory=dict)
    """By the pad or PLL that is its clock's root."""
    race: TimingPath | None = None
    """The worst path that fails at any clock rate."""
    crossings: dict[frozenset[Pin], list[Pin]] = field(default_factory=dict)
    """A path for each pair of roots that has one between them. These are not timed."""
    nets: dict[str, Pin] = field(default_factory=dict)
    """The root of each net that is a clock, neither gated nor divided."""


class _PathRequirement(NamedTuple):
    """A path before its pins are known."""

    end: Pin
    launch: ClockEdge
    needed_ps: int
    cycles: float
    is_hold: bool


def analyse(graph: TimingGraph) -> TimingResult:
    """Times every path of a routed design.

    Raises `UntimedError` for a loop, a clock that can glitch, or a cell whose delays are not known.
    """
    cells.add_missing_delays(graph)
    add_reset_paths(graph)
    return _TimingAnalysis(graph).run()


class _TimingAnalysis:
    """One analysis, which propagates arrival times through a timing graph."""

    def __init__(self, graph: TimingGraph) -> None:
        self._graph, self._order = graph, _ordered(graph)
        self._clocks = ClockNetwork(graph, self._order)
        self._arrivals: dict[Pin, _Arrivals] = {}
        self._timing = TimingResult()

    def run(self) -> TimingResult:
        graph, clocks, timing = self._graph, self._clocks, self._timing
        self._refuse_unknown_cells()
        checks = [check for own in graph.checks.values() for check in own if clocks.at(check.clock)]
        for pin in self._order:
            self._arrive(pin)
        self._refuse_glitches()
        slowest: dict[Pin, _PathRequirement] = {}
        races = []
        for check in (*checks, *clocks.gate_checks):
            for limit in self._limits(check):
                worst = slowest.get(limit.launch.root)
                if not limit.cycles:
                    races.append(limit)
                elif not worst or limit.needed_ps * worst.cycles > worst.needed_ps * limit.cycles:
                    slowest[limit.launch.root] = limit
        timing.slowest = {root: self._path(limit) for root, limit in slowest.items()}
        timing.race = self._path(max(races, key=lambda limit: limit.needed_ps)) if races else None
        for pin, clock in clocks.found.items():
            if clock and clock.edges[0].origin == clock.edges[0].root and (net := graph.net(pin)):
                timing.nets[net] = clock.edges[0].root
        return timing

    def _refuse_unknown_cells(self) -> None:
        """A path would end at an input that leads nowhere, or begin at an output that follows nothing."""
        graph = self._graph
        used = {arc.source for arcs in graph.arcs.values() for arc in arcs}
        for pin in used:
            name, cell = pin[0], graph.cells[pin[0]]
            is_known = graph.arcs.get(pin) or pin in graph.launches or not self._clocks.can_change(pin)
            if is_known or cells.is_outside(graph, name):
                continue
            inputs = (port for port, side in cell["port_directions"].items() if side == "input")
            if any(self._clocks.can_change((name, port)) for port in inputs):
                raise UntimedError(
                    f"nextpnr has no delays for its {cell['type']}. Write that part as plain logic", [pin]
                )

    def _refuse_glitches(self) -> None:
        for check in self._clocks.gate_checks:
            masking = self._clock(check.clock).edges[check.is_falling]
            for edge in self._arrivals.get(check.pin, ()) if check.setup_ps is None else ():
                if edge.half != masking.half:
                    raise UntimedError(
                        f"a clock is gated by a signal that changes while the gate is open. {USE_AN_ENABLE}",
                        self._trace(check.pin, edge, is_early=False),
                    )

    def _clock(self, pin: Pin) -> TracedClock:
        clock = self._clocks.at(pin)
        assert clock
        return clock

    def _arrive(self, pin: Pin) -> None:
        found = self._started(pin)
        for arc in self._graph.arcs.get(pin, ()):
            for edge, (early_ps, late_ps) in self._arrivals.get(arc.source, {}).items():
                early_ps, late_ps = early_ps + arc.min_ps, late_ps + arc.max_ps
                if other := found.get(edge):
                    early_ps, late_ps = min(early_ps, other[0]), max(late_ps, other[1])
                found[edge] = early_ps, late_ps
        if found:
            self._arrivals[pin] = found

    def _started(self, pin: Pin) -> _Arrivals:
        launch = self._graph.launches.get(pin)
        if launch and (clock := self._clocks.at(launch.clock)):
            span = clock.early_ps + launch.min_ps, clock.late_ps + launch.max_ps
            return {clock.edges[launch.is_falling]: span}
        if (clock := self._clocks.found.get(pin)) and clock.edges[0].root == pin:
            return {edge._replace(is_data=True): (0, 0) for edge in clock.edges}
        return {}

    def _limits(self, check: SetupHoldCheck) -> Iterator[_PathRequirement]:
        clock = self._clock(check.clock)
        capture = clock.edges[check.is_falling]
        for launch, (early_ps, late_ps) in self._arrivals.get(check.pin, {}).items():
            if launch.root != capture.root:
                pair = frozenset((launch.root, capture.root))
                if pair not in self._timing.crossings:
                    self._timing.crossings[pair] = self._trace(check.pin, launch, is_early=False)
                continue
            # One clock is not both early and late.
            is_shared = launch.origin == capture.origin
            first_ps, last_ps = (
                (clock.late_ps, clock.early_ps) if is_shared else (clock.early_ps, clock.late_ps)
            )
            ahead, behind = _spacing(launch, capture)
            if check.setup_ps is not None and (needed_ps := late_ps + check.setup_ps - first_ps) > 0:
                yield _PathRequirement(check.pin, launch, needed_ps, ahead, is_hold=False)
            if check.hold_ps is not None and (needed_ps := last_ps + check.hold_ps - early_ps) > 0:
                yield _PathRequirement(check.pin, launch, needed_ps, behind, is_hold=True)

    def _path(self, limit: _PathRequirement) -> TimingPath:
        pins = self._trace(limit.end, limit.launch, is_early=limit.is_hold)
        return TimingPath(pins, limit.needed_ps, limit.cycles, limit.is_hold)

    def _trace(self, end: Pin, edge: ClockEdge, *, is_early: bool) -> list[Pin]:
        """The pins of the quickest or the slowest path from this edge."""
        pins, side = [end], 0 if is_early else 1
        while True:
            arrival_ps = self._arrivals[pins[-1]][edge][side]
            for source, *delays_ps in self._graph.arcs.get(pins[-1], ()):
                before = self._arrivals.get(source, {}).get(edge)
                if before and before[side] + delays_ps[side] == arrival_ps:
                    pins.append(source)
                    break
            else:
                return pins[::-1]


def _spacing(launch: ClockEdge, capture: ClockEdge) -> tuple[float, float]:
    """The fewest cycles from a launch to the capture that takes its value, and back to the one before."""
    if launch.half != capture.half:
        return 0.5, 0.5
    if launch.dividers and launch.origin == capture.origin:
        # A register changes at most once in a cycle of its own clock.
        cycles = 2 ** len(launch.dividers)
        return (cycles, 0) if launch.dividers == capture.dividers else (cycles / 2, cycles / 2)
    return (0, 1) if launch.step < capture.step else (1, 0)


def _ordered(graph: TimingGraph) -> list[Pin]:
    before = {pin: [arc.source for arc in arcs] for pin, arcs in graph.arcs.items()}
    try:
        return list(graphlib.TopologicalSorter(before).static_order())
    except graphlib.CycleError as error:
        raise UntimedError(HAS_LOOP, error.args[1]) from None
