"""Kernels in five authors' styles, as they were written, against NumPy."""

from pathlib import Path

import numpy as np
import pytest

import dfe
from tests.system.conftest import KERNELS

pytestmark = pytest.mark.slow

RLE = Path(__file__).parents[2] / "examples/rle.sv"
FNV_PRIME = (1 << 168) + 0x163
FNV_BASIS = 0xDD268DBCAAC550362D98C384C4E576CCC8B1536847B6BBB31023B4C8CAEE0535


def fnv(message):
    state = FNV_BASIS
    for byte in message.tolist():
        state = (state ^ byte) * FNV_PRIME % (1 << 256)
    return list(state.to_bytes(32, "little"))


def test_five_styles_give_numpys_answers_under_stalls(board_with, rng):
    names = ("clip.v", "axis_threshold.v", "fnv256.sv", "power.v")
    clip, threshold, fnv256, power = (dfe.Kernel(KERNELS / "authors" / name) for name in names)
    board = board_with(clip, threshold, fnv256, power)

    x = rng.integers(-99, 99, 500, np.int16)
    result = board.run(clip, x, scalars={"lo": -30, "hi": 40}, stall=0.3)
    np.testing.assert_array_equal(result.data, x.clip(-30, 40), strict=True)
    assert result.outputs["clipped"].tolist() == [(x != x.clip(-30, 40)).sum()]
    assert not result.warnings
    assert board.run(clip, x, scalars={"lo": -30}).warnings == ["not set, so 0: hi (--set NAME=V)"]

    x = np.append(rng.integers(0, 99, 500), 0).astype(np.uint16)
    result = board.run(threshold, x, scalars={"cfg_threshold": 50}, stall=0.3)
    np.testing.assert_array_equal(result.data, x[x >= 50], strict=True)
    assert result.scalars == {"status_dropped": (x < 50).sum()}
    assert result.warnings == ["m_axis stopped in mid-frame: its final beat came without m_axis_tlast"]

    messages = rng.integers(0, 256, (7, 20), np.uint8)
    assert board.run(fnv256, messages, stall=0.3).data.tolist() == list(map(fnv, messages))

    # Amaranth flattens a struct into one port.
    parts = rng.integers(-128, 128, (500, 2), np.int8)
    samples = parts.view([("re", "i1"), ("im", "i1")]).ravel()
    result = board.run(power, samples, dtype="uint16", stall=0.3)
    assert result.data.tolist() == (parts.astype(int) ** 2).sum(axis=1).tolist()
    assert not result.warnings
    assert "--dtype" in board.run(power, samples).warnings[0]

    runs = rng.integers(0, 9, (500, 2), np.uint8)
    assert board.run(RLE, runs, stall=0.3).data.tolist() == np.repeat(runs[:, 1], runs[:, 0]).tolist()
