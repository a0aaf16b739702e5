"""Reads and adds to a module, as Yosys writes it in JSON."""

import itertools
from collections.abc import Sequence
from typing import Any

Json = dict[str, Any]
Bit = int | str
"""A net's number, or a constant."""


def pins_of(cell: Json, direction: str) -> dict[str, list[Bit]]:
    """A cell's pins of one direction, "input" or "output", with their nets."""
    directions = cell.get("port_directions", {})
    return {pin: bits for pin, bits in cell["connections"].items() if directions.get(pin) == direction}


def parameter_of(cell: Json, name: str) -> int:
    """A parameter that is a number."""
    return int(cell["parameters"][name], 2)


def drivers_of(module: Json) -> dict[Bit, Json]:
    """The cell that drives each net."""
    cells = module["cells"].values()
    return {bit: cell for cell in cells for bits in pins_of(cell, "output").values() for bit in bits}


class CellAdder:
    """Adds nets and cells to a module. The cells' names begin with `prefix`."""

    def __init__(self, module: Json, prefix: str) -> None:
        self._cells, self._prefix = module["cells"], prefix
        wires = (wire["bits"] for wire in module["netnames"].values())
        pins = (bits for cell in self._cells.values() for bits in cell["connections"].values())
        nets = (bit for bits in itertools.chain(wires, pins) for bit in bits if isinstance(bit, int))
        self._nets = itertools.count(max(nets, default=1) + 1)

    def new_net(self) -> Bit:
        """A net that nothing uses yet."""
        return next(self._nets)

    def add(self, kind: str, parameters: dict[str, int], **pins: Sequence[Bit]) -> None:
        """Adds a cell whose output is the pin `Y` or `Q`."""
        self._cells[f"${self._prefix}${len(self._cells)}"] = {
            "type": kind,
            "parameters": parameters,
            "attributes": {},
            "port_directions": {pin: "output" if pin in ("Y", "Q") else "input" for pin in pins},
            "connections": {pin: list(bits) for pin, bits in pins.items()},
        }
