"""Tells from its logic whether a Wishbone slave with no `stall` is pipelined or classic.

Both may answer a cycle after `stb`. A pipelined one takes each cycle of `stb` as an access, and a classic one
may need `stb` until its answer. What tells them apart is whether `stb` is ever compared with its own past.
"""

from collections.abc import Iterable, Mapping

from pyslang import ast

from dfe.kernel.bus_signals import WishboneMode
from dfe.kernel.verilog.assignments import AssignmentGraph, SignalAssignment, bare, reads

_MAX_STAGES = 64
"""Of the registers that delay a strobe."""


def wishbone_mode(
    graph: AssignmentGraph, pins: Mapping[str, str], resets: Mapping[str, bool]
) -> WishboneMode | None:
    """None if the logic does not tell.

    Args:
        graph: The slave's logic.
        pins: The port of each signal of the bus, as the graph names it.
        resets: The level of each reset while it is not active.
    """
    logic = _SlaveLogic(graph, pins, resets)
    return "pipelined" if logic.is_pipelined() else "classic" if logic.is_classic() else None


class _SlaveLogic:
    """The registers of a slave, and what each of their assignments reads within a cycle."""

    def __init__(self, graph: AssignmentGraph, pins: Mapping[str, str], resets: Mapping[str, bool]) -> None:
        self._graph, self._pins, self._resets = graph, pins, resets
        self._stb = pins["stb"]
        self._answer = self._inputs_of(pins[name] for name in ("ack", "err", "rty") if name in pins)
        self._clocked = [
            (one, self._inputs_of(_read_by(one)) - ({one.target} if _is_shift(one) else set()))
            for name in graph.registers
            for one in graph.drivers[name]
        ]

    def is_pipelined(self) -> bool:
        """Whether the answer is a delayed `stb`, and nothing needs `stb` in two cycles."""
        ages = self._delayed_strobes()
        if self._stb in self._answer or ages.keys().isdisjoint(self._answer):
            return False
        for inputs in (self._answer, *(inputs for _, inputs in self._clocked)):
            if len({ages[name] for name in inputs & ages.keys()}) > 1:
                return False
        return not self._has_state_machine()

    def is_classic(self) -> bool:
        """Whether all that `stb` does, beyond answering, is done either with `ack` or before it."""
        ack = self._inputs_of([self._pins["ack"]]) & self._graph.registers
        if len(ack) != 1:
            return False
        (answer,) = ack
        strobed = [one for one, inputs in self._clocked if self._stb in inputs and one.target != answer]
        repeated = [
            one
            for one in strobed
            if not any(self._is_idle(one, {self._stb: True, answer: level}) for level in (True, False))
        ]
        # A register that only the master reads may be loaded twice.
        replies = self._answer | self._inputs_of(port for name, port in self._pins.items() if name == "dat_o")
        replies = replies.difference(*(inputs for _, inputs in self._clocked))
        return len(repeated) < len(strobed) and all(one.target in replies for one in repeated)

    def _is_idle(self, one: SignalAssignment, given: Mapping[str, bool]) -> bool:
        return self._graph.is_barred(one, given) or self._graph.truth(one.value, given) is False

    def _delayed_strobes(self) -> dict[str, int]:
        """`stb`, and the registers that follow it and hold nothing without it, with their delays."""
        ages = {self._stb: 0}
        for age in range(1, _MAX_STAGES):
            quiet = {**self._resets, **dict.fromkeys(ages, False)}
            reading = {one.target for one, inputs in self._clocked if not inputs.isdisjoint(ages)}
            found = {
                one.target
                for one, inputs in self._clocked
                if one.target in reading and one.target not in ages and one.target not in inputs
                if all(self._graph.truth(test, quiet) is wanted for test, wanted in one.guards)
            }
            if not found:
                break
            ages |= dict.fromkeys(found, age)
        return ages

    def _has_state_machine(self) -> bool:
        """Whether a register between `stb` and the answer depends on itself."""
        sources: dict[str, set[str]] = {}
        for one, inputs in self._clocked:
            sources.setdefault(one.target, set()).update(inputs)

        def before(names: set[str]) -> set[str]:
            found = set(names)
            while names := {source for name in names for source in sources.get(name, ())} - found:
                found |= names
            return found

        return any({name, self._stb} <= before(sources.get(name, set())) for name in before(self._answer))

    def _inputs_of(self, names: Iterable[str]) -> set[str]:
        """The registers and ports that those signals are, or follow within a cycle."""
        graph, found, waiting = self._graph, set(), list(names)
        while waiting:
            if (name := waiting.pop()) not in found:
                found.add(name)
                if name not in graph.registers:
                    waiting += (read for one in graph.drivers.get(name, ()) for read in _read_by(one))
        return {name for name in found if name in graph.registers or not graph.drivers.get(name)}


def _read_by(one: SignalAssignment) -> set[str]:
    own = {one.target} if one.is_step else set()
    return own.union(*map(reads, (one.value, *(test for test, _ in one.guards))))


def _is_shift(one: SignalAssignment) -> bool:
    """Whether it is as `stages <= {stages[1:0], stb}`, with no bit of its own in a condition."""
    if not isinstance(value := bare(one.value), ast.ConcatenationExpression):
        return False
    moves = ast.NamedValueExpression | ast.RangeSelectExpression | ast.ElementSelectExpression
    others = [part for part in value.operands if not isinstance(bare(part), moves)]
    return not any(one.target in reads(part) for part in (*others, *(test for test, _ in one.guards)))
