"""Turns Verilog into the binary of a model, once for each content."""

import contextlib
import re
import shutil
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from dfe_emu import cache, first_edges, toolchain
from dfe_emu.compiler import CppCompiler, WaveFormat
from dfe_emu.errors import CompileError
from dfe_emu.sandbox import Sandbox
from dfe_emu.tools import run_all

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


@dataclass(frozen=True)
class CppDriver:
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

    def fill(folder: Path) -> None:
        runtime = compiler.runtime()
        work = folder / "work"
        work.mkdir()
        sandbox = design.sandbox and design.sandbox.reading(tools.folders)
        with _status(f"Compiling {design.label}"):
            files = design.files()
            for name, text in files.items():
                (work / name).write_text(text, encoding="utf-8")
            verilate = tools.verilate(*flags, *_workarounds(files.values()), *files)
            if output := run_all([verilate], work, cancelled, sandbox=sandbox):
                raise CompileError(output)
            tables: Callable[[], str] = str
            if driver:
                code, extras = driver.code((work / "Vmodel.h").read_text()), [*driver.link_flags]
            else:
                code, tables = _harness_code(design, work)
                extras = [str(runtime / "main.o"), str(runtime / "observer.o")]
            first_edges.remove_first_edges(work)
            binary = compiler.link(work, code, tables, wave, extras, sandbox)
        if binary.is_symlink():
            raise CompileError("the build left a link in place of its model")
        binary.rename(folder / "model")
        shutil.rmtree(work)

    patch = Path(first_edges.__file__).read_bytes()
    key = cache.digest(design.key, compiler.key, patch, driver.key if driver else "", *flags)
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


def _harness_code(design: VerilogDesign, work: Path) -> tuple[str, Callable[[], str]]:
    """The C++ that clocks the model which Verilator has written in `work`, and what makes its tables."""
    from dfe_emu.observer import GeneratedModel, tables_of

    macros, model = "#define CABLES\n" * design.has_cables, GeneratedModel(work)
    return f'{macros}#include "{design.harness}.cpp"\n', lambda: tables_of(model)


@contextlib.contextmanager
def _status(message: str) -> Iterator[None]:
    """A line on a terminal for as long as the work lasts."""
    shown = sys.stderr.isatty()
    if shown:
        print(f"{message}...", end="", file=sys.stderr, flush=True)
    try:
        yield
    finally:
        if shown:
            print("\r\033[K", end="", file=sys.stderr, flush=True)
