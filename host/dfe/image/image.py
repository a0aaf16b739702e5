"""An image, its hash and its Verilog."""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from dfe.errors import InputError
from dfe.image.target import Target
from dfe.kernel import Kernel
from dfe.protocol.packet import MAX_SLOTS
from dfe.resources import HDL
from dfe_emu.cache import digest

TOP = "dfe_image"

Collective = Literal["int", "float"]
"""What a collective unit can combine. One for floats takes integers too."""


def shell_sources(*, collective: bool = True) -> list[Path]:
    """The shell's Verilog in compile order: packages first."""
    packages = [HDL / "shell/dfe_protocol.sv", HDL / "shell/dfe_types.sv"]
    modules = sorted([*HDL.glob("lib/*.sv"), *HDL.glob("shell/*.sv")])
    if collective:
        packages.append(HDL / "collective/dfe_float.sv")
        modules += sorted(HDL.glob("collective/*.sv"))
    return packages + [path for path in modules if path not in packages]


@functools.cache
def _recipe_digest() -> str:
    """Covers the shell, and the code that writes the rest of an image."""
    here = Path(__file__).parent
    code = sorted([*here.glob("*.py"), *here.glob("templates/*"), *here.with_name("kernel").glob("*.py")])
    return digest(*(path.read_bytes() for path in [*shell_sources(), *code]))


@dataclass(frozen=True)
class Image:
    target: Target
    kernels: tuple[Kernel, ...]
    """One for each slot."""
    monitors: bool = False
    """Whether outputs watch for handshake violations."""
    edges: bool = False
    """Whether it has ports for neighbours."""
    collective: Collective | None = None

    def __post_init__(self) -> None:
        if len(self.kernels) > MAX_SLOTS or not (self.kernels or self.collective):
            raise InputError(f"a board holds 1 to {MAX_SLOTS} kernels, not {len(self.kernels)}")

    @property
    def label(self) -> str:
        return " + ".join(kernel.name for kernel in self.kernels) or "the collective unit"

    @functools.cached_property
    def hash(self) -> str:
        """The 128 bits, in hex, that the identity block reports."""
        kernels = (kernel.digest for kernel in self.kernels)
        return digest(
            _recipe_digest(), repr((self.target, self.monitors, self.edges, self.collective)), *kernels
        )

    def files(self) -> dict[str, str]:
        """All of the image's Verilog by file name, in compile order. The top module is `TOP`."""
        from dfe.image import wiring

        sources = shell_sources(collective=bool(self.collective))
        taken = {TOP, *(path.stem for path in sources), *(f"dfe_slot{unit}" for unit in range(MAX_SLOTS))}
        # A kernel keeps its names unless the shell or an earlier kernel has them.
        renames: dict[Kernel, dict[str, str]] = {}
        for unit, kernel in enumerate(self.kernels):
            if kernel not in renames:
                renames[kernel] = {name: f"{name}_in_slot{unit}" for name in taken}
                taken |= kernel.global_names

        # Waveforms show kernels only. Kernels come last, so that nothing of theirs leaks into the shell.
        files = {path.name: f"/* verilator tracing_off */ {path.read_text()}" for path in sources}
        for unit, kernel in enumerate(self.kernels):
            files[f"dfe_slot{unit}.sv"] = wiring.slot(
                unit, kernel, renames[kernel], self.target, self.monitors
            )
        files[f"{TOP}.sv"] = wiring.top(
            len(self.kernels),
            self.target,
            self.hash,
            monitors=self.monitors,
            edges=self.edges,
            collective=self.collective,
        )
        for index, (kernel, rename) in enumerate(renames.items()):
            files[f"kernel{index}.sv"] = "/* verilator tracing_on */\n" + kernel.verilog(rename)
        return files
