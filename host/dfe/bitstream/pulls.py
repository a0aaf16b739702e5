"""Turns tri-state buses and nets with a pull into plain logic, since Yosys knows no strengths."""

import itertools
from collections import defaultdict

from dfe.bitstream.yosys_json import Bit, CellAdder, Json, pins_of
from dfe.kernel.verilog.rewrites.nets import PULL

_ENABLES = {"$tribuf": "EN", "$_TBUF_": "E"}
_PASSING = {"$buf": "A", "$mux": "AB", "$pmux": "AB"}
"""The pins from which a `z` reaches a cell's output."""
_Driver = tuple[Json, list[Bit], int]
"""A cell, the bits of one of its outputs, and an index into those."""


def resolve_pulls(module: Json) -> None:
    """Changes a flat module, as Yosys writes it in JSON while each assignment is still a cell.

    With a pull-up, each `z` that can reach the net becomes 1, and the net is the AND of its drivers. With a
    pull-down it is the other way round. A bus with no pull is the OR of its drivers, as in the emulator.
    """
    resolver = _Resolver(module)
    for wire in list(module["netnames"].values()):
        for bit in wire["bits"] if PULL in wire["attributes"] else ():
            resolver.pulled(bit, wire["attributes"][PULL][-1])
    resolver.join_buses()
    for cell in module["cells"].values():
        _float_to_zero(cell)


def _float_to_zero(cell: Json) -> None:
    """Yosys would make a wire of a tri-state buffer that is alone on its net."""
    pins = cell["connections"]
    if enable := _ENABLES.get(cell["type"]):
        cell["type"] = "$mux" if cell["type"] == "$tribuf" else "$_MUX_"
        cell["connections"] = {"A": ["0"] * len(pins["A"]), "B": pins["A"], "S": pins[enable], "Y": pins["Y"]}
    else:
        for pin in _PASSING.get(cell["type"], ""):
            pins[pin] = ["0" if bit == "z" else bit for bit in pins[pin]]


class _Resolver:
    """Replaces the drivers of a module's nets by gates. Drivers in conflict stay, for Yosys to report."""

    def __init__(self, module: Json) -> None:
        self._adder, self._wires = CellAdder(module, "pulled"), module["netnames"]
        self._drivers: dict[Bit, list[_Driver]] = defaultdict(list)
        for cell in module["cells"].values():
            for bits in pins_of(cell, "output").values():
                for index, bit in enumerate(bits):
                    self._drivers[bit].append((cell, bits, index))
        inputs = (port["bits"] for port in module["ports"].values() if port["direction"] == "input")
        self._resolved: set[Bit] = {"0", "1", *itertools.chain(*inputs)}
        shared = [bit for bit, drivers in self._drivers.items() if len(drivers) > 1]
        self._buses = [bit for bit in shared if self._is_bus(bit, None)]
        self._conflicts = {(bit, level) for bit in shared for level in "01" if not self._is_bus(bit, level)}

    def pulled(self, bit: Bit, level: str) -> Bit:
        """What to read in place of a net or a constant. Yosys's slang front end writes `z` as `x`."""
        if bit in self._resolved or (bit, level) in self._conflicts:
            return bit
        if isinstance(bit, str):
            return level
        self._resolved.add(bit)
        value: Bit = level
        for cell, outputs, index in self._drivers[bit]:
            outputs[index] = self._new_net()
            own = self._driven(cell, outputs, index, level)
            value = self._add("$_AND_" if level == "1" else "$_OR_", self._new_net(), A=value, B=own)
        return self._add("$_BUF_", bit, A=value)

    def join_buses(self) -> None:
        """Joins the drivers of each bus that has no pull, whose `z` is to become 0."""
        for bit in self._buses:
            if bit not in self._resolved:
                value: Bit = "0"
                for _, outputs, index in self._drivers[bit]:
                    outputs[index] = self._new_net()
                    value = self._add("$_OR_", self._new_net(), A=value, B=outputs[index])
                self._add("$_BUF_", bit, A=value)

    def _is_bus(self, bit: Bit, pull: str | None) -> bool:
        """Whether each of a net's drivers can let go of it, or only one ever drives it.

        Yosys reads a pull gate as a driver of a constant, so one of the level `pull` does not count.
        """
        drivers = (
            one
            for one in self._drivers[bit]
            if one[0]["connections"].get("A") != [pull] or one[0]["type"] != "$buf"
        )
        active = [states for states in map(self._states, drivers) if "driven" in states]
        return len(active) < 2 or all("floating" in states for states in active)

    def _states(self, driver: _Driver) -> set[str]:
        """Which of "driven" and "floating" a cell's output can be."""
        states: set[str] = set()
        seen: set[Bit] = set()
        waiting = [driver]
        while waiting:
            cell, outputs, index = waiting.pop()
            if cell["type"] not in _PASSING:
                states |= {"driven", "floating"} if cell["type"] in _ENABLES else {"driven"}
            for pin in _PASSING.get(cell["type"], ""):
                for bit in set(cell["connections"][pin][index :: len(outputs)]) - seen:
                    seen.add(bit)
                    if bit in self._resolved:
                        states.add("driven")
                    elif bit in self._drivers:
                        waiting += self._drivers[bit]
                    else:
                        states.add("floating")
        return states

    def _driven(self, cell: Json, outputs: list[Bit], index: int, level: str) -> Bit:
        pins = cell["connections"]
        if cell["type"] in _ENABLES:
            data, (enable,) = self.pulled(pins["A"][index], level), pins[_ENABLES[cell["type"]]]
            return self._add("$_MUX_", self._new_net(), A=level, B=data, S=enable)
        for pin in _PASSING.get(cell["type"], ""):
            choices = slice(index, None, len(outputs))
            pins[pin][choices] = [self.pulled(one, level) for one in pins[pin][choices]]
        return outputs[index]

    def _new_net(self) -> Bit:
        """It has a name, because those that Yosys makes up can clash when it reads the module again."""
        net = self._adder.new_net()
        self._wires[f"$pulled_net${net}"] = {"bits": [net], "attributes": {}}
        return net

    def _add(self, kind: str, output: Bit, **inputs: Bit) -> Bit:
        self._adder.add(kind, {}, **{pin: [bit] for pin, bit in inputs.items()}, Y=[output])
        return output
