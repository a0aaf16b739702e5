"""A 16-colour palette for RGBA pixels, by k-means: `python -m examples.in_network.kmeans`.

In each round, ranks sum the pixels that are nearest to each colour, and an allreduce adds up those sums.
"""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import dfe
from examples.in_network.costs import Array, Costs, compare

SOURCES = [Path(__file__).with_name(name) for name in ("kmeans.sv", "nearest.sv", "mean.sv")]
COLOURS, ROUNDS, BLOCK = 16, 20, 8192
MAX_PIXELS = 1 << 15
"""That a board keeps."""


def sample(count: int = 1 << 17) -> Array:
    rng = np.random.default_rng(1)
    around = rng.integers(40, 216, (COLOURS, 4))[rng.integers(0, COLOURS, count)]
    return np.asarray(rng.normal(around, 12).clip(0, 255), np.uint8)


def kernels(size: int) -> tuple[dfe.Kernel, ...]:
    return (dfe.Kernel(SOURCES, top="kmeans"),)


def on_hosts(ring: dfe.Ring, costs: Costs, pixels: Array, rounds: int = ROUNDS) -> Array:
    """Two matrix products for each block that fits the cache. Scores are exact, and never tie."""
    scores, is_least = np.empty((COLOURS, BLOCK), np.float32), np.empty((COLOURS, BLOCK), bool)

    def totals(palette: Array, own: Array) -> Array:
        offsets = COLOURS * (palette.astype(int) ** 2).sum(axis=1) + np.arange(COLOURS)
        weights = np.column_stack([-2.0 * COLOURS * palette, offsets]).astype(np.float32)
        sums = np.zeros((COLOURS, 5), np.uint32)
        for start in range(0, own.shape[1], BLOCK):
            block = own[:, start : start + BLOCK]
            part = np.matmul(weights, block, out=scores[:, : block.shape[1]])
            part[...] = np.equal(part, part.min(axis=0), out=is_least[:, : block.shape[1]])
            sums += (part @ block.T).astype(np.uint32)
        return sums

    def with_ones(own: Array) -> Array:
        rows = np.ones((5, len(own)), np.float32)
        rows[:4] = own.T
        return rows

    shares, palette = costs.on_each_host(with_ones, np.array_split(pixels, ring.size)), pixels[:COLOURS]
    for _ in range(rounds):
        total = costs.of(ring.allreduce(costs.on_each_host(partial(totals, palette), shares)))[0]
        sums, counts = np.hsplit(total.reshape(COLOURS, 5), [4])
        palette = np.where(counts > 0, sums // np.maximum(counts, 1), palette).astype(np.uint8)
    return palette


def in_network(ring: dfe.Ring, costs: Costs, pixels: Array, rounds: int = ROUNDS) -> Array:
    """A kernel keeps the pixels. Its sums go into the allreduce, whose totals come back for its next round.

    So all rounds are one run, in which the hosts have no part.
    """
    if not (COLOURS <= len(pixels) <= ring.size * MAX_PIXELS and 0 < rounds < 1 << 16):
        raise ValueError(f"this takes {COLOURS} to {ring.size * MAX_PIXELS:,} pixels, and 1 to 65,535 rounds")
    (kernel,), words = kernels(ring.size), pixels.view("<u4").ravel()
    counts = {"palette": COLOURS, "sums": rounds * 5 * COLOURS}
    frames = costs.on_each_host(partial(np.append, words[:COLOURS]), np.array_split(words, ring.size))
    totals = [ring.feedback() for _ in range(ring.size)]
    stages = [
        ring.stage(rank, kernel, own, totals[rank], scalars={"rounds": rounds}, count=counts)
        for rank, own in enumerate(frames)
    ]

    def close_loop(rank: int, received: Any) -> dfe.Stage:
        totals[rank].connect(received)
        return stages[rank]

    sums = [stage["sums"] for stage in stages]
    palettes = costs.of(ring.allreduce(sums, then=close_loop))
    return palettes[0].view(np.uint8).reshape(COLOURS, 4)


if __name__ == "__main__":
    compare(on_hosts, in_network, sample())
