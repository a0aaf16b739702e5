"""No user, and no client without a token, can take the whole of a daemon."""

import contextlib
import gc
import json
import select
import socket
import sys
import weakref
from pathlib import Path

import numpy as np
import pytest

import dfe
from dfe.service.server import kernels
from dfe.service.server.auth import MAX_REQUESTS_OF_A_USER
from dfe.service.server.connections import MAX_IDLE_CONNECTIONS
from dfe.service.server.daemon import Daemon, DaemonSettings
from dfe.service.wire.accounts import TokenOrder
from tests.support import daemons
from tests.support.crowded_lab import CrowdedLab
from tests.support.daemons import Served, until
from tests.support.soak import faults

pytestmark = pytest.mark.slow

MIB = 1 << 20


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with Served(tmp_path_factory.mktemp("daemon")) as daemon:
        yield daemon


@pytest.fixture
def connect():
    from dfe.cli.batch import allow_open_files

    def connect(served, sent=b""):
        line = stack.enter_context(socket.create_connection(("127.0.0.1", served.port), timeout=120))
        line.sendall(sent)
        return line

    allow_open_files()
    with contextlib.ExitStack() as stack:
        yield connect


def readable(lines):
    poll = select.poll()
    for line in lines:
        poll.register(line, select.POLLIN)
    return len(poll.poll(0))


def head(token, request, *more):
    return "\r\n".join([f"{request} HTTP/1.1", f"Authorization: Bearer {token}", *more, "\r\n"]).encode()


def test_silent_connections_give_way_to_users(served, connect):
    silent = [connect(served) for _ in range(4100)]
    assert served.connect().submit("scale", [1], scalars={"gain": 2}).result().data.tolist() == [2]
    until(lambda: readable(silent) >= len(silent) - MAX_IDLE_CONNECTIONS)


def test_a_connection_that_stalls_is_closed_wherever_it_does(tmp_path, connect, monkeypatch):
    quick = "import dfe.service.server.connections as c, dfe.cli; c.SILENCE_S = 1; dfe.cli.main()"
    monkeypatch.setattr(daemons, "DFE", [sys.executable, "-c", quick])
    with Served(tmp_path, "--boards", 1) as served:
        whole = head(served.token, "GET /v1/pool")
        torn_body = head(served.token, "POST /v1/jobs", "Content-Length: 9", "Connection: close") + b"{"
        lines = [connect(served, sent) for sent in (b"", whole[:9], whole + whole[:9], torn_body)]
        answers = [line.makefile("rb").read() for line in lines]
    assert [answer[9:12] for answer in answers] == [b"", b"", b"200", b"422"]


def test_one_users_open_requests_leave_room_for_others(served, connect):
    token = served.add_user("poller")
    job = served.connect(token).submit("scale", [1], at=9000, scalars={"gain": 1})
    polls = [connect(served, head(token, f"GET /v1/jobs/{job.id}?wait=60")) for _ in range(600)]
    until(lambda: readable(polls) == len(polls) - MAX_REQUESTS_OF_A_USER)
    assert [served.request("GET", "/v1/pool", token=one)[0] for one in (token, None)] == [429, 200]
    served.json("DELETE", f"/v1/jobs/{job.id}")


def test_a_users_leases_stay_within_their_quota_together(served):
    token = served.add_user("leaser", quota=1)
    with served.connect(token) as client:
        with pytest.raises(dfe.InputError, match="2 boards, and your quota is 1"):
            client.lease(boards=2)
        with client.lease():
            with pytest.raises(TimeoutError, match="other leases to end"):
                client.lease(timeout=0.2)
            second = served.json("POST", "/v1/leases", {"ttl": 600}, token)["id"]
            assert served.states().count("leased") == 1
        until(lambda: served.json("POST", f"/v1/leases/{second}/renew", None, token)["boards"])
        served.json("DELETE", f"/v1/leases/{second}")


