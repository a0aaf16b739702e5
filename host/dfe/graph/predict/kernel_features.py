"""The numbers by which a kernel is predicted, from its elaborated source."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from pyslang import ast
from pyslang.ast import BinaryOperator as Op

from dfe.errors import KernelError
from dfe.graph.predict.steady_state import stay_high
from dfe.kernel import Kernel
from dfe.kernel.interface import KernelInterface
from dfe.kernel.port import KernelPort
from dfe.kernel.verilog.assignments import AssignmentGraph, SignalAssignment, bare, reads, signal
from dfe.kernel.verilog.code import VerilogCode

_COMPARISONS = {
    Op.Equality,
    Op.Inequality,
    Op.LessThan,
    Op.LessThanEqual,
    Op.GreaterThan,
    Op.GreaterThanEqual,
}
_OPERATORS = {
    "adder_bits": {Op.Add, Op.Subtract},
    "multiplier_bits": {Op.Multiply},
    "divider_bits": {Op.Divide, Op.Mod},
    "gate_bits": {Op.BinaryAnd, Op.BinaryOr, Op.BinaryXor, Op.BinaryXnor},
    "comparator_bits": _COMPARISONS,
}
_OPEN_PERIOD = 256
"""The most that a counter is taken to count to, if no constant says."""
_LARGEST = 2**32


def kernel_features(kernel: Kernel) -> dict[str, int]:
    """A kernel's features, which docs/prediction.md lists. Nothing is built or run.

    Raises:
        KernelError: If the kernel is sealed, and so has no source to read.
    """
    if not isinstance(code := kernel.spec.code, VerilogCode):
        raise KernelError(f"{kernel.name} is sealed. Take its features where its source is, and send those")
    netlist = AssignmentGraph(code.elaborate())
    features = _sizes(netlist, kernel.interface) | _control(netlist, kernel.interface)
    return {name: min(value, _LARGEST) for name, value in features.items()}


def _sizes(netlist: AssignmentGraph, interface: KernelInterface) -> dict[str, int]:
    stores = [netlist.types[name] for name in netlist.registers if name in netlist.types]
    live = [operation for operation in netlist.operations if reads(operation)]
    return {
        "inputs": len(interface.inputs),
        "outputs": len(interface.outputs),
        "input_bytes": sum(stream.beat_bytes for stream in interface.inputs),
        "output_bytes": sum(stream.beat_bytes for stream in interface.outputs),
        "register_bits": sum(kind.bitWidth for kind in stores),
        "memory_bits": sum(kind.bitstreamWidth for kind in stores if kind.isUnpackedArray),
        **{
            name: sum(operation.left.type.bitWidth for operation in live if operation.op in operators)
            for name, operators in _OPERATORS.items()
        },
    }


def _control(netlist: AssignmentGraph, interface: KernelInterface) -> dict[str, int]:
    """Of the logic behind the handshake. The pace is set by the inputs' `ready`, or a source's `valid`."""

    def names(ports: Iterable[KernelPort | None]) -> set[str]:
        return {netlist.port(port.name) for port in ports if port}

    inputs, outputs = interface.inputs, interface.outputs
    offers, readies = names(s.valid for s in inputs), names(s.ready for s in inputs)
    valids, takes = names(s.valid for s in outputs), names(s.ready for s in outputs)
    calm = dict.fromkeys(offers | takes, True)
    calm |= {netlist.port(reset.port.name): reset.active_low for reset in interface.resets}
    calm |= {netlist.port(scalar.port.name): True for scalar in interface.scalars if scalar.default}
    pace = [name for name in (readies if inputs else valids) if not netlist.truth(name, calm)]
    resets = [netlist.port(reset.port.name) for reset in interface.resets]
    is_steady = not pace or stay_high(netlist, pace, calm, resets)
    pacing, giving = netlist.cone(pace), netlist.cone(valids)
    lasts, data = names(s.last for s in inputs), names(f.port for s in inputs for f in s.fields)

    periods = {"input": 1, "output": 1, "cycle": 1}
    states, widest, bounds = 1, 1, _bounds(netlist)
    for register in netlist.registers & (pacing | giving) & netlist.types.keys():
        bits, loaded = netlist.types[register].bitWidth, _constants_loaded(netlist, register)
        steps = _steps(netlist, register)
        for step in steps:
            by_input = netlist.is_barred(step, dict.fromkeys(offers, False))
            by_output = netlist.is_barred(step, dict.fromkeys(takes, False))
            kind = "input" if by_input else "output" if by_output else "cycle"
            if kind != "cycle" or register in pacing:
                periods[kind] = max(periods[kind], _period(bits, loaded | bounds[register]))
        if register in pacing and not steps:
            states, widest = max(states, len(loaded)), max(widest, bits)
    return {
        "pace_on_state": int(bool(pace)),
        "pace_on_data": int(bool(pacing & data)),
        "pace_on_last": int(bool(pacing & lasts)),
        "valid_on_last": int(bool(giving & lasts)),
        "pace_is_steady": int(is_steady),
        "valid_is_steady": int(is_steady and stay_high(netlist, valids, calm, resets)),
        "states": states,
        "control_bits": widest,
        **{f"{kind}_count": period for kind, period in periods.items()},
    }


def _feeding(netlist: AssignmentGraph, register: str) -> list[SignalAssignment]:
    """The register's assignments, and those of a `next` signal that it copies."""
    own = netlist.drivers[register]
    copied = {name for one in own for choice in _choices(one.value) if (name := signal(choice))}
    copied -= netlist.registers
    return own + [one for name in sorted(copied) for one in netlist.drivers.get(name, [])]


def _choices(value: Any) -> list[Any]:
    value = bare(value)
    if isinstance(value, ast.ConditionalExpression):
        return _choices(value.left) + _choices(value.right)
    return [value]


def _constants_loaded(netlist: AssignmentGraph, register: str) -> set[int]:
    values = (choice for one in _feeding(netlist, register) for choice in _choices(one.value))
    return {number for value in values if (number := netlist.constant(value)) is not None}


def _steps(netlist: AssignmentGraph, register: str) -> list[SignalAssignment]:
    """Those that count it up or down by one."""

    def is_step(node: Any) -> bool:
        return (
            isinstance(node, ast.BinaryExpression)
            and node.op in _OPERATORS["adder_bits"]
            and signal(node.left) == register
            and netlist.constant(node.right) == 1
        )

    return [
        one for one in _feeding(netlist, register) if one.is_step or any(map(is_step, _choices(one.value)))
    ]


def _bounds(netlist: AssignmentGraph) -> dict[str, set[int]]:
    """The constants that each signal is compared with."""
    bounds: dict[str, set[int]] = defaultdict(set)
    for test in netlist.operations:
        if test.op in _COMPARISONS:
            for side, other in ((test.left, test.right), (test.right, test.left)):
                if name := signal(side):
                    bounds[name].add(netlist.constant(other) or 0)
    return bounds


def _period(bits: int, bounds: set[int]) -> int:
    bound = max(bounds, default=0)
    return bound + 1 if bound > 0 else min(1 << bits, _OPEN_PERIOD)
