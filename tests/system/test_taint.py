"""Taint tracking, against runs with every value of the unknown register."""

from pathlib import Path

import numpy as np

import dfe
from dfe.bitstream.kernel_netlist import TAINT_ARGUMENT, tainted_kernel
from dfe.runtime.experiments.runner import KernelExperiment, play_quietly
from dfe.runtime.preparation import prepare_run

KERNEL = dfe.Kernel(Path(__file__).with_name("kernels") / "unknown_operands.sv")
OPERATORS, LOADS = 18, 1 << 39


def test_every_bit_that_an_unknown_value_can_change_is_tainted_and_gates_are_exact():
    rng, count = np.random.default_rng(0), 300 * OPERATORS
    operators = np.arange(count) % OPERATORS
    masks = np.bitwise_and.reduce(rng.integers(0, 1 << 16, (3, count)))
    operands = rng.integers(0, 256, count) * 257 ^ (rng.random(count) < 0.7) * rng.integers(0, 256, count)
    words = np.uint64(operators << 32 | masks << 16 | operands)

    outputs = np.array([dfe.run(KERNEL, np.r_[np.uint64([LOADS + left]), words]).data for left in range(16)])
    varies = np.bitwise_or.reduce(outputs ^ outputs[0])

    request = prepare_run(tainted_kernel(KERNEL), [words], {}, copy=False)
    calm, tainted = (
        play_quietly(KernelExperiment("", request, arguments=arguments), lambda _: False)
        .outputs[0]
        .data[:, 0]
        for arguments in ((), (TAINT_ARGUMENT,))
    )
    taint = calm ^ tainted
    assert np.array_equal(calm, outputs[0])
    assert not (varies & ~taint).any()
    assert not taint[masks == 0].any()
    assert np.array_equal(taint[operators < 2], varies[operators < 2])