def test_a_lease_ends_at_its_longest_time_though_it_is_renewed_and_an_admins_does_not(tmp_path):
    with Served(tmp_path, "--boards", 2, "--max-lease", 0.0003) as served:
        tokens = [served.add_user("student"), served.token]
        keys = [served.json("POST", "/v1/leases", {"ttl": 600}, token)["id"] for token in tokens]
        until(lambda: served.request("POST", f"/v1/leases/{keys[0]}/renew", None, tokens[0])[0] == 404)
        assert [lease["id"] for lease in served.json("GET", "/v1/leases")] == keys[1:]
    events = map(json.loads, (served.state / "events.log").read_text().splitlines())
    assert [one["cause"] for one in events if "cause" in one] == ["it reached its time limit"]


def disk_bytes(served, token):
    return served.json("GET", "/v1/users", token=token)[0]["disk_bytes"]


def test_a_disk_quota_refuses_what_is_known_not_to_fit_and_forgetting_makes_room(served):
    client = served.connect(token := served.add_user("saver", disk_quota=MIB))
    with pytest.raises(dfe.Error, match=r"this job takes \d.*disk quota of 1.0 MiB"):
        client.submit("montecarlo", count=MIB)
    with pytest.raises(dfe.Error, match=r"input takes 4.0 MiB"):
        client.submit("loopback", np.zeros(MIB, np.int32))
    first = client.submit("montecarlo", count=200_000, at=9000)
    with pytest.raises(dfe.Error, match="disk quota"):
        client.submit("montecarlo", count=200_000)
    first.forget()
    assert disk_bytes(served, token) == 0
    size = client.submit("loopback", np.zeros(100_000, np.int32)).result().data.nbytes
    until(lambda: size < disk_bytes(served, token) < 1.1 * size)


def test_an_output_that_outgrows_the_quota_fails_its_job_alone(served):
    client = served.connect(token := served.add_user("grower", disk_quota=MIB))
    job = client.submit("fir", np.ones(300_000, np.int16), chunk=20_000)
    with pytest.raises(dfe.Error, match=r"next output .* disk quota"):
        job.result()
    until(lambda: disk_bytes(served, token) < 10_000)
    assert client.submit("scale", [1], scalars={"gain": 2}).result().data.tolist() == [2]


def test_output_that_the_disk_cannot_hold_is_refused_for_an_admin_too(tmp_path, monkeypatch):
    small = (
        "import dfe.service.server.database as d, dfe.cli; "
        "d.StateDatabase.free_bytes = 200 << 20; dfe.cli.main()"
    )
    monkeypatch.setattr(daemons, "DFE", [sys.executable, "-c", small])
    with Served(tmp_path, "--boards", 1) as served:
        submit = served.connect().submit
        with pytest.raises(dfe.Error, match="has 400,000,000 bytes"):
            submit("montecarlo", count=100_000_000, at=9000)
        first = submit("montecarlo", count=25_000_000, at=9000)
        with pytest.raises(dfe.Error, match="has room for 42,"):
            submit("montecarlo", count=25_000_000, at=9000)
        first.cancel()
        assert submit("montecarlo", count=25_000_000, at=9000).state == "queued"


def test_the_kernels_that_stay_in_memory_are_bounded_by_their_bytes(tmp_path, monkeypatch):
    source = Path(__file__).with_name("kernels") / "leftovers.sv"
    seals = [dfe.Kernel(source, top=top).sealed for top in ("total", "delay_ram")]
    monkeypatch.setattr(kernels, "MAX_RECENT_BYTES", sum(map(len, seals)) - 1)
    monkeypatch.setattr(kernels, "_LEAST_COUNTED_BYTES", 1)
    with contextlib.closing(Daemon(1, "goal", tmp_path, None, DaemonSettings())) as daemon:
        user = daemon.users.of_token(daemon.users.add(TokenOrder(user="dsp", is_admin=True)))
        found = [weakref.ref(daemon.kernels.find(user, daemon.kernels.add(user, seal))) for seal in seals]
        gc.collect()
        assert [one() is not None for one in found] == [False, True]


def test_a_class_gets_its_results_beside_greedy_users_and_through_a_restart(tmp_path, connect):
    with Served(tmp_path, "--boards", 4) as served:
        lab = CrowdedLab(served, users=6, think_s=0.5)
        lab.run(seconds=6, restarts=1)
    assert lab.outcomes["exact"]
    assert not faults(lab.outcomes)
