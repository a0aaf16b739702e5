"""A 16-colour palette for RGBA pixels, by k-means: `python -m examples.in_network.kmeans`.

In each round, ranks sum the pixels that are nearest to each colour, and an allreduce adds up those sums.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

import dfe
from examples.in_network.costs import Array, Costs, compare

NEAREST = Path(__file__).with_name("nearest.sv")
COLOURS, ROUNDS, BLOCK = 16, 3, 2048


def sample(count: int = 1 << 17) -> Array:
    rng = np.random.default_rng(1)
    around = rng.integers(40, 216, (COLOURS, 4))[rng.integers(0, COLOURS, count)]
    return np.asarray(rng.normal(around, 12).clip(0, 255), np.uint8)


def on_hosts(ring: dfe.Ring, costs: Costs, pixels: Array) -> Array:
    """Two matrix products for each block that fits the cache. Scores are exact, and never tie."""

    def totals(palette: Array, own: Array) -> Array:
        offsets = COLOURS * (palette.astype(int) ** 2).sum(axis=1) + np.arange(COLOURS)
        weights = np.column_stack([-2.0 * COLOURS * palette, offsets]).astype(np.float32)
        sums = np.zeros((COLOURS, 5), np.uint32)
        for start in range(0, own.shape[1], BLOCK):
            scores = weights @ (block := own[:, start : start + BLOCK])
            sums += ((scores == scores.min(axis=0)).astype(np.float32) @ block.T).astype(np.uint32)
        return sums

    def with_ones(own: Array) -> Array:
        rows = np.ones((5, len(own)), np.float32)
        rows[:4] = own.T
        return rows

    shares = costs.on_each_host(with_ones, np.array_split(pixels, ring.size))
    return _palette(
        pixels, lambda old: costs.of(ring.allreduce(costs.on_each_host(partial(totals, old), shares)))
    )


def in_network(ring: dfe.Ring, costs: Costs, pixels: Array) -> Array:
    """A kernel makes the sums, and they go straight into the allreduce."""
    kernel, shares = dfe.Kernel(NEAREST), np.array_split(pixels.view("<u4").ravel(), ring.size)

    def totals(palette: Array) -> list[Array]:
        scalars = {"centres": palette.tobytes()}
        stages = [
            ring.stage(rank, kernel, own, scalars=scalars, count=5 * COLOURS)
            for rank, own in enumerate(shares)
        ]
        return costs.of(ring.allreduce(stages))

    return _palette(pixels, totals)


def _palette(pixels: Array, totals_of: Callable[[Array], list[Array]]) -> Array:
    palette = pixels[:COLOURS]
    for _ in range(ROUNDS):
        sums, counts = np.hsplit(totals_of(palette)[0].reshape(COLOURS, 5), [4])
        palette = np.where(counts > 0, sums // np.maximum(counts, 1), palette).astype(np.uint8)
    return palette


if __name__ == "__main__":
    compare(on_hosts, in_network, sample())
