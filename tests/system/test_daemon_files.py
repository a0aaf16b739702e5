"""What the daemon keeps of uploads, who can read it, when it goes, and what a fault of the cache does."""

import contextlib
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import dfe
from dfe.service.server import database
from dfe_emu import cache
from tests.support.daemons import Served, is_alive, until
from tests.system.conftest import share_tools

pytestmark = pytest.mark.slow

WORD = b"5ec2e75ec2e7"
ROM = f"""
module rom_{WORD.decode()} (input clk, in_valid, [7:0] in_data, output out_valid, [7:0] out_data);
  reg [47:0] rom[1];
  initial $readmemh("rom.hex", rom);
  assign out_valid = in_valid, out_data = in_data ^ rom[0][7:0];
endmodule
"""
SMALL, LARGE = (np.frombuffer(WORD * count, np.uint8) for count in (3, 9000))


@pytest.fixture
def rom(tmp_path):
    (folder := tmp_path / "source").mkdir()
    (folder / "rom.sv").write_text(ROM)
    (folder / "rom.hex").write_bytes(WORD)
    return dfe.Kernel(folder / "rom.sv")


def serving(tmp_path, root, *arguments, boards=1):
    return Served(tmp_path, "--boards", boards, *arguments, environment={"DFE_CACHE": str(root.parent)})


def files_in(*folders):
    return [
        Path(parent, name) for folder in folders for parent, _, names in os.walk(folder) for name in names
    ]


def traces(served, root):
    found = list(root.glob("private/*/*"))
    for path in files_in(served.state, root):
        with contextlib.suppress(FileNotFoundError):
            found += [path] * (WORD in path.read_bytes())
    return found


def is_right(job, x):
    return np.array_equal(job.result(200).data, x ^ 0xE7)


def test_uploads_are_for_the_daemons_account_alone_and_go_with_their_last_job(tmp_path, own_cache, rom):
    with serving(tmp_path, own_cache) as served:
        client = served.connect()
        small, large, waiting = (
            client.submit(rom, x, at=at) for x, at in [(SMALL, 0), (LARGE, 0), (LARGE, 1e5)]
        )
        assert is_right(small, SMALL)
        assert is_right(large, LARGE)
        assert not list(own_cache.glob("m*/*"))
        kept = [served.state, *own_cache.glob("private/*"), *files_in(served.state, own_cache / "private")]
        assert {"model", "memory"} <= {path.name for path in kept}
        assert not [path for path in kept if path.stat().st_mode & 0o077 and path.suffix != ".lock"]
        small.forget(), waiting.forget()
        assert list(own_cache.glob("private/*/*/models/*/model"))
        large.forget()
        assert traces(served, own_cache) == []
        again = client.submit(rom, SMALL)
        assert is_right(again, SMALL)
        again.forget(keep_kernel=True)
        assert list(own_cache.glob("private/*/*/memories/*/memory"))


def test_uploads_expire_but_not_while_a_lease_has_them(tmp_path, own_cache, rom):
    with serving(tmp_path, own_cache, "--keep", 2 / 86_400, boards=2) as served:
        client = served.connect()
        with client.lease() as ring:
            assert np.array_equal(ring.pipeline([rom], SMALL).data, SMALL ^ 0xE7)
            job = client.submit(rom, SMALL)
            until(lambda: served.request("GET", f"/v1/jobs/{job.id}")[0] == 404)
            assert list(own_cache.glob("private/*/*/memories/*/memory"))
        assert until(lambda: not traces(served, own_cache))


def test_a_job_that_is_forgotten_during_its_build_leaves_nothing(tmp_path, own_cache, rom):
    with serving(tmp_path, own_cache) as served:
        job = served.connect().submit(rom, SMALL)
        until(lambda: list(own_cache.glob("private/*/*/models/*/")))
        job.forget()
        assert until(lambda: not traces(served, own_cache))


def suspended_tools(root):
    """The processes that work in this cache, once one of them is sure to hold its build up."""

    def suspend():
        found = {}
        for path in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                # One that is stopped before it has become a tool is not yet tied to its parent.
                is_tool = not (path / "exe").readlink().name.startswith(("bwrap", "python"))
                if is_tool and (path / "cwd").readlink().is_relative_to(root):
                    os.kill(int(path.name), signal.SIGSTOP)
                    found[int(path.name)] = (path / "stat").read_text().rpartition(") ")[2][0]
        return set(found.values()) >= {"T"} and list(found)

    return until(suspend)


