"""Turns Verilog into the executable of a model, once for each content.

The compiler is called directly. Verilator's makefiles refuse paths with spaces, and would compile its
runtime again for every model.
"""

import contextlib
import shutil
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from dfe_emu import cache, toolchain
from dfe_emu.errors import CompileError, EmulatorError
from dfe_emu.tools import Command, run_all

HARNESS = Path(__file__).with_name("harness")

WaveFormat = Literal["fst", "vcd"]

VERILATOR_FLAGS = (
    *("--cc", "--prefix", "Vmodel", "-O3", "--output-split", "0"),
    *("--no-timing", "--timescale-override", "1ns/1ns", "--assert", "--no-assert-case"),
    *("-Wno-fatal", "-Wno-lint", "-Wno-style", "-Werror-MODDUP", "-Wno-BLKANDNBLK", "-Wno-PROCASSWIRE"),
    "-Wno-ENUMVALUE",
)
FAST, SLOW = "-O1", "-O0"


@dataclass(frozen=True)
class Design:
    """A top module with the pins that `harness/model.cpp` drives."""

    key: str
    """Differs whenever `files` would."""
    label: str
    top: str
    files: Callable[[], Mapping[str, str]]
    """Text by file name, in compile order. Called only when a build is needed."""


def build(
    design: Design,
    *,
    wave: WaveFormat | None = None,
    random_start: bool = False,
    cancelled: threading.Event | None = None,
) -> Path:
    """The model's executable. With `random_start`, a seed can give its registers random first values."""
    builder = Builder(wave, cancelled or threading.Event())
    unknowns = "unique" if random_start else "0"
    flags = [*VERILATOR_FLAGS, "--x-assign", unknowns, "--x-initial", unknowns]
    if wave:
        flags += ["--trace-fst" if wave == "fst" else "--trace", "--trace-structs", "--trace-underscore"]

    def fill(folder: Path) -> None:
        builder.runtime()
        with status(f"Compiling {design.label}"):
            work = folder / "work"
            work.mkdir()
            builder.verilate(design, flags, work)
            builder.link(work, folder / "model")
            shutil.rmtree(work)

    return cache.entry("models", cache.digest(design.key, builder.key, *flags), fill) / "model"


class Builder:
    """The steps of a build, with one toolchain and one kind of waveform."""

    def __init__(self, wave: WaveFormat | None, cancelled: threading.Event) -> None:
        self._tools = toolchain.find()
        self._wave = wave
        self._cancelled = cancelled
        self._include = self._tools.root / "include"
        recipe = [Path(__file__), *sorted(HARNESS.iterdir())]
        self.key = cache.digest(self._tools.version, *(path.read_bytes() for path in recipe))

    def runtime(self) -> Path:
        """Objects and precompiled headers that every model shares."""

        def fill(folder: Path) -> None:
            print("Compiling Verilator's runtime, once", file=sys.stderr)
            (folder / "common.h").write_text('#include "hooks.h"\n#include "verilated.h"\n')
            (folder / "common.h.gch").mkdir()
            sources = [self._include / f"verilated{part}.cpp" for part in ("", "_threads", "_dpi")]
            self._compile(
                folder,
                *(
                    self._cxx(FAST, "-include", "hooks.h", "-c", path)
                    for path in [*sources, HARNESS / "main.cpp"]
                ),
                *(
                    self._cxx(o, "-x", "c++-header", "common.h", "-o", f"common.h.gch/{o}")
                    for o in (FAST, SLOW)
                ),
            )

        return cache.entry("runtime", self.key, fill)

    def verilate(self, design: Design, flags: Sequence[str], work: Path) -> None:
        files = design.files()
        for name, text in files.items():
            (work / name).write_text(text, encoding="utf-8")
        command: Command = [self._tools.verilator, *flags, "--Mdir", ".", "--top-module", design.top, *files]
        if output := run_all(
            [["env", f"VERILATOR_ROOT={self._tools.root}", *command]], work, self._cancelled
        ):
            raise CompileError(output)

    def link(self, work: Path, executable: Path, driver: Path | None = None) -> None:
        """Compiles what Verilator wrote as two files: what runs each cycle, and what runs once.

        `driver` is a C++ file to use in place of `harness/model.cpp`.
        """
        generated = sorted(path.name for path in work.glob("Vmodel*.cpp"))
        slow = [name for name in generated if name.endswith("__Slow.cpp")]
        fast = [name for name in generated if name not in slow]
        shutil.copy(driver or HARNESS / "model.cpp", work / "driver.cpp")
        (work / "fast.cpp").write_text("".join(f'#include "{name}"\n' for name in [*fast, "driver.cpp"]))
        (work / "slow.cpp").write_text("".join(f'#include "{name}"\n' for name in slow))

        runtime = self.runtime()
        traces = {"": bool(self._wave), "_FST": self._wave == "fst", "_VCD": self._wave == "vcd"}
        common = ["-include", str(runtime / "common.h"), *(f"-DVM_TRACE{k}={v:d}" for k, v in traces.items())]
        self._compile(
            work, self._cxx(FAST, *common, "-c", "fast.cpp"), self._cxx(SLOW, *common, "-c", "slow.cpp")
        )

        objects = ["fast.o", "slow.o", *sorted(runtime.glob("*.o")), *self._wave_runtime()]
        flags = [*self._tools.link_flags, "-pthread", "-s"]
        self._compile(work, [self._tools.compiler, *objects, *flags, "-o", executable])

    def _wave_runtime(self) -> list[str | Path]:
        if not self._wave:
            return []
        source = self._include / f"verilated_{self._wave}_c.cpp"

        def fill(folder: Path) -> None:
            self._compile(folder, self._cxx(FAST, "-include", "hooks.h", "-c", source, "-o", "wave.o"))

        compiled = cache.entry("runtime", f"{self.key}-{self._wave}", fill) / "wave.o"
        if self._wave == "vcd":
            return [compiled]
        folder = self._tools.prefix and self._tools.prefix / "lib"
        search: list[str | Path] = ["-L", folder, "-Xlinker", "-rpath", "-Xlinker", folder] if folder else []
        return [compiled, *search, "-llz4", "-lz"]

    def _cxx(self, *arguments: str | Path) -> Command:
        folders = [HARNESS, self._include, self._include / "vltstd"]
        if self._tools.prefix:
            folders.append(self._tools.prefix / "include")
        flags = ["-std=gnu++17", "-w", "-pipe", "-fcf-protection=none", "-DVERILATOR=1"]
        return [self._tools.compiler, *flags, *(f"-I{folder}" for folder in folders), *arguments]

    def _compile(self, folder: Path, *commands: Command) -> None:
        if output := run_all(commands, folder, self._cancelled):
            raise EmulatorError(f"the C++ compiler failed:\n{output[-2000:]}")


@contextlib.contextmanager
def status(message: str) -> Iterator[None]:
    """A line on a terminal for as long as the work lasts."""
    shown = sys.stderr.isatty()
    if shown:
        print(f"{message}...", end="", file=sys.stderr, flush=True)
    try:
        yield
    finally:
        if shown:
            print("\r\033[K", end="", file=sys.stderr, flush=True)
