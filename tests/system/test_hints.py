"""What the commands say beside their data, where silence would mislead."""

import signal
import subprocess

import pytest

import dfe
from dfe.cli import app
from tests.support.daemons import DFE, Served
from tests.system.test_check import FAULTS, STAGE

pytestmark = pytest.mark.slow

MISSPELT = """module misspelt(input in_valid, output in_ready, input [7:0] in_data, output [7:0] sum);
  assign in_raedy = 1;
  assign sum = in_data;
endmodule
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "x.txt").write_text("1\n2\n3\n")
    return tmp_path


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with Served(tmp_path_factory.mktemp("daemon"), "--boards", 1) as served:
        yield served


def start(served, *words):
    line = [*DFE, *map(str, words)]
    return subprocess.Popen(line, stderr=subprocess.PIPE, text=True, env=served.environment())


def test_a_failed_run_shows_what_lint_finds(folder):
    (folder / "misspelt.v").write_text(MISSPELT)
    with pytest.raises(dfe.RunError, match=r"(?s)hangs.*\nlint: misspelt.v:1: .*'in_ready'.*misspelt name"):
        app(["run", "misspelt.v", "x.txt"], standalone_mode=False)


def test_a_run_explains_empty_data_and_names_its_files(folder, capsys):
    fault = f"fault={FAULTS.index('KEEPS_NOTHING') + 1}"
    app(["run", str(STAGE), "x.txt", "--set", fault, "-o", "y.npy"], standalone_mode=False)
    said = capsys.readouterr().err
    assert "m gave beats but no data, as m_tkeep was always 0" in said
    assert "y.m.npy, " in said
    assert "y.tap.npy\n" in said


def test_a_lease_says_that_it_waits(served):
    with served.connect() as client:
        with client.lease():
            process = start(served, "lease", "true")
            said = process.stderr.readline()
        with process:
            assert said.startswith("Waiting for a board")
    assert process.returncode == 0


def test_an_interrupted_wait_says_that_the_job_goes_on(served, folder):
    with start(served, "submit", "loopback", "x.txt", "--at", 3600, "--wait") as process:
        number = process.stderr.readline().split()[-1]
        process.send_signal(signal.SIGINT)
        assert f"Job {number} goes on: use `dfe wait {number}`" in process.stderr.read()
    assert process.returncode == 128 + signal.SIGINT
    with served.connect() as client:
        assert client.job(int(number)).cancel()


def test_the_tasks_of_a_graph_are_not_written_over_each_other(served, folder):
    graph = dfe.Graph()
    graph.task("loopback", graph.task("scale", [1], device="cpu", scalars={"gain": 1}), device="cpu")
    with served.connect() as client:
        number = client.submit(graph).id
    with pytest.raises(dfe.InputError, match="is a graph"):
        app(["wait", str(number), "-o", "y.npy", "--server", served.url], standalone_mode=False)
    assert not (folder / "y.npy").exists()


def test_a_submission_tells_of_a_goal_not_promised_and_a_scalar_not_set(served, folder, capsys):
    server = ["--server", served.url]
    # A job is judged only once its image is built.
    with served.connect() as client:
        client.submit("montecarlo", count=1, scalars={"seed": 1}).result()
    app(
        ["submit", "montecarlo", "--count", "3", "--deadline", "1e-6", "--wait", *server],
        standalone_mode=False,
    )
    said = capsys.readouterr().err
    assert "is accepted, but not promised" in said
    assert "not set, so 0: seed" in said

    app(["jobs", *server], standalone_mode=False)
    assert " \n" not in capsys.readouterr().out
