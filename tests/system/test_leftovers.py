"""The trial that tells whether a kernel's reset clears all that a run can see."""

import uuid
from pathlib import Path

import numpy as np
import pytest
from cachetools import LRUCache

from dfe import Kernel
from dfe.board.board import prepare_stream
from dfe.kernel import unseal
from dfe.kernel.initial_state import survey
from dfe.runtime.experiments import stale_state
from dfe.runtime.experiments.stale_state import UNTRIED, why_unrepeatable
from dfe.runtime.preparation import prepare, prepare_run
from dfe_emu.errors import EmulatorError
from dfe_emu.sandbox import Sandbox
from tests.support.wires import needs_sandbox

KERNELS = Path(__file__).with_name("kernels")
CANNOT_TELL = "a trial in the emulator cannot tell"


def subtle(top):
    return Kernel(KERNELS / "subtle_leftovers.sv", top=top)


def why(kernel, x=(1, 2, 3), **options):
    return why_unrepeatable(prepare_run(kernel, [list(x)], options, copy=False))


@pytest.fixture(autouse=True)
def forget(monkeypatch):
    def forget():
        monkeypatch.setattr(stale_state, "_verdicts", LRUCache(16))

    forget()
    return forget


@pytest.mark.parametrize("top", ["total", "delay_ram"])
def test_plain_leftovers_are_found_with_or_without_inputs(top):
    kernel = Kernel(KERNELS / "leftovers.sv", top=top)
    assert why(kernel).startswith("its results change after")
    assert stale_state._try(prepare(kernel, {})).reason.startswith("its results change after")


@pytest.mark.parametrize(
    ("top", "reason"),
    [
        ("sticky", "that its reset leaves alone"),
        ("sticky_by_block", "that its reset leaves alone"),
        ("sticky_port", "that its reset leaves alone"),
        ("patched_table", "that its reset leaves alone"),
        ("millionth", "nothing clears its register beats"),
        ("on_request", "after the same run and a reset"),
        ("per_frame", "after a reset in mid-frame"),
        ("no_repeats", "after its first beat and a reset"),
        ("escapes", "that its reset leaves alone"),
    ],
)
def test_leftovers_that_random_data_does_not_provoke_are_found(top, reason):
    assert why(subtle(top), [7, 2, 3]).endswith(reason)


def test_each_set_of_scalars_has_its_own_verdict():
    kernel = subtle("by_mode")
    assert [bool(why(kernel, scalars={"mode": mode})) for mode in (1, 42)] == [False, True]


def test_variables_with_two_states_start_at_random_too():
    kernel = subtle("two_states")
    reasons = [why(kernel, scalars={"mode": mode})[-27:] for mode in range(6)]
    assert reasons == ["", *["that its reset leaves alone"] * 5]


def test_the_data_of_a_later_run_is_tried_too():
    kernel = subtle("by_word")
    assert why(kernel) == ""
    assert why(kernel, [1, 0xC0FFEE]).endswith("that its reset leaves alone")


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
    assert why_of("by_word", late, trust_reset=True).endswith("that its reset leaves alone")


def test_a_long_run_is_trusted_once_its_own_data_has_overwritten_all_that_was_left():
    def starting_with(*words):
        return np.r_[np.uint32(words), LONG]

    assert why_of("by_command", starting_with(0xDECADE, 0xC0FFEE)) == ""
    assert why_of("by_command", starting_with(1, 2)) == why_of("by_command") == UNTRIED
    assert why_of("by_command", starting_with(0xC0FFEE, 0xDECADE)).endswith("that its reset leaves alone")


def test_an_asynchronous_reset_does_not_hide_a_leftover_that_has_yet_to_come_out():
    assert why_of("kept_for_later", np.r_[np.uint32([0xC0FFEE, 0xDECADE]), LONG]) == UNTRIED


@pytest.mark.parametrize("top", ["tidy", "no_reset"])
def test_a_kernel_whose_reset_overwrites_every_variable_is_trusted_with_any_data(top):
    assert why_of(top) == why_of(top, LONG) == ""


@pytest.mark.parametrize("top", ["tidy", "no_reset"])
def test_a_kernel_that_resets_what_it_uses_passes_in_silence(top, capfd):
    assert (why(subtle(top), range(20_000)), capfd.readouterr().err) == ("", "")


def test_a_kernel_whose_time_grows_with_its_values_is_tried_on_small_ones():
    assert why(Kernel(KERNELS / "silent.sv", top="sum_regs"), [100_000]) == ""


def test_a_library_kernel_is_not_tried_and_would_pass(monkeypatch):
    request = prepare_run("fir", [[1, 2, 3]], {}, copy=False)
    assert stale_state._try(request).reason == ""
    monkeypatch.delattr(stale_state, "_cached")
    assert why_unrepeatable(request) == ""


@pytest.mark.parametrize(
    ("top", "cause"), [("picky", "stops the simulation"), ("slow", "more than 4,194,304 cycles")]
)
def test_a_kernel_that_fails_or_outlasts_the_trial_is_not_trusted(top, cause):
    reason = why(subtle(top))
    assert reason.startswith(CANNOT_TELL)
    assert cause in reason


def test_a_verdict_is_cached_but_the_lack_of_an_emulator_is_not(monkeypatch, tmp_path, forget):
    def no_emulator(*_):
        raise EmulatorError("there is no Verilator")

    source = tmp_path / "never_cached.sv"
    source.write_text(f"{(KERNELS / 'subtle_leftovers.sv').read_text()}// {uuid.uuid4()}")
    kernel = Kernel(source, top="no_reset")
    verdicts = []
    for has_emulator in (False, True, False):
        forget()
        with monkeypatch.context() as patch:
            if not has_emulator:
                patch.setattr("dfe_emu.toolchain.find", no_emulator)
            verdicts.append(why(kernel))
    assert verdicts[0].startswith(CANNOT_TELL)
    assert verdicts[1:] == ["", ""]


@needs_sandbox()
@pytest.mark.parametrize(("top", "reason"), [("tidy", ""), ("sticky", "its results depend on a register")])
def test_an_upload_is_parsed_only_in_its_sandbox(top, reason, monkeypatch):
    request = prepare(unseal(subtle(top).sealed, Sandbox()), {})
    survey.cache_clear()
    monkeypatch.delattr("dfe.kernel.initial_state.read_design")
    assert stale_state._try(request).reason[:32] == reason
