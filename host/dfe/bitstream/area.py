"""The area of a kernel without the shell, as synthesis counts it."""

import json
import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from dfe.bitstream import synthesis_errors, tools
from dfe.bitstream.kernel_netlist import cached, module_name, netlist_with_cells
from dfe.bitstream.synthesis import mapping_script
from dfe.image.target import TargetHardware
from dfe.kernel import Kernel


class Area(NamedTuple):
    """What a design takes of a part."""

    luts: int
    """With those that carry chains, shift registers and distributed RAM take."""
    flip_flops: int
    ram: int
    """Block RAM, in kbit."""
    multipliers: int


_WEIGHTS: dict[str, dict[str, float]] = {
    "luts": {
        r"(SB_)?LUT\d|INV|SRL16E|SRLC32E|RAM(32|64)X1S|ALU": 1,
        r"CCU2C|RAM128X1S|RAM(32|64)X1D": 2,
        r"RAM(32|64)M|RAM256X1S|RAM128X1D|RAM16S(DP)?\d": 4,
        r"TRELLIS_DPR16X4|DPR16X4C": 6,
    },
    "flip_flops": {r"TRELLIS_FF|(SB_)?DFF\w*|FD[RSCP]E(_1)?": 1},
    "ram": {
        r"SB_RAM40_4K\w*": 4,
        r"DP16KD|PDPW16KD|RAMB18E1|(SP|pROM)(X9)?|(SDP|DP)(X9)?B": 18,
        r"RAMB36E1": 36,
        r"SB_SPRAM256KA": 256,
    },
    "multipliers": {r"MULT9X9": 0.5, r"MULT18X18D?|SB_MAC16|DSP48E1": 1, r"MULT36X36": 4},
}
"""For each resource, what the cells of any family take of it."""


def area_of(statistics: Path) -> Area:
    """From the file that Yosys's `stat -json` wrote."""
    cells: Mapping[str, int] = json.loads(statistics.read_text())["design"]["num_cells_by_type"]

    def total(weights: Mapping[str, float]) -> int:
        found = (
            n * weight
            for cell, n in cells.items()
            for kind, weight in weights.items()
            if re.fullmatch(kind, cell)
        )
        return math.ceil(sum(found))

    return Area(**{resource: total(weights) for resource, weights in _WEIGHTS.items()})


def kernel_area(kernel: Kernel, hardware: TargetHardware) -> Area:
    """Synthesizes the kernel alone. Raises `KernelError` if it cannot be."""
    netlist, top = netlist_with_cells(kernel, hardware, None), module_name(kernel)

    def fill(folder: Path) -> None:
        script = mapping_script(json.loads(netlist.read_text(errors="replace")), hardware, folder, top)
        arguments = "-q", "-p", f"{script}; tee -o cells.json stat -json"
        if output := tools.find("yosys").run(folder, *arguments, sandbox=kernel.spec.sandbox):
            raise synthesis_errors.not_synthesizable(kernel.name, output)
        for path in folder.iterdir():
            if path.name != "cells.json":
                path.unlink()

    part = repr((hardware.family, hardware.device, bool(hardware.multipliers)))
    return area_of(cached("areas", kernel, fill, None, part) / "cells.json")
