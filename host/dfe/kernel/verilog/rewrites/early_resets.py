"""Asynchronous resets that are active from power-up, such as the output of a reset synchroniser.

Hardware acts on their level. A simulator needs an edge, or else one of the clock, and a derived clock may not
run during reset. So such a reset is made to count as inactive until the `initial` blocks have run.
"""

from typing import Any

from pyslang import SourceLocation
from pyslang.ast import EdgeKind

from dfe.kernel.verilog import walk
from dfe.kernel.verilog.edits import SourceEdits
from dfe.kernel.verilog.sensitivity import InstanceInputs, signal_path

POWERED = "dfe$powered"
"""Starts the name of a flag that rises at time 0. The emulator keeps only the first edges that read one."""


def flag_declaration(flag: str) -> str:
    """The declaration of a flag that rises at power-up. Verilator would fold a plain 1."""
    return f" reg {flag} = 1'b0; initial {flag} = $time == 0; "


def around_reset(flag: str, *, is_active_low: bool) -> tuple[str, str]:
    """What goes before and after the reset's signal, in its event."""
    return (f" (!{flag} | ", ")") if is_active_low else (f" ({flag} & ", ")")


def give_early_resets_an_edge(body: Any, edits: SourceEdits) -> None:
    """Gives an edge at time 0 to each inner reset of a block whose clock is derived."""
    blocks = [block for block in walk.procedures(body, is_initial=False) if len(walk.edges_of(block)) > 1]
    if not blocks:
        return
    wiring = InstanceInputs(body)
    ports = {port.hierarchicalPath for port in body.portList}
    numbers: dict[SourceLocation, int] = {}
    for block in blocks:
        read, edges = walk.mentions(block.body.stmt), walk.edges_of(block)
        inner = [edge for edge in edges if wiring.outermost(signal_path(edge.expr) or "") not in ports]
        resets = [edge for edge in inner if walk.mentions(edge).keys() <= read.keys()]
        is_clock_derived = len(resets) < len(inner) and not any(POWERED in str(e.syntax) for e in edges)
        for edge in resets if is_clock_derived else ():
            flag = f"{POWERED}{numbers.setdefault(block.location, len(numbers))}"
            before, after = around_reset(flag, is_active_low=edge.edge == EdgeKind.NegEdge)
            edits.wrap(edge.syntax.expr, POWERED, [before], [after])
            edits.add_items(block.syntax, POWERED, [flag_declaration(flag)], [])
