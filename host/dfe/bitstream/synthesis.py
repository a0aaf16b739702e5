"""Synthesis: from an image's Verilog to a netlist of the part's cells."""

import json
from pathlib import Path

from dfe.bitstream import synthesis_errors
from dfe.bitstream.clock_gates import convert_clock_gates
from dfe.bitstream.families import synthesis
from dfe.bitstream.kept_cells import hide_multipliers
from dfe.bitstream.slowing import hold_in_luts
from dfe.bitstream.sources import write_for_yosys
from dfe.bitstream.workspace import BuildWorkspace
from dfe.bitstream.yosys_json import Json
from dfe.image.image import BOARD_TOP
from dfe.image.target import TargetHardware

NETLIST = "netlist.json"
_ELABORATED = "elaborated.json"
LOWER = "proc; flatten; opt_expr; opt_clean; dffunmap -srst-only; memory_collect"
_MARK = "dfe_register_array"
_MAP_REGISTER_ARRAYS = (
    f"opt_reduce -fine a:{_MARK} %ci4; opt_merge a:{_MARK} %ci2; opt_clean; memory_map a:{_MARK}"
)
"""The enables of a word's bits are merged first, so that the word stays one register."""


def synthesize(work: BuildWorkspace) -> None:
    """Synthesizes an image into `NETLIST` in the folder. Raises `KernelError` if it cannot."""
    work.say("synthesizing")
    reading = write_for_yosys(work.image, work.folder, work.cancelled)
    run_yosys(work, f"{reading}; hierarchy -top {BOARD_TOP}; {LOWER}; write_json {_ELABORATED}")
    path = work.folder / _ELABORATED
    design = json.loads(path.read_text())
    convert_clock_gates(design)
    if work.hardware.slow_clocks(work.image.edges):
        hold_in_luts(design, work.hardware.symbol_cycles)
    run_yosys(work, mapping_script(design, work.hardware, work.folder, BOARD_TOP, NETLIST))
    path.unlink()


def mapping_script(design: Json, hardware: TargetHardware, folder: Path, top: str, output: str = "") -> str:
    """Writes a design into the folder, and returns the commands that map it to the part's cells."""
    mark_register_arrays(design)
    hide, show = hide_multipliers(design)
    (folder / _ELABORATED).write_text(json.dumps(design))
    script = f"read_json {_ELABORATED}; {hide}{_MAP_REGISTER_ARRAYS}; {synthesis(hardware, folder, top)}"
    if show:
        return f"{script}; {show}{f'write_json {output}' if output else 'opt_clean'}"
    return f"{script} -json {output}" if output else script


def mark_register_arrays(design: Json) -> None:
    """Marks each memory that is written word by word at constant addresses, such as a pipeline's stages.

    Yosys would make registers of it only after it has chosen the RAMs. A memory that is read into such an
    array would then seem to have no output register, and could not be block RAM.
    """
    for module in design["modules"].values():
        for cell in (cell for cell in module["cells"].values() if cell["type"] == "$mem_v2"):
            ports, words = (int(cell["parameters"][name], 2) for name in ("WR_PORTS", "SIZE"))
            if ports >= words and all(bit in ("0", "1") for bit in cell["connections"]["WR_ADDR"]):
                cell["attributes"][_MARK] = "1"


def run_yosys(work: BuildWorkspace, script: str) -> None:
    """Runs a script on a whole image. Raises `KernelError` if that cannot be synthesized."""
    log = work.folder / "synthesis.log"
    log.touch()
    output = work.run("yosys", "-l", log.name, "-p", script)
    synthesis_errors.check_logic(work.image, log.read_text(errors="replace"))
    if output:
        raise synthesis_errors.not_synthesizable(work.image.label, output)
