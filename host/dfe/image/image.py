"""An image, its hash and its Verilog."""

import functools
import itertools
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from dfe.digests import cached_digest
from dfe.errors import InputError
from dfe.image.host_port import EthernetPort
from dfe.image.memory_wiring import MemoryUnitWiring
from dfe.image.target import BOARDS, Target
from dfe.image.target_memory import Memory, Sdram, Spram
from dfe.kernel import Kernel
from dfe.protocol.packet import MAX_SLOTS
from dfe.resources import HDL
from dfe_emu.cache import digest
from dfe_emu.sandbox import Sandbox

TOP = "dfe_image"
SYSTEM = "dfe_system"
BOARD_TOP = "dfe_top"
PADS = "dfe_pads.sv"
"""The file of an SDRAM's pads, which has the vendor's primitives."""
OBSERVER_SOURCES = [
    HDL / f"emulation/dfe_{name}.sv" for name in ("observer", "result_history", "idle_slot_gate")
]
SHELL_PACKAGES = (HDL / "shell/dfe_protocol.sv", HDL / "shell/dfe_types.sv")
_ANY_NAME = "/* verilator lint_off DECLFILENAME */ "

Collective = Literal["int", "float"]
"""What a collective unit can combine. One for floats takes integers too."""
KernelWriter = Callable[[Kernel, dict[str, str]], str]
"""Gives a kernel's text, with these identifiers renamed."""


def shell_sources(
    *, collective: bool = True, port: str | None = "*", bus: bool = True, memory: bool = True
) -> list[Path]:
    """The shell's Verilog in compile order: packages first."""
    packages = list(SHELL_PACKAGES)
    modules = sorted([*HDL.glob("lib/*.sv"), *HDL.glob("shell/*.sv")])
    if bus:
        modules += sorted(HDL.glob("bus/*.sv"))
    if memory:
        packages.append(HDL / "memory/dfe_memory_types.sv")
        modules += sorted(HDL.glob("memory/*.sv"))
    if collective:
        packages.append(HDL / "collective/dfe_float.sv")
        modules += sorted(HDL.glob("collective/*.sv"))
    if port:
        modules += sorted([*HDL.glob("link/*.sv"), *HDL.glob(f"link/{port}/*.sv")])
        packages += [path for path in modules if path not in packages and "endpackage" in path.read_text()]
    return packages + [path for path in modules if path not in packages]


@functools.cache
def generator_digest() -> str:
    """A digest of the files that generate Verilog. While it stays the same, so does each image's hash."""
    here = Path(__file__).parent
    folders = [here, here.with_name("kernel"), here.with_name("protocol"), BOARDS / "models"]
    folders += [BOARDS / "pads"]
    folders += [HDL / name for name in ("lib", "shell", "bus", "memory", "collective", "link", "emulation")]
    return digest(" ".join(version for folder in folders for version in _versions(str(folder))))


def _versions(folder: str) -> Iterator[str]:
    """The path and version of each source under a folder. Every run does this, and `Path` is too slow."""
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.name.endswith((".py", ".j2", ".sv")):
            status = entry.stat()
            yield f"{entry.path} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        elif entry.is_dir() and entry.name != "__pycache__":
            yield from _versions(entry.path)


