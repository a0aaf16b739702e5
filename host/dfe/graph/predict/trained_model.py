"""The trained models, read from plain data and evaluated with NumPy alone."""

import functools
import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from dfe.errors import InputError

VERSION = 1
"""Of the features' meanings and of the file."""
FILE = Path(__file__).with_name("trained_model.json")
_COUNTS = ("states", "control_bits", "input_count", "output_count", "cycle_count")
_FLAGS = ("pace_on_state", "pace_on_data", "pace_on_last", "valid_on_last")
_SIZES = (
    *("inputs", "outputs", "input_bytes", "output_bytes", "register_bits", "memory_bits"),
    *("adder_bits", "multiplier_bits", "divider_bits", "gate_bits", "comparator_bits"),
)
_FACTS = ("pace_is_steady", "valid_is_steady")
"""Each settles a rate, which then needs no model."""
KERNEL_FEATURES = (*_SIZES, *_FLAGS, *_COUNTS, *_FACTS)
_WORK = (
    *("vector_bytes", "vector_elements", "serial_elements", "heavy_elements"),
    *("products", "native_bytes", "python_steps"),
)
TWIN_FEATURES = ("calls", *_WORK, "widest_bytes")
"""`calls` counts the array operations of a run. The others are for one beat:

- `vector_bytes`, `vector_elements`: elementwise work.
- `serial_elements`: elements that are gathered, divided or accumulated.
- `heavy_elements`: elements that are sorted, or given to any other NumPy function.
- `products`: multiplications in convolutions.
- `native_bytes`: bytes given to other compiled code, such as zlib.
- `python_steps`: operations in a Python loop over elements.
- `widest_bytes`: bytes of the largest array, which tell when it outgrows the cache.
"""
_CACHE_BYTES = 32 << 20
"""A last-level cache."""
_LARGEST = 1e30

Features = Mapping[str, float]


@dataclass(frozen=True)
class BoostedTrees:
    """A linear model, and trees that correct it."""

    bias: float
    weights: Sequence[float]
    trees: Sequence[Any]
    """Each is a leaf's value, or `[input, threshold, tree if at most that, tree otherwise]`."""

    def __call__(self, inputs: Sequence[float]) -> float:
        total = self.bias + float(np.dot(self.weights, inputs))
        narrowed = np.array(inputs, np.float32).tolist()  # as scikit-learn's trees see them
        for node in self.trees:
            while isinstance(node, list):
                node = node[2] if narrowed[node[0]] <= node[1] else node[3]
            total += node
        return total


@dataclass(frozen=True)
class KernelRates:
    """What a kernel does for each beat of its longest input, or of its output if it has no input."""

    cycles_per_beat: float
    input_bytes: float
    output_bytes: float


@dataclass(frozen=True)
class TrainedModel:
    """The models of a kernel's rates and of a twin's time."""

    log_cycles: BoostedTrees
    log_outputs: BoostedTrees
    cpu_weights_s: Sequence[float]
    """For each of `cpu_terms`."""
    cycles_spread: float = 0.0
    cpu_spread: float = 0.0
    """Standard deviations of the natural log of the error, on families left out of training."""

    def rates(self, kernel: Features) -> KernelRates:
        """A kernel's predicted rates."""
        inputs = kernel_inputs(kernel)
        cycles = 1.0 if kernel["pace_is_steady"] else max(math.exp(self.log_cycles(inputs)), 1.0)
        is_one_for_one = kernel["valid_is_steady"] or not kernel["inputs"]
        outputs = 1.0 if is_one_for_one else min(math.exp(self.log_outputs(inputs)), cycles)
        return KernelRates(cycles, kernel["input_bytes"], outputs * kernel["output_bytes"])

    def cpu_s(self, twin: Features, beats: float) -> float:
        """A twin's predicted time for so many beats."""
        return float(np.dot(self.cpu_weights_s, cpu_terms(twin, beats)))


def kernel_inputs(kernel: Features) -> list[float]:
    """The model's inputs: logarithms of the features, and the rates that the counters suggest."""
    _check("kernel", kernel, KERNEL_FEATURES)
    logs = {name: math.log(max(kernel[name], 1)) for name in _COUNTS}
    waited = max(logs["cycle_count"], logs["output_count"]) - logs["input_count"]
    stepped = max(waited, logs["states"], logs["control_bits"])
    return [
        stepped * bool(kernel["pace_on_state"]) * (not kernel["pace_on_last"]),
        logs["output_count"] - logs["input_count"],
        *(float(bool(kernel[name])) for name in _FLAGS),
        *logs.values(),
        *(math.log1p(kernel[name]) for name in _SIZES),
    ]


def cpu_terms(twin: Features, beats: float) -> list[float]:
    """Amounts of work that each take their own time. The last is the bytes that miss the cache."""
    _check("twin", twin, TWIN_FEATURES)
    array_bytes = twin["widest_bytes"] * beats
    missed = twin["vector_bytes"] * beats * array_bytes / (array_bytes + _CACHE_BYTES)
    return [1 + twin["calls"], *(twin[name] * beats for name in _WORK), missed]


def parse(text: str) -> TrainedModel:
    """The model in a JSON text."""
    plain = json.loads(text)
    if (version := plain.pop("version", None)) != VERSION:
        raise InputError(f"the predictor's model is of version {version}, not {VERSION}. Run `make train`")
    return TrainedModel(
        BoostedTrees(**plain.pop("log_cycles")), BoostedTrees(**plain.pop("log_outputs")), **plain
    )


@functools.cache
def shipped() -> TrainedModel:
    """The model that comes with OpenDFE."""
    return parse(FILE.read_text())


def _check(kind: str, features: Features, names: Sequence[str]) -> None:
    """They may have come from a client."""
    for name in names:
        value = features.get(name)
        if not isinstance(value, int | float) or not 0 <= value <= _LARGEST:
            raise InputError(
                f"{kind} feature {name!r} must be a number from 0 to {_LARGEST:g}, not {value!r:.40}"
            )
