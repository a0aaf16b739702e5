"""Modelled: an allreduce of 65,536 words on long chains, and the card price at which the unit pays."""

import numpy as np

from dfe.ring.cycle_model import predict
from dfe.transport import NeighbourLink
from tests.bench import plain, plain_algorithms
from tests.bench.figure import Figure

WORDS = 65536
CROSSING_CYCLES = NeighbourLink().latency_cycles + 6
PLAIN_CARD_USD = 20
HOSTS_USD = (100, 500)
SHARES = (0.25, 0.5)
"""Of a job's time on plain cards, the part that is spent in allreduce."""


def plain_cycles(size):
    """The better of a ring of hosts, whose last hop crosses the chain, and a pipeline there and back."""

    def with_segment(segment):
        pace, relay_cycles = 1 + 1 / segment, CROSSING_CYCLES + segment
        streaming = 2 * (size - 1) / size * WORDS * pace + (size - 1) * CROSSING_CYCLES
        circling = 2 * (size - 1) * relay_cycles + 2 * (size - 2) * CROSSING_CYCLES + WORDS / size
        return min(max(streaming, circling), 2 * WORDS * pace + 2 * (size - 1) * relay_cycles)

    return min(with_segment(1 << power) for power in range(1, 9))


def break_even_usd(speed_up, share, host_usd):
    """The card price at which a node does as much work for each dollar as one with a plain card."""
    return (host_usd + PLAIN_CARD_USD) / (1 - share + share / speed_up) - host_usd


def measure():
    for size in (4, 8, 16):
        emulated = plain.run(plain_algorithms.ring_allreduce, np.zeros((size, WORDS), np.int32), 256).cycles
        off = 100 * abs(plain_cycles(size) / emulated - 1)
        yield Figure(f"{size} plain cards: % that their model is off the RTL", off, most=5)
    for size in (4, 8, 16, 64, 256, 1024):
        ours, theirs = predict("allreduce", size, WORDS, 0, NeighbourLink()), plain_cycles(size)
        yield Figure(f"{size} boards: cycles", ours)
        yield Figure(f"{size} boards: cycles on plain cards", theirs)
        for host_usd in HOSTS_USD:
            for share in SHARES:
                price = break_even_usd(theirs / ours, share, host_usd)
                yield Figure(f"{size} boards: pays up to $, with ${host_usd} hosts and {share:.0%}", price)
