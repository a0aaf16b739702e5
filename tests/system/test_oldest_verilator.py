"""The oldest Verilator that the project accepts, as a user's own on PATH."""

import asyncio
import os
import shlex
import subprocess
import sys

import pytest
import rattler

from dfe_emu import cache, toolchain

pytestmark = pytest.mark.slow

VERSION = "{}.{:03}".format(*toolchain.OLDEST_VERILATOR)
PACKAGES = ("verilator", "libgcc", "libstdcxx", "libzlib")
"""All that its binary needs. The rest of its dependencies, a compiler among them, are 1 GB."""

PROGRAM = """
import sys, numpy as np, dfe
from dfe_emu import toolchain
x = np.arange(-300, 300, dtype=np.int16)
result = dfe.run("fir", x, board=sys.argv[1], wave=sys.argv[2] or None)
assert result.data.tolist() == np.convolve(x, [1] * 8)[: len(x)].tolist()
print(toolchain.find().version)
"""


def fetch(folder):
    async def install():
        machine = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], [f"verilator=={VERSION}"], virtual_packages=machine)
        needed = [record for record in records if record.name.normalized in PACKAGES]
        await rattler.install(needed, folder, cache_dir=folder / "downloads", show_progress=False)

    asyncio.run(install())


def test_kernels_run_on_the_oldest_verilator(tmp_path):
    prefix = cache.entry("tools", f"verilator-{VERSION}-alone", fetch)
    root, binary = (shlex.quote(str(prefix / name)) for name in ("share/verilator", "bin/verilator_bin"))
    (tmp_path / "verilator").write_text(f'#!/bin/sh\nVERILATOR_ROOT={root} exec {binary} "$@"\n')
    (tmp_path / "verilator").chmod(0o755)
    own = {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}", "CXX": str(toolchain.find().compiler)}
    for board, wave in (("emu", tmp_path / "x.vcd"), ("emu:colorlight-5a-75b", "")):
        command = [sys.executable, "-c", PROGRAM, board, wave]
        done = subprocess.run(command, env=os.environ | own, capture_output=True, text=True)
        assert done.stdout.startswith(f"Verilator {VERSION} "), done.stderr
