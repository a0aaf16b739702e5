"""An image's files as a synthesis tool needs them."""

import shutil
import threading
from collections.abc import Mapping
from pathlib import Path

from dfe.bitstream.kept_cells import cells_to_keep, modelled, without_models
from dfe.bitstream.kernel_netlist import READ_SLANG, black_box, netlist_with_cells
from dfe.errors import KernelError
from dfe.image import Image
from dfe.image.image import BOARD_TOP, PADS, SYSTEM
from dfe.kernel import Kernel
from dfe.kernel.verilog.rewrites.nets import PULL


def write_sources(image: Image, folder: Path) -> list[str]:
    """Writes an image's Verilog and memory files. Returns the names of the former, in compile order."""
    hardware = image.target.hardware
    assert hardware

    def verilog(kernel: Kernel, rename: dict[str, str]) -> str:
        own = kernel.spec.code.for_synthesis()[0]
        cells = cells_to_keep(kernel, own, hardware)
        # A model that stays must not hide the cell of that name from the rest of the image.
        rename = rename | {name: f"{name}_of_{kernel.digest[:8]}" for name in modelled(own)}
        text, memories = kernel.spec.code.for_synthesis({old: rename[old] for old in rename.keys() - cells})
        text = without_models(text, cells)
        if PULL in text:
            raise KernelError(
                f"{kernel.name} has a net with a pull, which Vivado does not synthesize. "
                "Make it a wire, and assign it a value in every case"
            )
        for name, path in memories.items():
            shutil.copy(path, folder / name)
        return text

    return _write(image.files(verilog), folder)


def write_for_yosys(image: Image, folder: Path, cancelled: threading.Event | None = None) -> str:
    """Writes the shell's Verilog and each kernel's netlist. Returns the commands that read them."""
    assert image.target.hardware
    commands = []
    for index, kernel in enumerate(dict.fromkeys(image.kernels)):
        shutil.copy(
            netlist_with_cells(kernel, image.target.hardware, cancelled), folder / f"kernel{index}.json"
        )
        commands.append(f"read_json kernel{index}.json")
    files = _write(image.netlist_files(black_box), folder)
    # Only the older reader takes the parameters of a vendor's primitive.
    tops = [name for name in files if name.startswith(BOARD_TOP)]
    shell = [name for name in files if name not in (*tops, PADS)]
    if PADS in files:
        commands.append(f"read_verilog -sv {PADS}")
    commands.append(f"{READ_SLANG} --top {SYSTEM} {' '.join(shell)}")
    macros = "-DDFE_EDGES " * image.edges + "-DDFE_MEMORY " * image.memory
    commands.append(f"read_verilog -sv {macros}{' '.join(tops)}")
    return "; ".join(commands)


def _write(files: Mapping[str, str], folder: Path) -> list[str]:
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    return list(files)
