"""Boards have names, and a daemon reads its lab.toml again without a restart."""

import json
import signal

import numpy as np
import pytest

import dfe
from tests.support.daemons import Served, until
from tests.support.wires import QUICK, image_of, virtual

pytestmark = pytest.mark.slow

X = np.arange(60_000, dtype=np.int32)
SLOW = {"scalars": {"gain": 3}, "stall": 0.9, "chunk": 500}


def write(folder, *names, **keys):
    """`keys` has more of a board's keys, by its name."""
    tables = ({"address": "emu", "name": name} | keys.get(name, {}) for name in names)
    lines = (line for one in tables for line in ("[[board]]", *(f"{k} = {json.dumps(one[k])}" for k in one)))
    (folder / "lab.toml").write_text("\n".join(lines))
    return folder / "lab.toml"


def pool(served):
    return [(one["id"], one["name"], one["state"]) for one in served.json("GET", "/v1/pool")["boards"]]


def reconfigure(served):
    return [(one["name"], one["change"]) for one in served.json("POST", "/v1/pool/reconfigure")]


def events(served):
    return [json.loads(line) for line in (served.state / "events.log").read_text().splitlines()]


def test_a_name_stands_for_its_board_and_its_drain_follows_it(tmp_path):
    with Served(tmp_path, write(tmp_path, "ada", "bob", "eve", eve={"east": "bob"})) as served:
        assert "Did you mean 'bob'" in served.command("drain", "ada", "bobb").stderr
        assert served.command("drain", "ada", 2).returncode == 0
        job = served.connect().submit("scale", [1], scalars={"gain": 2})
        assert "on boards [bob]" in served.command("wait", job.id).stderr
        assert "bob     loaded in" in served.command("job", job.id).stdout
        with served.connect().lease():
            assert " bob " in served.command("leases").stdout
            assert "1 bob  emu     leased" in served.command("boards").stdout
        until(lambda: any(one.get("names") == ["bob"] for one in events(served)))
        assert [one["name"] for one in events(served) if one["event"] == "board drained"] == ["ada", "eve"]
        write(tmp_path, "bob", "new", "ada")
        served.restart()
        assert pool(served) == [(0, "bob", "idle"), (1, "new", "idle"), (2, "ada", "drained")]
        assert served.json("GET", f"/v1/jobs/{job.id}")["board_names"] == {"0": "bob"}


def test_a_resumed_job_names_the_boards_that_ran_it_before_the_pool_changed(tmp_path):
    with Served(tmp_path, write(tmp_path, "ada", "bob")) as served:
        job = served.connect().submit("scale", np.tile(X, 10), **SLOW)
        until(lambda: job.boards == (0, 1))
        for name in ("ada", "bob"):
            served.json("PUT", f"/v1/boards/{name}/drain")
        until(lambda: job.state == "queued")
        write(tmp_path, "bob", "new")
        served.restart()
        until(lambda: job.boards == (-1, 0, 1))
        assert served.json("GET", f"/v1/jobs/{job.id}")["board_names"] == {
            "-1": "ada",
            "0": "bob",
            "1": "new",
        }
        job.cancel()