@dataclass(frozen=True)
class Image:
    """What a board is loaded with: a target's shell, with a kernel in each slot."""

    target: Target
    kernels: tuple[Kernel, ...]
    """One for each slot."""
    monitors: bool = False
    """Whether outputs watch for handshake violations."""
    edges: bool = False
    """Whether it has ports for neighbours."""
    collective: Collective | None = None
    memory: bool = False
    """Whether it has the memory unit. One whose kernels have memory ports always does."""

    def __post_init__(self) -> None:
        if len(self.kernels) > MAX_SLOTS or not (self.kernels or self.collective):
            raise InputError(f"a board holds 1 to {MAX_SLOTS} kernels, not {len(self.kernels)}")
        if self.edges or self.collective:
            self.target.check_edges()
        if any(kernel.interface.memory for kernel in self.kernels):
            object.__setattr__(self, "memory", True)
        if self.memory:
            self.target.check_memory()

    @property
    def label(self) -> str:
        """Its kernels' names, for a message."""
        return " + ".join(kernel.name for kernel in self.kernels) or "the collective unit"

    @functools.cached_property
    def hash(self) -> str:
        """The 128 bits, in hex, that the identity block reports: a digest of its Verilog and its target.

        To generate the Verilog takes longer than a small run, so the hash is kept in the cache.
        """
        target = repr(self.target)

        def digests(kernel: Kernel, _: object) -> str:
            readers = (False, True) if self.target.hardware else (False,)
            return " ".join(kernel.spec.code.digest(is_for_synthesis=reader) for reader in readers)

        def compute() -> str:
            files = self._generate(digests, image_hash="0")
            return digest(target, *itertools.chain(*self._with_emulation(files).items()))

        settings = repr((self.monitors, self.edges, self.collective, self.memory))
        kernels = (kernel.digest for kernel in self.kernels)
        return cached_digest([generator_digest(), target, settings, *kernels], compute)

    @property
    def sandbox(self) -> Sandbox | None:
        """If any of its kernels needs one."""
        own = [kernel.spec.sandbox for kernel in self.kernels if kernel.spec.sandbox]
        return own[0].reading(path for other in own[1:] for path in other.readable) if own else None

    @property
    def window_words(self) -> int:
        """The room of each input."""
        return self._shared_out().window_words

    @property
    def top(self) -> str:
        """The name of its top module."""
        return BOARD_TOP if self.target.hardware else TOP

    @property
    def memory_device(self) -> Memory | None:
        """The board's memory, if this image uses it."""
        return self.target.hardware.memory if self.memory and self.target.hardware else None

    def emulated_files(self) -> dict[str, str]:
        """With an observer in each slot, and models of the vendors' primitives."""
        return self._with_emulation(self.files())

    def files(
        self, verilog: KernelWriter = lambda kernel, rename: kernel.spec.code.verilog(rename)
    ) -> dict[str, str]:
        """All of the image's Verilog by file name, in compile order."""
        return self._generate(verilog, self.hash)

    def netlist_files(self, black_box: Callable[[Kernel], Kernel]) -> dict[str, str]:
        """Like `files`, with each kernel replaced by a `black_box` that has no text. The hash stays."""
        boxed = replace(self, kernels=tuple(map(black_box, self.kernels)))
        return boxed._generate(lambda *_: "", self.hash)

    def _with_emulation(self, own: dict[str, str]) -> dict[str, str]:
        packages = {path.name: own[path.name] for path in SHELL_PACKAGES}
        observer = {path.name: f"/* verilator tracing_off */ {path.read_text()}" for path in OBSERVER_SOURCES}
        files = {"dfe_observed.sv": "`define DFE_OBSERVED\n"} | packages | observer | own
        models = {"dfe_primitives.sv": (BOARDS / "models/primitives.sv").read_text()}
        if self.target.is_pcie:
            models["dfe_hard_block.sv"] = (BOARDS / "models/pcie.sv").read_text()
        if isinstance(self.memory_device, Sdram):
            models |= {
                f"dfe_{name}_model.sv": (BOARDS / f"models/{name}.sv").read_text()
                for name in ("pads", "sdram")
            }
        return (models if self.target.hardware else {}) | files

    def _generate(self, verilog: KernelWriter, image_hash: str) -> dict[str, str]:
        from dfe.image import wiring

        target, interfaces = self._shared_out(), [kernel.interface for kernel in self.kernels]
        sources = shell_sources(
            bus=any(interface.bus for interface in interfaces),
            memory=self.memory,
            collective=bool(self.collective),
            port=target.hardware.port.name if target.hardware else None,
        )
        if self.memory and not target.hardware:
            sources.append(HDL / "emulation/dfe_emulated_memory.sv")
        if self.memory_device:
            sources += sorted(HDL.glob("memory/devices/*.sv"))
        taken = {
            TOP,
            BOARD_TOP,
            SYSTEM,
            "dfe_hard_block",
            *("dfe_clock_pad", "dfe_output_pad", "dfe_data_pad", "dfe_sdram_model"),
            *(path.stem for path in [*sources, *OBSERVER_SOURCES]),
            *(f"dfe_slot{unit}" for unit in range(MAX_SLOTS)),
        }
        # A kernel keeps its names unless the shell or an earlier kernel has them.
        renames: dict[Kernel, dict[str, str]] = {}
        for unit, kernel in enumerate(self.kernels):
            if kernel not in renames:
                renames[kernel] = {name: f"{name}_in_slot{unit}" for name in taken}
                taken |= kernel.spec.global_names

        # Waveforms show kernels only. Kernels come last, so that nothing of theirs leaks into the shell.
        files = {path.name: f"/* verilator tracing_off */ {path.read_text()}" for path in sources}
        for unit, kernel in enumerate(self.kernels):
            files[f"dfe_slot{unit}.sv"] = wiring.slot(
                unit, kernel, renames[kernel], target, monitors=self.monitors, memory=self.memory
            )
        files[f"{TOP}.sv"] = wiring.top(
            len(self.kernels),
            target,
            image_hash,
            monitors=self.monitors,
            edges=self.edges,
            collective=self.collective,
            memory=MemoryUnitWiring(interfaces) if self.memory else None,
            # An access to a bus or to memory may outlast its run.
            sleepers=[
                n for n, one in enumerate(interfaces) if interfaces[1:] and not (one.bus or one.memory)
            ],
        )
        if target.hardware:
            if isinstance(self.memory_device, Sdram):
                files[PADS] = _ANY_NAME + (BOARDS / f"pads/{target.hardware.family}.sv").read_text()
            files[f"{SYSTEM}.sv"] = wiring.system(target.hardware, self.edges, self.memory_device)
            files |= {
                f"{BOARD_TOP}{index}.sv": _ANY_NAME + text for index, text in enumerate(target.hardware.top)
            }
        for index, (kernel, rename) in enumerate(renames.items()):
            files[f"kernel{index}.sv"] = "/* verilator tracing_on */\n" + verilog(kernel, rename)
        return files

    def _shared_out(self) -> Target:
        """On hardware, inputs that share a link also share the RAM that it takes to keep that link busy."""
        target = self.target
        if not target.hardware:
            return target
        inputs = sum(len(kernel.interface.inputs) for kernel in self.kernels) + 3 * bool(self.collective)
        window_words = target.window_words
        if self.edges and isinstance(target.hardware.port, EthernetPort):
            window_words = target.hardware.port.beside_edges(window_words)
        window_words >>= max(inputs - 1, 0).bit_length()
        # Beside the memory unit, an iCE40 has no room for random stalls.
        stalls = target.stalls and not isinstance(self.memory_device, Spram)
        return replace(target, window_words=max(window_words, 4 * target.packet_words), stalls=stalls)
