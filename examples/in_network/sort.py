"""A bucket sort of 32-bit keys on 2, 4, 8 or 16 ranks: `python -m examples.in_network.sort`.

Each key goes to the rank that its top bits name, and each rank sorts what it gets.
"""

from pathlib import Path

import numpy as np

import dfe
from examples.in_network.costs import Array, Costs, compare

BUCKET = Path(__file__).with_name("bucket.sv")
MAX_KEYS = 1 << 15
"""That a board keeps."""
PIECES = 120
"""About how many a step table has room for."""


def sample(count: int = 1 << 17) -> Array:
    return np.random.default_rng(1).integers(0, 1 << 32, count, np.uint32)


def kernels(size: int) -> tuple[dfe.Kernel, ...]:
    return (dfe.Kernel(BUCKET, parameters={"BUCKETS": size}),)


def on_hosts(ring: dfe.Ring, costs: Costs, keys: Array) -> Array:
    """Hosts sort their keys, which is NumPy's fastest way to group them, and sort what they get."""
    bounds = (np.arange(1, ring.size) * ((1 << 32) // ring.size)).astype(np.uint32)
    grouped = costs.on_each_host(np.sort, np.array_split(keys, ring.size))
    counts = costs.on_each_host(lambda own: np.diff([0, *own.searchsorted(bounds), len(own)]), grouped)
    runs = costs.of(ring.alltoallv(grouped, counts))
    return np.concatenate(costs.on_each_host(np.sort, runs))


def in_network(ring: dfe.Ring, costs: Costs, keys: Array) -> Array:
    """Hosts only count their keys. A kernel groups them as they come, and the blocks travel in pieces."""
    size, shares = ring.size, np.array_split(keys, ring.size)
    if size not in (2, 4, 8, 16) or len(shares[0]) > MAX_KEYS:
        raise ValueError(f"this takes 2, 4, 8 or 16 ranks, each with up to {MAX_KEYS:,} keys")
    (kernel,), bounds = kernels(size), [rank * (1 << 32) // size for rank in range(1, size)]

    def count(own: Array) -> Array:
        return np.diff([0, *(np.count_nonzero(own < bound) for bound in bounds), len(own)])

    counts = np.array(costs.on_each_host(count, shares))
    piece = max(int(counts.max()) * max(size * size // 4, size) // PIECES + 1, 256)
    order, stages = ring.block_order(counts.tolist(), piece), []
    for rank, own in enumerate(shares):
        dests = [dest for source, dest in order if source == rank]
        ends = counts[rank, dests].cumsum()
        scalars = {
            "piece": piece,
            "order": bytes(dests),
            "starts": (ends - counts[rank, dests]).astype("<u2").tobytes(),
            "ends": ends.astype("<u2").tobytes(),
        }
        stages.append(ring.stage(rank, kernel, own, scalars=scalars, count=len(own)))
    runs = costs.of(ring.alltoallv(stages, counts.tolist(), order=order, piece_words=piece))
    return np.concatenate(costs.on_each_host(np.sort, runs))


if __name__ == "__main__":
    compare(on_hosts, in_network, sample())
