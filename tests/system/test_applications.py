"""Both versions of each example give NumPy's answer, and so does the benchmarks' baseline."""

import numpy as np
import pytest

import dfe
from examples.in_network import fft, kmeans, sort
from examples.in_network.costs import Costs
from tests.bench.delivery import delivered
from tests.bench.mpi_cost import MessageCost
from tests.bench.plain import Network
from tests.support.collective_oracle import REDUCTIONS, Call, assert_same

pytestmark = pytest.mark.slow


def answer(application, data, size, **options):
    with dfe.Ring("emu", size=size) as ring:
        result = application.in_network(ring, Costs(), data, **options)
        for network in (ring, Network(size)):
            theirs = application.on_hosts(network, Costs(), data, **options)
            np.testing.assert_array_equal(theirs, result, strict=True)
    return result


@pytest.mark.parametrize(("size", "side"), [(4, 32), (2, 6)])
def test_fft(size, side):
    image = fft.sample(side)
    np.testing.assert_allclose(answer(fft, image, size), np.fft.fft2(image.astype(complex)), atol=1e-3)


@pytest.mark.parametrize("run", [1, 8, 29])
def test_compression_keeps_every_bit_of_any_float(rng, run):
    special = np.float32([0, -0.0, np.inf, np.nan, 1e-45, 3e38]).view(np.uint32)
    kinds = (
        rng.normal(size=300).astype(np.float32).view(np.uint32),
        rng.integers(0, 1 << 32, 300, np.uint32),
    )
    words = np.resize(np.concatenate([*kinds, rng.choice(special, 100)]), 3 * run * (700 // run))
    (compress, expand), options = fft.kernels(4), {"scalars": {"run": run}, "stall": 0.3}
    with dfe.Ring("emu", size=1) as ring:
        dealt = ring.stage(0, compress, words, until="done", **options)
        ways = (dealt[f"m_axis_{way}"] for way in range(3))
        assert_same([ring.run(ring.stage(0, expand, *ways, count=len(words), **options)).data], [words])


@pytest.mark.parametrize(
    "keys",
    [
        sort.sample(5001),
        sort.sample(5001) >> 9,
        np.sort(sort.sample(5001)),
        np.sort(sort.sample(5001))[::-1],
        sort.sample(4),
    ],
    ids=["uniform", "all for one rank", "sorted", "reversed", "one a rank"],
)
def test_sort(keys):
    assert answer(sort, keys, 4).tolist() == sorted(keys)


def test_kmeans():
    pixels = np.vstack([np.uint8([[0] * 4, [255] * 4] * 2), kmeans.sample(3001)])
    palette = pixels[: kmeans.COLOURS].astype(float)
    for _ in range(4):
        nearest = np.array([((palette - pixel) ** 2).sum(axis=1).argmin() for pixel in pixels])
        for colour in set(nearest):
            palette[colour] = pixels[nearest == colour].mean(axis=0) // 1
    assert answer(kmeans, pixels, 2, rounds=4).tolist() == palette.tolist()


def test_kmeans_sends_its_pixels_once_and_then_takes_two_a_cycle():
    with dfe.Ring("emu", size=2) as ring:
        kmeans.in_network(ring, costs := Costs(), kmeans.sample(16000), rounds=5)
    assert costs.cycles < 8000 + 4 * 4000 + 5 * 500


@pytest.mark.parametrize("name", ["bcast", "scatter", "gather", "allgather", *REDUCTIONS])
def test_the_baselines_collectives_equal_numpy(name, rng):
    buffers = rng.integers(0, 99, (4, 16), np.int32)
    result = getattr(Network(4), name)(buffers[0] if name in ("bcast", "scatter") else buffers)
    assert_same(result.data, Call(name, list(buffers), "sum", 0, 0, None).expected())


def test_a_host_pays_for_a_message_at_each_end():
    x = np.arange(64, dtype=np.int32)
    ideal, paying = (Network(2, MessageCost(seconds)).send(x).cycles for seconds in (0, 10e-6))
    assert paying - ideal == pytest.approx(600, abs=16)


def test_a_rings_time_for_the_baseline_has_the_last_words_way_to_the_host():
    x = np.arange(2048, dtype=np.int32)
    with dfe.Ring("emu", size=2) as ring:
        assert 8 < delivered(lambda: ring.bcast(x)).cycles - ring.bcast(x).cycles < 24
