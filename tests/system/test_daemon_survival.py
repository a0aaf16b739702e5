"""Kills, power cuts, a full disk, failing boards, and old or foreign state."""

import os
import shutil
import signal
import sqlite3
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import pytest

import dfe
from dfe.service.server import database
from tests.support.daemon_crashes import rows, run_through_kills
from tests.support.daemons import DFE, Served, until
from tests.support.soak import faults, holdings, soak

pytestmark = pytest.mark.slow

X = np.random.default_rng(1).integers(-999, 999, 3_000_000, np.int32)
LONG = {"scalars": {"gain": 3}, "chunk": 50_000, "stall": 0.5}
CHUNKS = "SELECT number, began FROM chunks"
ONES = "module ones (input clk, ready, n, output valid, [31:0] data); assign {valid, data} = '1; endmodule"


def test_no_job_is_lost_doubled_or_wrong_through_kills(tmp_path):
    with Served(tmp_path) as served:
        faults, _ = run_through_kills(served, clients=8, jobs_each=40, kills=3)
    assert faults == {"wrong": 0, "lost": 0, "doubled": 0}


@pytest.mark.parametrize("ending", ["kill", "stop", "power cut"])
def test_finished_chunks_do_not_run_again_unless_they_are_torn(tmp_path, ending):
    with Served(tmp_path, "--boards", 1) as served:
        job = served.connect().submit("scale", X, deadline=1000, **LONG)
        until(lambda: job.progress > 0.1)
        served.request("PUT", "/v1/boards/0/drain")
        until(lambda: served.states() == ["drained"])
        before, arrived = dict(rows(served, CHUNKS)), job.arrived
        assert 1 < len(before) < 50
        if ending == "stop":
            served.process.terminate()
            served.process.wait(60)
        served.kill()
        if ending == "power cut":
            (file,) = served.state.glob("files/*.out")
            content = bytearray(file.read_bytes()[:-1])
            content[1000] ^= 1
            file.write_bytes(content)
            del before[0], before[max(before)]
        served.start()
        assert served.states() == ["drained"]
        assert (job.state, job.progress) == ("queued", len(before) / 60)
        served.request("DELETE", "/v1/boards/0/drain")
        until(lambda: job.progress > (len(before) + 2) / 60)
        assert before.items() <= dict(rows(served, CHUNKS)).items()
        assert np.array_equal(job.result().data, 3 * X)
        assert (job.met, job.arrived) == (True, pytest.approx(arrived, abs=1e-3))
        until(lambda: not list(served.state.glob("files/*.in")))
        served.restart()
        assert np.array_equal(served.connect().job(job.id).result().data, 3 * X)


def test_a_result_that_is_fetched_while_its_job_runs_is_whole_across_a_kill(tmp_path):
    with Served(tmp_path, "--boards", 2) as served, ThreadPoolExecutor(1) as pool:
        job = served.connect().submit("scale", X, overlap=7, **LONG)
        result = pool.submit(job.result, 300)
        until(lambda: job.progress > 0.3)
        early = served.request("GET", f"/v1/jobs/{job.id}/parts?skip=1")[1]
        served.restart()
        assert np.array_equal(result.result().data, 3 * X)
    assert len(early) > 0
    assert early == (3 * X[50_000:]).tobytes()[: len(early)]


def test_a_daemon_under_nohup_outlasts_its_terminal(tmp_path):
    with Served(tmp_path, "--boards", 1, wrapper=["nohup"]) as served:
        client = served.connect()
        served.process.send_signal(signal.SIGHUP)
        with pytest.raises(subprocess.TimeoutExpired):
            served.process.wait(2)
        assert client.submit("scale", [2], scalars={"gain": 2}).result().data.tolist() == [4]


def test_an_uploaded_kernel_a_cancellation_and_a_token_outlast_a_kill(tmp_path):
    source = shutil.copy(Path(__file__).parents[2] / "examples/running_max.v", tmp_path)
    with Served(tmp_path, "--boards", 1) as served:
        token = served.add_user("dsp", is_admin=True)
        served.request("PUT", "/v1/boards/0/drain")
        kept, dropped = (
            served.connect(token).submit(source, np.array([1, 3, 2], np.int16)) for _ in range(2)
        )
        dropped.cancel()
        Path(source).unlink()
        (orphan := served.state / "files/half-uploaded.in").touch()
        served.restart()
        served.request("DELETE", "/v1/boards/0/drain")
        assert kept.result().data.tolist() == [1, 3, 3]
        assert served.connect(token).job(dropped.id).state == "cancelled"
        assert not orphan.exists()


