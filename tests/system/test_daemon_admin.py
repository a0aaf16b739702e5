"""What an admin can find out and change, and what the commands say of jobs that wait."""

import contextlib
import csv
import json
import re
import signal
import sqlite3
from pathlib import Path

import numpy as np
import pytest

import dfe
from dfe.service.wire.errors import problem_of
from dfe.transport.relay import connection
from tests.support.daemons import Served, until

pytestmark = pytest.mark.slow

X = np.arange(40_000, dtype=np.int32)
SLOW = {"scalars": {"gain": 1}, "stall": 0.999}


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with Served(tmp_path_factory.mktemp("daemon"), "--boards", 2) as daemon:
        yield daemon


def said(served, *words, token=None):
    done = served.command(*words, token=token)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_class_comes_from_a_file_and_a_quota_changes_without_a_new_token(served, tmp_path):
    (roll := tmp_path / "class.csv").write_text("Spring term\n\nName;USER;Quota\nA;s001;2\nB;s002;\n")
    rows = list(csv.DictReader(said(served, "token", "add", "--from", roll, "--expires", 30).splitlines()))
    own = [served.json("GET", "/v1/users", token=row["token"]) for row in rows]
    assert [(user["name"], user["quota"], bool(user["expires"])) for (user,) in own] == [
        ("s001", 2, True),
        ("s002", 1, True),
    ]
    assert re.search(r"s002 +0 +0.0 +5.0 +1 ", said(served, "users", "s002", "--quota", 0, "--disk-quota", 5))
    assert served.json("GET", "/v1/pool", token=rows[1]["token"])["you"]["quota"] == 0
    assert "only an admin" in served.command("users", "s002", "--quota", 2, token=rows[1]["token"]).stderr

    roll.write_text("user\ns003\n=cmd()\n")
    assert "class.csv:3: '=cmd()' is no user's name" in served.command("token", "add", "--from", roll).stderr
    assert "s003" not in said(served, "users")


def test_nobody_acts_as_an_admin_by_mistake(served, tmp_path, monkeypatch):
    (roll := tmp_path / "class.csv").write_text("user,quota\ns009,1\nadmin,1\n")
    refused = served.command("token", "add", "--from", roll)
    assert ("lists admin, who is an admin" in refused.stderr, refused.stdout) == (True, "")
    roll.write_text("user,Quota (boards)\ns009,2\n")
    assert "call it quota" in served.command("token", "add", "--from", roll).stderr
    roll.write_text("user,quota\ns009,1\nTotal,1\n")
    assert "row of totals" in served.command("token", "add", "--from", roll).stderr
    monkeypatch.setenv("DFE_TOKEN", "")
    with pytest.raises(dfe.InputError, match="DFE_TOKEN is empty"):
        dfe.connect(served.url)


def test_a_job_on_several_boards_needs_the_quota_and_a_new_quota_frees_what_waits(served):
    client = served.connect(token := served.add_user("grower", quota=1))
    with pytest.raises(dfe.InputError, match="2 boards at once, and your quota is 1"):
        client.submit("loopback", X, chunk=1000, boards=2)
    keys = [served.json("POST", "/v1/leases", {"ttl": 600}, token)["id"] for _ in range(2)]
    until(lambda: sorted(served.states()) == ["idle", "leased"])
    said(served, "users", "grower", "--quota", 2)
    until(lambda: served.states() == ["leased"] * 2)
    said(served, "leases", "end", *keys)
    until(lambda: served.states() == ["idle"] * 2)


def test_a_jobs_history_outlasts_kills(tmp_path):
    with Served(tmp_path, "--boards", 1) as served:
        job = served.connect().submit("scale", np.tile(X, 50), chunk=1000, deadline=90_000, **SLOW)
        until(lambda: job.promised)
        served.json("PUT", "/v1/boards/0/drain")
        for saved in ("promise broken", "the daemon restarted"):
            with contextlib.closing(sqlite3.connect(served.state / "state.sqlite")) as database:
                until(lambda: saved in database.execute("SELECT status FROM jobs").fetchone()[0])  # noqa: B023
            served.restart()
        told = said(served, "job", job.id)
    assert re.search("loaded in.*promise broken: board 0 is drain.*restarted.*restarted", told, re.DOTALL)


