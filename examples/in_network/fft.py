"""A 2-D FFT of a square image, with a band of rows on each rank: `python -m examples.in_network.fft`.

Hosts transform their rows, trade blocks so that each has a band of columns, and transform those.
"""

from pathlib import Path

import numpy as np
import scipy.fft

import dfe
from examples.in_network.costs import Array, Costs, compare

HERE = Path(__file__).parent


def sample(side: int = 256) -> Array:
    return np.random.default_rng(1).normal(size=(side, 2 * side)).astype(np.float32).view(np.complex64)


def kernels(size: int) -> tuple[dfe.Kernel, ...]:
    ways = {"WAYS": size - 1}
    return tuple(dfe.Kernel(HERE / name, parameters=ways) for name in ("compress.sv", "expand.sv"))


def on_hosts(ring: dfe.Ring, costs: Costs, image: Array) -> Array:
    band = len(image) // ring.size

    def first_pass(rows: Array) -> Array:
        return np.ascontiguousarray(scipy.fft.fft(rows).reshape(band, ring.size, band).swapaxes(0, 1))

    def second_pass(blocks: Array) -> Array:
        return np.asarray(scipy.fft.fft(blocks.reshape(-1, band), axis=0))

    blocks = costs.of(ring.alltoall(costs.on_each_host(first_pass, np.split(image, ring.size))))
    return np.hstack(costs.on_each_host(second_pass, blocks))


def in_network(ring: dfe.Ring, costs: Costs, image: Array) -> Array:
    """The middle link limits the trade, so kernels compress the floats between the boards, without loss.

    Each row is dealt to a stream for each other rank, in halves. Even ranks deal from west to east and odd
    ones from east to west, so that their packets seldom meet. A rank's own block stays in its host.
    """
    size, band = ring.size, len(image) // ring.size
    if not 2 <= size <= 9 or not 0 < band < 1 << 16:
        raise ValueError("this takes 2 to 9 ranks, each with 1 to 65,535 rows")
    (compress, expand), ranks, scalars = kernels(size), range(size), {"run": band}
    others = [[other for other in ranks if other != rank][:: (-1) ** rank] for rank in ranks]
    # By rank, source, row and half.
    columns = np.empty((size, size, band, 2, band), np.uint32)

    def first_pass(rank: int, rows: Array) -> Array:
        halves = scipy.fft.fft(rows).view(np.uint32).reshape(band, size, 2, band)
        columns[rank, rank], dealt = halves[:, rank], np.empty((band, 2, size - 1, band), np.uint32)
        for way, dest in enumerate(others[rank]):
            dealt[:, :, way] = halves[:, dest]
        return dealt.ravel()

    def second_pass(rank: int, words: Array) -> Array:
        for way, source in enumerate(others[rank]):
            columns[rank, source] = words.reshape(band, 2, size - 1, band)[:, :, way]
        return np.asarray(scipy.fft.fft(columns[rank].reshape(len(image), -1).view(np.complex64), axis=0))

    sent, inputs = costs.on_each_host(first_pass, ranks, np.split(image, size)), {}
    for rank in ranks:
        stage = ring.stage(rank, compress, sent[rank], scalars=scalars, until="done")
        for way, dest in enumerate(others[rank]):
            inputs[rank, dest] = stage[f"m_axis_{way}"] if size > 2 else stage
    ends = [
        ring.stage(
            r, expand, *(inputs[source, r] for source in others[r]), scalars=scalars, count=len(sent[r])
        )
        for r in ranks
    ]
    return np.hstack(costs.on_each_host(second_pass, ranks, costs.of(ring.run(*ends), ends)))


if __name__ == "__main__":
    compare(on_hosts, in_network, sample())
