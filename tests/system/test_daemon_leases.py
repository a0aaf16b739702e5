"""Leased boards, through the daemon's relay."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import dfe
from dfe.checking import conformance
from tests.support.daemons import DFE, Served, until
from tests.support.networks import ETHERNET

pytestmark = pytest.mark.slow

X = np.random.default_rng(1).integers(-999, 999, (3, 20_000), np.int32)
PROGRAM = """
import os, sys, dfe
with dfe.Ring(os.environ["DFE_BOARDS"].split()) as ring:
    print(ring.allreduce([[1, 2], [10, 20]]).data[0])
sys.exit(7)
"""
SLOW_TOOL = """#!/bin/sh
case "$*" in *" -- true") exit 0;; esac
echo 1 >> LOG; sleep 3; echo -1 >> LOG; echo "%Error: gave up" >&2; exit 1
"""


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with Served(tmp_path_factory.mktemp("daemon")) as daemon:
        yield daemon


def leased(served, boards=1, ttl=600, token=None):
    status = served.json("POST", "/v1/leases", {"boards": boards, "ttl": ttl}, token)
    status = until(
        lambda: (s := served.json("POST", f"/v1/leases/{status['id']}/renew", None, token))["boards"] and s
    )
    return status["id"], [f"dfe://127.0.0.1:{served.port}/{status['id']}/{n}" for n in status["boards"]]


def test_a_leased_ring_gives_a_local_rings_results_and_cycles_while_jobs_go_on(served):
    with served.connect() as client, client.lease(boards=3) as ring, dfe.Ring("emu", size=3) as local:
        job = client.submit("scale", X[0], scalars={"gain": 2})
        found, expected = ring.allreduce(X), local.allreduce(X)
        assert np.array_equal(found.data, [X.sum(axis=0)] * 3)
        assert found.cycles == expected.cycles
        assert np.array_equal(ring.split([1, 2])[1].pipeline(["loopback"] * 2, X[0]).data, X[0])
        assert np.array_equal(job.result().data, 2 * X[0])
        assert served.states().count("leased") == 3
        with pytest.raises(TimeoutError):
            client.lease(boards=2, timeout=0.1)
    assert "leased" not in served.states()
    assert served.json("GET", "/v1/leases") == []


def test_a_relayed_board_passes_the_conformance_suite(served):
    key, (address,) = leased(served)
    with dfe.Board(address) as board:
        board.load(*conformance.KERNELS)
        for trial in conformance.ALL:
            trial(board)
        served.json("DELETE", f"/v1/leases/{key}")
        with pytest.raises(dfe.Error, match="no lease"):
            board.run("loopback", [1])


def test_a_command_gets_its_boards_and_gives_its_status(served):
    done = served.command(
        "lease", "--boards", 2, "--", sys.executable, "-c", PROGRAM, token=served.add_user("dsp")
    )
    assert (done.returncode, done.stdout) == (7, "[11 22]\n"), done.stderr
    assert "cannot run nothing-such" in served.command("lease", "--", "nothing-such").stderr
    assert "leased" not in served.states()


def test_a_lease_lasts_while_its_holder_lives_and_no_longer(served):
    command = [*DFE, "lease", "--boards", "4", "--ttl", "2", "--", "cat"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=served.environment()) as holder:
        try:
            until(lambda: served.states() == ["leased"] * 4)
            job = served.connect().submit("scale", [2], scalars={"gain": 2})
            with pytest.raises(TimeoutError):
                job.result(timeout=4)
        finally:
            holder.kill()
    assert job.result().data.tolist() == [4]


def test_a_lease_is_its_users_alone_and_ends_even_when_a_board_waits_for_its_neighbour(served, monkeypatch):
    token = served.add_user("dsp")
    key, addresses = leased(served, 2, token=token)
    with pytest.raises(dfe.InputError, match="no lease"):
        dfe.Board(addresses[0])
    monkeypatch.setenv("DFE_TOKEN", token)
    ours = {address[-1] for address in addresses}
    with pytest.raises(dfe.InputError, match="not in that lease"):
        dfe.Board(addresses[0][:-1] + min(set("0123") - ours))
    with dfe.Ring(addresses) as ring:
        ring.barrier()
        west, east = (member.connection.transport for member in ring._chain.members)
        with west.cabling([west, east], ring._chain.link):
            west.send([], 10_000)
            served.json("DELETE", f"/v1/leases/{key}")
            with pytest.raises(dfe.Error):
                west.receive()
    until(lambda: served.states() == ["idle"] * 4)


def test_a_leases_builds_take_turns(tmp_path):
    (tool := tmp_path / "bwrap").write_text(SLOW_TOOL.replace("LOG", str(log := tmp_path / "tools")))
    tool.chmod(0o755)
    with Served(tmp_path, environment={"PATH": f"{tmp_path}:{os.environ['PATH']}"}) as served:
        key, (address,) = leased(served)
        seals = (dfe.Kernel("fir", parameters={"TAPS": 1, "COEFFS": [n]}).sealed for n in range(771, 775))
        names = [served.json("POST", "/v1/kernels", seal)["kernel"] for seal in seals]
        paths = [f"/v1/leases/{key}/boards/{address[-1]}/{verb}" for verb in ("build", "load") * 2]
        with ThreadPoolExecutor(4) as pool:
            answers = pool.map(
                lambda path, name: served.request("POST", path, {"kernels": [name]}), paths, names
            )
            assert all(b"gave up" in content for _, content in answers)
    assert max(np.loadtxt(log).cumsum()) == 2


def test_ethernet_boards_are_relayed_with_their_target_and_find_each_other(tmp_path):
    (lab := tmp_path / "lab.toml").write_text(f'[[board]]\naddress = "emu:{ETHERNET}"\n' * 2)
    with Served(tmp_path, lab) as served:
        _, addresses = leased(served, 2)
        with pytest.raises(dfe.InputError, match=f"is of target {ETHERNET}"):
            dfe.Board(addresses[0], "icebreaker")
        with dfe.Ring(addresses, collective="int") as ring:
            assert np.array_equal(ring.allreduce(X[:2, :500]).data[1], X[:2, :500].sum(axis=0))
