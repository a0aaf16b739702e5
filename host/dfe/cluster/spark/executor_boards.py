"""The boards of a task's executor, for a stage in which Spark assigns none to its tasks."""

import contextlib
import json
import os
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from dfe.cluster.spark.board_locks import claimed_by, try_lock
from dfe.cluster.spark.devices import RESOURCE, DiscoveredDevice
from dfe.errors import BoardError

_POLL_S = 0.05


def executor_devices() -> list[DiscoveredDevice]:
    """Those of the executor that started this Python worker.

    A standalone worker hands them to its executor in a file. Under YARN the executor has claimed them.
    """
    process = os.getppid()
    while process:
        words = os.fsdecode(Path(f"/proc/{process}/cmdline").read_bytes()).split("\0")
        if "--resourcesFile" in words:
            listed = json.loads(Path(words[words.index("--resourcesFile") + 1]).read_text())
            found = [one["addresses"] for one in listed if one["id"]["resourceName"] == RESOURCE]
            if found:
                return list(map(DiscoveredDevice.of, found[0]))
        if claimed := claimed_by(process):
            return claimed
        if "--executor-id" in words:
            break
        process = int(Path(f"/proc/{process}/stat").read_bytes().rpartition(b")")[2].split()[1])
    raise BoardError(
        f"this task's executor has no {RESOURCE}. In a stage with other resources, ask for {RESOURCE} too"
    )


@contextlib.contextmanager
def taking_turns(devices: Sequence[DiscoveredDevice]) -> Iterator[DiscoveredDevice]:
    """Waits for a board that no other task has. An executor's tasks share a working folder, for the locks."""
    while True:
        for device in devices:
            with contextlib.ExitStack() as stack:
                if try_lock(Path(f".{RESOURCE}-{device.number}.lock"), stack) is not None:
                    yield device
                    return
        time.sleep(_POLL_S)