def test_a_job_that_the_new_pool_cannot_run_fails_with_the_cause(tmp_path):
    (lab := tmp_path / "lab.toml").write_text('[[board]]\naddress = "emu"\ntags = ["big"]')
    with Served(tmp_path, lab) as served:
        job = served.connect().submit("scale", [1], tags="big", at=1000, scalars={"gain": 1})
        lab.write_text('[[board]]\naddress = "emu"')
        served.restart()
        with pytest.raises(dfe.RunError, match=r"restarted.*no board has that tag"):
            job.result()


def test_results_expire_with_their_files_and_unfinished_jobs_never_do(tmp_path):
    with Served(tmp_path, "--keep", 2 / 86_400) as served:
        client = served.connect()
        later, job = (
            client.submit("scale", [1], at=1000, scalars={"gain": 1}),
            client.submit("scale", X[:100_000], scalars={"gain": 1}),
        )
        job.result()
        until(lambda: served.request("GET", f"/v1/jobs/{job.id}")[0] == 404)
        assert (list(served.state.glob("files/*")), later.state) == ([], "queued")


@contextmanager
def on_small_disk(tmp_path):
    """A daemon, and a path on its disk."""
    (state := tmp_path / "state").mkdir()
    mount = 'mount -t tmpfs -o size=128m none "$0" && exec "$@"'
    wrapper = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, state]
    if subprocess.run([*wrapper, "true"], capture_output=True).returncode and not os.environ.get("CI"):
        pytest.skip("needs a mount namespace of its own")
    with Served(tmp_path, "--boards", 1, wrapper=wrapper) as served:
        yield served, Path(f"/proc/{served.process.pid}/root{state}/ballast")


def test_a_full_disk_refuses_new_work_and_loses_none(tmp_path):
    with on_small_disk(tmp_path) as (served, ballast):
        client = served.connect()
        earlier = client.submit("scale", X[:100_000], scalars={"gain": 2})
        job = client.submit("scale", X, **LONG)
        until(lambda: job.progress > 0)
        with pytest.raises(OSError, match="No space"):
            ballast.write_bytes(bytes(128 << 20))
        for x in (X[:1], X):
            with pytest.raises(dfe.Error, match="disk is full"):
                client.submit("scale", x, scalars={"gain": 1})
        assert served.json("GET", "/v1/pool")["is_disk_full"]
        with pytest.raises(TimeoutError):
            job.result(timeout=3)
        assert np.array_equal(earlier.result().data, 2 * X[:100_000])
        ballast.unlink()
        assert np.array_equal(job.result().data, 3 * X)
        assert client.submit("scale", [2], scalars={"gain": 2}).result().data.tolist() == [4]


def test_a_board_that_stops_answering_is_taken_out_and_comes_back_by_itself(tmp_path):
    x, emulate = X[:3000], [*DFE, "emulate", "--target", "colorlight-5a-75b", "scale"]
    with subprocess.Popen(emulate, stdout=subprocess.PIPE, text=True) as board:
        try:
            address = board.stdout.readline().partition("&xvc")[0]
            (lab := tmp_path / "lab.toml").write_text(
                f'[[board]]\naddress = "{address}"\ntags = ["real", "any"]\n'
                '[[board]]\naddress = "emu"\ntags = "any"'
            )
            with Served(tmp_path, lab) as served:
                client = served.connect()
                client.submit("scale", x, tags="real", scalars={"gain": 1}).result()
                served.request("PUT", "/v1/boards/1/drain")
                board.send_signal(signal.SIGSTOP)
                moved, stays = (
                    client.submit("scale", x, scalars={"gain": 2}, tags=t) for t in ("any", "real")
                )
                until(lambda: served.states()[0] == "failed")
                served.request("DELETE", "/v1/boards/1/drain")
                assert np.array_equal(moved.result().data, 2 * x)
                assert (moved.boards, stays.finished) == ((1,), None)
                board.send_signal(signal.SIGCONT)
                assert np.array_equal(stays.result().data, 2 * x)
                assert stays.boards == (0,)
        finally:
            board.kill()


def test_an_older_schema_is_migrated_whole_or_not_at_all_and_a_newer_one_is_refused(tmp_path, monkeypatch):
    first = database.MIGRATIONS
    with closing(database.StateDatabase(tmp_path)) as old, old.writing() as sql:
        sql.execute("INSERT INTO users (name, is_admin, quota) VALUES ('dsp', 0, 2)")
    step = "ALTER TABLE users ADD COLUMN mail TEXT DEFAULT 'none'"
    monkeypatch.setattr(database, "MIGRATIONS", (*first, f"{step}; nonsense"))
    with pytest.raises(dfe.InputError, match="syntax error"):
        database.StateDatabase(tmp_path)
    monkeypatch.setattr(database, "MIGRATIONS", (*first, step))
    with closing(database.StateDatabase(tmp_path)) as new:
        assert new.rows("SELECT name, is_admin, quota, mail FROM users") == [("dsp", 0, 2, "none")]
    monkeypatch.setattr(database, "MIGRATIONS", first)
    with pytest.raises(dfe.InputError, match="Upgrade OpenDFE"):
        database.StateDatabase(tmp_path)


