"""Finds for how long after `done` a core may change its results, by following its calls on unknown data.

It finds no bound in these cases:

- A result can be written hundreds of cycles after `done`.
- The run sets a scalar that starts more work, such as `next` beside `init`.
- The core has gate primitives, `disable`, or a pipeline of results in an unpacked array.
- A function, or a task with arguments, uses its module's signals.
"""

import itertools
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from pyslang.ast import ArgumentDirection, ExpressionKind, StatementKind, SymbolKind

from dfe.kernel.interface import ResetPort
from dfe.kernel.pins import CallStep, ResultSettling
from dfe.kernel.port import KernelPort
from dfe.kernel.verilog import walk
from dfe.kernel.verilog.assignments import AssignmentGraph, is_plain_task, reads, signal
from dfe.kernel.verilog.elaborate import Elaboration
from dfe.kernel.verilog.latency import is_on_clock
from dfe.kernel.verilog.limited_process import untimed
from dfe.kernel.verilog.stages import StageGraph
from dfe.kernel.verilog.symbolic import SymbolicCycle, UndecidedError, Value
from dfe.kernel.verilog.ternary import TernaryEvaluator, TooMuchWorkError

_RESET_CYCLES = 3
_MAX_VALUES = 72
"""A register that has had more where paths part or meet is unknown there from then on, unless it is 0."""
_EXACT_CALL_CYCLES = 256
_EXACT_IDLE_CYCLES = 16
"""For how long terms are kept in a call, and after one. They show that a pipeline has come to rest."""
_MAX_IDLE_CYCLES = 1024
"""A register that still changes so long after a call is unknown from then on."""

State = tuple[Value, ...]
"""A value for each register."""


class _Moment(NamedTuple):
    """A state, with the conditions that are taken to hold in it."""

    state: State
    decisions: frozenset[tuple[Hashable, bool]] = frozenset()


class _Written(NamedTuple):
    """The term of an unknown value that a register got in an idle cycle."""

    register: int
    age: int


def result_settling(
    elaboration: Elaboration,
    steps: Sequence[CallStep],
    results: Sequence[KernelPort],
    resets: Sequence[ResetPort],
    flags: Sequence[KernelPort],
    clocks: set[str],
) -> list[ResultSettling]:
    """What `CoreLogic.settling` gives."""
    graph = AssignmentGraph(elaboration)

    def explored(*, holds_other_starts: bool) -> list[ResultSettling]:
        explorer = _CallExplorer(graph, steps, results, resets, flags, holds_other_starts=holds_other_starts)
        is_whole = False
        if _can_follow(elaboration.body, graph, explorer.registers, clocks):
            with untimed(), suppress(TooMuchWorkError, RecursionError):
                explorer.explore(_initial_values(elaboration.body, graph))
                is_whole = True
        return [explorer.settling(graph.port(port.name), is_whole=is_whole) for port in results]

    held = explored(holds_other_starts=True)
    if not any(one.other_starts and one.is_proved for one in held):
        return held
    return list(map(_with_others, held, explored(holds_other_starts=False)))


def _with_others(held: ResultSettling, free: ResultSettling) -> ResultSettling:
    """Joins what is found with the other starts at 0, and with any values."""
    if not free.is_proved:
        return held
    usual = held if held.is_cleared == free.is_cleared else free
    return usual._replace(other_starts=held.other_starts, cycles_with_others=free.cycles)


