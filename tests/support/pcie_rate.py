"""What `emu:acorn` moves, and the most that its link could."""

import numpy as np

import dfe
from dfe.checking import conformance


def bound_bytes_per_s(payload_bytes):
    """A lane full of nothing but the longest TLPs, each with the shortest header, framing and CRC."""
    return 500e6 * payload_bytes / (payload_bytes + 12 + 8)


def loopback_bytes_per_s(slot, words):
    """Of the user's data each way, over all of the board's cycles from the run's set-up to its end."""
    x = np.random.default_rng(1).integers(0, 1 << 32, words, np.uint32)
    with dfe.Board("emu:acorn") as board:
        connection = board._connection
        connection.transport.slot = slot
        board.load(*conformance.KERNELS)
        assert np.array_equal(board.run("loopback", x).data, x)
        return x.nbytes * connection.transport.target.clock_hz / connection.cycles
