"""Adds taint tracking to a netlist: beside each net, one that says whether its value is unknown.

A taint may be set where the value is in fact known, but is never clear where it could be either value.
"""

import functools
from collections.abc import Iterable, Sequence

from dfe.bitstream.yosys_json import Bit, CellAdder, Json, parameter_of, pins_of
from dfe.errors import KernelError

Word = list[Bit]

PREPARE = "memory_narrow; memory_nordff; dffunmap; setundef -zero -init -params; opt_clean"
"""The Yosys script that leaves a netlist with the cells that are known here."""

_MOVES = {
    "$pmux": ("A", "B"),
    **dict.fromkeys(("$pos", "$buf", "$bmux", "$demux", "$shl", "$shr", "$sshl", "$sshr", "$shift"), ("A",)),
}
"""Cells that only move the bits of these pins. Their other pins say where to."""
_SUMS = ("$add", "$sub", "$neg", "$mul")
"""No bit of their results depends on a higher bit."""
_REGISTERS = ("$dff", "$adff", "$aldff", "$dffsr", "$dlatch", "$adlatch", "$dlatchsr", "$sr")
_FORCES = (("ARST", None), ("ALOAD", "AD"), ("SET", None), ("CLR", None))
"""The pins that overwrite a register at once, each with the pin of the value if that is no constant."""