class _CallExplorer:
    """Follows every path through any number of calls, with any idle cycles between them."""

    def __init__(
        self,
        graph: AssignmentGraph,
        steps: Sequence[CallStep],
        results: Sequence[KernelPort],
        resets: Sequence[ResetPort],
        flags: Sequence[KernelPort],
        *,
        holds_other_starts: bool,
    ) -> None:
        """With `holds_other_starts`, each flag that acts on an idle core is 0 from when that is found."""
        stages, self._holds_other_starts = StageGraph(graph), holds_other_starts
        self._graph, self._steps, self._evaluator = graph, steps, TernaryEvaluator(graph, stages)
        self._results = [graph.port(port.name) for port in results]
        dones = [graph.port(step.done.name) for step in steps]
        self._steering = graph.cone(dones)
        self.registers = sorted(graph.registers & graph.cone([*dones, *self._results]))
        # The far end of a shift register would multiply the states.
        used = stages.cone(part for name in (*dones, *self._results) for part in stages.parts(name))
        self._unused = {
            name: {
                at
                for at, part in enumerate(reversed(stages.parts(name)))
                if part.place is not None and part not in used
            }
            for name in self.registers
        }
        self._idle = {graph.port(step.start.name): Value("0") for step in steps}
        self._idle |= {graph.port(one.port.name): Value(str(int(one.active_low))) for one in resets}
        self._in_reset = {graph.port(one.port.name): Value(str(int(not one.active_low))) for one in resets}
        self._values: dict[str, set[str]] = {name: set() for name in self.registers}
        self._flags = {graph.port(port.name): port for port in flags}
        idle = SymbolicCycle(self._evaluator, set(), {}, {})
        self._of_scalars = {idle.read(name).term for name in self._flags}
        self._last_change, self._last_value = dict.fromkeys(self._results, 0), dict.fromkeys(self._results, 0)
        self._unsettled: set[str] = set()
        self._uncleared: set[str] = set()

    def settling(self, name: str, *, is_whole: bool) -> ResultSettling:
        is_proved = is_whole and name not in self._unsettled
        others = tuple(port for flag, port in self._flags.items() if flag in self._idle)
        is_cleared = is_proved and name not in self._uncleared
        return ResultSettling(
            (self._last_value if is_cleared else self._last_change)[name],
            is_proved,
            is_cleared,
            others,
        )

    def explore(self, initial: Mapping[str, int | None]) -> None:
        def first(name: str) -> Value:
            width, number = self._evaluator.width(name), initial.get(name, 0)
            if not width or number is None:
                return Value("x" * (width or 1), (name,))
            return Value(f"{number % (1 << width):0{width}b}")

        moments = [_Moment(tuple(map(first, self.registers)))]
        for _ in range(_RESET_CYCLES if self._in_reset else 0):
            moments = [after for one in moments for _, after in self._cycles(one, self._in_reset)]
        waiting = [(0, one) for one in (*moments, *self._rest(moments, {}, 0, ()))]
        seen: list[set[Hashable]] = [set() for _ in self._steps]
        while waiting:
            number, moment = waiting.pop()
            step = self._steps[number]
            held = {self._graph.port(step.start.name): Value("1")}
            for end in self._ends(step, moment, seen[number]):
                is_last = step is self._steps[-1]
                states = self._rest([end], held, step.held_cycles or 0, self._results * is_last)
                waiting += (((number + 1) % len(self._steps), one) for one in states)

    def _acts_when_idle(self, flag: str, moment: _Moment) -> bool:
        """Whether an input may change what `done` depends on, with no start."""

        def outcomes(level: str) -> set[tuple[str, ...]]:
            states = (after.state for _, after in self._cycles(moment, {flag: Value(level)}))
            return {
                tuple(
                    one.bits
                    for name, one in zip(self.registers, state, strict=True)
                    if name in self._steering
                )
                for state in states
            }

        return flag in self._steering and not outcomes("1") <= outcomes("0")

    def _ends(self, step: CallStep, moment: _Moment, seen: set[Hashable]) -> Iterator[_Moment]:
        """Each cycle in which a step that starts in this state may end, unless its path was `seen`."""
        start, done = {self._graph.port(step.start.name): Value("1")}, self._graph.port(step.done.name)
        waiting = [(moment, 0, False, True)]
        while waiting:
            moment, age, was_low, is_junction = waiting.pop()
            if is_junction or age > _EXACT_CALL_CYCLES:
                moment = self._generalised(moment)
                if (key := (moment, age == 0, was_low)) in seen:
                    continue
                seen.add(key)
            cycles = self._cycles(moment, start if age == 0 or step.held_cycles is not None else {}, done)
            for cycle, after in cycles:
                is_done = cycle.is_high(done) != step.is_done_low
                if is_done and was_low:
                    yield _Moment(moment.state, frozenset(cycle.decisions.items()))
                else:
                    is_junction = len(cycles) > 1 or after == moment
                    waiting.append((after, age + 1, was_low or not is_done, is_junction))

    def _rest(
        self, moments: list[_Moment], held: Mapping[str, Value], held_cycles: int, results: Sequence[str]
    ) -> list[_Moment]:
        """Follows idle cycles until they repeat, and notes the changes of results. Returns each of them."""
        layer: dict[tuple[_Moment, State], None] = dict.fromkeys((one, ()) for one in moments)
        states: dict[_Moment, None] = {}
        ages: dict[Hashable, int] = {}
        last_changes: dict[str, int] = {}
        for age in itertools.count():
            following: dict[tuple[_Moment, State], None] = {}
            nonzero = set()
            for moment, earlier in layer:
                for flag in self._flags if self._holds_other_starts and age < _EXACT_IDLE_CYCLES else ():
                    if flag not in self._idle and self._acts_when_idle(flag, moment):
                        self._idle[flag] = Value("0")
                for cycle, after in self._cycles(moment, held if age < held_cycles else {}):
                    values = tuple(map(cycle.read, results))
                    for name, value, before in zip(results, values, earlier or values, strict=True):
                        is_zero = not value.bits.strip("0")
                        nonzero |= set() if is_zero else {name}
                        if value != before:
                            last_changes[name] = age
                            for latest in (self._last_change, *[self._last_value] * (not is_zero)):
                                latest[name] = max(latest[name], min(age, _MAX_IDLE_CYCLES))
                    following[self._aged(moment, after, age), values] = None
                    states |= dict.fromkeys([after] * (age >= held_cycles))
            key = frozenset(_without_ages(moment) for moment, _ in layer)
            if age >= held_cycles and (first := ages.setdefault(key, age)) < age:
                self._unsettled |= {name for name, last in last_changes.items() if last > first}
                self._uncleared |= nonzero
                break
            layer = following
        return list(states)

    def _aged(self, before: _Moment, after: _Moment, age: int) -> _Moment:
        """What is kept of an idle cycle. Of a register that goes on changing, that is less and less."""
        state, is_still = list(after.state), True
        for place, (old, new) in enumerate(zip(before.state, after.state, strict=True)):
            if new != old and (new.term or age >= _MAX_IDLE_CYCLES):
                is_still = False
                if age >= _EXACT_IDLE_CYCLES:
                    bits = "x" * len(new.bits) if age >= _MAX_IDLE_CYCLES else new.bits
                    state[place] = Value(bits, (_Written(place, age),))
        return _Moment(tuple(state), after.decisions if is_still or age == 0 else self._lasting(after))

    def _cycles(
        self, moment: _Moment, inputs: Mapping[str, Value], flag: str | None = None
    ) -> list[tuple[SymbolicCycle, _Moment]]:
        """Each way in which a cycle may go, with what follows it. Each has a known value of `flag`."""
        given = {**self._idle, **inputs, **dict(zip(self.registers, moment.state, strict=True))}
        found, waiting = [], [dict(moment.decisions)]
        while waiting:
            self._evaluator.spend(20 + 3 * len(given))
            cycle = SymbolicCycle(self._evaluator, self._steering, given, decisions := waiting.pop())
            try:
                if flag:
                    cycle.is_high(flag)
                state = tuple(map(cycle.after, self.registers))
                for name in self._results:
                    cycle.read(name)
            except UndecidedError as doubt:
                waiting += ({**decisions, doubt.args[0]: holds} for holds in (False, True))
            else:
                found.append((cycle, _Moment(state, frozenset(decisions.items()))))
        return found

    def _generalised(self, moment: _Moment) -> _Moment:
        """A state with no relations between its unknown bits, so that others may equal it."""
        found = []
        for name, (bits, _) in zip(self.registers, moment.state, strict=True):
            known = "".join("x" if at in self._unused[name] else bit for at, bit in enumerate(bits))
            if len(self._values[name]) > _MAX_VALUES and "1" in known:
                known = "x" * len(bits)
            self._values[name].add(known)
            found.append(Value(known, (name,) * ("x" in known)))
        return _Moment(tuple(found), self._lasting(moment))

    def _lasting(self, moment: _Moment) -> frozenset[tuple[Hashable, bool]]:
        """Its decisions about scalars, which no call changes."""
        return frozenset(one for one in moment.decisions if one[0] in self._of_scalars)


