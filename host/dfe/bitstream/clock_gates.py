"""Gated-clock conversion: each slot's clock gate becomes an enable on all of its kernel's state.

The design then has one clock, which nextpnr times whole. A gate made of logic would skew the kernel's clock,
and nextpnr does not time the enable of an ECP5's own gate.
"""

import re

from dfe.bitstream.kept_cells import enables_of
from dfe.bitstream.yosys_json import Bit, CellAdder, Json

_GATED = re.compile(r"((?:\w+\.)*?slot\d\.clock_gate)\.gated")
_WITH_ENABLE = {"$dff": "$dffe", "$adff": "$adffe", "$aldff": "$aldffe", "$dffsr": "$dffsre"}
_TRUE, _FALSE = "1", "0"


def convert_clock_gates(design: Json) -> None:
    """Changes a design, as Yosys writes it in JSON after `synthesis.LOWER`."""
    for module in design["modules"].values():
        wires, adder = module["netnames"], CellAdder(module, "clock_gate")
        for gate in [found[1] for found in map(_GATED.fullmatch, wires) if found]:
            clock, enable, gated = (wires[f"{gate}.{port}"]["bits"][0] for port in ("clk", "enable", "gated"))
            _ClockGateConversion(module["cells"], clock, enable, gated, adder).run()


class _ClockGateConversion:
    """The conversion of one gate. The gate stays only for logic that reads the clock."""

    def __init__(self, cells: Json, clock: Bit, enable: Bit, gated: Bit, adder: CellAdder) -> None:
        self._cells, self._adder = cells, adder
        self._clock, self._enable, self._gated = clock, enable, gated
        self._enabled: dict[tuple[Bit, bool], Bit] = {(_TRUE, True): enable, (_FALSE, True): _FALSE}

    def run(self) -> None:
        for cell in list(self._cells.values()):
            if cell["type"] == "$mem_v2":
                self._convert_memory(cell)
            elif not cell["type"].startswith("$"):
                self._convert_vendor_cell(cell)
            elif cell["connections"].get("CLK") == [self._gated]:
                self._convert_register(cell)

    def _convert_register(self, cell: Json) -> None:
        pins, parameters = cell["connections"], cell["parameters"]
        if cell["type"] in _WITH_ENABLE:
            cell["type"], pins["EN"] = _WITH_ENABLE[cell["type"]], [self._enable]
            cell["port_directions"]["EN"] = "input"
        elif cell["type"] in _WITH_ENABLE.values():
            pins["EN"] = [self._both(pins["EN"][0], is_active_high=bool(int(parameters["EN_POLARITY"], 2)))]
        else:
            return
        pins["CLK"], parameters["EN_POLARITY"] = [self._clock], _TRUE

    def _convert_vendor_cell(self, cell: Json) -> None:
        pins = cell["connections"]
        for clock, enables in enables_of(cell["type"]).items():
            if pins.get(clock) == [self._gated]:
                pins[clock] = [self._clock]
                pins |= {enable: [self._both(pins[enable][0])] for enable in enables if enable in pins}

    def _convert_memory(self, cell: Json) -> None:
        pins, width = cell["connections"], int(cell["parameters"]["WIDTH"], 2)
        for port, clock in enumerate(pins["WR_CLK"]):
            if clock == self._gated:
                bits = slice(port * width, (port + 1) * width)
                pins["WR_CLK"][port] = self._clock
                pins["WR_EN"][bits] = map(self._both, pins["WR_EN"][bits])
        for port, clock in enumerate(pins["RD_CLK"]):
            if clock == self._gated:
                pins["RD_CLK"][port] = self._clock
                for control in ("RD_EN", "RD_SRST"):
                    pins[control][port] = self._both(pins[control][port])

    def _both(self, own: Bit, *, is_active_high: bool = True) -> Bit:
        """The net that is high when an enable of the kernel's own is active, and so is the gate's."""
        if (own, is_active_high) not in self._enabled:
            self._enabled[own, is_active_high] = net = self._adder.new_net()
            self._adder.add(
                "$_AND_" if is_active_high else "$_ANDNOT_", {}, A=[self._enable], B=[own], Y=[net]
            )
        return self._enabled[own, is_active_high]
