"""A design that misses its target's clock is built for a lower one, and the host learns that rate."""

import re
from fractions import Fraction

import numpy as np
import pytest

import dfe
from dfe.bitstream import build, tools
from dfe.image import Image, find_target
from tests.support.random_kernels import outcome
from tests.support.wires import needs, virtual
from tests.system.conftest import KERNELS

pytestmark = pytest.mark.slow

ECP5 = "ulx3s-25f"
X = np.random.default_rng(1).integers(0, 1 << 16, 200, np.uint16)


@pytest.fixture(scope="module")
def image():
    return Image(find_target(ECP5), (dfe.Kernel(KERNELS / "unbuildable.sv", top="sluggish"),))


def unpacked(path, folder):
    (folder / "given.bit").write_bytes(path.read_bytes())
    assert not tools.find("ecpunpack").run(folder, "given.bit", "layout.txt")
    return (folder / "layout.txt").read_text()


def test_the_bitstreams_pll_makes_the_reported_rate_which_the_design_meets(image, tmp_path):
    built = build(image)
    report, layout = built.report, unpacked(built.bitstream.path, tmp_path)
    feedback, output = (int(re.search(rf"word: CLKO{pin}_DIV (\d+)", layout)[1], 2) + 1 for pin in "PS")
    assert 25 * feedback / output == pytest.approx(report.clock_mhz, abs=0.05)
    assert report.mhz - 7 < report.clock_mhz <= report.mhz < report.wanted_mhz == 60
    assert re.search(r"passes \w+, declared at .*unbuildable.sv:\d+", report.why_slower)


@needs("openFPGALoader", "openfpgaloader")
def test_a_slowed_board_gives_the_emulators_results_and_its_own_times(image):
    (kernel,) = image.kernels
    expected, clock_mhz = dfe.run(kernel, X, count=len(X)), build(image).report.clock_mhz
    with virtual(image, is_blank=True) as (board,):
        # The second host finds the image loaded, and has only the board to ask.
        for _ in range(2):
            with dfe.Board(board.address) as host:
                found = host.run(kernel, X, count=len(X))
            assert outcome(found) == outcome(expected)
            assert found.cycles / found._times.kernel_seconds == pytest.approx(clock_mhz * 1e6, abs=5e4)
        assert board.backend.clock_hz == pytest.approx(clock_mhz * 1e6, abs=5e4)


@pytest.mark.parametrize("target", [ECP5, "colorlight-i5"])
def test_each_slow_clock_suits_the_pll_and_the_uart_and_can_be_told_from_its_symbol(target):
    hardware = find_target(target).hardware
    clocks = hardware.slow_clocks(has_edges=False)
    assert len(clocks) >= 15
    for feedback, output, cycles in clocks:
        hz = Fraction(25_000_000 * feedback, output)
        assert 400 < 25 * feedback < 800
        assert output <= 128
        assert 12e6 <= hz < 60e6
        assert 4 <= cycles < hardware.symbol_cycles
        assert abs(hz / cycles / hardware.uart.baud - 1) <= 0.01
        assert hardware.clock_hz_at(cycles) == float(hz)
    assert hardware.clock_hz_at(0) == hardware.clock_hz_at(hardware.symbol_cycles) == 60e6
    assert hardware.clock_hz_at(3) is None


@pytest.mark.parametrize(
    ("keys", "min_mhz"),
    [
        ('pins = "ulx3s.lpf"', 12),
        ("min_clock_mhz = 40", 42),
        ("min_clock_mhz = 60", None),
        ('top = ["dfe_ecp5_clock.sv", "ulx3s.sv"]', None),
        ('top = ["dfe_ecp5_clock.sv", "ulx3s.sv"]\nmin_clock_mhz = 30', 30),
    ],
)
def test_a_target_says_how_low_its_clock_goes_and_another_top_does_not_inherit_that(tmp_path, keys, min_mhz):
    (tmp_path / "mine.toml").write_text(f'like = "{ECP5}"\n{keys}')
    clocks = find_target(tmp_path / "mine.toml").hardware.slow_clocks(has_edges=False)
    assert (round(clocks[-1].hz / 1e6) if clocks else None) == min_mhz
