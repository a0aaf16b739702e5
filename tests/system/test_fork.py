"""After `fork`, a client works, boards refuse at once, and the child's end leaves the parent whole."""

import subprocess
import sys
import textwrap

import pytest

from tests.support.daemons import Served, is_alive, until

pytestmark = pytest.mark.slow

PRELUDE = """
import concurrent.futures, contextlib, multiprocessing, os, signal, sys, threading
import numpy as np
import dfe

x = np.arange(3000, dtype=np.int32)

def in_child(work):
    '''It ends as a program does: through its `with` blocks, exit handlers and finalizers.'''
    if not (pid := os.fork()):
        signal.alarm(120)
        work()
        sys.exit(0)
    assert os.waitpid(pid, 0)[1] == 0

def refuse(*calls):
    for number, call in enumerate(calls):
        try:
            call()
        except dfe.InputError as error:
            assert "forked" in str(error), error
        else:
            raise AssertionError(f"call {number} was not refused")
"""


def assert_succeeds(program, folder, environment=None):
    line = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", PRELUDE + textwrap.dedent(program)]
    done = subprocess.run(line, capture_output=True, text=True, timeout=300, cwd=folder, env=environment)
    assert (done.returncode, done.stderr.count("Traceback")) == (0, 0), done.stderr
    return done.stderr


def test_being_ready_for_a_fork_leaks_no_kernel_at_exit(tmp_path):
    assert "leaked" not in assert_succeeds('dfe.Manager(1).submit("loopback", x).result()', tmp_path)


def test_a_board_with_its_streams_and_futures_refuses_in_a_child_and_goes_on_in_the_parent(tmp_path):
    program = """
    with dfe.Board() as board:
        board.load("loopback", "loopback")
        with board.stream("loopback") as stream:
            stream.write(x)
            assert np.array_equal(stream.read(10), x[:10])
            future = board.submit("loopback", x, output="y.npy")
            in_child(lambda: refuse(
                lambda: board.run("loopback", x), lambda: board.load("fir"), lambda: board.stream("loopback"),
                lambda: stream.write(x), lambda: stream.read(1), stream.finish,
                future.result, future.done, lambda: concurrent.futures.wait([future]),
            ))
            assert np.array_equal(stream.read(2990), x[10:])
        future.result()
    assert np.array_equal(np.load("y.npy"), x)
    """
    assert_succeeds(program, tmp_path)


@pytest.mark.parametrize("clock", ["virtual", "wall"])
def test_a_manager_refuses_in_a_child_which_leaves_its_jobs_and_files_alone(tmp_path, clock):
    program = f"""
    with dfe.Manager(1, clock={clock!r}) as manager:
        job = manager.submit("loopback", x, chunk=10, output="y.bin")
        while not job.progress:
            with contextlib.suppress(TimeoutError):
                job.result(0.001)
        late = manager.submit("loopback", x, at=1e6)
        in_child(lambda: refuse(
            lambda: manager.submit("loopback", x), manager.wait, manager.lease,
            late.result, late.cancel, lambda: late.state,
        ))
        late.cancel()
    assert np.array_equal(np.fromfile("y.bin", np.int32), x)
    """
    assert_succeeds(program, tmp_path)


def test_a_ring_refuses_in_a_child_and_goes_on_in_the_parent(tmp_path):
    program = """
    with dfe.Ring("emu", size=2) as ring:
        ring.pipeline(["loopback"] * 2, x)
        in_child(lambda: refuse(lambda: ring.pipeline(["loopback"] * 2, x), lambda: ring.allreduce([x, x])))
        assert np.array_equal(ring.pipeline(["loopback"] * 2, x).data, x)
    """
    assert_succeeds(program, tmp_path)


def test_a_child_runs_on_boards_of_its_own_while_a_thread_of_the_parent_is_at_work(tmp_path):
    program = """
    def scaled(gain):
        return dfe.run("scale", x, scalars={"gain": gain}).data

    def keep_busy():
        while not has_ended.is_set():
            assert np.array_equal(scaled(3), 3 * x)

    scaled(1)
    has_ended = threading.Event()
    with concurrent.futures.ThreadPoolExecutor(1) as threads:
        busy = threads.submit(keep_busy)
        try:
            with multiprocessing.get_context("fork").Pool(2, maxtasksperchild=1) as pool:
                found = pool.map_async(scaled, range(1, 9), 1).get(120)
        finally:
            has_ended.set()
        busy.result()
    assert np.array_equal(found, np.outer(range(1, 9), x))
    """
    assert_succeeds(program, tmp_path)


def test_a_client_gives_each_process_its_own_results_and_leases(tmp_path):
    program = """
    def own_results(first):
        gains = range(first, first + 10)
        found = [client.submit("scale", x, scalars={"gain": gain}).result().data for gain in gains]
        return np.array_equal(found, np.outer(gains, x))

    def use_the_client():
        assert np.array_equal(early.result().data, x)
        refuse(lambda: ring.pipeline(["loopback"], x))
        with client.lease() as own:
            assert np.array_equal(own.pipeline(["loopback"], x).data, x)

    with dfe.connect() as client, client.lease() as ring:
        early, late = client.submit("loopback", x), client.submit("loopback", x, at=1e5)
        ring.pipeline(["loopback"], x)
        with multiprocessing.get_context("fork").Pool(4) as pool:
            assert all(pool.map_async(own_results, [1, 11, 21, 31], 1).get(120))
        in_child(use_the_client)
        assert np.array_equal(ring.pipeline(["loopback"], x).data, x)
        assert late.state == "queued"
        late.cancel()
    """
    with Served(tmp_path, "--boards", 2) as served:
        assert_succeeds(program, tmp_path, served.environment())


def test_a_busy_emulator_and_its_children_die_with_a_killed_parent_that_has_forked(tmp_path):
    (tmp_path / "busy.v").write_text(
        "module busy (input clk, in_valid, [7:0] in_data, output out_valid, [7:0] out_data);\n"
        'always @(posedge clk) if (in_valid) $system("echo $PPID $$; exec sleep 600");\n'
        "assign out_valid = in_valid, out_data = in_data; endmodule"
    )
    program = 'b = dfe.Board(); b.load("busy.v"); b.run("busy.v", [1]) if os.fork() else sys.stdin.read()'
    line = [sys.executable, "-W", "ignore", "-c", PRELUDE + program]
    with subprocess.Popen(line, cwd=tmp_path, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as parent:
        try:
            pids = next(line.split() for line in parent.stderr if line[:1].isdigit())
        finally:
            parent.kill()
        assert until(lambda: not any(is_alive(int(pid)) for pid in pids))
