"""Promises, slots and hubs on emulated RTL, and replays of the same job files."""

import contextlib
import csv
import json
import subprocess
import sys

import numpy as np
import pytest

import dfe
from dfe.manager.board_spec import BoardSpec
from dfe.schedule import POLICIES, HubView
from tests.support import job_mixes
from tests.system.test_manager import FINISH, wait_for

X = np.arange(2_000_000, dtype=np.int32)
SLOW = BoardSpec(clock_hz=1e5)


def test_a_promise_is_kept_with_boards_of_a_best_effort_job():
    with dfe.Manager([SLOW] * 3) as manager:
        plain = manager.submit("loopback", X, chunk=20_000)
        urgent = manager.submit("scale", X[:600_000], chunk=20_000, at=2, deadline=8, scalars={"gain": 1})
    assert (urgent.promised, urgent.met, len(urgent.boards) > 1) == (True, True, True)
    assert plain.finished > urgent.finished
    np.testing.assert_array_equal(plain.result().data, X)


def test_strict_refuses_at_submit_once_the_kernel_has_run_and_its_offer_holds():
    with dfe.Manager([SLOW]) as manager:

        def submit(**options):
            return manager.submit("scale", X[:200_000], chunk=20_000, scalars={"gain": 1}, **options)

        submit().result()
        with pytest.raises(dfe.RunError, match="earliest deadline that could be promised"):
            submit(deadline=2.1, strict=True)
        refused = submit(deadline=2.1)
        refused.cancel()
        offered = submit(deadline=refused.offer.deadline_s, strict=True)
    assert (refused.promised, offered.promised, offered.met) == (False, True, True)


def test_small_jobs_share_one_load_and_a_crash_fails_only_its_own(unruly):
    with dfe.Manager(1) as manager:
        jobs = [manager.submit(kernel, X[:40]) for kernel in (unruly, "loopback")]
        manager.wait()
        assert (manager.reloads, jobs[0].started) == (1, jobs[1].started)
        bad = manager.submit(unruly, X[:40], scalars={"fault": FINISH})
        good = manager.submit("loopback", X[:100_000])
    assert "finish" in str(bad.error)
    np.testing.assert_array_equal(good.result().data, X[:100_000])


def test_on_the_wall_clock_jobs_are_packed_only_once_that_image_is_built(unruly):
    def small_jobs():
        with manager._loop.clock.paused():
            return [manager.submit(kernel, X[:40]) for kernel in (unruly, "loopback")]

    with dfe.Manager([BoardSpec(reload_s=2)], clock="wall") as manager:
        for kernel in (unruly, "loopback", "scale"):
            manager.submit(kernel, X[:40], scalars={"gain": 1} if kernel == "scale" else None).result()
        first = small_jobs()
        manager.wait()
        wait_for(lambda: manager._loop.builds.packs)
        manager.submit("scale", [1], scalars={"gain": 1}).result()
        second = small_jobs()
    assert first[0].reloads != first[1].reloads
    assert second[0].reloads == second[1].reloads


def test_a_hub_holds_up_emulated_boards_in_virtual_time():
    with dfe.Manager([BoardSpec(hub=HubView("usb", 1e6))] * 2) as manager:
        job = manager.submit("loopback", X[:500_000], chunk=50_000)
    assert job.finished - job.started == pytest.approx(4, rel=0.1)


def test_results_are_the_same_under_every_policy(tmp_path):
    files = job_mixes.write_mix(tmp_path, 0, jobs=4, max_chunks=6)
    results = {
        tuple(job.result().data.tobytes() for job in job_mixes.run_on_rtl(*files, p)) for p in POLICIES
    }
    assert len(results) == 1


def test_a_replay_of_a_job_file_agrees_with_the_rtl(tmp_path):
    assert max(job_mixes.errors(*job_mixes.write_mix(tmp_path, 1, jobs=5, max_chunks=16), "goal")) <= 0.05


def test_the_time_before_the_first_arrival_is_no_part_of_a_replay(tmp_path):
    np.save(tmp_path / "x.npy", X[:1000])
    (tmp_path / "j.toml").write_text('[[job]]\nkernel = "loopback"\ninput = "x.npy"\nat = 500')
    replay = dfe.replay(tmp_path / "j.toml", boards=1)
    assert (replay.makespan, replay.utilisation) == pytest.approx((replay.by_job[0].end - 500, 1))


def test_the_command_replays_a_job_file_and_writes_none_of_its_outputs(tmp_path):
    np.save(tmp_path / "x.npy", X[:1000])
    job = '[[job]]\nname = "$a^{"\nkernel = "scale"\ninput = "x.npy"\nscalars.gain = 1\n'
    (tmp_path / "j.toml").write_text(f'{job}output = "y.npy"\ndeadline = 9\n{job}deadline = 0.5\nchunk = 300')
    command = "-m dfe.cli replay j.toml --boards 1 --json --schedule s.csv --plot p.svg"
    done = subprocess.run([sys.executable, *command.split()], capture_output=True, text=True, cwd=tmp_path)
    report = json.loads(done.stdout)
    assert (report["jobs"], report["deadlines_met"], report["reloads"]) == (2, 1, 1)
    with (tmp_path / "s.csv").open() as file:
        assert {row["job"] for row in csv.DictReader(file)} == {"$a^{ #1", "$a^{ #2"}
    assert sorted(path.name for path in tmp_path.iterdir()) == ["j.toml", "p.svg", "s.csv", "x.npy"]


@pytest.mark.parametrize(
    ("files", "options", "message"),
    [
        (["j.toml", "t.csv"], {"boards": 2}, "Replay each kind alone"),
        (["j.toml"], {"boards": 2, "pause": 1}, "pause and curves are for traces"),
        (["t.csv"], {"boards": "lab.toml"}, "for a trace, boards must be a whole number"),
    ],
)
def test_what_suits_only_the_other_kind_of_replay_is_refused(files, options, message):
    with pytest.raises(dfe.InputError, match=message):
        dfe.replay(*files, **options)


@pytest.mark.parametrize("length", [0, 1, 1000])
@pytest.mark.parametrize("goal", ["deadline", "throughput"])
def test_no_extreme_goal_harms_a_promised_job(goal, length):
    x = np.arange(1000)
    with dfe.Manager(2) as manager:
        manager.submit("loopback", x).result()
        promised, accepted = manager.submit("loopback", x, deadline=100), []
        for value in (5e-324, 1e-300, 1e-8, 1, 1e8, 1e12, 1e300):
            with contextlib.suppress(dfe.InputError):
                accepted.append(manager.submit("loopback", x[:length], **{goal: value}))
    assert promised.promised
    assert promised.met
    assert [job.error for job in accepted] == [None] * len(accepted)
    assert accepted or (goal, length) == ("throughput", 0)
