"""Jobs and commands that would lose or ignore something that the user asked for."""

import json
import subprocess
import threading

import numpy as np
import pytest

import dfe
from dfe.data.output_file import _AtomicWriter
from dfe.kernel import unseal
from dfe.schedule import POLICIES, Goal
from dfe.schedule.policies.fair import FairSharePolicy
from tests.support.daemons import DFE, Served
from tests.support.model_pools import Pool, order

pytestmark = pytest.mark.slow

X = np.arange(8, dtype=np.int32)
TWICE = """module twice(input in_valid, input [7:0] in_data,
output a_valid, b_valid, output [7:0] a_data, b_data);
assign {a_valid, b_valid, a_data, b_data} = {in_valid, in_valid, in_data, ~in_data};
endmodule"""


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with Served(tmp_path_factory.mktemp("daemon"), "--policy", "edf") as daemon:
        yield daemon


@pytest.fixture(params=["board", "manager", "client"])
def pool(request):
    makers = {"board": dfe.Board, "manager": lambda: dfe.Manager(1)}
    make = makers.get(request.param) or request.getfixturevalue("served").connect
    with make() as made:
        yield made


@pytest.mark.parametrize("spelling", ["y.npy", "sub/../y.npy", "link.npy", "folder/y.npy"])
def test_a_file_has_one_unfinished_writer(pool, tmp_path, monkeypatch, spelling):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sub").mkdir()
    (tmp_path / "link.npy").symlink_to("y.npy")
    (tmp_path / "folder").symlink_to(".")
    first = pool.submit("loopback", X, output=tmp_path / "y.npy")
    for start in (pool.submit, dfe.run):
        with pytest.raises(dfe.InputError, match=r"an unfinished job writes .*/y\.npy"):
            start("loopback", X + 1, output=spelling)
    first.result()
    assert np.load("y.npy").tolist() == X.tolist()
    pool.submit("loopback", X + 1, output=spelling).result()
    assert np.load("y.npy").tolist() == (X + 1).tolist()


def test_a_file_is_not_read_before_its_writer_has_finished(pool, tmp_path):
    path = tmp_path / "y.npy"
    np.save(path, X + 2)
    writer = pool.submit("loopback", X, output=path)
    with pytest.raises(dfe.InputError, match=r"y\.npy, so it does not hold that job's result yet"):
        pool.submit("loopback", path)
    writer.result()
    assert pool.submit("loopback", path, output=path).result().data.tolist() == X.tolist()


@pytest.mark.parametrize("was_there", [False, True])
def test_another_programs_result_is_not_replaced_and_neither_is_lost(pool, tmp_path, was_there):
    path = tmp_path / "y.npy"
    if was_there:
        np.save(path, X + 2)
    np.save(tmp_path / "x.npy", X + 1)
    job = pool.submit("loopback", X, output=path)
    subprocess.run([*DFE, "run", "loopback", tmp_path / "x.npy", "-o", path], check=True)
    with pytest.raises(dfe.RunError, match=r"another program wrote .*y\.npy"):
        job.result()
    (kept,) = set(tmp_path.iterdir()) - {path, tmp_path / "x.npy"}
    assert (np.load(path).tolist(), np.load(kept).tolist()) == ((X + 1).tolist(), X.tolist())


def test_a_waveform_has_one_writer_among_programs(tmp_path):
    np.save(tmp_path / "x.npy", X)
    command = [*DFE, "run", "loopback", tmp_path / "x.npy", "--wave", tmp_path / "w.vcd"]
    with dfe.Board() as board, board.stream("loopback", wave=tmp_path / "w.vcd"):
        assert "another run is writing" in subprocess.run(command, capture_output=True, text=True).stderr
    subprocess.run(command, check=True)


def test_a_waiting_job_does_not_replace_another_programs_waveform(tmp_path):
    np.save(tmp_path / "x.npy", X + 1)
    with dfe.Manager(1) as pool:
        job = pool.submit("loopback", X, wave=(wave := tmp_path / "w.vcd"))
        subprocess.run([*DFE, "run", "loopback", tmp_path / "x.npy", "--wave", wave], check=True)
        theirs = wave.read_bytes()
        with pytest.raises(dfe.RunError, match=r"another program wrote .*w\.vcd"):
            job.result()
        assert wave.read_bytes() == theirs
        assert pool.submit("loopback", X, wave=wave).result().data.tolist() == X.tolist()


def test_a_cancelled_job_deletes_its_partial_file_without_holding_up_the_manager(tmp_path, monkeypatch):
    def abandon(target, real=_AtomicWriter.abandon):
        other = threading.Thread(target=manager.submit, args=["loopback", X])
        other.start()
        other.join(30)
        was_held_up.append(other.is_alive())
        real(target)

    was_held_up = []
    with dfe.Manager(1) as manager:
        job = manager.submit("loopback", np.arange(100_000), chunk=100, output=tmp_path / "y.npy")
        manager._loop.clock.wait(lambda: job.progress > 0, 60)
        assert list(tmp_path.iterdir())
        monkeypatch.setattr(_AtomicWriter, "abandon", abandon)
        assert job.cancel()
        assert (set(was_held_up), list(tmp_path.iterdir())) == ({False}, [])


def test_a_cancelled_job_frees_its_file_and_a_device_is_never_taken(pool, tmp_path):
    later = {} if isinstance(pool, dfe.Board) else {"at": pool.now + 1000}
    assert pool.submit("loopback", X, output=tmp_path / "y.npy", **later).cancel()
    jobs = [pool.submit("loopback", X + 1, output=path) for path in (tmp_path / "y.npy", *["/dev/null"] * 2)]
    assert [job.result().data.tolist() for job in jobs] == [(X + 1).tolist()] * 3


