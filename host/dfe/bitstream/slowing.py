"""Lowers the clock of a routed ECP5 design, with no second synthesis or route.

Two things depend on the rate: the PLL's dividers, and the cycles in a symbol of the host's UART. Synthesis
holds the second in LUTs that have no inputs. Both are then words of the layout, and no delay depends on them.
"""

import re

from dfe.bitstream.yosys_json import Json
from dfe.errors import BoardError
from dfe.image.target_clocks import SlowClock

_SETTING = re.compile(r"(?:\w+\.)*image\.symbol_length\.setting")
_LUT = "dfe_symbol_cycles_"
_BEL = re.compile(r"X(\d+)/Y(\d+)/(SLICE[A-D]\.K[01])")
_LUT_BITS, _DIVIDER_BITS = 16, 7


def hold_in_luts(design: Json, symbol_cycles: int) -> None:
    """Replaces the register of `dfe_symbol_length`, in the JSON that follows `synthesis.LOWER`."""
    for module in design["modules"].values():
        cells, wires = module["cells"], module["netnames"]
        for wire in filter(_SETTING.fullmatch, wires):
            bits = wires[wire]["bits"]
            (register,) = (name for name, cell in cells.items() if cell["connections"].get("Q") == bits)
            del cells[register]
            for other in wires.values():
                if other["bits"] == bits:
                    other["attributes"].pop("init", None)
            for index, bit in enumerate(bits):
                cells[f"{_LUT}{index}"] = {
                    "type": "LUT4",
                    "parameters": {"INIT": _table(symbol_cycles, index)},
                    "attributes": {"keep": "1"},
                    "port_directions": {"Z": "output"},
                    "connections": {"Z": [bit]},
                }


def slowed(layout: str, cells: Json, symbol_cycles: int, clock: SlowClock) -> str:
    """nextpnr's text of a design, at that clock. `cells` are its routed ones, built for `symbol_cycles`."""
    for index in range(symbol_cycles.bit_length()):
        bel = cells.get(f"{_LUT}{index}", {}).get("attributes", {}).get("NEXTPNR_BEL", "")
        if not (found := _BEL.fullmatch(bel)):
            raise BoardError("the clock cannot be lowered, since the tools have removed the UART's setting")
        column, row, lut = found.groups()
        word = rf"^\.tile R{row}C{column}:PLC2\n(?:.+\n)*?word: {lut}\.INIT "
        layout = _replaced(layout, word, _table(symbol_cycles, index), _table(clock.symbol_cycles, index))
    for output, divider in (("CLKOP", clock.feedback_divider), ("CLKOS", clock.output_divider)):
        # Both words hold one less than the divider, which for the phase means no shift.
        for word in ("DIV", "CPHASE"):
            layout = _replaced(
                layout, f"^word: {output}_{word} ", "[01]+", f"{divider - 1:0{_DIVIDER_BITS}b}"
            )
    return layout


def _table(value: int, index: int) -> str:
    return str(value >> index & 1) * _LUT_BITS


def _replaced(layout: str, before: str, old: str, new: str) -> str:
    layout, count = re.subn(f"(?m)({before}){old}$", rf"\g<1>{new}", layout)
    if count != 1:
        raise BoardError(f"the clock cannot be lowered, since the layout has {count} of {before}{old}")
    return layout
