"""Traces each clock back to a pad or a PLL, through buffers, gates and dividers."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dfe.bitstream.timing import cells
from dfe.bitstream.timing.graph import Pin, SetupHoldCheck, TimingArc, TimingGraph, UntimedError

USE_AN_ENABLE = "Clock every register by the kernel's own clock, with an enable: `if (enable) q <= d`"


class ClockEdge(NamedTuple):
    """The rising or the falling edges of a clock, as a simulation orders them."""

    root: Pin
    """The pad or PLL that they come from."""
    half: int
    """0 if they follow the root's rising edge, 1 if its falling edge."""
    origin: Pin
    """The last gate or divider on the way, or else the root."""
    dividers: tuple[tuple[Pin, bool], ...] = ()
    """The registers on the way, each with whether its falling edge is the one that counts."""
    is_data: bool = False
    """Whether logic reads the clock itself, which changes before any register takes its input."""

    @property
    def step(self) -> int:
        """Of edges at one instant, a register sees what those of a lower step have done."""
        return -1 if self.is_data else len(self.dividers)


class TracedClock(NamedTuple):
    """The clock at one pin: its edges, and how early and late they can arrive."""

    edges: tuple[ClockEdge, ClockEdge]
    """Rising, then falling."""
    early_ps: int = 0
    late_ps: int = 0


class ClockNetwork:
    """The clock at each pin that needs one. `order` has each pin after those that it follows."""

    def __init__(self, graph: TimingGraph, order: Sequence[Pin]) -> None:
        self._graph = graph
        self.found: dict[Pin, TracedClock | None] = {}
        self.gate_checks: list[SetupHoldCheck] = []
        """A gate's other inputs may change only while the clock's level masks them."""
        self._changing: set[Pin] = set()
        self._rooted: set[Pin] = set()
        """Pins that follow a pad or a PLL with no register between."""
        for pin in order:
            sources = [arc.source for arc in graph.arcs.get(pin, ())]
            if self._is_root(pin) or self._rooted.intersection(sources):
                self._rooted.add(pin)
            if pin in self._rooted or pin in graph.launches or self._changing.intersection(sources):
                self._changing.add(pin)

    def can_change(self, pin: Pin) -> bool:
        """Whether a pin is not constant."""
        return pin in self._changing

    def at(self, pin: Pin) -> TracedClock | None:
        """`None` if it never ticks."""
        if pin not in self.found:
            self.found[pin] = None  # A register that only its own output clocks never ticks.
            self.found[pin] = self._trace(pin) if pin in self._changing else None
        return self.found[pin]

    def _is_root(self, pin: Pin) -> bool:
        graph = self._graph
        is_output = graph.cells[pin[0]]["port_directions"].get(pin[1], "input") != "input"
        is_driven = bool(graph.arcs.get(pin)) or pin in graph.launches
        return is_output and not is_driven and not cells.makes_constants(graph, pin[0])

    def _trace(self, pin: Pin) -> TracedClock | None:
        if self._is_root(pin):
            return TracedClock((ClockEdge(pin, 0, pin), ClockEdge(pin, 1, pin)))
        arcs = self._graph.arcs.get(pin, [])
        if pin in self._graph.launches and not arcs:
            return self._divided(pin)
        inputs = [arc for arc in arcs if arc.source in self._rooted]
        inputs = inputs or [arc for arc in arcs if arc.source in self._changing]
        function = cells.function(self._graph, pin)
        if len(inputs) != 1 or not function:
            raise _glitching(pin)
        (arc,) = inputs
        if not (clock := self.at(arc.source)):
            return None
        controls = [other for other in arcs if other is not arc]
        responses = {(low, high) for _, low, high in _responses(function, arc, controls) if low != high}
        if len(responses) != 1:
            raise _glitching(pin)
        for control in controls:
            self._check_gate(pin, function, arc, control, controls)
        rising, falling = (edge._replace(origin=pin) if controls else edge for edge in clock.edges)
        edges = (rising, falling) if responses == {(False, True)} else (falling, rising)
        return TracedClock(edges, clock.early_ps + arc.min_ps, clock.late_ps + arc.max_ps)

    def _divided(self, pin: Pin) -> TracedClock | None:
        launch = self._graph.launches[pin]
        if not (clock := self.at(launch.clock)):
            return None
        edge = clock.edges[launch.is_falling]
        rising, falling = (
            edge._replace(origin=pin, dividers=(*edge.dividers, (pin, is_falling)))
            for is_falling in (False, True)
        )
        return TracedClock((rising, falling), clock.early_ps + launch.min_ps, clock.late_ps + launch.max_ps)

    def _check_gate(
        self,
        pin: Pin,
        function: cells.Function,
        clock: TimingArc,
        control: TimingArc,
        controls: list[TimingArc],
    ) -> None:
        """Where another control has stopped the clock, this one's register has stopped too."""
        cases: dict[tuple[bool, ...], list[tuple[bool, bool]]] = {}
        for levels, low, high in _responses(function, clock, controls):
            others = tuple(level for arc, level in zip(controls, levels, strict=True) if arc is not control)
            cases.setdefault(others, []).append((low, high))
        ticking = [pair for pair in cases.values() if any(low != high for low, high in pair)]
        masks = [level for level in (False, True) if all(off[level] == on[level] for off, on in ticking)]
        if len(masks) != 1:
            raise _glitching(pin)
        setup_ps, hold_ps = control.max_ps - clock.min_ps, clock.max_ps - control.min_ps
        self.gate_checks += [
            SetupHoldCheck(control.source, clock.source, masks[0], setup_ps, None),
            SetupHoldCheck(control.source, clock.source, not masks[0], None, hold_ps),
        ]


def _responses(
    function: cells.Function, clock: TimingArc, controls: list[TimingArc]
) -> Iterator[tuple[tuple[bool, ...], bool, bool]]:
    """For each setting of the controls, the output while the clock is low, and while it is high."""
    for levels in itertools.product((False, True), repeat=len(controls)):
        given = {arc.source: level for arc, level in zip(controls, levels, strict=True)}
        yield levels, function({**given, clock.source: False}), function({**given, clock.source: True})


def _glitching(pin: Pin) -> UntimedError:
    return UntimedError(f"a clock comes from logic that can glitch. {USE_AN_ENABLE}", [pin])