def _without_ages(moment: _Moment) -> Hashable:
    """The same for moments that differ only in when their unknown registers were written."""
    state = (one.bits if one.term and isinstance(one.term[0], _Written) else one for one in moment.state)
    return tuple(state), moment.decisions


def _can_follow(body: Any, graph: AssignmentGraph, registers: list[str], clocks: set[str]) -> bool:
    """Whether the graph's assignments tell all that happens to these registers, at the edges of one clock."""
    variables = walk.find(body, SymbolKind.Variable)
    return not (
        walk.find(body, SymbolKind.PrimitiveInstance, StatementKind.Disable)
        or any(one.initializer is not None and reads(one.initializer) for one in variables)
        or any(_has_outer_effects(one) and not _is_followed(graph, one) for one in graph.subroutines)
        or not all(is_on_clock(graph, one, clocks) for name in registers for one in graph.drivers[name])
    )


def _is_followed(graph: AssignmentGraph, subroutine: Any) -> bool:
    """A condition has one value in a cycle, so a task that has any may be called in only one place."""
    has_conditions = walk.find(subroutine.body, StatementKind.Conditional, StatementKind.Case)
    is_repeated = graph.task_calls[subroutine.hierarchicalPath] > 1
    return is_plain_task(subroutine) and not (has_conditions and is_repeated)


def _has_outer_effects(subroutine: Any) -> bool:
    """Whether it has an output, or names a signal that is not its own."""
    own = f"{subroutine.hierarchicalPath}."
    has_output = any(one.direction != ArgumentDirection.In for one in subroutine.arguments)
    return has_output or not all(name.startswith(own) for name in reads(subroutine.body))


def _initial_values(body: Any, graph: AssignmentGraph) -> dict[str, int | None]:
    """Of the variables that do not begin at 0. None stands for one that is not known."""
    declared = ((name, graph.symbols[name].initializer) for name in graph.registers & graph.symbols.keys())
    found = {name: graph.constant(value) for name, value in declared if value is not None}
    for block in walk.procedures(body, is_initial=True):
        for one in walk.find(block, ExpressionKind.Assignment):
            for name in (symbol.hierarchicalPath for symbol in walk.written(one.left)):
                found[name] = graph.constant(one.right) if signal(one.left) and name not in found else None
    return found
