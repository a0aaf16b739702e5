"""Paths through asynchronous resets.

A register that a kernel's own logic clears changes within the cycle, and the next register takes that. The
shell's reset needs no such path, since it lasts for several cycles.
"""

import functools
import re

from dfe.bitstream.timing.graph import Pin, TimingArc, TimingGraph
from dfe.bitstream.yosys_json import Json

SHELL_SOURCE = re.compile(r"/share/|dfe_\w+\.sv:")
"""How the `src` of a cell begins, unless it is a user's."""

_RESETS = ("SR", "LSR", "CLEAR", "PRESET")
_ENABLES = ("CEN", "CE")
_RESET_TO_OUTPUT_PS = 1589
"""Project IceStorm's figure for the UP5K. It stands for the quicker families too."""


def add_reset_paths(graph: TimingGraph) -> None:
    """Adds to a graph the paths through its asynchronous resets."""

    @functools.cache
    def registers_before(pin: Pin) -> frozenset[str]:
        found, seen, waiting = set(), {pin}, [pin]
        while waiting:
            if (here := waiting.pop()) in graph.launches:
                found.add(here[0])
            else:
                sources = {arc.source for arc in graph.arcs.get(here, ())} - seen
                seen |= sources
                waiting += sources
        return frozenset(found)

    def feeding(pin: Pin) -> set[str]:
        return {name for arc in graph.arcs.get(pin, ()) for name in registers_before(arc.source)}

    def is_synchronizer(name: str, stages: int = 4) -> bool:
        """Whether it ends a chain of registers that shifts in a constant."""
        data = (check.pin for check in graph.checks[name] if check.pin[1] not in _RESETS + _ENABLES)
        before = {other for pin in data for other in feeding(pin)}
        return stages > 0 and all(is_synchronizer(other, stages - 1) for other in before)

    @functools.cache
    def is_own(name: str) -> bool:
        """Whether the register is a kernel's, and does more than to pass on the shell's reset."""
        if SHELL_SOURCE.match(graph.cells[name]["attributes"].get("src", "")):
            return False
        return not is_synchronizer(name)

    for output in graph.launches:
        name = output[0]
        if _is_asynchronous(graph.cells[name]) and not graph.arcs.get(output):
            cleared = ((name, port) for port in _RESETS if any(map(is_own, feeding((name, port)))))
            graph.arcs[output] = [TimingArc(pin, 0, _RESET_TO_OUTPUT_PS) for pin in cleared]


def _is_asynchronous(cell: Json) -> bool:
    settings = cell.get("parameters", {})
    is_gowins = "CLEAR" in cell["connections"] or "PRESET" in cell["connections"]
    return is_gowins or settings.get("ASYNC_SR") == "1" or settings.get("SRMODE") == "ASYNC"
