"""Which of a kernel's vendor cells go to synthesis as cells. The others are built from their models.

A slot stops its kernel by enables, so a cell with state is kept only if its own pins can hold it still.
"""

import re
from collections.abc import Collection
from typing import NamedTuple

from dfe.bitstream.yosys_json import Json
from dfe.errors import KernelError
from dfe.image.target import TargetHardware
from dfe.kernel import Kernel
from dfe.kernel.verilog.vendor_cells import ATTRIBUTE

_MODEL = rf'\(\* *{ATTRIBUTE} *= *"(\w+)" *\*\)(\s*(?:`line .*\s*)?module\s+(\w+)\b(?s:.*?)\bendmodule)'
_SPRAM = "SB_SPRAM256KA"
_HIDDEN = "dfe_kept_mac16"
_DSP48_PINS = """CEA1 CEA2 CEAD CEALUMODE CEB1 CEB2 CEC CECARRYIN CECTRL CED CEINMODE CEM CEP
RSTA RSTALLCARRYIN RSTALUMODE RSTB RSTC RSTCTRL RSTD RSTINMODE RSTM RSTP"""


class KeptCells(NamedTuple):
    """Cells of one family that are held still alike."""

    family: str
    names: str
    """A regular expression."""
    enables: dict[str, str]
    """For each clock pin, the pins that must all be low for its edge to do nothing."""


_KEPT = (
    KeptCells("ice40", "SB_LUT4|SB_CARRY", {}),
    KeptCells("ice40", "SB_DFFE(SR|SS|R|S)?", {"C": "E"}),
    KeptCells("ice40", "SB_MAC16", {"CLK": "CE"}),
    KeptCells("ice40", "SB_RAM40_4K", {"RCLK": "RCLKE", "WCLK": "WCLKE"}),
    KeptCells("ice40", _SPRAM, {"CLOCK": "CHIPSELECT"}),
    KeptCells("ecp5", "LUT4|CCU2C", {}),
    KeptCells("ecp5", "TRELLIS_DPR16X4", {"WCK": "WRE"}),
    KeptCells("gowin", "LUT[1-4]|ALU", {}),
    KeptCells("gowin", "DFF[PC]?E", {"CLK": "CE"}),
    KeptCells("gowin", "RAM16SDP4", {"CLK": "WRE"}),
    KeptCells("xilinx", "LUT[1-6]|LUT6_2|CARRY4|MUXF[78]", {}),
    KeptCells("xilinx", "FDRE", {"C": "CE R"}),
    KeptCells("xilinx", "FDSE", {"C": "CE S"}),
    KeptCells("xilinx", "FD[CP]E", {"C": "CE"}),
    KeptCells("xilinx", "SRL16E|SRLC32E", {"CLK": "CE"}),
    KeptCells("xilinx", "RAM(32|64)M|RAM(32|64|128)X1[SD]|RAM256X1S", {"WCLK": "WE"}),
    KeptCells("xilinx", "DSP48E1", {"CLK": _DSP48_PINS}),
)
_PLAIN_SETTINGS = {r"IS_\w+_INVERTED|NEG_TRIGGER|INIT_FILE": r"0*|\s*", "WCKMUX": "WCK", "WREMUX": "WRE"}
"""With any other value, a cell inverts its clock or an enable, or reads a file."""


def cells_to_keep(kernel: Kernel, text: str, hardware: TargetHardware) -> frozenset[str]:
    """The cells whose models are in a kernel's Verilog, and that this part has."""
    family = "xilinx" if hardware.family == "xc7" else hardware.family
    own = {name for its_family, _, name in re.findall(_MODEL, text) if its_family == family}
    kept = {name for name in own for row in _KEPT if row.family == family and re.fullmatch(row.names, name)}
    if not hardware.multipliers:
        kept.discard("SB_MAC16")
    if not hardware.device.startswith("up"):
        kept.discard(_SPRAM)
    if _SPRAM in kept and kernel.spec.is_sealed:
        raise KernelError(
            f"{kernel.name} has an {_SPRAM}, which no load clears, so it could read what another user left. "
            "Write the memory as an array, or build the kernel from its sources, without a daemon"
        )
    return frozenset(kept)


def with_black_boxes(text: str, cells: Collection[str]) -> str:
    """The Verilog with these cells' models marked for Yosys to leave empty."""
    return re.sub(_MODEL, lambda found: f"(* blackbox *){found[2]}" if found[3] in cells else found[0], text)


def without_models(text: str, cells: Collection[str]) -> str:
    """The Verilog for a vendor's own tool, which knows these cells."""
    return re.sub(_MODEL, lambda found: "" if found[3] in cells else found[0], text)


def modelled(text: str) -> set[str]:
    """The names of the cells whose models are in a kernel's Verilog."""
    return {name for _, _, name in re.findall(_MODEL, text)}


def tie_open_inputs(module: Json, boxes: Json) -> None:
    """An open input is 0 in a model. On the part it could be anything. `boxes` are the cells' modules."""
    for cell in (cell for cell in module["cells"].values() if cell["type"] in boxes):
        for pin, port in boxes[cell["type"]]["ports"].items():
            cell.setdefault("port_directions", {})[pin] = port["direction"]
            if port["direction"] == "input" and not cell["connections"].get(pin):
                cell["connections"][pin] = ["0"] * len(port["bits"])


def oddly_set(module: Json, cells: Collection[str]) -> set[str]:
    """Those of the cells that have an instance which its enables would not hold still."""
    return {
        cell["type"]
        for cell in module["cells"].values()
        if cell["type"] in cells
        for name, value in cell["parameters"].items()
        for names, plain in _PLAIN_SETTINGS.items()
        if re.fullmatch(names, name) and not re.fullmatch(plain, value)
    }


def hide_multipliers(design: Json) -> tuple[str, str]:
    """Gives each `SB_MAC16` another type. Returns Yosys's commands for before and after it maps the design.

    Yosys takes any that it finds for a bare multiplier of its own making, and overwrites its settings.
    """
    cells = [cell for module in design["modules"].values() for cell in module["cells"].values()]
    cells = [cell for cell in cells if cell["type"] == "SB_MAC16"]
    if not cells:
        return "", ""
    for cell in cells:
        cell["type"] = _HIDDEN
    stub = (
        f"design -push; read_verilog -lib +/ice40/cells_sim.v; rename SB_MAC16 {_HIDDEN}; design -save cells"
    )
    before = f"{stub}; design -pop; design -copy-from cells ={_HIDDEN}; "
    return before, f"chtype -map {_HIDDEN} SB_MAC16; delete ={_HIDDEN}; "


def enables_of(kind: str) -> dict[str, list[str]]:
    """For each clock pin of a kept cell, the pins that hold it still. Empty for any other cell."""
    rows = (row for row in _KEPT if re.fullmatch(row.names, kind))
    return {clock: pins.split() for row in rows for clock, pins in row.enables.items()}
