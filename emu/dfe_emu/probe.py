"""Any top module as a pyverilator model in this process, compiled as well as the emulator's models are.

The C++ wrapper and the Python class are pyverilator's. Its build is not used: that runs make, which
refuses paths with spaces and compiles Verilator's runtime again for each model.
"""

import itertools
import logging
import os
import re
import shutil
import sys
import tempfile
import threading
from collections.abc import Callable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pyverilator import PyVerilator, verilatorcpp

from dfe_emu import cache
from dfe_emu.build import FAST, SLOW, VERILATOR_FLAGS, Builder, Design, status
from dfe_emu.tools import Command

_LOG = logging.getLogger(__name__)
_GLUE = Path(__file__).with_suffix(".h")
_PORT = re.compile(r"VL_(IN|OUT)\w*\(&?(\w+),(\d+),(\d+)")


def load(
    files: Mapping[str, str],
    top: str,
    *,
    label: str | None = None,
    trace: bool = False,
    on_stop: Callable[[str], object] = _LOG.error,
) -> Any:
    """A `PyVerilator` of these texts, by file name in compile order. It is built once for each content.

    Its inputs are 0. `trace` allows `start_vcd_trace`, at a cost in speed.
    When the design calls `$finish` or `$fatal`, or never settles, `on_stop` is told and the model lives on.
    """

    def stopped(_: object, file: bytes, line: int, scope: bytes) -> None:
        why = os.fsdecode(scope[1:]) if scope.startswith(b"%") else "called $finish"
        on_stop(f"{why} at {os.fsdecode(file)}:{line}" if file else why)

    key = cache.digest(top, *itertools.chain(*files.items()))
    library = _LibraryBuilder().build(Design(key, label or top, top, lambda: files), trace)
    # The wrapper keeps time and callbacks in globals, so each model gets a copy of the library.
    with tempfile.TemporaryDirectory(dir=cache.root()) as folder:
        # Not evaluated until a stop has somewhere to go: left to pyverilator, a second $finish exits Python.
        sim = PyVerilator(shutil.copy(library, folder), auto_eval=False)
    sim.set_vl_finish_callback(stopped)
    sim.auto_eval = True
    sim.eval()
    return sim


class _LibraryBuilder(Builder):
    def __init__(self) -> None:
        super().__init__(None, threading.Event())
        recipe = (path.read_bytes() for path in (Path(__file__), _GLUE))
        self.key = cache.digest(self.key, version("pyverilator-mm"), *recipe)

    def build(self, design: Design, trace: bool) -> Path:
        flags = [*VERILATOR_FLAGS, "--x-assign", "0", "--x-initial", "0"]
        flags += ["--trace", "--trace-structs", "--trace-underscore"] if trace else []

        def fill(folder: Path) -> None:
            self.runtime()
            with status(f"Compiling {design.label}"):
                work = folder / "work"
                work.mkdir()
                self.verilate(design, flags, work)
                self._link_library(work, folder / "model.so")
                shutil.rmtree(work)

        return cache.entry("probes", cache.digest(design.key, self.key, *flags), fill) / "model.so"

    def runtime(self) -> Path:
        def fill(folder: Path) -> None:
            print("Compiling Verilator's runtime for pyverilator, once", file=sys.stderr)
            (folder / "common.h").write_text('#include "hooks.h"\n#include "verilated_vcd_c.h"\n')
            (folder / "common.h.gch").mkdir()
            sources = [self._include / f"verilated{part}.cpp" for part in ("", "_threads", "_dpi", "_vcd_c")]
            self._compile(
                folder,
                *(self._cxx(FAST, "-include", "hooks.h", "-c", path) for path in sources),
                *(
                    self._cxx(o, "-x", "c++-header", "common.h", "-o", f"common.h.gch/{o}")
                    for o in (FAST, SLOW)
                ),
            )

        return cache.entry("runtime", self.key, fill)

    def _link_library(self, work: Path, library: Path) -> None:
        generated = sorted(path.name for path in work.glob("Vmodel*.cpp"))
        slow = [name for name in generated if name.endswith("__Slow.cpp")]
        fast = [name for name in generated if name not in slow]
        shutil.copy(_GLUE, work / "Vprobe.h")
        (work / "wrapper.cpp").write_text(_wrapper((work / "Vmodel.h").read_text()))
        (work / "fast.cpp").write_text("".join(f'#include "{name}"\n' for name in [*fast, "wrapper.cpp"]))
        (work / "slow.cpp").write_text("".join(f'#include "{name}"\n' for name in slow))

        runtime = self.runtime()
        common: Command = ["-include", runtime / "common.h", "-DVM_TRACE=1", "-c"]
        self._compile(work, self._cxx(FAST, *common, "fast.cpp"), self._cxx(SLOW, *common, "slow.cpp"))
        flags = [*self._tools.link_flags, "-shared", "-pthread", "-s"]
        if sys.platform == "linux":
            # A C++ library that is linked in must not mix with the one that NumPy loads.
            flags.append("-Wl,--exclude-libs,ALL")
        objects: Command = ["fast.o", "slow.o", *sorted(runtime.glob("*.o"))]
        self._compile(work, [self._tools.compiler, *objects, *flags, "-o", library])

    def _cxx(self, *arguments: str | Path) -> Command:
        """With hidden symbols, calls within the library are direct, and two libraries share nothing."""
        return super()._cxx("-fPIC", "-fvisibility=hidden", *arguments)


def _wrapper(header: str) -> str:
    ports: dict[str, list[tuple[str, int]]] = {"IN": [], "OUT": []}
    for direction, name, high, low in _PORT.findall(header):
        ports[direction].append((name, int(high) - int(low) + 1))
    # pyverilator would ask a `verilator` on PATH, which need not be there, what a function is called.
    verilatorcpp.verilator_flushcall_ok = lambda: False
    return str(verilatorcpp.template_cpp("probe", ports["IN"], ports["OUT"], [], '"null"'))