class TaintTracker:
    """Changes a module, as Yosys writes it in JSON, so that each tainted bit of an output is inverted.

    Taint comes only from the new `registers` and `memories`, which have no initial values.
    """

    def __init__(self, module: Json) -> None:
        self.registers: list[str] = []
        self.memories: list[str] = []
        self._module, self._adder = module, CellAdder(module, "taint")
        self._ports: dict[str, Word] = {name: port["bits"] for name, port in module["ports"].items()}
        cells = list(module["cells"].values())
        self._taints: dict[Bit, Bit] = {}
        for bits in (bits for cell in cells for bits in pins_of(cell, "output").values()):
            self._taints.update(zip(bits, self._word(len(bits)), strict=True))
        for cell in cells:
            if cell["type"] == "$mem_v2":
                self._track_memory(cell)
            elif cell["type"] in _REGISTERS:
                self._track_register(cell)
            elif "Y" in cell["connections"] and cell["type"].startswith("$"):
                self._drive(cell["connections"]["Y"], self._of_logic(cell))
            else:
                raise KernelError(f"unknown values cannot be followed through a {cell['type']} cell")
        for name, port in module["ports"].items():
            if port["direction"] == "output":
                wires = module["netnames"]
                wires[f"$untainted${len(wires)}"] = wires.pop(name) | {"hide_name": 1}
                port["bits"] = self._bitwise("$xor", port["bits"], self._taint(port["bits"]))

    def add_flag(self, name: str, watched: Iterable[tuple[str, Sequence[str]]]) -> None:
        """Adds an output that is high while a watched port has a tainted bit.

        Each comes with the ports that must not be 0 for it to count.
        """
        events: Word = []
        for port, conditions in watched:
            taint = self._any(self._taint(self._ports[port]))
            events += self._and(taint, *(self._any(self._ports[one]) for one in conditions))
        self._module["ports"][name] = {"direction": "output", "bits": self._any(events)}

    def _of_logic(self, cell: Json) -> Word:
        kind, pins = cell["type"], cell["connections"]
        width = len(pins["Y"])
        if kind in _MOVES:
            moved = {pin: self._taint(pins[pin]) for pin in _MOVES[kind]}
            controls = [
                bit for pin, bits in pins_of(cell, "input").items() if pin not in moved for bit in bits
            ]
            self._adder.add(kind, cell["parameters"], **pins | moved | {"Y": (taint := self._word(width))})
            return self._or(taint, self._any(self._taint(controls)) * width)
        if kind == "$mux":
            a, b, select = pins["A"], pins["B"], pins["S"]
            either = self._or(self._taint(a), self._taint(b), self._bitwise("$xor", a, b))
            return self._mux(self._taint(select), either, self._mux(select, self._taint(b), self._taint(a)))
        if kind in ("$and", "$or"):
            a, b = (_extended(cell, pin, width) for pin in "AB")
            return self._of_gate(kind == "$or", (a, self._taint(a)), (b, self._taint(b)))
        if kind in ("$not", "$xor", "$xnor", *_SUMS):
            taint = self._or(*(self._taint(_extended(cell, pin, width)) for pin in "AB" if pin in pins))
            return self._or(taint, self._unary("$neg", taint, width)) if kind in _SUMS else taint
        if (truth := self._of_truth(cell)) is not None:
            return truth + ["0"] * (width - 1)
        return (
            self._any(self._taint([bit for bits in pins_of(cell, "input").values() for bit in bits])) * width
        )

    def _of_truth(self, cell: Json) -> Word | None:
        """Of a one-bit result that some of the operands' bits can decide. None for any other cell."""
        kind, pins = cell["type"], cell["connections"]
        if kind in ("$logic_and", "$logic_or"):
            truths = ((self._any(pins[pin]), self._of_any(pins[pin], self._taint(pins[pin]))) for pin in "AB")
            return self._of_gate(kind == "$logic_or", *truths)
        if kind in ("$reduce_or", "$reduce_bool", "$logic_not"):
            return self._of_any(pins["A"], self._taint(pins["A"]))
        if kind == "$reduce_and":
            return self._of_any(self._not(pins["A"]), self._taint(pins["A"]))
        if kind in ("$eq", "$ne"):
            a, b = (_extended(cell, pin, max(len(pins["A"]), len(pins["B"]))) for pin in "AB")
            return self._of_any(self._bitwise("$xor", a, b), self._or(self._taint(a), self._taint(b)))
        return None

    def _of_gate(self, is_or: bool, *operands: tuple[Word, Word]) -> Word:
        """A known 0 decides an AND, and a known 1 an OR. Each operand is a value with its taint."""
        undecided = (self._or(self._not(value) if is_or else value, taint) for value, taint in operands)
        return self._and(self._or(*(taint for _, taint in operands)), *undecided)

    def _of_any(self, value: Word, taint: Word) -> Word:
        return self._and(self._any(taint), self._not(self._any(self._and(value, self._not(taint)))))

    def _track_register(self, cell: Json) -> None:
        """An unknown clock, enable or asynchronous input taints all of it."""
        pins, width = cell["connections"], len(cell["connections"]["Q"])
        controls = [
            bit for pin, bits in pins_of(cell, "input").items() if pin not in ("D", "AD") for bit in bits
        ]
        doubt = self._any(self._taint(controls))
        data, is_forced = self._taint(pins.get("D", ["0"] * width)), doubt
        forced: Word = ["0"] * width
        for pin, value in _FORCES:
            if pin in pins:
                is_active = self._active(cell, pin)
                # One that sets or clears single bits is known only where all of them are.
                is_forced = self._or(is_forced, self._not(self._any(self._not(is_active))))
                forced = self._taint(pins[value]) if value else forced
        forced = self._or(forced, doubt * width)
        name = f"dfe_taint_register_{len(self.registers)}"
        self.registers.append(name)
        held = self._word(width, name)
        if "CLK" not in pins:
            enable = self._or(self._active(cell, "EN"), is_forced) if "EN" in pins else is_forced
            sizes = {"WIDTH": width, "EN_POLARITY": 1}
            self._adder.add("$dlatch", sizes, EN=enable, D=self._mux(is_forced, forced, data), Q=held)
        else:
            sizes = {"WIDTH": width, "CLK_POLARITY": cell["parameters"]["CLK_POLARITY"]}
            if is_forced == ["0"]:
                self._adder.add("$dff", sizes, CLK=pins["CLK"], D=data, Q=held)
            else:
                sizes["ALOAD_POLARITY"] = 1
                self._adder.add("$aldff", sizes, CLK=pins["CLK"], D=data, ALOAD=is_forced, AD=forced, Q=held)
        self._drive(pins["Q"], self._or(held, doubt * width))

    def _track_memory(self, cell: Json) -> None:
        """Its read ports have no clock. A write to an unknown address taints all of it for good."""
        pins, parameters = cell["connections"], cell["parameters"]
        width, address_bits = parameter_of(cell, "WIDTH"), parameter_of(cell, "ABITS")
        if "1" in parameters["RD_CLK_ENABLE"] or "0" in parameters["WR_CLK_ENABLE"] * bool(pins["WR_CLK"]):
            raise KernelError("unknown values cannot be followed through one of its memories")
        taint: Word = ["0"] * len(pins["RD_DATA"])
        is_spoiled: Word = ["0"]
        if pins["WR_CLK"]:
            name = f"dfe_taint_memory_{len(self.memories)}"
            self.memories.append(name)
            doubts = self._taint(pins["WR_EN"])
            enables, data = self._or(pins["WR_EN"], doubts), self._or(self._taint(pins["WR_DATA"]), doubts)
            strays = []
            for port, clock in enumerate(pins["WR_CLK"]):
                lanes = slice(port * width, (port + 1) * width)
                address = pins["WR_ADDR"][port * address_bits :][:address_bits]
                is_stray = self._any(self._taint([clock, *address]))
                data[lanes] = self._or(data[lanes], is_stray * width)
                strays += self._and(is_stray, self._any(enables[lanes]))
            # Until a write has cleared some taint, as in the first cycles of a reset, there is none to add.
            clears = self._and(enables, self._not(data))
            has_cleared = self._flag(
                cell, [self._any(clears[at : at + width])[0] for at in range(0, len(clears), width)]
            )
            is_spoiled = self._flag(
                cell, self._and(strays, self._or(has_cleared, self._any(clears)) * len(strays))
            )
            taint = self._word(len(taint))
            self._module["cells"][name] = cell | {
                "parameters": parameters | {"MEMID": f"\\{name}", "INIT": "x" * len(parameters["INIT"])},
                "connections": pins | {"WR_EN": enables, "WR_DATA": data, "RD_DATA": taint},
            }
        for port in range(parameter_of(cell, "RD_PORTS")):
            lanes = slice(port * width, (port + 1) * width)
            doubt = self._any(self._taint(pins["RD_ADDR"][port * address_bits :][:address_bits]) + is_spoiled)
            self._drive(pins["RD_DATA"][lanes], self._or(taint[lanes], doubt * width))

    def _flag(self, memory: Json, events: Word) -> Word:
        """Whether any write port has had its event at an edge of its clock."""
        flags = []
        polarities = reversed(memory["parameters"]["WR_CLK_POLARITY"])
        for event, clock, polarity in zip(events, memory["connections"]["WR_CLK"], polarities, strict=True):
            flags += (flag := self._word(1, initial="0"))
            sizes = {"WIDTH": 1, "CLK_POLARITY": int(polarity)}
            self._adder.add("$dff", sizes, CLK=[clock], D=self._or(flag, [event]), Q=flag)
        return self._any(flags)

    def _taint(self, bits: Sequence[Bit]) -> Word:
        return [self._taints.get(bit, "0") for bit in bits]

    def _drive(self, bits: Word, taint: Word) -> None:
        sizes = {"A_SIGNED": 0, "A_WIDTH": len(bits), "Y_WIDTH": len(bits)}
        self._adder.add("$pos", sizes, A=taint, Y=self._taint(bits))

    def _active(self, cell: Json, pin: str) -> Word:
        bits: Word = cell["connections"][pin]
        return bits if parameter_of(cell, f"{pin}_POLARITY") else self._not(bits)

    def _word(self, width: int, name: str = "", initial: str = "") -> Word:
        """New nets, as one wire."""
        bits, wires = [self._adder.new_net() for _ in range(width)], self._module["netnames"]
        attributes = {"init": initial} if initial else {}
        wires[name or f"$tainted${len(wires)}"] = {
            "hide_name": int(not name),
            "bits": bits,
            "attributes": attributes,
        }
        return list(bits)

    def _unary(self, kind: str, a: Word, width: int) -> Word:
        self._adder.add(
            kind, {"A_SIGNED": 0, "A_WIDTH": len(a), "Y_WIDTH": width}, A=a, Y=(y := self._word(width))
        )
        return y

    def _bitwise(self, kind: str, a: Word, b: Word) -> Word:
        sizes = {"A_SIGNED": 0, "B_SIGNED": 0, **dict.fromkeys(("A_WIDTH", "B_WIDTH", "Y_WIDTH"), len(a))}
        self._adder.add(kind, sizes, A=a, B=b, Y=(y := self._word(len(a))))
        return y

    def _mux(self, select: Word, if_high: Word, if_low: Word) -> Word:
        self._adder.add(
            "$mux", {"WIDTH": len(if_low)}, A=if_low, B=if_high, S=select, Y=(y := self._word(len(if_low)))
        )
        return y

    def _not(self, a: Word) -> Word:
        return self._unary("$not", a, len(a))

    def _any(self, a: Word) -> Word:
        bits = [bit for bit in dict.fromkeys(a) if bit != "0"]
        return self._unary("$reduce_or", bits, 1) if len(bits) > 1 else bits or ["0"]

    def _and(self, *words: Word) -> Word:
        return functools.reduce(functools.partial(self._bitwise, "$and"), words)

    def _or(self, *words: Word) -> Word:
        some = [word for word in words if set(word) != {"0"}] or words[:1]
        return list(functools.reduce(functools.partial(self._bitwise, "$or"), some))


def _extended(cell: Json, pin: str, width: int) -> Word:
    """An operand as the cell reads it."""
    bits: Word = cell["connections"][pin]
    is_signed = all(
        parameter_of(cell, name) for name in ("A_SIGNED", "B_SIGNED") if name in cell["parameters"]
    )
    return (bits + [bits[-1] if is_signed and bits else "0"] * width)[:width]
