"""Ten minutes of 30 users on 8 emulated boards. Three of them are greedy, and the daemon is killed twice."""

import os
import tempfile

import numpy as np

from dfe.cli.batch import allow_open_files
from tests.bench.figure import Figure
from tests.support.crowded_lab import CrowdedLab
from tests.support.daemons import Served
from tests.support.soak import faults

USERS, BOARDS, THINK_S, RESTARTS = 30, 8, 10, 2


def measure(seconds=600):
    allow_open_files()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CONFIG_HOME"] = folder
        with Served(folder, "--boards", BOARDS) as served:
            lab = CrowdedLab(served, USERS, THINK_S)
            used_s = lab.run(seconds, RESTARTS)
    yield from (Figure(how[:60], count) for how, count in sorted(lab.outcomes.items()))
    yield Figure("Lost, wrong or failed", sum(faults(lab.outcomes).values()), most=0)
    yield Figure("Promises broken", lab.outcomes["promises broken"], most=0)
    yield Figure(f"Median of {len(lab.tiny_s)} tiny jobs, s", float(np.median(lab.tiny_s)))
    yield Figure("Slowest tiny job, s", max(lab.tiny_s), most=10)
    yield Figure(
        f"{used_s:.0f} s used, {lab.busy_s:.0f} busy: % off", 100 * abs(used_s / lab.busy_s - 1), most=1
    )
    lives = np.reshape(lab.memory_mb, (RESTARTS + 1, -1))
    course = "; ".join(", ".join(f"{mb:.0f}" for mb in life) for life in lives)
    yield Figure(f"MB ({course}): most growth after the first", max(lives[:, -1] / lives[:, 0]), most=1.25)