def test_a_token_expires(served):
    token = served.add_user("guest", lifetime=1)
    until(lambda: served.request("GET", "/v1/pool", token=token)[0] == 401)
    assert json.loads(said(served, "users", "guest", "--json"))[0]["tokens"] == 0


def test_waiting_jobs_and_leases_say_behind_what_and_an_admin_ends_a_lease(served):
    key = served.json("POST", "/v1/leases", {"ttl": 600}, served.add_user("holder"))["id"]
    (free,) = {0, 1} - set(until(lambda: served.json("GET", "/v1/leases")[0]["boards"]))
    said(served, "drain", free)
    token = served.add_user("waiter")
    job = served.connect(token).submit("scale", [1], scalars={"gain": 3})
    second = served.json("POST", "/v1/leases", {"ttl": 600}, token)["id"]
    for listing in ("jobs", "leases"):
        told = said(served, listing, token=token)
        assert all(part in told for part in ("waits for a board", "1 is leased to holder", "1 is drained"))
    assert served.request("DELETE", f"/v1/leases/{key}", token=token)[0] == 404
    said(served, "leases", "end", second, key)
    assert job.result().data.tolist() == [3]
    said(served, "drain", free, "--undo")


def test_the_cause_of_a_refused_promise_outlasts_later_grants_and_a_cancellation_names_who(served):
    client = served.connect(served.add_user("hasty", quota=0))
    job = client.submit("scale", np.tile(X, 50), chunk=1000, deadline=9000, **SLOW)
    until(lambda: served.json("GET", f"/v1/jobs/{job.id}")["verdict"] and job.progress)
    assert re.search(r"9000 s, not promised +not promised.*quota", said(served, "jobs", "--search", "hasty"))
    said(served, "cancel", job.id)
    told = said(served, "job", job.id)
    assert re.search(r"goal: 9000 s\nverdict: not promised.*quota.*\nwhy: cancelled by admin", told)
    assert "loaded in" in told


def test_a_promise_that_a_drain_breaks_says_so(served):
    job = served.connect().submit("scale", np.tile(X, 50), chunk=1000, deadline=90_000, **SLOW)
    until(lambda: job.promised)
    said(served, "drain", 0)
    served.json("PUT", "/v1/boards/1/drain")
    verdict = until(lambda: (one := served.json("GET", f"/v1/jobs/{job.id}"))["promised"] or one)
    job.cancel()
    said(served, "drain", 0, 1, "--undo")
    assert re.search("promise broken.*board 1 is drain", verdict["verdict"])


def test_the_timeline_shows_what_ran_and_not_what_was_granted(served):
    # Each user's only long run is never dropped.
    clients = [served.connect(served.add_user(name)) for name in ("long", "longer")]
    long = [client.submit("scale", np.tile(X, 100), **SLOW) for client in clients]
    until(lambda: served.states() == ["working"] * 2)
    queued = served.connect().submit("loopback", X, chunk=1000)
    until(lambda: "1 is working for longer" in served.json("GET", f"/v1/jobs/{queued.id}")["reason"])
    spans = served.json("GET", "/v1/timeline?seconds=0")
    assert sorted(span["job"] for span in spans) == [job.id for job in long]
    for job in (queued, *long):
        job.cancel()


def test_a_failed_graph_has_done_nothing_and_has_each_tasks_error(served):
    graph, source = dfe.Graph(), Path(__file__).with_name("kernels") / "leftovers.sv"
    for name in ("one", "other"):
        first = graph.task(dfe.Kernel(source, top="total"), [1], count=2, name=name, device="board")
        graph.task("loopback", first)
    job = served.connect().submit(graph)
    until(lambda: job.state == "failed")
    told = said(served, "job", job.id)
    assert "failed, 0% done" in told
    listed = said(served, "jobs", "--search", f"#{job.id} ")
    assert all(re.search(f"{name}'? failed", text) for name in ("one", "other") for text in (told, listed))


def test_a_failed_job_has_its_cause_and_not_what_it_last_waited_for(served, tmp_path):
    source = Path(__file__).with_name("kernels") / "talker.sv"
    (tmp_path / "bad.sv").write_text(source.read_text().replace('$fatal(1, "too large")', '$c("nonsense;")'))
    job = served.connect().submit(tmp_path / "bad.sv", [1])
    until(lambda: job.state == "failed")
    listed = said(served, "jobs", "--search", f"#{job.id} ")
    assert re.search(r"failed .* - +Verilator cannot compile .*nonsense", listed)
    message = problem_of(dfe.KernelError("first" + "\nnoise" * 9000 + "\nthe cause")).message
    assert re.fullmatch(r"first.{4000,5100}left out.{4000,5100}the cause", message, re.DOTALL)


