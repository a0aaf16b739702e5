"""Finds the open tools: native ones if they are new enough, else their WebAssembly builds from PyPI."""

import functools
import os
import re
import shutil
import site
import subprocess
import sys
import threading
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from dfe.digests import cached_folder
from dfe.errors import BoardError
from dfe_emu.sandbox import Sandbox, installation
from dfe_emu.tools import TOOL_TIMEOUT_S, run_all

OLDEST = {
    "yosys": (0, 71),
    "nextpnr-ecp5": (0, 11),
    "nextpnr-ice40": (0, 11),
    "nextpnr-himbaechel-gowin": (0, 11),
}
_COMES_WITH = dict.fromkeys(("ecppack", "ecpunpack", "ecpbram"), "nextpnr-ecp5")
_COMES_WITH |= {"icepack": "nextpnr-ice40", "iceunpack": "nextpnr-ice40"}
_COMES_WITH |= {"gowin_pack": "nextpnr-himbaechel-gowin"}
_VERSION_TIMEOUT_S = 10
_DEEP_STACK = """\
import ctypes, threading, wasmtime
def engine(config, plain=wasmtime.Engine):
    try:
        wasmtime._ffi.dll.wasmtime_config_async_stack_size_set(config.ptr(), ctypes.c_size_t(48 << 20))
        config.max_wasm_stack = 32 << 20
    except AttributeError:
        config.max_wasm_stack = 2 << 20
    return plain(config)
wasmtime.Engine = engine
threading.stack_size(64 << 20)
"""
"""Yosys recurses along chains of logic, and YoWASP has no setting for the size of its stack."""


@dataclass(frozen=True)
class FpgaTool:
    """One program of the open FPGA flow, native or in WebAssembly."""

    name: str
    version: str
    native: str | None = None

    def run(
        self,
        folder: Path,
        *arguments: str,
        cancelled: threading.Event | None = None,
        sandbox: Sandbox | None = None,
        timeout_s: float = TOOL_TIMEOUT_S,
    ) -> str | None:
        """Returns what it printed if it fails. It may not see files outside the folder."""
        cancelled = cancelled or threading.Event()
        command = [*self.command(cancelled), *arguments]
        if sandbox and self.native:
            sandbox = sandbox.reading([Path(self.native), installation(self.native)])
        elif sandbox:
            import platformdirs

            compiled = os.environ.get("YOWASP_CACHE_DIR") or platformdirs.user_cache_dir("YoWASP")
            python = (sys.prefix, sys.base_prefix, site.getusersitepackages(), compiled)
            sandbox = sandbox.reading(map(Path, python))
            command = [
                "env",
                f"HOME={folder}",
                f"YOWASP_CACHE_DIR={compiled}",
                f"PYTHONUSERBASE={site.getuserbase()}",
                *command,
            ]
        return run_all([command], folder, cancelled, sandbox=sandbox, timeout_s=timeout_s)

    def command(self, cancelled: threading.Event) -> list[str]:
        """The command that starts it. A WebAssembly build is compiled first, once."""
        if self.native:
            return [self.native]
        if self.name == "gowin_pack":
            return [sys.executable, "-P", "-m", "apycula.gowin_pack"]
        package = f"yowasp_{_COMES_WITH.get(self.name, self.name)}".replace("-", "_")
        code = f"import sys, {package} as p; sys.exit(p.run_{self.name.replace('-', '_')}(sys.argv[1:]))"
        if self.name == "yosys":
            code = _DEEP_STACK + code
        if self.name == "ecpbram":
            # Its own entry point does not mount the database that it reads.
            call = f"r.run_wasm({package!r}, 'ecpbram.wasm', resources=['share'], argv=sys.argv)"
            code = f"import sys, yowasp_runtime as r; sys.exit({call})"
        command = [sys.executable, "-P", "-c", code]

        # The first run compiles the tool into a file, and would crash any other that has that file mapped.
        def prepare(folder: Path) -> None:
            if self.name in OLDEST:
                print(f"Preparing {self.name}, once", file=sys.stderr)
            output = run_all([[*command, "--version"]], folder, cancelled)
            if output and self.name in OLDEST:
                raise BoardError(f"{self.name} does not start:\n{output[-1000:]}")

        cached_folder("prepared", [self.name, self.version, version("wasmtime")], prepare, cancelled)
        return command


@functools.cache
def find(name: str) -> FpgaTool:
    """Finds a tool by name. A packer goes with its nextpnr."""
    leader = _COMES_WITH.get(name, name)
    path, found = shutil.which(name), native_version(leader)
    if path and found and tuple(map(int, found.split("."))) >= OLDEST[leader]:
        return FpgaTool(name, found, path)
    return FpgaTool(name, f"{version(f'yowasp-{leader}')} (YoWASP)")


def native_version(name: str) -> str | None:
    """The version of a tool on PATH, if there is one."""
    try:
        done = subprocess.run([name, "-V"], capture_output=True, text=True, timeout=_VERSION_TIMEOUT_S)
    except (OSError, subprocess.TimeoutExpired):
        return None
    found = re.search(r"\d+\.\d+(\.\d+)?", done.stdout + done.stderr)
    return found[0] if found else None
