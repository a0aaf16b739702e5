"""A kernel that misbehaves fails its own run, says why, and leaves the board usable."""

import os
import signal

import numpy as np
import pytest

import dfe
from tests.system.conftest import KERNELS

HANG, FLOOD, FINISH, FATAL, OSCILLATE, SPIN, HOLE, DISPLAY, READ = range(1, 10)
X = np.arange(100, dtype=np.uint32)
FIREHOSE = dfe.Kernel(KERNELS / "unruly.sv", top="firehose")
MESSAGES = {
    HANG: r"(?s)hangs.*slot 0.*input s: 14 of 100 beats taken; the kernel is not ready.*unset: never_set = 0",
    FLOOD: r"(?s)without end.*count",
    FINISH: r"unruly called \$finish at .*unruly.sv:21$",
    FATAL: r"unruly called \$fatal.* at .*unruly.sv:22: thirteen is unlucky",
    OSCILLATE: "never settles.*combinational loop",
    SPIN: "never settles.*endless loop",
    HOLE: "hole in the tkeep of output m",
    READ: "cannot read.*absent.hex",
}


@pytest.mark.parametrize("fault", MESSAGES)
def test_a_fault_is_named_and_the_board_goes_on(board_with, unruly, fault):
    board = board_with(unruly)
    with pytest.raises(dfe.RunError, match=MESSAGES[fault]):
        board.run(unruly, X, scalars={"fault": fault})
    assert board.run(unruly, X).data.tolist() == X.tolist()


@pytest.mark.parametrize("fault", [HANG, FINISH, FATAL, OSCILLATE])
def test_a_neighbours_result_stays_right(board_with, unruly, fault):
    board = board_with(unruly, "loopback", FIREHOSE)
    x = np.arange(200_000, dtype=np.uint32)
    innocent, guilty = board.submit("loopback", x), board.submit(unruly, X, scalars={"fault": fault})
    np.testing.assert_array_equal(innocent.result().data, x)
    assert isinstance(guilty.exception(), dfe.RunError)


def test_an_output_without_ready_never_loses_a_beat(board_with, unruly):
    board = board_with(unruly, "loopback", FIREHOSE)
    x = np.arange(100_000, dtype=np.uint32)
    innocent = board.submit("loopback", x)
    result = board.run(FIREHOSE, count=100_000)
    np.testing.assert_array_equal(result.data.view(np.uint32)[:, 0], x)
    assert result.cycles == len(x)
    np.testing.assert_array_equal(innocent.result().data, x)


def test_display_reaches_standard_error(unruly, capsys):
    dfe.run(unruly, X, scalars={"fault": DISPLAY})
    assert tuple(capsys.readouterr()) == ("", "met 13\n")


def test_a_failed_run_leaves_its_output_file_as_it_was(unruly, tmp_path):
    path = tmp_path / "y.npy"
    path.write_text("precious")
    with pytest.raises(dfe.RunError):
        dfe.run(unruly, X, scalars={"fault": HANG}, output=path)
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("y.npy", "precious")]


@pytest.mark.parametrize("fault", [HANG, FATAL])
def test_a_failed_run_still_has_its_waveform(unruly, tmp_path, fault):
    with pytest.raises(dfe.RunError):
        dfe.run(unruly, X, scalars={"fault": fault}, wave=tmp_path / "run.vcd")
    assert f"b{12:032b} " in (tmp_path / "run.vcd").read_text()


def test_a_killed_emulator_is_the_boards_fault(board_with):
    board = board_with("loopback")
    os.kill(board._connection.transport.pid, signal.SIGKILL)
    with pytest.raises(dfe.BoardError, match="Killed"):
        board.run("loopback", X)
    assert board.run("loopback", X).cycles == 101


@pytest.mark.parametrize(
    ("inputs", "options", "message"),
    [
        ([], {}, r"has 1 input stream \(s_axis\) but was given 0"),
        ([X, X], {}, "but was given 2"),
        ([[1, 1 << 32]], {}, "4294967296"),
        ([X], {"scalars": {"gian": 1}}, "Did you mean 'gain'"),
        ([X], {"scalars": {"gain": 1 << 32}}, "does not fit its 32 bits"),
        ([X], {"scalars": {"gain": [1, 2]}}, "takes one number"),
        ([X], {"scalars": [3]}, "must map names"),
        ([X], {"parameters": {"WIDTH": 8}}, "unknown parameter"),
        ([X], {"stal": 0.1}, "Did you mean 'stall'"),
        ([X], {"gain": 3}, "pass scalars={'gain'"),
        ([X], {"stall": 1}, "below 1"),
        ([X], {"count": -1}, "count must be from 0"),
        ([X], {"count": 2.5}, "whole number"),
        ([X], {"count": {"m_axs": 2}}, "Did you mean 'm_axis'"),
        ([X], {"idle": 0}, "idle must be from 1"),
        ([X], {"timeout": float("nan")}, "above 0"),
        ([X], {"sof": True}, "tuser"),
        ([X], {"wave": "run.png"}, r"\.fst or \.vcd"),
        ([X], {"wave": "absent/run.fst"}, "cannot write"),
        ([X], {"board": "/dev/ttyUSB0"}, "like serial:///dev/ttyUSB0"),
        ([X], {"target": "emo"}, "Did you mean 'emu'"),
    ],
)
def test_bad_input_is_refused_with_its_cause(inputs, options, message):
    with pytest.raises(dfe.InputError, match=message):
        dfe.run("scale", *inputs, **{"scalars": {"gain": 1}} | options)