def test_what_cannot_be_served_is_explained(tmp_path):
    def refusal(*words):
        done = subprocess.run([*DFE, "serve", *map(str, words)], capture_output=True, text=True, timeout=60)
        assert done.returncode == 2
        return done.stderr

    (tmp_path / "lab.toml").write_text('[[board]]\naddress = "emu"\ntags = 5')
    (broken := tmp_path / "broken").mkdir()
    (broken / "state.sqlite").write_text("not a database, but long enough to be read as one" * 9)
    with Served(tmp_path) as served:
        assert "another daemon uses" in refusal("--state", served.state, "--port", 0)
        assert "another --port" in refusal("--state", tmp_path / "new", "--port", served.port)
    assert "tags must be a list of words" in refusal(
        tmp_path / "lab.toml", "--state", served.state, "--port", 0
    )
    assert "not a database" in refusal("--state", broken, "--port", 0)
    assert "--insecure" in refusal("--state", served.state, "--port", 0, "--host", "0.0.0.0")
    with pytest.raises(dfe.Error, match="does not answer"):
        served.connect()


def open_files(served):
    """Those of its jobs."""
    links = subprocess.run(["ls", "-l", f"/proc/{served.process.pid}/fd"], capture_output=True, text=True)
    return links.stdout.count(f"{served.state}/files/")


def test_forgetting_the_job_whose_output_has_filled_the_disk_makes_room(tmp_path):
    (source := tmp_path / "ones.v").write_text(ONES)
    with on_small_disk(tmp_path) as (served, ballast):
        job = served.connect().submit(
            source, count=15_000_000, chunk=100_000, scalars={"n": [0, 1] * 75}, stall=0.8
        )
        until(lambda: job.progress > 0.07)
        with pytest.raises(OSError, match="No space"):
            ballast.write_bytes(bytes(128 << 20))
        # The database's log takes the last of the room.
        until(lambda: served.request("POST", "/v1/tokens", {"user": "dsp"})[0] == 507)
        job.forget()
        until(lambda: served.request("GET", f"/v1/jobs/{job.id}")[0] == 404, 10)
        assert served.metric("dfe_disk_free_bytes") > 3e6


@pytest.mark.parametrize("chunk", [None, 50_000])
def test_a_job_that_has_ended_keeps_no_file_open(tmp_path, chunk):
    with Served(tmp_path, "--boards", 2) as served:
        job = served.connect().submit("loopback", X[:200_000], chunk=chunk)
        until(lambda: served.metric('dfe_jobs_ended_total{state="done"}'))
        until(lambda: open_files(served) == 0, 10)
        assert np.array_equal(job.result().data, X[:200_000])
        until(lambda: open_files(served) == 0, 10)


def test_queued_inputs_leave_descriptors_for_other_users(tmp_path):
    with Served(tmp_path, "--boards", 1, wrapper=["prlimit", "--nofile=128"]) as served:
        greedy, x = served.connect(served.add_user("greedy")), X[:20_000]
        jobs = [greedy.submit("loopback", x, at=1000) for _ in range(32)]
        served.restart()
        with pytest.raises(dfe.InputError, match="at most 32 a user"):
            greedy.submit("loopback", x, at=1000)
        assert np.array_equal(served.connect().submit("loopback", x).result().data, x)
        assert greedy.submit("loopback", [5]).result().data.tolist() == [5]
        jobs[0].cancel()
        assert np.array_equal(greedy.submit("loopback", x).result().data, x)


def test_a_strict_job_that_was_promised_is_not_refused_after_a_restart(tmp_path):
    with Served(tmp_path, "--boards", 1) as served:
        client, x = served.connect(), X[:1_000_000]
        client.submit("scale", X[:150_000], **LONG).result()
        job = client.submit("scale", x, deadline=600, strict=True, **LONG)
        assert job.promised
        served.kill()
        with closing(sqlite3.connect(served.state / "state.sqlite")) as sql, sql:
            sql.execute("UPDATE jobs SET status = json_set(status, '$.arrived', ?)", [time.time() - 600])
        served.start()
        assert np.array_equal(job.result().data, 3 * x)
        assert job.met is False


def test_a_short_soak_gives_exact_results_and_leaves_nothing_behind(tmp_path):
    with Served(tmp_path, "--boards", 3) as served:
        outcomes = soak(served, seed=1, steps=25, kill_every_s=1.5)
        assert (faults(outcomes), outcomes["exact"] > 40) == ({}, True)
        assert holdings(served)["processes"] <= 3
