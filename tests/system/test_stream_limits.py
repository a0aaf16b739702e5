"""The widest streams, and the most of them."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import dfe
from dfe.cli import app
from tests.support.daemons import Served

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::dfe.errors.RunWarning")]

CORES = Path(__file__).with_name("cores")
EIGHT = CORES / "eight_streams.sv"
INPUTS = [np.arange(300 + n, dtype=np.uint16) * (n + 1) for n in range(8)]


def wide(bits):
    return dfe.Kernel(CORES / "tagged_stage.sv", parameters={"WIDTH": bits})


def assert_crossed(result):
    for n in range(8):
        assert_array_equal(result.outputs[f"m_axis_{n}"], INPUTS[7 - n] + n)


@pytest.mark.parametrize(("address", "bits"), [("emu", 4096), ("emu", 1000), ("emu:ulx3s-85f", 2048)])
def test_wide_beats_keep_their_bytes(rng, address, bits):
    kernel, lanes = wide(bits), bits // 8
    with dfe.Board(address) as board:
        for length in (1, lanes - 3, 3 * lanes, 2 * lanes + 130):
            x = rng.integers(0, 256, (3, length), np.uint8)
            result = board.run(kernel, x, lanes=lanes, sidebands={"s_tdest": [1, 2, 3]})
            assert_array_equal(result.data, x, strict=True)
            assert result.sidebands["m_tdest"][:, -1].tolist() == [1, 2, 3]
            assert result.cycles == 3 * -(-length // lanes) + 1


def test_a_beat_longer_than_a_packet_of_the_target_is_refused():
    with dfe.Board("emu:ulx3s-85f") as board, pytest.raises(dfe.KernelError, match="ulx3s-85f holds 2,048"):
        board.run(wide(4096), np.zeros((1, 512), np.uint8))
    with pytest.raises(dfe.KernelError, match="the limit is 4096"):
        wide(4104)


@pytest.mark.parametrize("address", ["emu", "emu:ulx3s-85f"])
def test_eight_streams_go_each_way(address):
    with dfe.Board(address) as board:
        result = board.run(EIGHT, *INPUTS, sidebands={"s_axis_tuser_0": 1})
    assert_crossed(result)
    assert [name for name, values in result.sidebands.items() if values.any()] == ["m_axis_tuser_7"]
    assert result.cycles == 307


def test_each_of_sixteen_streams_has_stalls_of_its_own():
    result = dfe.run(EIGHT, *[np.zeros(4000, np.uint16)] * 8, stall=0.5)
    assert len({stats.blocked for stats in result.streams.values()}) >= 8
    assert all(3000 < stats.blocked < 5000 for stats in result.streams.values())


def test_a_daemon_takes_eight_streams(tmp_path):
    with Served(tmp_path, "--boards", 1) as served:
        assert_crossed(served.connect().submit(EIGHT, *INPUTS).result())


@pytest.mark.parametrize("words", [[EIGHT], [CORES / "tagged_stage.sv", "--param", "WIDTH=1536"]])
def test_they_pass_a_check(words, tmp_path):
    assert app.main(["check", *map(str, words), "--waves", str(tmp_path)], standalone_mode=False) == 0