def half_built(root):
    return list(root.glob("private/*/*/models/*.partial*"))


def test_a_build_goes_on_while_a_job_wants_it_and_stops_with_the_last_job_or_lease(tmp_path, own_cache, rom):
    with serving(tmp_path, own_cache) as served, ThreadPoolExecutor(1) as threads:
        client = served.connect()
        first, second = (client.submit(rom, SMALL) for _ in range(2))
        tools, folders = suspended_tools(own_cache), half_built(own_cache)
        first.cancel()
        until(lambda: "job cancelled" in (served.state / "events.log").read_text())
        assert (any(map(is_alive, tools)), half_built(own_cache)) == (True, folders)
        second.cancel()
        until(lambda: not any(map(is_alive, tools)) and not half_built(own_cache))

        with client.lease() as ring:
            run = threads.submit(ring.pipeline, [rom], SMALL)
            tools = suspended_tools(own_cache)
            served.json("DELETE", f"/v1/leases/{served.json('GET', '/v1/leases')[0]['id']}")
            with pytest.raises(dfe.Error, match="the lease has ended"):
                run.result(120)
        until(lambda: not any(map(is_alive, tools)))
        assert not list(own_cache.glob("private/*/*/models/*/"))


def test_forgetting_outlasts_a_restart(tmp_path, monkeypatch):
    with Served(tmp_path, "--boards", 1) as served, ThreadPoolExecutor(1) as threads:
        job = served.connect().submit("loopback", [1], at=1e5)

        def cancel_and_kill():
            type(job).cancel(job)
            served.kill()
            threads.submit(served.start)

        monkeypatch.setattr(job, "cancel", cancel_and_kill)
        job.forget()
        threads.shutdown()
        assert served.request("GET", f"/v1/jobs/{job.id}")[0] == 404


def test_jobs_wait_out_a_cache_that_is_broken_and_then_deleted(tmp_path, own_cache, rom):
    with serving(tmp_path, own_cache) as served:
        client = served.connect()
        served.request("PUT", "/v1/boards/0/drain")
        uploaded = client.submit(rom, SMALL)
        models = "private/*/*/models/*/model"
        until(lambda: any("partial" not in path.parent.name for path in own_cache.glob(models)))
        own_cache.parent.rename(tmp_path / "deleted")
        own_cache.parent.touch()
        served.request("DELETE", "/v1/boards/0/drain")
        stock = client.submit("loopback", SMALL)
        until(lambda: served.log.read_text().count("will be tried again") >= 4)
        (mended := tmp_path / "mended" / own_cache.name).mkdir(parents=True)
        share_tools(mended)
        (link := tmp_path / "link").symlink_to(mended.parent)
        link.replace(own_cache.parent)
        assert np.array_equal(stock.result().data, SMALL)
        assert is_right(uploaded, SMALL)


def test_no_tool_outlives_a_killed_daemon_and_its_job_ends_well(tmp_path, own_cache):
    def tools():
        found = subprocess.run(
            ["find", "/proc", "-maxdepth", "2", "-name", "cwd", "-lname", f"{own_cache}/*"],
            capture_output=True,
        )
        return found.stdout.split()

    with serving(tmp_path, own_cache) as served:
        job = served.connect().submit("loopback", SMALL)
        until(tools)
        served.kill()
        until(lambda: not tools())
        served.start()
        assert np.array_equal(job.result().data, SMALL)
        assert len(list(own_cache.glob("models/*/"))) == 1


def test_a_state_folder_of_the_first_schema_is_closed_to_others(tmp_path, monkeypatch):
    monkeypatch.setenv("DFE_CACHE", str(tmp_path / "cache"))
    (models := cache.root() / "models").mkdir(0o755, parents=True)
    with monkeypatch.context() as first:
        first.setattr(database, "MIGRATIONS", database.MIGRATIONS[:1])
        with (
            contextlib.closing(database.StateDatabase(state := tmp_path / "state")) as old,
            old.writing() as sql,
        ):
            sql.execute("INSERT INTO kernels VALUES ('dsp', 'digest', 0, ?)", [WORD])
    (state / "files/job.in").touch()
    for path in (state, *state.rglob("*")):
        path.chmod(0o755)
    with contextlib.closing(database.StateDatabase(state)) as new:
        assert new.rows("SELECT seal FROM kernels") == [(WORD,)]
        assert not [path for path in (models, state, *state.rglob("*")) if path.stat().st_mode & 0o077]
