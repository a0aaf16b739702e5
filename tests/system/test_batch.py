"""`dfe batch` and the examples, as processes."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.system.conftest import KERNELS

EXAMPLES = Path(__file__).parents[2] / "examples"
GOOD = '[[job]]\nkernel = "scale"\ninput = "x.txt"\noutput = "y.npy"\nscalars = { gain = 2 }\nchunk = 2\n'


def batch(*arguments, cwd=None):
    command = [sys.executable, "-P", "-m", "dfe.cli", "batch", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd)


@pytest.fixture
def jobs(tmp_path):
    (tmp_path / "x.txt").write_text("1\n13\n3\n")
    return tmp_path / "my jobs.toml"


@pytest.mark.parametrize("clock", ["virtual", "wall"])
def test_a_file_from_windows_runs_with_paths_from_its_folder(jobs, clock):
    jobs.write_text(GOOD + 'name = "[/bold] :smile:"\ndeadline = 600\n', "utf-8-sig", newline="\r\n")
    done = batch(jobs, "--boards", 2, "--clock", clock)
    assert done.returncode == 0, done.stderr
    assert np.load(jobs.with_name("y.npy")).tolist() == [2, 26, 6]
    _, row, note = done.stdout.splitlines()
    assert row.split()[:4] + row.split()[-1:] == ["[/bold]", ":smile:", "done", "0,1", "met"]
    assert "emulated" in note
    assert f"{clock} clock" in note


def test_a_failed_job_gives_status_1_and_the_others_end(jobs):
    bad = f"kernel = '{KERNELS}/unruly.sv'\ntop = 'unruly'\ninputs = ['x.txt']\nscalars.fault = 1"
    jobs.write_text(f"[[job]]\n{bad}\n{GOOD}")
    done = batch(jobs, "--json")
    assert done.returncode == 1
    assert [job["state"] for job in json.loads(done.stdout)["jobs"]] == ["failed", "done"]
    assert "job unruly failed: unruly hangs" in done.stderr


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ('input = "x.txt"\ndedline = 1', "[[job]] 2: unknown key 'dedline'. Did you mean 'deadline'?"),
        ('input = "x.txt"\nchunk = "4k"', "chunk must be a whole number, not '4k'"),
        ('input = "absent.npy"\nname = "late"', "[[job]] 2 (late): stream 's_axis': there is no file"),
        ('input = "x.txt"\ninputs = ["x.txt"]', "not both"),
        ('input = "x.txt"\noutput = "./y.npy"', "[[job]] 1 writes"),
        ('input = "x.txt"\n[[job]]\nkernel = "sobl"', "3: unknown kernel 'sobl'. Did you mean 'sobel'?"),
        ('input = "y.npy"', "jobs do not wait for each other"),
    ],
)
def test_a_mistake_in_any_job_runs_none(jobs, lines, message):
    jobs.write_text(f'{GOOD}[[job]]\nkernel = "scale"\nscalars.gain = 1\n{lines}')
    done = batch(jobs, "--clock", "wall")
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
    assert not jobs.with_name("y.npy").exists()


def test_a_policy_in_the_working_folder_runs_on_a_lab(jobs):
    jobs.write_text(GOOD)
    jobs.with_name("lab.toml").write_text('[[board]]\naddress = "emu"\n' * 3)
    jobs.with_name("mine.py").write_text(
        "import dfe\nclass Last:\n    def decide(self, snapshot, state):\n"
        "        return dfe.Decision([dfe.Move(2, 0, 'mine')]), None, None\n"
    )
    done = batch(jobs, "--boards", "lab.toml", "--policy", "mine:Last", "--json", cwd=jobs.parent)
    (job,) = json.loads(done.stdout)["jobs"]
    assert job["history"][0] == {"time": 0, "boards": [2], "reason": "mine"}


def test_the_example_jobs_run():
    report = json.loads(batch(EXAMPLES / "jobs.toml", "--boards", 2, "--json").stdout)
    assert [job["outputs"]["m_axis"]["shape"] for job in report["jobs"]] == [[24], [24], [40_000]]


def test_the_demo_keeps_a_promise_with_boards_that_it_gives_back(tmp_path):
    done = subprocess.run(
        [sys.executable, EXAMPLES / "demo.py"], capture_output=True, text=True, cwd=tmp_path
    )
    assert done.returncode == 0, done.stderr
    assert re.search(r"gave [\w ]+ to sobel.*promised: its.*fir +0,1,2,3 .*7 s: met", done.stdout, re.DOTALL)
    assert (tmp_path / "timeline.png").read_bytes().startswith(b"\x89PNG")
