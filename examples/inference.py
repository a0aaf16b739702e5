"""An int8 network classifies scikit-learn's digits, as a job with a throughput goal. NumPy checks it."""

import sys
import timeit
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.datasets import load_digits
from sklearn.neural_network import MLPClassifier

import dfe

KERNEL = Path(__file__).with_name("digits.sv")
WHITE = 16
TRAINING_IMAGES = 1200
CHUNK = 1797
"""All of the images."""


class Network(NamedTuple):
    """The two layers' weights, and the shift between them."""

    hidden: NDArray[np.int8]
    scores: NDArray[np.int8]
    shift: int


def digits() -> tuple[NDArray[np.int8], NDArray[Any]]:
    """Images and labels. The corner pixel is always 0, so it is set to carry the hidden layer's biases."""
    images, labels = load_digits(return_X_y=True)
    images[:, 0] = WHITE
    return images.astype(np.int8), labels


def train(images: NDArray[np.int8], labels: NDArray[Any]) -> Network:
    """Fits floats, and rounds each layer to int8. The output layer loses its biases."""
    model = MLPClassifier((16,), solver="lbfgs", alpha=1, max_iter=2000, tol=1e-3, random_state=0)
    first, second = model.fit(images / WHITE, labels).coefs_
    first[0] += model.intercepts_[0]
    hidden, scores = (np.rint(127 * layer / abs(layer).max()).astype(np.int8) for layer in (first, second))
    return Network(hidden, scores, int((images.astype(int) @ hidden).max() // 128).bit_length())


def on_cpu(network: Network, images: NDArray[np.int8]) -> NDArray[Any]:
    """In float32, which holds these sums exactly, and which BLAS multiplies fastest."""
    sums = images.astype(np.float32) @ (network.hidden / np.float32(1 << network.shift))
    found: NDArray[Any] = (np.floor(sums).clip(0, 127) @ network.scores.astype(np.float32)).argmax(axis=1)
    return found


def on_boards(manager: dfe.Manager, network: Network, images: NDArray[np.int8], **options: Any) -> dfe.Job:
    """Each board is sent the weights once. With `count`, a real board need not wait for late beats."""
    weights = np.concatenate([network.hidden.ravel(), network.scores.ravel()])
    options |= {"chunk": CHUNK, "count": CHUNK, "scalars": {"shift": network.shift}}
    return manager.submit(KERNEL, dfe.Whole(weights), images, **options)


def main(address: str = "emu") -> None:
    """Prints the accuracy, and the rates of the boards and of one core."""
    images, labels = digits()
    network = train(images[:TRAINING_IMAGES], labels[:TRAINING_IMAGES])
    many = np.tile(images, (24, 1))
    with dfe.Manager([address] * 2) as manager:
        # The first job loads the boards, and shows the manager how fast the kernel is.
        on_boards(manager, network, many[: 2 * CHUNK], boards=2).result()
        job = on_boards(manager, network, many, throughput=1_200_000)
        result = job.result()
    found = result.data.ravel()
    assert np.array_equal(found, on_cpu(network, many))
    assert job.finished
    right = (found[: len(images)] == labels)[TRAINING_IMAGES:]
    cpu_s = min(timeit.repeat(lambda: on_cpu(network, images), number=1, repeat=50))
    print(f"{len(many):,} images, as NumPy classifies them; {right.mean():.1%} of the unseen ones are right")
    print(f"{result.cycles / len(many):.1f} cycles an image; promised: {job.promised}, met: {job.met}")
    print(f"{len(job.boards)} boards: {len(many) / (job.finished - job.arrived):,.0f} images a second")
    print(f"NumPy: {len(images) / cpu_s:,.0f} images a second")


if __name__ == "__main__":
    main(*sys.argv[1:])