def test_a_boards_block_waits_for_a_run_that_writes_a_file(tmp_path):
    with dfe.Board() as board:
        board.submit("loopback", X, output=tmp_path / "y.npy")
        assert board.submit("loopback", X, output=tmp_path / "cancelled.npy").cancel()
    assert [np.load(path).tolist() for path in tmp_path.iterdir()] == [X.tolist()]


def test_a_dropped_board_frees_its_files(tmp_path):
    dfe.Board().submit("loopback", X, output=tmp_path / "y.npy")
    assert dfe.run("loopback", X, output=tmp_path / "y.npy").data.tolist() == X.tolist()


def test_two_outputs_of_one_run_need_two_files(pool, tmp_path):
    (source := tmp_path / "twice.v").write_text(TWICE)
    with pytest.raises(dfe.InputError, match="two outputs of this run"):
        pool.submit(source, [1], output={"a": tmp_path / "y.npy", "b": tmp_path / "." / "y.npy"})


def test_two_stages_of_a_ring_need_two_files(tmp_path):
    with dfe.Ring("emu", size=2) as ring, pytest.raises(dfe.InputError, match="two outputs of this run"):
        ring.run(*(ring.stage(rank, "loopback", X, output=tmp_path / "y.npy") for rank in (0, 1)))


@pytest.mark.parametrize("scalars", [{}, {"seed": 5}, {"seed": [5, 5, 5]}])
def test_chunks_of_a_source_that_would_be_copies_are_refused(scalars):
    with dfe.Manager(1) as manager, pytest.raises(dfe.InputError, match="all would give the same data"):
        manager.submit("montecarlo", count=25, chunk=10, scalars=scalars)


@pytest.mark.parametrize("policy", sorted(POLICIES.keys() - {"goal"}))
def test_strict_is_refused_by_a_policy_that_promises_nothing(policy):
    with dfe.Manager(1, policy=policy) as manager, pytest.raises(dfe.InputError, match="promises no goals"):
        manager.submit("loopback", X, deadline=100, strict=True)


def test_strict_is_refused_by_such_a_daemon_and_batch(served, tmp_path):
    with served.connect() as client, pytest.raises(dfe.InputError, match="promises no goals"):
        client.submit("loopback", X, deadline=100, strict=True)
    jobs = tmp_path / "jobs.toml"
    jobs.write_text('[[job]]\nkernel = "montecarlo"\ncount = 1\ndeadline = 9\nstrict = true\n')
    for command in ("batch", "replay"):
        done = command_of(command, jobs, "--boards", "1", "--policy", "fifo")
        assert (done.returncode, "promises no goals" in done.stderr) == (2, True)


class Silent(FairSharePolicy):
    """A user's own policy, which gives no verdict."""


@pytest.mark.parametrize(("policy", "chunks"), [("goal", 1), (Silent, 1), (Silent, 4)])
def test_a_strict_job_without_a_verdict_ends_in_time_or_fails(policy, chunks):
    orders = (order("x", chunks, 8 / chunks, goal=Goal(s), is_strict=True) for s in (5, 20))
    (late,), (timely,) = (Pool(1, policy).play(one) for one in orders)
    with pytest.raises(dfe.RunError, match="is strict, and was not promised"):
        late.result()
    assert (timely.state, timely.promised, timely.met) == ("done", True, True)


def command_of(*words):
    return subprocess.run([*DFE, *map(str, words)], capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("replay t.csv --boards 2 --pause 1 --pause=2", "--pause is given 2 times"),
        ("batch jobs.toml --policy edf --policy fifo", "--policy is given 2 times"),
        ("run fir -o a.npy --output b.npy", "--output is given 2 times"),
        ("run scale --set gain=1 --set gain=2", "--set gives gain several values"),
        ("run fir --param TAPS=1 --param TAPS=2", "--param gives TAPS several values"),
        ("run fir -DA -DA=2", "--define gives A several values"),
        ("token add ann --admin --no-admin", "--admin is given 2 times"),
    ],
)
def test_a_repeated_flag_is_not_dropped(words, message):
    done = command_of(*words.split())
    assert (done.returncode, message in done.stderr) == (2, True)


def test_commands_under_a_lease_use_its_boards(served, tmp_path):
    def leased(*words):
        before = served.json("GET", "/v1/pool")["reloads"]
        done = served.command("lease", "--timeout", "60", "--", *DFE, *map(str, words))
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout), served.json("GET", "/v1/pool")["reloads"] - before

    np.save(tmp_path / "x.npy", X)
    run = ["run", "loopback", tmp_path / "x.npy", "--timeout", "9", "--json"]
    assert leased(*run)[1] == 1
    assert leased(*run, "--board", "emu")[1] == 0
    (tmp_path / "jobs.toml").write_text('[[job]]\nkernel = "loopback"\ninput = "x.npy"\n')
    report, reloads = leased("batch", tmp_path / "jobs.toml", "--json")
    assert (report["boards"], report["jobs"][0]["state"], reloads) == (1, "done", 1)


def test_a_kernel_keeps_the_table_that_it_was_made_with(tmp_path):
    (table := tmp_path / "rom.hex").write_text("a b")
    (source := tmp_path / "rom.v").write_text(
        "module rom(input in_valid, in_data, output out_valid, output [7:0] out_data); reg [7:0] m[0:1];"
        'initial $readmemh("rom.hex", m); assign {out_valid, out_data} = {in_valid, m[in_data]}; endmodule'
    )
    kernel = dfe.Kernel(source)
    table.write_text("1 2")
    for one, expected in ((kernel, [10, 11]), (unseal(kernel.sealed), [10, 11]), (source, [1, 2])):
        assert dfe.run(one, [0, 1]).data.tolist() == expected
