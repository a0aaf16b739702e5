"""Runs build tools side by side, and leaves none behind, even if this process is killed."""

import contextlib
import os
import signal
import tempfile
import threading
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

from dfe_emu.children import ChildProcess
from dfe_emu.errors import EmulatorError, TransientError
from dfe_emu.sandbox import Sandbox
from dfe_emu.unwanted import is_unwanted

TOOL_TIMEOUT_S = 1800
_POLL_S = 0.002
_AWAIT_START = ("/bin/sh", "-c", 'read -r line && exec "$@" </dev/null', "sh")
"""Holds a tool back until it is sure to end with this process."""
_NOT_FOUND = 127

Command = Sequence[str | Path]


def run_all(
    commands: Iterable[Command],
    folder: Path,
    cancelled: threading.Event,
    *,
    shows_progress: bool = False,
    timeout_s: float = TOOL_TIMEOUT_S,
    sandbox: Sandbox | None = None,
) -> str | None:
    """Runs the commands at once, in `folder`. Returns what the first to fail printed, or None.

    Each starts before the next is asked for. With `shows_progress`, their standard error is the user's.
    """
    # Temporary files go with the folder, however the tools end.
    environment = {**os.environ, "TMPDIR": str(folder), "LC_ALL": "C"}
    if sandbox:
        commands, timeout_s = (sandbox.for_tool(command, folder) for command in commands), sandbox.tool_s
    deadline = time.monotonic() + timeout_s
    with contextlib.ExitStack() as stack:
        running = []
        for command in commands:
            log = stack.enter_context(tempfile.TemporaryFile(dir=folder))
            process = ChildProcess(
                [*_AWAIT_START, *command],
                cwd=folder,
                env=environment,
                stdout=log,
                stderr=None if shows_progress else log,
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            assert process.stdin
            with contextlib.suppress(BrokenPipeError):
                os.write(process.stdin.fileno(), b"\n")
            running.append((process, log))
        for process, log in running:
            while process.poll() is None:
                if cancelled.wait(_POLL_S) or is_unwanted():
                    raise EmulatorError("the build was cancelled")
                if time.monotonic() > deadline:
                    if sandbox:
                        return f"the build did not end within the sandbox's {timeout_s:g} s"
                    raise EmulatorError(f"the build did not end within {timeout_s:g} s")
            if process.returncode:
                log.seek(0)
                output = log.read().decode(errors="replace") or f"a tool exited with {process.returncode}"
                if process.returncode in (_NOT_FOUND, -signal.SIGKILL, -signal.SIGTERM):
                    raise TransientError(f"a tool is missing, or was killed: {output[-500:].strip()}")
                return output
    return None
