"""Ten minutes of random work on a daemon, with cancellations and board failures."""

import os
import tempfile
from collections import Counter

from tests.bench.figure import Figure
from tests.support.daemons import Served
from tests.support.soak import faults, holdings, soak

ROUNDS, ROUND_S = 5, 120


def measure():
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CONFIG_HOME"] = folder
        outcomes, held = Counter(), []
        with Served(folder, "--boards", 3) as served:
            for seed in range(ROUNDS):
                outcomes += soak(served, seed, seconds=ROUND_S)
                held.append(holdings(served))
    yield from (Figure(how[:60], count) for how, count in outcomes.items())
    yield Figure("Wrong or failed", sum(faults(outcomes).values()), most=0)
    yield Figure("Emulators when idle, at most", max(one.pop("processes") for one in held), most=3)
    for what in held[0]:
        course = ", ".join(f"{one[what]:.0f}" for one in held)
        yield Figure(
            f"{what} when idle ({course}): last over second", held[-1][what] / held[1][what], most=1.25
        )
