"""Whether handshake signals stay high in a stream that never stalls, as those of a FIFO or a skid buffer do.

Their structure cannot tell a buffer from a kernel that takes several cycles a beat. So the few registers
behind them are followed from reset until their values repeat. Data has no part in it.
"""

from collections.abc import Collection, Mapping
from typing import Any

from pyslang import ConstantValue, SVInt, ast

from dfe.kernel.verilog.assignments import AssignmentGraph, CaseItem, SignalAssignment, reads, signal

_MAX_STEPS = 50_000
"""Cycles times assignments."""
_RESET_CYCLES = 2
_UP = {ast.UnaryOperator.Preincrement, ast.UnaryOperator.Postincrement}


class _UnknownValueError(Exception):
    """A value hangs on data, or on a construct that is not followed."""


def stay_high(
    netlist: AssignmentGraph, names: Collection[str], calm: Mapping[str, bool], resets: Collection[str]
) -> bool:
    """`calm` has the inputs' values, with `resets` released. False if it cannot be shown."""
    cone = netlist.cone(names)
    # Of a wider scalar, `calm` says only that it is not zero.
    calm = {
        name: on for name, on in calm.items() if name in netlist.types and netlist.types[name].bitWidth == 1
    }
    cycles = _MAX_STEPS // (1 + sum(len(netlist.drivers.get(name, ())) for name in cone))
    control, last_low = _ControlSignals(netlist, sorted(cone & netlist.registers)), -1
    seen: dict[tuple[int, ...], int] = {}
    try:
        for _ in range(_RESET_CYCLES):
            control.settle({**calm, **{name: not on for name, on in calm.items() if name in resets}})
            control.clock()
        for cycle in range(cycles):
            if (state := tuple(control.state.values())) in seen:
                return last_low < seen[state]
            seen[state] = cycle
            control.settle(calm)
            if not all(map(control.signal, names)):
                last_low = cycle
            control.clock()
    except (_UnknownValueError, RecursionError):
        pass
    return False


class _ControlSignals:
    """A simulation of the registers that a handshake depends on."""

    def __init__(self, netlist: AssignmentGraph, registers: list[str]) -> None:
        self._netlist, self._context = netlist, netlist.context()
        self.state = dict.fromkeys(registers, 0)
        self._values: dict[str, int] = {}
        self._reads: dict[int, tuple[Any, set[str]]] = {}

    def settle(self, inputs: Mapping[str, bool]) -> None:
        self._values = {**self.state, **inputs}

    def clock(self) -> None:
        self.state = {name: self._driven(name, value) for name, value in self.state.items()}

    def signal(self, name: str) -> int:
        if name not in self._values:
            self._values[name] = self._driven(name, None)
        return self._values[name]

    def _driven(self, name: str, held: int | None) -> int:
        """By the last of its assignments that happens."""
        for one in reversed(self._netlist.drivers.get(name, ())):
            if all(self._holds(test, wanted) for test, wanted in one.guards):
                return self._assigned(one) % (1 << self._bits(name))
        if held is None:
            raise _UnknownValueError
        return held

    def _assigned(self, one: SignalAssignment) -> int:
        if isinstance(one.node, ast.UnaryExpression) and signal(one.value):
            return self.signal(one.target) + (1 if one.node.op in _UP else -1)
        if one.node is not None and not (
            isinstance(one.node, ast.AssignmentExpression)
            and signal(one.node.left)
            and not one.node.isCompound
        ):
            raise _UnknownValueError
        return self._value(one.value)

    def _holds(self, test: Any, wanted: bool | CaseItem) -> bool:
        value = self._value(test)
        if isinstance(wanted, bool):
            return bool(value) == wanted
        is_labelled = wanted.labels is None or value in map(self._value, wanted.labels)
        return is_labelled and value not in map(self._value, wanted.earlier)

    def _value(self, expression: Any) -> int:
        if isinstance(expression, str):
            return self.signal(expression)
        if id(expression) not in self._reads:  # kept with it, so that its id is not used again
            self._reads[id(expression)] = expression, reads(expression)
        values = {name: self.signal(name) for name in self._reads[id(expression)][1]}
        self._context.pushEmptyFrame()
        for name, value in values.items():
            bits, symbol = self._bits(name), self._netlist.symbols[name]
            if bits > 63:
                raise _UnknownValueError
            self._context.createLocal(symbol, ConstantValue(SVInt(bits, int(value), symbol.type.isSigned)))
        number = expression.eval(self._context).value
        self._context.popFrame()
        if not isinstance(number, SVInt) or number.hasUnknown:
            raise _UnknownValueError
        return int(number)

    def _bits(self, name: str) -> int:
        kind = self._netlist.types.get(name)
        if kind is None or not kind.isIntegral:
            raise _UnknownValueError
        return int(kind.bitWidth)
