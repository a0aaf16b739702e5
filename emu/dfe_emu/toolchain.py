"""Finds Verilator and a C++ compiler, or fetches both from conda-forge."""

import functools
import os
import re
import shutil
import subprocess
import sys
import threading
from pathlib import Path
from typing import NamedTuple

from dfe_emu import cache
from dfe_emu.errors import EmulatorError, TransientError
from dfe_emu.sandbox import installation
from dfe_emu.tools import Command, run_all

OLDEST_VERILATOR = (5, 42)
FETCHED_VERILATOR = "5.052"


class Toolchain(NamedTuple):
    """A Verilator and the C++ compiler that goes with it."""

    verilator: Path
    root: Path
    """Verilator's own files: `include/` is here."""
    compiler: Path
    version: str
    """Changes whenever the same sources could give another model."""
    release: tuple[int, int]
    """Verilator's, such as (5, 42) for 5.042."""
    prefix: Path | None = None
    """The folder that a fetched toolchain lives in."""

    def verilate(self, *arguments: str | Path) -> list[str | Path]:
        """The command that runs Verilator."""
        return ["env", f"VERILATOR_ROOT={self.root}", self.verilator, *arguments]

    @property
    def folders(self) -> list[Path]:
        """What a sandbox must show of it."""
        programs = (self.verilator, self.compiler)
        return [
            self.root,
            *map(installation, programs),
            *([self.prefix] if self.prefix else (path.parent for path in programs)),
        ]

    @property
    def link_flags(self) -> list[str]:
        """For a fetched compiler, whose libraries are newer than the system's."""
        return [*self._specs_flags, "-static-libstdc++", "-static-libgcc"] if self.prefix else []

    @property
    def dynamic_link_flags(self) -> list[str]:
        """The same in half of the time, for a program that runs outside a sandbox."""
        return [*self._specs_flags, *self.library_path_flags]

    @property
    def library_path_flags(self) -> list[str]:
        """Those with which a program finds the fetched shared libraries."""
        folder = str(self.prefix and self.prefix / "lib")
        return ["-L", folder, "-Xlinker", "-rpath", "-Xlinker", folder] if self.prefix else []

    @property
    def _specs_flags(self) -> list[str]:
        """A fetched compiler's own `specs` file would cut its folder's name at a space."""
        paths = self.prefix.glob("lib/gcc/*/*/builtin.specs") if self.prefix else ()
        return [f"-specs={path}" for path in paths]


_found: Toolchain | None = None


def find(cancelled: threading.Event | None = None) -> Toolchain:
    """The user's own Verilator if it is new enough, else a fetched one. `cancelled` ends a download."""
    global _found
    if not (_found and _found.verilator.exists()):
        _found = installed() or _fetched(cancelled or threading.Event())
    return _found


def installed() -> Toolchain | None:
    """The toolchain on PATH, if it is whole and new enough."""
    verilator = shutil.which("verilator")
    compiler = shutil.which(os.environ.get("CXX", "c++"))
    if not verilator or not compiler:
        return None
    version, root, compiler_version = _query_versions(verilator, compiler)
    release = _release(version.removeprefix("Verilator "))
    if release < OLDEST_VERILATOR:
        return None
    return Toolchain(Path(verilator), Path(root), Path(compiler), f"{version} {compiler_version}", release)


def _release(text: str) -> tuple[int, int]:
    """The number that a text starts with, or (0, 0)."""
    found = re.match(r"(\d+)\.(\d+)", text)
    return (int(found[1]), int(found[2])) if found else (0, 0)


def _query_versions(verilator: str, compiler: str) -> list[str]:
    """Kept until a tool changes, because asking takes a third of the time that a cached run may."""
    questions = [(verilator, "--version"), (verilator, "--getenv", "VERILATOR_ROOT"), (compiler, "--version")]

    def fill(folder: Path) -> None:
        for index, question in enumerate(questions):
            done = subprocess.run(question, capture_output=True)
            if done.returncode < 0:
                raise TransientError(f"{question[0]} was killed while it was asked for its version")
            (folder / str(index)).write_bytes(done.stdout)

    stamps = [f"{tool} {Path(tool).stat().st_ctime_ns}" for tool in (verilator, compiler)]
    folder = cache.entry("versions", cache.digest(*stamps, os.environ.get("VERILATOR_ROOT", "")), fill)
    return [(folder / str(index)).read_text().strip() for index in range(len(questions))]


def _fetched(cancelled: threading.Event) -> Toolchain:
    install = functools.partial(_install, cancelled=cancelled)
    prefix = cache.entry("tools", f"verilator-{FETCHED_VERILATOR}", install, cancelled)
    compiler = next(prefix.glob("bin/*-c++"), None) or shutil.which("c++")
    if not compiler:
        raise EmulatorError("no C++ compiler was found. Install one, so that `c++` is on PATH.")
    packages = " ".join(sorted(path.name for path in (prefix / "conda-meta").iterdir()))
    verilator, root = prefix / "bin/verilator_bin", prefix / "share/verilator"
    return Toolchain(verilator, root, Path(compiler), packages, _release(FETCHED_VERILATOR), prefix)


def _install(scratch: Path, cancelled: threading.Event) -> None:
    print(f"Fetching Verilator {FETCHED_VERILATOR} and a C++ compiler, once (1.2 GB)", file=sys.stderr)
    # In the scratch folder, so that no later fetch finds a package that was only half unpacked.
    downloads = scratch / "downloads"
    folders = [scratch, scratch.with_suffix(""), downloads]
    specs = [f"verilator={FETCHED_VERILATOR}", "lz4-c", "zlib"]
    command: Command = [sys.executable, "-P", "-m", "dfe_emu.fetch", *folders, *specs]
    if cause := run_all([command], scratch, cancelled, shows_progress=True):
        raise TransientError(
            f"could not fetch Verilator from conda-forge: {cause.strip()}. Check the network, or put "
            f"Verilator {OLDEST_VERILATOR[0]}.{OLDEST_VERILATOR[1]:03} or newer and a C++ compiler on PATH."
        )
    shutil.rmtree(downloads, ignore_errors=True)
