"""Runs cocotb tests from pytest, on the toolchain's Verilator.

cocotb's own build goes through make, which refuses paths with spaces and compiles Verilator's runtime anew
for every design. Here the runtime is compiled once, and a design is one unoptimised C++ file.
"""

import functools
import os
import subprocess
import tempfile
from pathlib import Path
from xml.etree import ElementTree

import cocotb
import pytest
from cocotb_tools import config
from cocotb_tools.runner import get_runner

from dfe_emu import cache, toolchain

RUNTIME_SOURCES = ("verilated.cpp", "verilated_dpi.cpp", "verilated_threads.cpp", "verilated_vpi.cpp")
RUNTIME_HEADERS = ("verilated.h", "verilated_dpi.h", "verilated_syms.h", "verilated_vpi.h")
CXX_FLAGS = ("-std=gnu++17", "-O0", "-w", "-pipe", "-pthread", "-DVM_VPI=1")
# A fetched compiler's C++ library is newer than the system's, which NumPy loads into the same process.
LINK_FLAGS = ("-static-libstdc++", "-s")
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
    tools = toolchain.find()
    _run(tools.verilator, *arguments, env={**os.environ, "VERILATOR_ROOT": str(tools.root)})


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

    def fill(scratch):
        unity = folder / "all.cc"
        unity.write_text(_including([path.name for path in code if path.suffix == ".cpp"] + [main.name]))
        _cxx(
            *(
                "-include",
                runtime / "runtime.h",
                "-I",
                folder,
                "-I",
                main.parent,
                unity,
                runtime / "runtime.o",
            ),
            *("-L", config.libs_dir, "-lcocotbvpi_verilator", "-Xlinker", f"-rpath={config.libs_dir}"),
            *(*LINK_FLAGS, "-o", scratch / toplevel),
        )

    linked = (runtime.name, cocotb.__version__, str(config.libs_dir), *LINK_FLAGS)
    return cache.entry("cocotb", cache.digest(toplevel, *linked, *(path.read_bytes() for path in code)), fill)


@functools.cache
def _runtime():
    """The folder of Verilator's runtime object and precompiled header."""

    def fill(scratch):
        (scratch / "runtime.h").write_text(_including(RUNTIME_HEADERS))
        (scratch / "runtime.cpp").write_text(_including(RUNTIME_SOURCES))
        _cxx("-x", "c++-header", scratch / "runtime.h", "-o", scratch / "runtime.h.gch")
        _cxx("-c", scratch / "runtime.cpp", "-o", scratch / "runtime.o")

    key = cache.digest(toolchain.find().version, *CXX_FLAGS, *RUNTIME_HEADERS, *RUNTIME_SOURCES)
    return cache.entry("cocotb-runtime", key, fill)


def _including(names):
    return "".join(f'#include "{name}"\n' for name in names)


def _cxx(*arguments):
    tools = toolchain.find()
    include = tools.root / "include"
    # conda-forge's specs give the linker their own folder unquoted, which breaks if it has spaces.
    stock_specs = tools.prefix.glob("lib/gcc/*/*/builtin.specs") if tools.prefix else ()
    flags = (*CXX_FLAGS, *(f"-specs={path}" for path in stock_specs))
    _run(tools.compiler, *flags, "-I", include, "-I", include / "vltstd", *arguments)


def _run(*command, env=None):
    done = subprocess.run(command, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode:
        pytest.fail(f"{Path(command[0]).name} failed:\n{done.stdout}", pytrace=False)
