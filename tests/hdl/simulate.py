"""Runs cocotb tests from pytest, on the toolchain's Verilator.

cocotb's own build goes through make, which refuses paths with spaces and compiles Verilator's runtime anew
for every design. Here the runtime is compiled once, and a design is one unoptimised C++ file.
"""

import functools
import tempfile
import threading
from pathlib import Path
from xml.etree import ElementTree

import cocotb
import pytest
from cocotb_tools import config
from cocotb_tools.runner import get_runner

from dfe_emu import cache, toolchain
from dfe_emu.tools import run_all

RUNTIME_SOURCES = ("verilated.cpp", "verilated_dpi.cpp", "verilated_threads.cpp", "verilated_vpi.cpp")
RUNTIME_HEADERS = ("verilated.h", "verilated_dpi.h", "verilated_syms.h", "verilated_vpi.h")
CXX_FLAGS = ("-std=gnu++17", "-O0", "-w", "-pipe", "-pthread", "-DVM_VPI=1")
ENVIRONMENT = {
    "COCOTB_REWRITE_ASSERTION_FILES": "test_*.py",  # by default all of NumPy is rewritten too
    "PYTHONWARNINGS": "ignore::DeprecationWarning",  # cocotbext-axi's would bury a failure
}


def simulate(toplevel, sources, test_module, *, parameters=None, includes=(), test_filter=None, seed=1):
    """Builds `toplevel` and runs the cocotb tests of `test_module`, usually the caller's `__name__`.

    Fails if one of them fails or none runs. `parameters` are integers of any size, which the tests can read
    as `dut.NAME.value`. `test_filter` is a regular expression that picks tests by name. Assertions are on.
    Registers, memories and undriven inputs start with random values; `seed` fixes these and `random`.
    """
    with tempfile.TemporaryDirectory(prefix="dfe-sim-") as name:
        folder = Path(name)
        _verilate(toplevel, sources, parameters or {}, includes, folder)
        results = folder / "results.xml"
        try:
            get_runner("verilator").test(
                test_module=test_module,
                hdl_toplevel=toplevel,
                hdl_toplevel_lang="verilog",
                build_dir=_compile(toplevel, folder),
                test_dir=folder,
                test_filter=test_filter,
                seed=seed,
                plusargs=["+verilator+rand+reset+2", f"+verilator+seed+{seed}"],
                extra_env=ENVIRONMENT,
                results_xml=str(results),
            )
        except (SystemExit, RuntimeError):
            raise pytest.fail.Exception(f"{toplevel} failed in simulation", pytrace=False) from None
        cases = ElementTree.parse(results).iter("testcase")
        if all(case.find("skipped") is not None for case in cases):
            pytest.fail(f"no cocotb test of {test_module} ran", pytrace=False)


def verilator(*arguments):
    """Runs the toolchain's Verilator, and fails the test with its messages if it objects."""
    _run(toolchain.find().verilate(*arguments))


def verilator_complaints(*arguments):
    """Runs the toolchain's Verilator. Returns its messages if it objects, else None."""
    return _complaints(toolchain.find().verilate(*arguments))


def _verilate(toplevel, sources, parameters, includes, folder):
    verilator(
        *("--cc", "--vpi", "--public-flat-rw", "--assert", "--no-timing", "--timescale", "1ns/1ps"),
        *("--x-assign", "unique", "--prefix", "Vtop", "--top-module", toplevel, "--Mdir", folder),
        "-Wno-WIDTH",  # a parameter's literal need not be as wide as the parameter
        *(f"-G{name}={_literal(value)}" for name, value in parameters.items()),
        *(f"-I{include}" for include in includes),
        *sources,
    )


def _literal(value):
    """Verilator cuts a number without a size to 32 bits."""
    return f"{value.bit_length()}'h{value:x}" if value >= 2**31 else f"{value:d}"


def _compile(toplevel, folder):
    """The folder of the simulator for the C++ in `folder`. An unchanged design is not compiled again."""
    runtime = _runtime()
    main = config.share_dir / "lib/verilator/verilator.cpp"
    code = sorted([*folder.glob("*.cpp"), *folder.glob("*.h")])
    link_flags = (
        *(f"-L{config.libs_dir}", "-lcocotbvpi_verilator", "-Xlinker", f"-rpath={config.libs_dir}"),
        *(*toolchain.find().link_flags, "-lgcc_s", "-s"),  # cocotb's libraries need the shared libgcc
    )

    def fill(scratch):
        unity = folder / "all.cc"
        unity.write_text(_including([path.name for path in code if path.suffix == ".cpp"] + [main.name]))
        headers = ("-include", runtime / "runtime.h", "-I", folder, "-I", main.parent)
        _run(_cxx(*headers, unity, runtime / "runtime.o", *link_flags, "-o", scratch / toplevel))

    linked = (runtime.name, cocotb.__version__, *link_flags)
    return cache.entry("cocotb", cache.digest(toplevel, *linked, *(path.read_bytes() for path in code)), fill)


@functools.cache
def _runtime():
    """The folder of Verilator's runtime object and precompiled header."""

    def fill(scratch):
        (scratch / "runtime.h").write_text(_including(RUNTIME_HEADERS))
        (scratch / "runtime.cpp").write_text(_including(RUNTIME_SOURCES))
        _run(
            _cxx("-x", "c++-header", scratch / "runtime.h", "-o", scratch / "runtime.h.gch"),
            _cxx("-c", scratch / "runtime.cpp", "-o", scratch / "runtime.o"),
        )

    key = cache.digest(toolchain.find().version, *CXX_FLAGS, *RUNTIME_HEADERS, *RUNTIME_SOURCES)
    return cache.entry("cocotb-runtime", key, fill)


def _including(names):
    return "".join(f'#include "{name}"\n' for name in names)


def _cxx(*arguments):
    tools = toolchain.find()
    include = tools.root / "include"
    return [tools.compiler, *CXX_FLAGS, "-I", include, "-I", include / "vltstd", *arguments]


def _complaints(*commands):
    with tempfile.TemporaryDirectory(prefix="dfe-tool-") as folder:
        return run_all(commands, Path(folder), threading.Event())


def _run(*commands):
    if output := _complaints(*commands):
        pytest.fail(output, pytrace=False)