def test_boards_come_change_and_go_under_running_jobs_and_a_lease(tmp_path):
    with Served(tmp_path, write(tmp_path, "ada", "bob", ada={"tags": ["old"]})) as served:
        client = served.connect()
        ring = client.lease(tags="old")
        jobs = [client.submit("scale", X, **SLOW), client.submit("scale", X, deadline=9000, **SLOW)]
        until(lambda: jobs[1].progress)
        write(tmp_path, "eve", "bob", eve={"tags": ["new"], "clock_mhz": 30}, bob={"clock_mhz": 45})
        assert reconfigure(served) == [("ada", "removed"), ("bob", "changed"), ("eve", "added")]
        assert pool(served)[0] == (0, "ada", "leaving")
        assert ring.pipeline(["loopback"], [7]).data.tolist() == [7]
        ring.close()
        assert client.submit("loopback", [5], tags="new").result().data.tolist() == [5]
        assert all(np.array_equal(job.result().data, 3 * X) for job in jobs)
        until(lambda: pool(served) == [(1, "bob", "idle"), (2, "eve", "idle")])
        with client.lease(boards=2) as ring:
            assert served.json("GET", "/v1/leases")[0]["boards"] == [2, 1]
            assert ring.pipeline(["loopback"] * 2, [4]).data.tolist() == [4]
        with pytest.raises(dfe.InputError, match="no board has that tag"):
            client.submit("loopback", [5], tags="old")

        write(tmp_path, "ada", ada={"tags": ["old"]})
        served.process.send_signal(signal.SIGHUP)
        until(lambda: pool(served) == [(0, "ada", "idle")])
        assert client.submit("loopback", [6], tags="old").result().data.tolist() == [6]
    own = [one["event"] for one in events(served) if one.get("name") == "ada"]
    assert own == ["board told to leave", "board removed", "board added"]


def test_a_promise_outlasts_a_new_board_and_the_default_quota_follows_the_pool(tmp_path):
    with Served(tmp_path, write(tmp_path, "ada")) as served:
        job = served.connect(token := served.add_user("dsp")).submit("scale", X, deadline=9000, **SLOW)
        until(lambda: job.promised)
        write(tmp_path, "ada", "bob", "eve", "joe", ada={"tags": ["more"]})
        told = served.command("reconfigure").stdout.splitlines()
        assert told == ["board ada: changed", *(f"board {name}: added" for name in ("bob", "eve", "joe"))]
        assert np.array_equal(job.result().data, 3 * X)
        assert not [change for change in job.history if "broken" in change.reason]
        assert served.json("GET", "/v1/pool", token=token)["you"]["quota"] == 2
        assert served.request("POST", "/v1/pool/reconfigure", token=token)[0] == 403


def test_a_file_that_is_bad_or_would_strand_work_changes_nothing(tmp_path):
    with Served(tmp_path, lab := write(tmp_path, "ada", "bob", ada={"tags": ["big"]})) as served:
        job = served.connect().submit("loopback", [1], tags="big", at=9000)
        before = served.json("GET", "/v1/pool")["boards"]
        for spoil, cause in [
            (lambda: lab.write_text("[[board]\n"), "lab.toml"),
            (lambda: lab.write_text(""), "[[board]]"),
            (lab.unlink, "lab.toml"),
            (lambda: write(tmp_path, "ada", "ada"), "an earlier board has the name 'ada'"),
            (lambda: write(tmp_path, "7"), "a letter and"),
            (lambda: write(tmp_path, "ada", "eve"), f"no boards would be left that suit job {job.id}"),
        ]:
            spoil()
            status, content = served.request("POST", "/v1/pool/reconfigure")
            assert (status, cause in json.loads(content)["message"]) == (422, True), content
            assert served.json("GET", "/v1/pool")["boards"] == before
        served.process.send_signal(signal.SIGHUP)
        until(lambda: "the pool stays as it was" in served.log.read_text())
        job.cancel()
        assert reconfigure(served) == [("ada", "changed"), ("bob", "removed"), ("eve", "added")]
        assert reconfigure(served) == []


def test_a_real_board_that_is_removed_is_let_go(tmp_path, usb):
    with virtual(image_of(QUICK, "loopback")) as (board,):
        real = {"address": board.address, "tags": ["real"]}
        with Served(tmp_path, write(tmp_path, "ada", "ice", ice=real)) as served:
            with served.connect().lease(tags="real") as ring:
                write(tmp_path, "ada")
                assert ring.board(0).run("loopback", [1]).data.tolist() == [1]
                reconfigure(served)
            until(lambda: len(pool(served)) == 1)
            assert dfe.run("loopback", [2], board=board.address).data.tolist() == [2]
