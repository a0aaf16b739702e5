"""Cycles and slots that the emulator skips change nothing."""

import pytest

import dfe
from dfe.board.direct_run import NO_SHORTCUTS
from dfe.image import Image, find_target, wiring
from dfe.image.direct_design import direct_design
from dfe.transport.emulated import design_of
from dfe_emu import toolchain
from dfe_emu.build import build
from tests.support.random_kernels import library_case, outcome, random_case

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::dfe.RunWarning")]


def timed_outcomes(cases, address):
    """Each alone, and then all side by side."""
    with dfe.Board(address) as board:
        board.load(*(case.kernel for case in cases))
        results = [board.run(case.kernel, *case.inputs, **case.options) for case in cases]
        futures = [board.submit(case.kernel, *case.inputs, **case.options) for case in cases]
        results += [future.result() for future in futures]
    return [(*outcome(result), result.pulses, result.seconds) for result in results]


@pytest.mark.parametrize(("address", "seeds"), [("emu:ulx3s-85f", [0, 5]), ("emu:icebreaker", [2])])
def test_a_uart_board_is_the_same_with_every_cycle_run(address, seeds, tmp_path, monkeypatch):
    cases = [random_case(seed, tmp_path) for seed in seeds]
    monkeypatch.delenv(NO_SHORTCUTS, raising=False)
    skipping = timed_outcomes(cases, address)
    monkeypatch.setenv(NO_SHORTCUTS, "1")
    assert timed_outcomes(cases, address) == skipping


def test_slots_are_the_same_with_no_clock_stopped(tmp_path, monkeypatch):
    cases = [library_case("sobel"), *(random_case(seed, tmp_path) for seed in (2, 4, 5))]
    gated, top = timed_outcomes(cases, "emu"), wiring.top
    monkeypatch.setattr(wiring, "top", lambda *given, **named: top(*given, **named | {"sleepers": ()}))
    monkeypatch.setattr("dfe.image.image.cached_digest", lambda _, compute: compute())
    # Not the time: how soon a kernel is seen to rest depends on the variables that Verilator gives it.
    assert [one[:-1] for one in timed_outcomes(cases, "emu")] == [one[:-1] for one in gated]


def test_this_verilator_leaves_the_shortcuts_on():
    """With a release that names things otherwise, models are right and several times slower."""
    if toolchain.find().release < (5, 52):
        pytest.skip("an older Verilator has no regions to call")
    kernel = dfe.Kernel("loopback")
    assert b"dfe: calls regions" in build(direct_design(kernel, find_target("emu"))).read_bytes()
    uart_model = build(design_of(Image(find_target("ulx3s-85f"), (kernel,))))
    assert b"dfe: skips idle cycles" in uart_model.read_bytes()
