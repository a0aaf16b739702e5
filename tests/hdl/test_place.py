"""The shell stays small and fast, and a slot pays only for what its kernel has."""

import json
from typing import NamedTuple

import pytest

from dfe.image.image import TOP
from dfe.kernel import Kernel
from tests.hdl.place import place, yosys
from tests.support.images import small_image

pytestmark = pytest.mark.slow

# Mapping gates to LUTs takes most of the time, and changes neither count.
SYNTHESIS = "proc; check -assert; synth_ice40 -run :map_luts; tee -o result.json stat -json"


class Cost(NamedTuple):
    flip_flops: int
    block_rams: int


def cost(*kernels):
    report = json.loads(yosys(small_image(*kernels).files(), TOP, SYNTHESIS).read_text())
    cells = report["design"]["num_cells_by_type"]
    return Cost(sum(cells[kind] for kind in cells if kind.startswith("SB_DFF")), cells["SB_RAM40_4K"])


def loopback(width=32):
    return Kernel("loopback", parameters={"WIDTH": width})


def test_the_shell_fits_an_up5k():
    figures = place("up5k")
    assert figures.cells <= 2200
    assert figures.block_rams <= 11
    assert figures.mhz >= 24


def test_the_shell_reaches_60_mhz_on_an_ecp5():
    assert place("ecp5").mhz >= 60


def test_a_slot_pays_for_the_width_of_its_streams():
    """A window is counted in words, so beats narrower than a word save no RAM."""
    narrow, word, wide = (cost(loopback(width)) for width in (8, 32, 128))
    assert narrow.flip_flops < word.flip_flops < wide.flip_flops
    assert narrow.block_rams <= word.block_rams < wide.block_rams


def test_a_slot_pays_for_the_number_of_its_streams():
    one_input, two_inputs = cost(loopback()), cost("add")
    assert one_input.flip_flops < two_inputs.flip_flops
    assert one_input.block_rams < two_inputs.block_rams


def test_four_slots_synthesise_around_one_shell():
    one, four = cost(loopback()), cost(*[loopback()] * 4)
    assert four.block_rams == 4 * one.block_rams
    assert 3 * one.flip_flops < four.flip_flops < 4 * one.flip_flops
