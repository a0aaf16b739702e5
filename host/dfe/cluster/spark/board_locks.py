"""Keeps the workers, executors or containers of one host off each other's boards."""

import contextlib
import fcntl
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from dfe.cluster.spark.devices import DiscoveredDevice
from dfe.errors import BoardError

_POLL_S = 0.2
_HANDOVER_S = 5.0
"""A claim outlasts its owner for a moment, in which the next container may start."""
_HOLDER = f"""
import os, sys, time
while os.path.exists("/proc/" + sys.argv[1]):
    time.sleep({_POLL_S})
"""


def claim(
    devices: Sequence[DiscoveredDevice], count: int, folder: Path, owner: int
) -> list[DiscoveredDevice]:
    """Takes free boards for as long as the process `owner` lives.

    A claim is a lock that a small child holds, so none can go stale, and the owners may be any users.
    """
    deadline_s = time.monotonic() + _HANDOVER_S
    while True:
        with contextlib.ExitStack() as stack:
            locks: dict[DiscoveredDevice, int] = {}
            for device in devices:
                if len(locks) < count and (lock := try_lock(folder / str(device.number), stack)) is not None:
                    locks[device] = lock
            if len(locks) == count:
                subprocess.Popen(
                    [sys.executable, "-I", "-S", "-c", _HOLDER, str(owner), *map(str, locks)],
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    pass_fds=list(locks.values()),
                )
                return list(locks)
        if time.monotonic() > deadline_s:
            raise BoardError(
                f"{count} of this host's {len(devices)} boards are wanted, and {len(locks)} are free. "
                "Start fewer workers or executors on it, "
                "and have each container ask for every board that it uses"
            )
        time.sleep(_POLL_S)


def claimed_by(owner: int) -> list[DiscoveredDevice]:
    """The boards that a process of this user has claimed, which their holder's arguments name."""
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            words = os.fsdecode(path.read_bytes()).split("\0")[:-1]
            if words[4:6] == [_HOLDER, str(owner)] and path.stat().st_uid == os.getuid():
                return list(map(DiscoveredDevice.of, words[6:]))
    return []


def try_lock(path: Path, stack: contextlib.ExitStack) -> int | None:
    """Locks a file until the stack closes it, and returns its descriptor. None if another has it."""
    lock = os.open(path, os.O_RDONLY | os.O_CREAT, 0o644)
    stack.callback(os.close, lock)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return None
    return lock
