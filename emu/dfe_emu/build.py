"""Turns Verilog into the binary of a model, once for each content."""

import re
import shutil
import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from dfe_emu import cache, clock_use, first_edges, toolchain
from dfe_emu.compiler import CppCompiler, WaveFormat
from dfe_emu.errors import CompileError
from dfe_emu.sandbox import Sandbox
from dfe_emu.status_line import StatusLine
from dfe_emu.tools import Command, run_all

DIRECT = "direct"
"""The harness of a kernel with no shell, which `dfe_emu.direct` runs."""

_VERILATOR_FLAGS = (
    *("--cc", "--prefix", "Vmodel", "--Mdir", ".", "-O3", "--output-split", "0"),
    *("--no-timing", "--timescale-override", "1ns/1ns", "--assert", "--no-assert-case"),
    *("-Wno-fatal", "-Wno-lint", "-Wno-style", "-Werror-MODDUP"),
    *("-Wno-BLKANDNBLK", "-Wno-PROCASSWIRE", "-Wno-ENUMVALUE"),
    # For the observer: a kernel's registers keep their whole names, and are not merged with the shell's.
    *("--comp-limit-syms", "0", "-fno-dedup"),
)


@dataclass(frozen=True)
class VerilogDesign:
    """A design to compile: its sources, its top module and its harness."""

    key: str
    """Differs whenever `files` would."""
    label: str
    top: str
    files: Callable[[], Mapping[str, str]]
    """Text by file name, in compile order. Called only when a build is needed."""
    has_cables: bool = False
    harness: str = "model"
    """The file in `harness` that has its pins."""
    sandbox: Sandbox | None = None


class CppDriver(NamedTuple):
    """C++ that drives a model in place of the harness, and defines what `harness/hooks.h` asks for."""

    key: str
    """Differs whenever `code` would."""
    code: Callable[[str], str]
    """From the text of the model's header."""
    link_flags: tuple[str, ...] = ()


def build(
    design: VerilogDesign,
    *,
    wave: WaveFormat | None = None,
    random_start: bool = False,
    driver: CppDriver | None = None,
    cancelled: threading.Event | None = None,
) -> Path:
    """The model's binary. Without a `driver` it is the harness, around the design's pins.

    With `random_start`, a seed can give its registers random first values.
    For a direct run there is no such file if the kernel reads its clock as data.
    """
    cancelled = cancelled or threading.Event()
    tools = toolchain.find(cancelled)
    compiler = CppCompiler(cancelled)
    unknowns = "unique" if random_start else "0"
    flags = [*_VERILATOR_FLAGS, "--x-assign", unknowns, "--x-initial", unknowns, "--top-module", design.top]
    if tools.release >= (5, 52):
        # Pins drive little but the kernel's clock gate. Running that costs less than finding what changed.
        flags.append("-fno-ico-change-detect")
    if wave:
        flags += ["--trace-fst" if wave == "fst" else "--trace", "--trace-structs", "--trace-underscore"]
        flags += ["--trace-max-array", "256", "--trace-max-width", "4096"]

    def fill(folder: Path) -> None:
        runtime = compiler.runtime()
        work = folder / "work"
        work.mkdir()
        sandbox = design.sandbox and design.sandbox.reading(tools.folders)
        with StatusLine(f"Compiling {design.label}", "Verilator turns it into C++") as status:
            files = design.files()
            for name, text in files.items():
                (work / name).write_text(text, encoding="utf-8")
            arguments = [*flags, *_workarounds(files.values()), *files]
            _verilate(tools.verilate(*arguments), work, cancelled, sandbox)
            if design.harness == DIRECT and clock_use.has_logic_on_pins(work):
                shutil.rmtree(work)
                return
            if clock_use.reads_kernel_clock(work):
                _verilate(tools.verilate("-DDFE_READS_CLOCK", *arguments), work, cancelled, sandbox)
            megabytes = sum(path.stat().st_size for path in work.glob("*.cpp")) / 1e6
            status.step = f"the compiler has {megabytes:.1f} MB of C++"
            tables: Callable[[], str] = str
            if driver:
                code, extras = driver.code((work / "Vmodel.h").read_text()), [*driver.link_flags]
            else:
                code, tables = _harness_code(design, work)
                main = "direct_main.o" if design.harness == DIRECT else "main.o"
                extras = [str(runtime / main), str(runtime / "observer.o")]
            extras += tools.dynamic_link_flags if design.harness == DIRECT else tools.link_flags
            first_edges.remove_first_edges(work)
            binary = compiler.link(work, code, tables, wave, extras, sandbox)
        if binary.is_symlink():
            raise CompileError("the build left a link in place of its model")
        binary.rename(folder / "model")
        shutil.rmtree(work)

    patches = (Path(str(module.__file__)).read_bytes() for module in (first_edges, clock_use))
    key = cache.digest(design.key, compiler.key, *patches, driver.key if driver else "", *flags)
    return cache.entry("models", key, fill, cancelled) / "model"


def _workarounds(texts: Iterable[str]) -> list[str]:
    """Flags that cost speed, for a design that needs them.

    Verilator misses that a call reads its `inout` argument. If nothing else reads that register, it becomes a
    local variable, which loses its value in each cycle.
    """
    has_inout = any(
        re.search(r"\binout\b", text) and re.search(r"\b(task|function)\b", text) for text in texts
    )
    return ["-fno-localize"] * has_inout


def _verilate(command: Command, work: Path, cancelled: threading.Event, sandbox: Sandbox | None) -> None:
    for earlier in work.glob("Vmodel*"):
        earlier.unlink()
    if output := run_all([command], work, cancelled, sandbox=sandbox):
        raise CompileError(output)


def _harness_code(design: VerilogDesign, work: Path) -> tuple[str, Callable[[], str]]:
    """The C++ that clocks the model which Verilator has written in `work`, and what makes its tables."""
    from dfe_emu.observer import GeneratedModel, idle_tables, tables_of

    macros, model = "#define CABLES\n" * design.has_cables, GeneratedModel(work)
    for side in ("in", "out") if design.harness == DIRECT else ():
        numbers = re.findall(rf"^TOP\.{side}(\d)_data$", "\n".join(sorted(model.bits)), re.MULTILINE)
        macros += f"#define {side.upper()}PUTS(X) {' '.join(f'X({number})' for number in numbers)}\n"
    if design.harness == "uart" and not design.has_cables and (spans := idle_tables(model)):
        macros += f'#define SKIPS_IDLE_CYCLES\n#include "idle_cycles.h"\n{spans}'
    return f'{macros}#include "{design.harness}.cpp"\n', lambda: tables_of(model)
