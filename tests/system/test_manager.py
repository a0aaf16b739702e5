"""The manager on emulated boards: its two clocks, failures, and ways to stop."""

import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import dfe
from dfe.manager.board_spec import BoardSpec

X = np.arange(200_000, dtype=np.int32)
ENDLESS = {"count": 10**9, "chunk": 10**8, "scalars": {"seed": range(10)}}
HANG, FINISH = 1, 3

both_clocks = pytest.mark.parametrize("clock", ["virtual", "wall"])


def pids(manager):
    return [worker.transport.pid for worker in manager._workers]


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def let_start(manager, job):
    while job.state == "queued":
        manager.wait(until=manager.now + 0.001)


def assert_nothing_left(processes):
    assert not [pid for pid in processes if pid and Path(f"/proc/{pid}").exists()]
    assert not [thread for thread in threading.enumerate() if thread.name == "dfe-manager"]


def test_virtual_time_repeats_exactly():
    def story():
        with dfe.Manager(3) as manager:
            jobs = [
                manager.submit("scale", X, chunk=5000, stall=0.3, scalars={"gain": 1}),
                manager.submit("loopback", X, chunk=7000, at=1.0005),
            ]
        return [(job.history, job.reloads, job.finished, job.result().cycles) for job in jobs]

    first = story()
    assert " to loopback" in first[0][0][1].reason
    assert story() == first


def test_virtual_time_passes_only_in_a_wait_and_jumps_what_is_idle():
    with dfe.Manager(2) as manager:
        job = manager.submit("scale", X, chunk=100_000, at=3600, scalars={"gain": 1})
        assert (manager.clock, manager.now, job.state, job.progress) == ("virtual", 0, "queued", 0)
        job.result()
        assert (job.arrived, job.started, job.boards, job.progress) == (3600, 3601, (0, 1), 1)
        assert 100_000 < (manager.now - 3601) * 60e6 < 200_000


def test_a_board_is_reloaded_only_when_it_lacks_the_kernel():
    with dfe.Manager(2) as manager:
        for kernel in ("scale", "loopback", "loopback", "scale", dfe.Kernel("scale")):
            manager.submit(kernel, X[:10], scalars=None if kernel == "loopback" else {"gain": 1}).result()
        assert manager.reloads == 2
        manager.submit("scale", X, chunk=1000, scalars={"gain": 1}).result()
        assert manager.reloads == 3


def test_tags_choose_boards(tmp_path):
    (tmp_path / "lab.toml").write_text('[[board]]\naddress="emu"\n[[board]]\naddress="emu"\ntags=["big"]')
    with dfe.Manager(tmp_path / "lab.toml") as manager:
        job = manager.submit("scale", X, chunk=50_000, tags=["big"], scalars={"gain": 1})
    assert job.boards == (1,)


def test_goals_are_reported_whether_or_not_they_are_promised():
    goals = [{"deadline": 2}, {"deadline": 0.5}, {"throughput": 1e5}, {"throughput": 1e6}, {}]
    with dfe.Manager(1, policy="triage") as manager:
        jobs = [manager.submit("scale", X, scalars={"gain": 1}, **goal) for goal in goals]
        assert jobs[0].met is None
    assert [job.met for job in jobs] == [True, False, True, False, None]
    assert not any(job.promised for job in jobs)


def test_the_wall_clock_needs_nobody_to_wait():
    with dfe.Manager(2, clock="wall") as manager:
        job = manager.submit("scale", X, chunk=9000, scalars={"gain": 2}, at=0.05)
        wait_for(lambda: job.state == "done")
    assert (manager.clock, job.arrived >= 0.05) == ("wall", True)
    np.testing.assert_array_equal(job.result().data, 2 * X)


def test_a_slow_load_holds_up_no_other_board_on_the_wall_clock(monkeypatch):
    released = threading.Event()
    with dfe.Manager(2, clock="wall") as manager:
        transport = manager._workers[0].transport
        load, has_begun = transport.load, threading.Event()

        def slowly(*args, **how):
            has_begun.set()
            return released.wait(120) and load(*args, **how)

        monkeypatch.setattr(transport, "load", slowly)
        slow = manager.submit("loopback", [1])
        # Or the job whose image was built first would get that board.
        assert has_begun.wait(120)
        manager.submit("scale", [1], scalars={"gain": 1}).result(timeout=120)
        assert slow.state == "queued"
        released.set()
    assert slow.state == "done"


def test_a_slow_build_holds_up_no_board_on_the_wall_clock(monkeypatch):
    released = threading.Event()
    with dfe.Manager(1, clock="wall") as manager:
        transport = manager._workers[0].transport
        build = transport.build

        def slowly(image, *args):
            assert image.label != "loopback" or released.wait(120)
            return build(image, *args)

        monkeypatch.setattr(transport, "build", slowly)
        slow = manager.submit("loopback", [1])
        manager.submit("scale", [1], scalars={"gain": 1}).result(timeout=120)
        assert (slow.reloads, slow.history[0].reason) == ([], "it waits for its image to be built")
        released.set()
    assert slow.result().data.tolist() == [1]


