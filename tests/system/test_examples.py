"""The risk and inference examples check themselves against NumPy. These check what else they claim."""

import numpy as np
import pytest

import dfe
from examples import inference, risk

pytestmark = pytest.mark.filterwarnings("error::dfe.RunWarning")


def test_the_book_is_priced_as_by_numpy_and_agrees_with_black_scholes():
    with dfe.Manager(2) as manager:
        sums = risk.on_boards(manager, 8, boards=2).result().data.reshape(8, -1)
    for seed, row in enumerate(sums):
        assert np.array_equal([row["payoffs"], row["squares"]], risk.reference(seed))
    assert len({row.tobytes() for row in sums}) == 8
    price, error = risk.prices(sums)
    assert (abs(price - risk.black_scholes()) < 3 * error).all()


def test_digits_are_classified_as_by_integer_arithmetic():
    images, labels = inference.digits()
    network = inference.train(images[:1200], labels[:1200])
    with dfe.Manager(1) as manager:
        found = inference.on_boards(manager, network, np.tile(images, (2, 1))).result().data.reshape(2, -1)
    hidden = (images.astype(int) @ network.hidden >> network.shift).clip(0, 127)
    expected = (hidden @ network.scores).argmax(axis=1)
    assert np.array_equal(found, [expected, expected])
    assert np.array_equal(inference.on_cpu(network, images), expected)
    assert (expected == labels)[1200:].mean() > 0.88
