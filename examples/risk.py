"""Monte Carlo prices of a book of options, as a job with a deadline. NumPy and Black-Scholes check them."""

import math
import sys
import timeit
from pathlib import Path
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

import dfe
from dfe.library.threefry import threefry

Array = NDArray[Any]

KERNEL = Path(__file__).with_name("options.sv")
PATHS = 4096
"""Of each option, in each chunk."""
CHUNKS = 64
ONE = 1 << 15
SPOT, RATE = 100.0, 0.03
STRIKE, YEARS, IS_PUT = (
    axis.ravel() for axis in np.meshgrid([85.0, 95.0, 105.0, 115.0], [0.5, 2.0], [False, True])
)
VOLATILITY = 0.2 + (100 - STRIKE) / 500
DEVIATION = VOLATILITY * np.sqrt(YEARS)
MEAN = np.log(SPOT / STRIKE) + RATE * YEARS - DEVIATION**2 / 2
"""These two are of log(price / strike) at maturity."""
DISCOUNTED = STRIKE * np.exp(-RATE * YEARS)
BOOK = {
    "mean": np.rint(MEAN / math.log(2) * 2 * ONE).astype(np.int32),
    "deviation": np.rint(DEVIATION / math.log(2) * ONE).astype(np.uint16),
    "is_put": IS_PUT,
}


def tables() -> tuple[Array, Array]:
    """Quantiles, any two of which add up to a variance of 1, and powers of two."""
    middles = (np.arange(1024) + 0.5) / 1024
    quantiles = np.vectorize(NormalDist().inv_cdf)(middles)
    scale = 4096 / quantiles.std() / math.sqrt(2)
    return np.rint(scale * quantiles).astype(int), np.rint(ONE * 2**middles).astype(int)


def reference(seed: int) -> tuple[Array, Array]:
    """The kernel's sums for one chunk, by the same integer arithmetic."""
    quantiles, powers = tables()
    low, high = threefry(np.arange(len(STRIKE) * PATHS, dtype=np.uint64), seed)
    normal = (quantiles[low >> 22] + quantiles[high >> 22]).reshape(-1, PATHS).T
    exponent = BOOK["mean"] + (normal * BOOK["deviation"] >> 11)
    price = powers[exponent >> 6 & 1023] << (exponent >> 16) + 8 >> 8
    payoff = np.where(IS_PUT, ONE - price, price - ONE).clip(0)
    return payoff.sum(axis=0), (payoff**2).sum(axis=0)


def on_cpu(rng: np.random.Generator) -> tuple[Array, Array]:
    """The same work as one would write it for a CPU, in float32."""
    mean, deviation, sign = (one.astype(np.float32)[:, None] for one in (MEAN, DEVIATION, 1 - 2 * IS_PUT))
    price = np.exp(mean + deviation * rng.standard_normal((len(STRIKE), PATHS), np.float32))
    payoff = np.maximum(sign * (price - 1), 0)
    return payoff.sum(axis=1), np.einsum("ij,ij->i", payoff, payoff)


def on_boards(manager: dfe.Manager, chunks: int, **options: Any) -> dfe.Job:
    """Each chunk prices the whole book, with a seed of its own."""
    book = {name: np.tile(column, chunks) for name, column in BOOK.items()}
    whole = dfe.Whole(np.concatenate(tables()).astype(np.uint16))
    # With `count`, a real board need not wait for late beats.
    options |= {"chunk": len(STRIKE), "count": len(STRIKE), "scalars": {"seed": range(chunks)}}
    return manager.submit(KERNEL, whole, book, **options)


def prices(sums: Array) -> tuple[Array, Array]:
    """Each option's price and its standard error, from a row of sums for each chunk."""
    paths = len(sums) * PATHS
    mean, square = (sums[name].sum(axis=0, dtype=float) / paths for name in ("payoffs", "squares"))
    return DISCOUNTED * mean / ONE, DISCOUNTED * np.sqrt((square - mean**2) / (paths - 1)) / ONE


def black_scholes() -> Array:
    """Each option's exact price."""
    cdf, d2 = np.vectorize(NormalDist().cdf), MEAN / DEVIATION
    call = SPOT * cdf(d2 + DEVIATION) - DISCOUNTED * cdf(d2)
    exact: Array = np.where(IS_PUT, call - SPOT + DISCOUNTED, call)
    return exact


def main(address: str = "emu") -> None:
    """Prints the prices, and the rates of the boards and of one core."""
    with dfe.Manager([address] * 4) as manager:
        # The first job loads the boards, and shows the manager how fast the kernel is.
        on_boards(manager, 4, boards=4).result()
        job = on_boards(manager, CHUNKS, deadline=0.04)
        result = job.result()
    sums, paths = result.data.reshape(CHUNKS, -1), CHUNKS * len(STRIKE) * PATHS
    for seed, row in enumerate(sums):
        assert np.array_equal([row["payoffs"], row["squares"]], reference(seed))
    assert job.finished
    (price, error), exact, rng = prices(sums), black_scholes(), np.random.default_rng(0)
    print("kind strike years    price  error  Black-Scholes")
    for n, kind in enumerate(np.where(IS_PUT, "put", "call")):
        print(f"{kind:4} {STRIKE[n]:6.0f} {YEARS[n]:5} {price[n]:8.3f} {error[n]:6.3f} {exact[n]:14.3f}")
    off = (price - exact) / error
    cpu_s = min(timeit.repeat(lambda: on_cpu(rng), number=1, repeat=50))
    print(f"off by {np.sqrt(np.mean(off**2)):.2f} standard errors in RMS, at most by {abs(off).max():.2f}")
    print(f"{paths:,} paths, {result.cycles / paths:.2f} cycles each")
    print(f"promised: {job.promised}, met: {job.met}")
    print(f"{len(job.boards)} boards: {paths / (job.finished - job.arrived):,.0f} paths a second")
    print(f"NumPy: {paths / CHUNKS / cpu_s:,.0f} paths a second")


if __name__ == "__main__":
    main(*sys.argv[1:])
