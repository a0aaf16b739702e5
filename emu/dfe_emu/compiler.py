"""Compiles and links the C++ that Verilator writes.

The compiler is called directly. Verilator's makefiles refuse paths with spaces, and would compile its
runtime again for every model.
"""

import re
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal

from dfe_emu import cache, toolchain
from dfe_emu.errors import CompileError, EmulatorError
from dfe_emu.sandbox import Sandbox
from dfe_emu.tools import Command, run_all

HARNESS = Path(__file__).with_name("harness")

WaveFormat = Literal["fst", "vcd"]

# -O2 takes a third longer to compile, and runs no faster.
_FAST, _SLOW = "-O1", "-O0"
# Position-independent, so one runtime serves executables and libraries; hidden, so calls stay direct.
_FLAGS: tuple[str, ...] = ("-std=gnu++17", "-w", "-pipe", "-fPIC", "-fvisibility=hidden", "-DVERILATOR=1")
_FLAGS += ("-fno-access-control", "-finline-small-functions", "-finline-functions")  # for settle.h
# What settle.h calls at each edge of a clock. Most calls find nothing to do.
_REGION = re.compile(r"^bool Vmodel___024root___eval_(?:ico|nba)\(.*\);$", re.MULTILINE)


class CppCompiler:
    """Runs the C++ compiler on Verilator's runtime and on models."""

    def __init__(self, cancelled: threading.Event) -> None:
        self._tools = toolchain.find()
        self._cancelled = cancelled
        self._include = self._tools.root / "include"
        recipe = [
            Path(__file__),
            *sorted(HARNESS.iterdir()),
            *sorted(HARNESS.with_name("observer").glob("*.py")),
        ]
        self.key = cache.digest(self._tools.version, str(self._tools.prefix), *map(Path.read_bytes, recipe))
        """Differs whenever the same C++ could give another binary."""

    def runtime(self) -> Path:
        """Objects and precompiled headers that every model shares, with the harness and its observer."""

        def fill(folder: Path) -> None:
            print("Compiling Verilator's runtime, once", file=sys.stderr)
            (folder / "common.h").write_text(_including(["hooks.h", "verilated.h", "algorithm"]))
            (folder / "common.h.gch").mkdir()
            sources = [self._include / f"verilated{part}.cpp" for part in ("", "_threads", "_dpi")]
            sources += [HARNESS / f"{name}.cpp" for name in ("main", "direct_main", "observer")]
            objects = list(map(self._object, sources))
            headers = [
                self._cxx(o, "-x", "c++-header", "common.h", "-o", f"common.h.gch/{o}")
                for o in (_FAST, _SLOW)
            ]
            self._run(folder, objects + headers)

        return cache.entry("runtime", self.key, fill, self._cancelled)

    def link(
        self,
        work: Path,
        driver: str,
        tables: Callable[[], str],
        wave: WaveFormat | None,
        extras: Command,
        sandbox: Sandbox | None,
    ) -> Path:
        """Compiles the model in `work` with the C++ of its `driver`, and returns the binary.

        It goes as two files side by side: what runs each cycle, and what runs once, with the `tables`.
        """
        generated = sorted(path.name for path in work.glob("Vmodel*.cpp"))
        slow = [name for name in generated if name.endswith("__Slow.cpp")]
        fast = [name for name in generated if name not in slow]
        # As flags, these would make the compiler pass over the precompiled header, without a word.
        traces = {"": bool(wave), "_FST": wave == "fst", "_VCD": wave == "vcd"}
        macros = "".join(f"#define VM_TRACE{name} {is_on:d}\n" for name, is_on in traces.items())
        regions = _REGION.findall((work / "Vmodel.cpp").read_text(encoding="latin-1"))
        inlined = "".join(f"[[gnu::always_inline]] inline {declaration}\n" for declaration in regions)
        (work / "fast.cpp").write_text(
            f"{macros}class Vmodel___024root;\n{inlined}{_including(fast)}{driver}"
        )

        runtime = self.runtime()
        common = ["-include", str(runtime / "common.h")]
        shared = [*sorted(runtime.glob("verilated*.o")), *(self._wave_runtime(wave) if wave else ())]
        sandbox = sandbox and sandbox.reading(
            [runtime, HARNESS, *(one for one in shared if isinstance(one, Path))]
        )

        def halves() -> Iterator[Command]:
            yield self._cxx(_FAST, *common, "-c", "fast.cpp")  # The longer one, so it waits for no tables.
            (work / "slow.cpp").write_text(macros + _including(slow) + tables())
            yield self._cxx(_SLOW, *common, "-c", "slow.cpp")

        self._run(work, halves(), sandbox)

        objects = ["fast.o", "slow.o", *extras, *shared]
        self._run(work, [[self._tools.compiler, *objects, "-pthread", "-s", "-o", "model"]], sandbox)
        return work / "model"

    def _wave_runtime(self, wave: WaveFormat) -> Command:
        source = self._include / f"verilated_{wave}_c.cpp"

        def fill(scratch: Path) -> None:
            self._run(scratch, [self._object(source)])

        folder = cache.entry("runtime", f"{self.key}-{wave}", fill, self._cancelled)
        arguments: list[str | Path] = [folder / f"{source.stem}.o"]
        if wave == "fst":
            arguments += self._tools.library_path_flags
            # Older releases bring their own lz4.
            arguments += (
                ["-llz4", "-lz"] if "-llz4" in (self._include / "verilated.mk").read_text() else ["-lz"]
            )
        return arguments

    def _object(self, source: Path) -> Command:
        return self._cxx(_FAST, "-include", "hooks.h", "-c", source)

    def _cxx(self, *arguments: str | Path) -> Command:
        folders = [Path(), HARNESS, self._include, self._include / "vltstd"]
        if self._tools.prefix:
            folders.append(self._tools.prefix / "include")
        return [self._tools.compiler, *_FLAGS, *(f"-I{folder}" for folder in folders), *arguments]

    def _run(self, folder: Path, commands: Iterable[Command], sandbox: Sandbox | None = None) -> None:
        """A stranger's Verilog can hold C++, so in a sandbox a failure is the design's."""
        if output := run_all(commands, folder, self._cancelled, sandbox=sandbox):
            raise (CompileError if sandbox else EmulatorError)(f"the C++ compiler failed:\n{output[-2000:]}")


def _including(names: Sequence[str]) -> str:
    return "".join(f'#include "{name}"\n' for name in names)
