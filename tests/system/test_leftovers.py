"""The trial that tells whether a kernel's reset clears all that a run can see."""

import uuid
from pathlib import Path

import numpy as np
import pytest
from cachetools import LRUCache

from dfe import Kernel
from dfe.bitstream.kernel_netlist import tainted_kernel
from dfe.board.board import prepare_stream
from dfe.kernel import unseal
from dfe.runtime.experiments import stale_state
from dfe.runtime.experiments.stale_state import DEPENDS, UNTRIED, why_unrepeatable
from dfe.runtime.preparation import prepare_run
from dfe_emu.errors import EmulatorError
from dfe_emu.sandbox import Sandbox
from tests.support.wires import needs_sandbox

pytestmark = pytest.mark.slow

KERNELS = Path(__file__).with_name("kernels")
CANNOT_TELL = "a trial in the emulator cannot tell"


def subtle(top):
    return Kernel(KERNELS / "subtle_leftovers.sv", top=top)


def why(kernel, x=(1, 2, 3), **options):
    return why_unrepeatable(prepare_run(kernel, [list(x)], options, copy=False))


@pytest.fixture(autouse=True)
def _forget(monkeypatch):
    monkeypatch.setattr(stale_state, "_verdicts", LRUCache(16))


@pytest.mark.parametrize("top", ["total", "delay_ram"])
def test_plain_leftovers_are_found(top):
    assert why(Kernel(KERNELS / "leftovers.sv", top=top)) == DEPENDS


@pytest.mark.parametrize(
    "top",
    [
        *("sticky", "sticky_by_block", "sticky_port", "patched_table", "millionth", "on_request"),
        *("per_frame", "no_repeats", "escapes"),
        *("one_value", "one_carry", "long_pipeline", "stray_write", "stray_reset", "stray_clock"),
    ],
)
def test_leftovers_that_only_rare_data_would_leave_are_found(top):
    assert why(subtle(top), [7, 2, 3]) == DEPENDS


def test_each_set_of_scalars_has_its_own_verdict():
    kernel = subtle("by_mode")
    assert [bool(why(kernel, scalars={"mode": mode})) for mode in (1, 42)] == [False, True]


def test_variables_with_two_states_are_followed_too():
    kernel = subtle("two_states")
    reasons = [why(kernel, scalars={"mode": mode}) for mode in range(5)]
    assert reasons == ["", *[DEPENDS] * 4]


def test_leftovers_that_reach_only_the_cycles_a_count_of_pulses_or_an_address_are_found():
    kernel, buffers = subtle("symmetric"), {"window": np.uint32([1, 3, 3, 1])}
    reasons = [why(kernel, [1, 1], scalars={"mode": mode}, buffers=buffers) for mode in range(4)]
    assert reasons == ["", *[DEPENDS] * 3]


def test_a_flip_flop_that_is_only_set_and_cleared_is_followed():
    assert [why(subtle("set_and_clear"), [first, 0, 0, 4]) for first in (1, 2, 0)] == ["", "", DEPENDS]


def test_the_data_of_a_later_run_is_tried_too():
    kernel = subtle("by_word")
    assert why(kernel) == ""
    assert why(kernel, [1, 0xC0FFEE]) == DEPENDS


LONG = np.zeros(stale_state.MAX_WHOLE_BEATS + 1, np.uint32)


def why_of(top, x=None, **options):
    """Without `x`, of a stream."""
    kernel = subtle(top)
    return why_unrepeatable(
        prepare_stream(kernel, options) if x is None else prepare_run(kernel, [x], options, copy=False)
    )


def test_a_run_that_may_yet_read_what_was_left_is_tried_whole_or_not_trusted():
    assert why_of("by_word", LONG[:70_000]) == ""
    assert why_of("by_word", LONG) == why_of("by_word") == UNTRIED
    assert why_of("by_word", LONG, trust_reset=True) == why_of("by_word", trust_reset=True) == ""
    late = np.r_[LONG[:70_000], np.uint32(0xC0FFEE)]
    assert why_of("by_word", late, trust_reset=True) == DEPENDS


def test_a_long_run_is_trusted_once_its_own_data_has_overwritten_all_that_was_left():
    def starting_with(*words):
        return np.r_[np.uint32(words), LONG]

    assert why_of("by_command", starting_with(0xDECADE, 0xC0FFEE)) == ""
    assert why_of("by_command", starting_with(1, 2)) == why_of("by_command") == UNTRIED
    assert why_of("by_command", starting_with(0xC0FFEE, 0xDECADE)) == DEPENDS


def test_an_asynchronous_reset_does_not_hide_a_leftover_that_has_yet_to_come_out():
    assert why_of("kept_for_later", np.r_[np.uint32([0xC0FFEE, 0xDECADE]), LONG]) == UNTRIED


def test_a_kernel_whose_reset_overwrites_every_variable_is_trusted_with_any_data():
    assert why_of("tidy") == why_of("tidy", LONG) == ""


@pytest.mark.parametrize("top", ["no_reset", "compares"])
def test_a_long_run_through_a_pipeline_or_a_fifo_is_trusted(top):
    assert why_of(top, LONG) == ""


@pytest.mark.parametrize("top", ["tidy", "no_reset", "compares"])
def test_a_kernel_that_resets_what_it_uses_passes_in_silence(top, capfd):
    assert (why(subtle(top), range(20_000)), capfd.readouterr().err) == ("", "")


def test_a_library_kernel_is_not_tried_and_would_pass(monkeypatch):
    request = prepare_run("fir", [[1, 2, 3]], {}, copy=False)
    assert stale_state._try_own_data(stale_state._plain(request), is_known=True) == ""
    monkeypatch.delattr(stale_state, "_plain")
    assert why_unrepeatable(request) == ""


def test_a_kernel_that_outlasts_the_trial_is_not_trusted_unless_the_user_says_so():
    reason = why(subtle("slow"))
    assert reason.startswith(CANNOT_TELL)
    assert "more than 4,194,304 cycles" in reason
    assert why(subtle("slow"), trust_reset=True) == ""


def test_without_an_emulator_nothing_is_trusted(monkeypatch, tmp_path):
    def no_emulator(*_):
        raise EmulatorError("there is no Verilator")

    source = tmp_path / "never_cached.sv"
    source.write_text(f"{(KERNELS / 'subtle_leftovers.sv').read_text()}// {uuid.uuid4()}")
    monkeypatch.setattr("dfe_emu.toolchain.find", no_emulator)
    assert why(Kernel(source, top="no_reset")).startswith(CANNOT_TELL)


@needs_sandbox()
@pytest.mark.parametrize(("top", "reason"), [("tidy", ""), ("sticky", DEPENDS)])
def test_an_upload_is_tried_in_its_sandbox(top, reason):
    kernel = unseal(subtle(top).sealed, Sandbox())
    assert tainted_kernel(kernel).spec.sandbox
    assert why(kernel) == reason