def test_on_the_wall_clock_emulated_boards_learn_their_reload_time_unless_it_is_given():
    with dfe.Manager([BoardSpec(), BoardSpec(), BoardSpec(reload_s=7)], clock="wall") as manager:
        job = manager.submit("scale", [1], scalars={"gain": 1})
    (reload,) = job.reloads
    assert [worker.spec.reload_s for worker in manager._workers] == [reload.end - reload.time] * 2 + [7]


def test_a_probe_passes_only_if_the_board_comes_up(monkeypatch):
    with dfe.Manager(1) as manager:
        manager.submit("scale", [1], scalars={"gain": 1}).result()
        (worker,) = manager._workers
        monkeypatch.setattr("dfe.runtime.connection.identify", lambda *_: None)
        with pytest.raises(dfe.BoardError, match="did not come up"):
            list(worker.probe())
        monkeypatch.undo()
        list(worker.probe())
        assert worker.kernels == ()
        assert manager.submit("scale", [2], scalars={"gain": 3}).result().data.tolist() == [6]


@both_clocks
def test_threads_share_a_manager(clock):
    with dfe.Manager(2, clock=clock) as manager, ThreadPoolExecutor(4) as threads:
        results = threads.map(lambda n: manager.submit("loopback", X[n:99], chunk=20).result(), range(12))
        assert [result.data.tolist() for result in results] == [list(range(n, 99)) for n in range(12)]


@both_clocks
@pytest.mark.parametrize(("fault", "message", "reloads"), [(HANG, "hangs", 1), (FINISH, "finish", 2)])
def test_a_fault_fails_its_job_only_and_leaves_its_file(clock, unruly, tmp_path, fault, message, reloads):
    (tmp_path / "y.txt").write_text("as it was")
    with dfe.Manager(1, clock=clock) as manager:
        bad = manager.submit(unruly, X[:40], chunk=10, scalars={"fault": fault}, output=tmp_path / "y.txt")
        good = manager.submit(unruly, X[:40], chunk=10)
    with pytest.raises(dfe.RunError, match=f"chunk 1: .*{message}"):
        bad.result()
    assert (bad.state, good.result().data.tolist(), manager.reloads) == ("failed", list(range(40)), reloads)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["as it was"]


@both_clocks
def test_the_chunk_of_a_board_that_dies_runs_elsewhere(clock):
    x = np.arange(3_000_000, dtype=np.int32)
    with dfe.Manager(2, clock=clock) as manager:
        job = manager.submit("loopback", x, chunk=100_000)
        let_start(manager, job)
        wait_for(lambda: pids(manager)[0])
        os.kill(pids(manager)[0], signal.SIGKILL)
    np.testing.assert_array_equal(job.result().data, x)
    assert any("board 0 failed" in change.reason for change in job.history)


@both_clocks
def test_a_job_outlasts_a_timeout_and_cancel_frees_its_board(clock):
    with dfe.Manager(1, clock=clock) as manager:
        endless = manager.submit("montecarlo", **ENDLESS)
        let_start(manager, endless)
        with pytest.raises(TimeoutError, match="still running"):
            endless.result(timeout=0.02)
        assert endless.cancel()
        after = manager.submit("montecarlo", count=5)
    np.testing.assert_array_equal(after.result().data, dfe.run("montecarlo", count=5).data)
    assert (endless.state, after.cancel(), manager.reloads) == ("cancelled", False, 1)
    with pytest.raises(dfe.RunError, match="was cancelled"):
        endless.result()


@both_clocks
def test_an_exception_in_the_block_cancels_jobs_and_leaves_nothing(clock, tmp_path):
    manager = dfe.Manager(2, clock=clock)
    job = manager.submit("montecarlo", count=10**9, output=tmp_path / "y.npy")
    let_start(manager, job)
    processes = pids(manager)
    with pytest.raises(ZeroDivisionError), manager:
        raise ZeroDivisionError
    assert (job.state, list(tmp_path.iterdir())) == ("cancelled", [])
    assert_nothing_left(processes)


@both_clocks
def test_close_from_another_thread_ends_a_wait(clock):
    manager = dfe.Manager(2, clock=clock)
    job = manager.submit("montecarlo", **ENDLESS)
    with ThreadPoolExecutor(1) as threads:
        waiting = threads.submit(job.result)
        wait_for(lambda: job.state == "running")
        processes = pids(manager)
        manager.close()
        assert "was cancelled" in str(waiting.exception())
    assert_nothing_left(processes)


@both_clocks
def test_ctrl_c_in_a_wait_closes_the_manager(clock):
    script = f"""
import dfe, os, signal, threading
signal.signal(signal.SIGINT, signal.default_int_handler)
manager = dfe.Manager(2, clock={clock!r})
job = manager.submit("montecarlo", **{ENDLESS})
while job.state == "queued":
    manager.wait(until=manager.now + 0.001)
timer = threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT))
try:
    timer.start()
    job.result()
except KeyboardInterrupt:
    timer.join()
    print(job.state, threading.active_count(), flush=True)
    os.wait()
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "cancelled 1\n"
    assert "ChildProcessError" in done.stderr
