"""Both versions of each example give NumPy's answer, and so does the benchmarks' baseline."""

import numpy as np
import pytest

import dfe
from examples.in_network import fft, kmeans, sort
from examples.in_network.costs import Costs
from tests.bench.plain import Network


def answer(application, data, size):
    with dfe.Ring("emu", size=size) as ring:
        result = application.in_network(ring, Costs(), data)
        for network in (ring, Network(size)):
            np.testing.assert_array_equal(application.on_hosts(network, Costs(), data), result, strict=True)
    return result


@pytest.mark.parametrize(("size", "side"), [(4, 32), (3, 3)])
def test_fft(size, side):
    image = fft.sample(side)
    np.testing.assert_allclose(answer(fft, image, size).T, np.fft.fft2(image.astype(complex)), atol=1e-3)


@pytest.mark.parametrize(("size", "shift"), [(4, 0), (2, 9), (1, 0)])
def test_sort(size, shift):
    keys = sort.sample(1001) >> shift
    assert answer(sort, keys, size).tolist() == sorted(keys)


def test_kmeans():
    pixels = np.vstack([np.uint8([[0] * 4, [255] * 4] * 2), kmeans.sample(3001)])
    palette = pixels[: kmeans.COLOURS].astype(float)
    for _ in range(kmeans.ROUNDS):
        nearest = np.array([((palette - pixel) ** 2).sum(axis=1).argmin() for pixel in pixels])
        for colour in set(nearest):
            palette[colour] = pixels[nearest == colour].mean(axis=0) // 1
    assert answer(kmeans, pixels, 2).tolist() == palette.tolist()
