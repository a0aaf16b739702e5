"""What a message costs in this machine's MPI over TCP on loopback. As a script, it is one of two ranks."""

import functools
import json
import math
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

OVER_TCP = {
    "MPIR_CVAR_NOLOCAL": "1",
    "MPIR_CVAR_CH4_NETMOD": "ofi",
    "FI_PROVIDER": "tcp",
    "FI_TCP_IFACE": "lo",
}
"""Without these, MPICH would use shared memory."""
SHORT_BYTES, LONG_BYTES, TRIPS = 4, 1 << 17, 1000


class MessageCost(NamedTuple):
    """Of one message from a buffer to a buffer. The sender pays half, and the receiver half."""

    message_s: float = 0.0
    byte_s: float = 0.0


@functools.cache
def measured():
    """From the fastest round trips of a ping-pong, so that a busy machine counts for little."""
    launch = [
        Path(sys.executable).with_name("mpiexec"),
        "-launcher",
        "fork",
        "-hosts",
        "localhost",
        "-n",
        "2",
    ]
    ranks = subprocess.run(
        [*launch, sys.executable, __file__],
        env={**os.environ, **OVER_TCP, "MPIEXEC_TIMEOUT": "200", "PYTHONSAFEPATH": "1"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        check=True,
    )
    short_s, long_s = json.loads(ranks.stdout)
    return MessageCost(short_s, (long_s - short_s) / (LONG_BYTES - SHORT_BYTES))


def _one_way_s(world, size):
    buffer, best_s = np.zeros(size, np.uint8), math.inf
    first, second = (world.Recv, world.Send) if world.rank else (world.Send, world.Recv)
    other = 1 - world.rank
    for _ in range(TRIPS):
        began_s = time.perf_counter()
        first(buffer, other)
        second(buffer, other)
        best_s = min(best_s, time.perf_counter() - began_s)
    return best_s / 2


if __name__ == "__main__":
    from mpi4py import MPI

    found = [_one_way_s(MPI.COMM_WORLD, size) for size in (SHORT_BYTES, LONG_BYTES)]
    if not MPI.COMM_WORLD.rank:
        print(json.dumps(found))
