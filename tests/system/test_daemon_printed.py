"""What a kernel prints on a daemon reaches its job's owner, and nobody else."""

from pathlib import Path

import numpy as np
import pytest

import dfe
from tests.support.daemons import Served, until
from tests.support.wires import needs_sandbox

pytestmark = [pytest.mark.slow, needs_sandbox()]

TALKER = Path(__file__).with_name("kernels") / "talker.sv"
UNRULY = "saw 254\n\\x1b[2J<b>5ec2e7</b>\\r\\xff\n"


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with Served(tmp_path_factory.mktemp("daemon"), "--boards", 1) as daemon:
        yield daemon


@pytest.fixture(scope="module")
def token(served):
    return served.add_user("student")


def saw(values):
    return "".join(f"saw {value}\n" for value in values)


def test_each_job_has_its_own_text_which_no_other_user_gets(served, token):
    other = served.add_user("other")
    jobs = [served.connect(who).submit(TALKER, x) for who, x in [(token, [1, 2]), (other, [3]), (token, [4])]]
    jobs.append(served.connect(token).submit("loopback", [5]))
    for job in jobs:
        job.result()
    assert [job.printed for job in jobs] == [saw([1, 2]), saw([3]), saw([4]), ""]
    assert served.request("GET", f"/v1/jobs/{jobs[0].id}", token=other)[0] == 404
    assert served.command("job", jobs[0].id).stdout.endswith("12 bytes, which only its owner can read\n")
    assert "saw" not in served.log.read_text() + (served.state / "events.log").read_text()


def test_the_commands_show_it_as_text_and_before_the_error(served, token, tmp_path):
    np.save(tmp_path / "x.npy", np.array([254, 255], np.uint8))
    done = served.command("submit", TALKER, tmp_path / "x.npy", "--wait", token=token)
    assert (done.returncode, f"{UNRULY}saw 255\n" in done.stderr) == (1, True)
    assert "too large" in done.stderr.splitlines()[-1]
    number = served.json("GET", "/v1/jobs", token=token)[0]["id"]
    assert f"bytes:\n{UNRULY}" in served.command("job", number, token=token).stdout
    assert served.command("wait", number, token=token).stderr.startswith(UNRULY)
    served.json("DELETE", f"/v1/jobs/{number}")


def test_a_long_text_keeps_its_start_and_end(served, token):
    x = np.arange(200_000) % 251
    (job := served.connect(token).submit(TALKER, x)).result()
    whole, half = saw(x), 32 << 10
    assert job.printed == f"{whole[:half]}\n[{len(whole) - 2 * half:,} bytes are left out]\n{whole[-half:]}"


def test_a_graph_has_the_text_of_its_tasks(served, token):
    graph = dfe.Graph()
    graph.task(TALKER, [8, 9], device="board")
    (job := served.connect(token).submit(graph)).result()
    assert job.printed == saw([8, 9])


def test_it_outlasts_a_kill_and_goes_with_its_job(served, token):
    def stored():
        return [path for path in served.state.glob("state.*") if b"<b>5ec2e7</b>\r" in path.read_bytes()]

    client = served.connect(token)
    (ended := client.submit(TALKER, [254])).result()
    running = client.submit(TALKER, np.r_[254, np.zeros(900_000, int)], chunk=100)
    until(lambda: running.progress)
    served.restart()
    running.cancel()
    served.restart()
    assert client.job(ended.id).printed == UNRULY
    assert client.job(running.id).printed.startswith(UNRULY + saw([0] * 99))
    assert stored()
    ended.forget()
    running.forget()
    assert not stored()
