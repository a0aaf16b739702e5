"""`dfe probe`, as a user runs it."""

import os
import pty
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from dfe_emu import probe

FAULTY = Path(__file__).with_name("faulty")
COMMAND = [sys.executable, "-m", "dfe.cli", "probe", FAULTY / "odd.sv", "--param", "STEPS=1,5"]


def run_script(script, command=COMMAND, **options):
    return subprocess.run(command, input=script, capture_output=True, text=True, check=False, **options)


def test_ports_of_any_width_sign_and_name_can_be_poked_and_read():
    done = run_script(
        "io.in_data = 2**99 + 3; io.in_valid = 1; step()\n"
        "io['a.b'] = 100\n"
        "print(io.out_data, io.delete)\n"
        "io['a.b'] = -7\n"
        "print(io['a.b'], io.delete, io.word)\n"
    )
    assert done.returncode == 0, done.stderr
    assert list(map(int, done.stdout.split())) == [2**99 + 3 + 16 * 5, -100_000, -7, 7000, 0x2A]
    assert "reset, active low" in done.stderr
    assert "step(n=1)" in done.stderr


def test_parameters_apply_and_reset_starts_afresh():
    done = run_script("a = io.out_data; step(10); print(io.out_data - a); reset(); print(io.out_data - a)")
    assert done.stdout.split() == ["50", "0"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("io.stop = 4", "4 does not fit its 2 bits"),
        ("io.stop = 0.5", "takes an integer"),
        ("io.word = 1", "is an output"),
        ("io.in_dat = 1", "Did you mean 'in_data'?"),
        ("assert io.word == 0", "AssertionError"),
        ("io.stop = 1; step(5)", "called $finish at"),
    ],
)
def test_a_script_that_raises_fails_with_its_line_and_no_traceback(line, message):
    done = run_script(f"step()\n{line}\nprint('went on')")
    assert (done.returncode, done.stdout) == (1, "")
    assert "dfe: line 2: " in done.stderr
    assert message in done.stderr
    assert "Traceback" not in done.stderr


def test_the_prompt_outlives_finish_fatal_and_a_loop():
    lines = ["io.stop = 1", "step()", "step()", "io.stop = 2", "step()", "io.stop = 3", "io.stop = 0"]
    typed = "\n".join([*lines, "print(io.word * 1001)", "exit()\n"])
    ours, theirs = pty.openpty()
    try:
        os.write(ours, typed.encode())
        done = subprocess.run(COMMAND, stdin=theirs, capture_output=True, text=True, check=False)
    finally:
        os.close(ours)
        os.close(theirs)
    assert done.returncode == 0
    assert done.stderr.count("called $finish") == 2
    assert "told to" in done.stderr
    assert "combinational loop" in done.stderr
    assert "Traceback" not in done.stderr
    assert "42042" in done.stdout


def test_a_folder_with_spaces_builds_and_writes_a_waveform(tmp_path):
    folder = tmp_path / "my kernel"
    folder.mkdir()
    for path in FAULTY.glob("odd.*"):
        shutil.copy(path, folder)
    script = "wave('my wave.vcd'); step(3); print(io.word)"
    done = run_script(script, [*COMMAND[:4], folder], cwd=tmp_path)
    assert done.stdout == "42\n", done.stderr
    assert " spin " in (tmp_path / "my wave.vcd").read_text()


def test_models_of_one_text_keep_their_own_state():
    files = {
        "c.v": "module c(input clk, output reg [7:0] n = 0); always @(posedge clk) n <= n + 1; endmodule"
    }
    first, second = probe.load(files, "c"), probe.load(files, "c")
    for _ in range(3):
        first.clock.tick()
    assert (first.io.n, second.io.n) == (3, 0)
