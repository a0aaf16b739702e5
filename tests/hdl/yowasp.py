"""The tools that come as WebAssembly."""

import functools
import subprocess
import sysconfig
from pathlib import Path

import filelock

SCRIPTS = Path(sysconfig.get_path("scripts"))


@functools.cache
def prepared(tool):
    """Its path. A first run compiles it into a file, and would crash any other that has that file mapped."""
    with filelock.FileLock(SCRIPTS / f"{tool}.lock"):
        subprocess.run([SCRIPTS / tool, "--version"], check=True, capture_output=True)
    return SCRIPTS / tool
