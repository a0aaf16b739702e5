"""Tells from its logic whether a Wishbone slave with no `stall` is pipelined or classic.

Both may answer a cycle after `stb`. A pipelined one takes each cycle of `stb` as an access, and a classic one
may need `stb` until its answer. What tells them apart is whether `stb` is ever compared with its own past.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from pyslang import ast

from dfe.kernel.bus_signals import WishboneMode
from dfe.kernel.verilog.assignments import AssignmentGraph, CaseItem, SignalAssignment, bare, reads

_STEPS = (ast.BinaryOperator.Add, ast.BinaryOperator.Subtract)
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
    if not logic.is_followed():
        return None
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
        self._sources: dict[str, set[str]] = defaultdict(set)
        self._readers: dict[str, set[str]] = defaultdict(set)
        for one, inputs in self._clocked:
            self._sources[one.target] |= inputs
            for name in inputs:
                self._readers[name].add(one.target)
        replies = self._answer | self._inputs_of([pins["dat_o"]] if "dat_o" in pins else [])
        self._replies = replies - self._readers.keys()
        """The registers that only the master reads, which may be loaded twice."""

    def is_pipelined(self) -> bool:
        """Whether the answer is a delayed `stb`, and nothing needs `stb` in two cycles."""
        ages = self._delayed_strobes()
        if self._stb in self._answer or ages.keys().isdisjoint(self._answer):
            return False
        for inputs in (self._answer, *(inputs for _, inputs in self._clocked)):
            if len({ages[name] for name in inputs & ages.keys()}) > 1:
                return False
        looped = {name for name in self._before(self._answer) if name in self._before(self._sources[name])}
        if any(self._stb in self._before({name}) for name in looped):
            return False
        # Any register that follows `stb`, and takes no data, may remember that an access has begun.
        memories = self._after(self._stb) - self._after(self._pins.get("dat_i", "")) - ages.keys()
        return not any(
            memories & (inputs - {one.target} if self._counts_accesses(one) else inputs)
            for one, inputs in self._clocked
            if not inputs.isdisjoint(ages) and one.target not in self._replies
        )

    def is_classic(self) -> bool:
        """Whether all that an access does, beyond answering, is done in one of its cycles."""
        ack = self._inputs_of([self._pins["ack"]]) & self._graph.registers
        if len(ack) != 1:
            return False
        (answer,) = ack
        # Before the answer, with it, and while it lingers.
        cycles = [{self._stb: stb, answer: ack} for stb, ack in ((True, False), (True, True), (False, True))]
        effects = [
            (one.target, sum(not self._is_idle(one, cycle) for cycle in cycles))
            for one, inputs in self._clocked
            if inputs & {self._stb, answer} and one.target != answer
        ]
        is_once = all(times < 2 or target in self._replies for target, times in effects)
        return is_once and any(times == 1 for _, times in effects)

    def is_followed(self) -> bool:
        """Whether the graph has every path that a strobe takes."""
        for routine in self._graph.subroutines:
            is_pure = all(name.startswith(f"{routine.hierarchicalPath}.") for name in reads(routine.body))
            if routine.returnType.isVoid or not is_pure:
                return False
        strobes = self._delayed_strobes()
        return all(
            getattr(one.node, "isNonBlocking", False)
            for one, inputs in self._clocked
            if not inputs.isdisjoint(strobes)
        )

    def _counts_accesses(self, one: SignalAssignment) -> bool:
        """Whether it steps a register that stands between accesses, as a FIFO's pointer does."""
        value = bare(one.value)
        is_step = isinstance(value, ast.BinaryExpression) and value.op in _STEPS
        tested = self._inputs_of(name for test in _tests(one) for name in reads(test))
        quiet = {**self._resets, self._stb: False}
        is_kept = not any(self._is_certain(other, quiet) for other in self._graph.drivers[one.target])
        return is_step and is_kept and one.target not in tested

    def _is_certain(self, one: SignalAssignment, given: Mapping[str, bool]) -> bool:
        return all(self._graph.truth(test, given) is wanted for test, wanted in one.guards)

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
                if self._is_certain(one, quiet)
            }
            if not found:
                break
            ages |= dict.fromkeys(found, age)
        return ages

    def _before(self, names: set[str]) -> set[str]:
        """Those, and the registers and ports that can affect them."""
        return _closure(names, self._sources)

    def _after(self, name: str) -> set[str]:
        """The registers that it can affect."""
        return _closure({name}, self._readers) - {name}

    def _inputs_of(self, names: Iterable[str]) -> set[str]:
        """The registers and ports that those signals are, or follow within a cycle."""
        graph, found, waiting = self._graph, set(), list(names)
        while waiting:
            if (name := waiting.pop()) not in found:
                found.add(name)
                if name not in graph.registers:
                    waiting += (read for one in graph.drivers.get(name, ()) for read in _read_by(one))
        return {name for name in found if name in graph.registers or not graph.drivers.get(name)}


def _closure(names: set[str], edges: Mapping[str, set[str]]) -> set[str]:
    found = set(names)
    while names := {other for name in names for other in edges.get(name, ())} - found:
        found |= names
    return found


def _tests(one: SignalAssignment) -> Iterator[Any]:
    """The expressions that decide whether it is made."""
    for test, wanted in one.guards:
        yield test
        if isinstance(wanted, CaseItem):
            yield from (*(wanted.labels or ()), *wanted.earlier)


def _read_by(one: SignalAssignment) -> set[str]:
    own = {one.target} if one.is_step else set()
    return own.union(*map(reads, (one.value, *_tests(one))))


def _is_shift(one: SignalAssignment) -> bool:
    """Whether it is as `stages <= {stages[1:0], stb}`, with no bit of its own in a condition."""
    if not isinstance(value := bare(one.value), ast.ConcatenationExpression):
        return False
    moves = ast.NamedValueExpression | ast.RangeSelectExpression | ast.ElementSelectExpression
    others = [part for part in value.operands if not isinstance(bare(part), moves)]
    return not any(one.target in reads(part) for part in (*others, *_tests(one)))