def test_a_job_that_is_late_or_is_yet_to_arrive_says_so(served):
    client = served.connect(token := served.add_user("tardy"))
    said(served, "drain", 0, 1)
    jobs = [
        client.submit("loopback", [1], **one) for one in ({"deadline": 0.001}, {"deadline": 1, "at": 9000})
    ]
    late, early = said(served, "jobs", token=token).splitlines()[1:]
    for job in jobs:
        job.cancel()
    said(served, "drain", 0, 1, "--undo")
    assert re.search("0.001 s, late .*2 are drained", late)
    assert re.search("1 s, not judged +it waits for the arrival time that it was submitted with", early)


def test_an_idle_board_shows_its_kernel_to_the_user_who_had_it(served):
    tokens = [served.add_user(name) for name in ("author", "reader")]
    kernel = dfe.Kernel(Path(__file__).with_name("kernels") / "leftovers.sv", top="total")
    (job := served.connect(tokens[0]).submit(kernel, [1])).result()
    held = [served.connect(token).boards[job.boards[0]].kernels for token in tokens]
    assert held == [["total"], ["(private)"]]


def test_a_cancellation_that_gets_no_answer_has_an_unknown_outcome(served, monkeypatch):
    job = served.connect().submit("loopback", [1], at=9000)
    with monkeypatch.context() as hasty:
        hasty.setattr(connection, "_ANSWER_S", 0.2)
        hasty.setattr(connection, "RETRY_S", 0)
        served.process.send_signal(signal.SIGSTOP)
        try:
            with pytest.raises(dfe.Error, match=f"job {job.id} may or may not have taken effect"):
                job.cancel()
        finally:
            served.process.send_signal(signal.SIGCONT)
    until(lambda: job.state == "cancelled")


def test_usage_outlasts_a_restart_and_forgetting_and_the_load_replays(tmp_path):
    with Served(tmp_path, "--boards", 2) as served:
        tokens = {name: served.add_user(name) for name in ("dsp", "007")}
        jobs = [
            served.connect(token).submit("scale", X, chunk=5000, deadline=9000, scalars={"gain": 1})
            for token in tokens.values()
        ]
        for job in jobs:
            job.result()
        until(lambda: served.states() == ["idle"] * 2)
        spans = [span for span in served.json("GET", "/v1/timeline?seconds=9000") if span["kind"] != "gap"]
        used = said(served, "usage", "--csv")
        rows = list(csv.reader(used.splitlines(), quoting=csv.QUOTE_NONNUMERIC))
        assert [row[:2] for row in rows] == [["period", "user"], ["all", "007"], ["all", "dsp"]]
        for _, user, seconds in rows[1:]:
            statuses = served.json("GET", "/v1/jobs", token=tokens[user])
            shown = sum(span["end"] - span["start"] for span in spans if span["user"] == user)
            assert 0 < seconds <= shown + 0.001
            assert [status["chunks"] for status in statuses] == [8]

        said(served, "jobs", "--trace", tmp_path / "trace")
        replay = dfe.replay(tmp_path / "trace/jobs.csv", boards=2)
        assert (replay.jobs, replay.deadlines_met) == (2, 2)

        jobs[0].forget()
        until(lambda: "forgotten" in (served.state / "events.log").read_text())
        served.restart()
        assert said(served, "usage", "--csv") == used
        assert [one["user"] for one in json.loads(said(served, "usage", "--json", token=tokens["dsp"]))] == [
            "dsp"
        ]
        assert json.loads(said(served, "usage", "--json", "--until", "2020-01-01")) == []
        assert {span["kind"] for span in served.json("GET", "/v1/timeline")} == {"gap"}
    log = served.state / "events.log"
    events = [json.loads(line) for line in log.read_text().splitlines()]
    own = [one["event"] for one in events if one.get("job") == jobs[0].id]
    assert own == ["job accepted", "job done", "job forgotten"]
    assert [one["event"] for one in events].count("daemon started") == 2
    assert not log.stat().st_mode & 0o077
    assert "dfe_" not in log.read_text()
