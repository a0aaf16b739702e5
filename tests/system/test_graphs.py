"""Graphs on emulated boards. Each image is a build, so the tests keep to a few shapes."""

import subprocess
import threading
import time
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import dfe
from dfe.manager.board_spec import BoardSpec
from dfe.manager.core import image_builds
from dfe.manager.graphs import context
from dfe.manager.work.board_worker import BoardWorker
from dfe.resources import HDL
from tests.support.daemons import DFE, Served, until

KERNELS = Path(__file__).with_name("kernels")
X = np.arange(-5000, 5000, dtype=np.int32)


def pool(boards, slots=4, reload_s=1.0):
    spec = BoardSpec.at("emu")
    return [replace(spec, resources=spec.resources._replace(slots=slots), reload_s=reload_s)] * boards


def ran(graph, boards=1, **options):
    with dfe.Manager(boards) as manager:
        return manager.submit(graph, **options).result()


def where(result):
    return [f"{placed.device}{'+' * placed.is_streamed}" for placed in sorted(result.schedule)]


def assert_same(found, wanted):
    np.testing.assert_array_equal(found.data, wanted.data, strict=True)
    assert [len(frame) for frame in found.frames()] == [len(frame) for frame in wanted.frames()]
    assert found.scalars == wanted.scalars


def chain(x, keep=True, **options):
    graph = dfe.Graph()
    first = graph.task("scale", x, scalars={"gain": 3}, keep=keep, name="a", **options)
    graph.task("add", first, x, name="b", **options)
    return graph


@pytest.mark.parametrize(
    "x",
    [
        X,
        X.reshape(50, 200),
        X.astype(np.int64),
        X.view(np.uint32),
        X.astype(">i4"),
        [1, -2],
        X[:0],
        (X % 1000).astype("f4"),
    ],
    ids=["flat", "rows", "int64", "uint32", "big-endian", "list", "empty", "floats"],
)
def test_a_result_does_not_depend_on_the_placement(x):
    first = dfe.run("scale", x, scalars={"gain": 3})
    second = dfe.run("add", first.data, x)
    for boards, policy, places in [
        (1, "all-cpu", ["cpu", "cpu"]),
        (1, "rank", ["board0", "board0"]),
        (1, "frontier", ["board0+", "board0+"]),
        (pool(2, slots=2), "frontier", ["board0+", "board1+"]),
    ]:
        result = ran(chain(x, device=None if policy == "all-cpu" else "board"), boards, policy=policy)
        assert where(result) == places
        assert_same(result["a"], first)
        assert_same(result["b"], second)


@pytest.mark.parametrize("name", ["loopback", "fir", "crc32", "histogram", "sha256", "sobel", "montecarlo"])
def test_a_library_twin_gives_what_its_kernel_does(name, rng):
    graph, data = dfe.Graph(), rng.integers(0, 256, 600)
    forms = [data, data.astype(np.uint8), data.astype(np.uint8).reshape(6, 100), data[:0]]
    if name in ("crc32", "sha256"):
        with pytest.raises(dfe.InputError, match="empty message"):
            graph.task(name, forms.pop())
    if name == "montecarlo":
        pairs = [[graph.task(name, count=9, scalars={"seed": -4}, device=d) for d in ("cpu", "board")]]
    else:
        pairs = [[graph.task(name, form, device=device) for device in ("cpu", "board")] for form in forms]
    result = ran(graph)
    for on_cpu, on_board in pairs:
        assert_same(result[on_cpu], result[on_board])
        assert result[on_cpu].ended == result[on_board].ended


def test_frames_that_no_array_has_reach_the_reader_either_way():
    graph, x = dfe.Graph(), np.array([1, 7, 2, 3, 14, 21, 4, 5], np.int32)
    framed = graph.task(KERNELS / "framer.sv", x, count=8)
    scaled = graph.task("scale", framed, scalars={"gain": 2})
    apart, joined = ran(graph, policy="rank"), ran(graph, policy="all-boards")
    assert (where(apart), where(joined)) == (["board0"] * 2, ["board0+"] * 2)
    for result in (apart, joined):
        assert [frame.tolist() for frame in result[scaled].frames()] == [[2, 14], [4, 6, 28], [42], [8, 10]]
        assert_same(result[framed], apart[framed])


def test_a_reader_gets_the_end_of_a_frame_that_its_writer_cannot_mark():
    graph = dfe.Graph()
    hits = graph.task("montecarlo", count=100)
    scaled = graph.task("scale", hits, scalars={"gain": 5})
    result = ran(graph, policy="all-boards")
    assert (where(result), result[scaled].ended) == (["board0"] * 2, "frames")
    assert result[scaled].data.tolist() == (5 * result[hits].data).tolist()


def test_bytes_keep_a_ragged_end_and_a_reader_that_cannot_take_one_fails():
    graph = dfe.Graph()
    first = graph.task("loopback", b"seven b")
    second, third = graph.task("loopback", first), graph.task("scale", first, scalars={"gain": 1})
    checksum = graph.task("crc32", graph.task(bytes, second))
    result = ran(graph)
    assert result[checksum].data.tolist() == [zlib.crc32(b"seven b")]
    with pytest.raises(dfe.RunError, match="7 bytes do not fill beats of 4"):
        result[third]


def test_data_that_is_not_kept_stays_on_the_boards():
    x = np.zeros(200_000, np.int32)
    with dfe.Manager(pool(2, slots=1)) as manager:
        job = manager.submit(chain(x, keep=False, device="board"))
        assert where(job.result()) == ["board0+", "board1+"]
        first, second = (worker.connection.link_bytes / x.nbytes for worker in manager._workers)
        assert (round(first, 1), round(second, 1)) == (1, 2)
        assert job.result()["b"].cycles < 1.05 * 2 * len(x)
        assert (job.boards, len(job.reloads), manager.reloads) == ((0, 1), 2, 2)
        assert [change.boards for change in job.history] == [(0, 1), (), ()]
        again = manager.submit(chain(x, keep=False, device="board"))
    assert (again.state, manager.reloads) == ("done", 2)


@pytest.mark.parametrize("fault", ["hang", "crash"])
def test_of_joined_tasks_only_the_faulty_one_and_its_readers_fail(fault):
    graph, x = dfe.Graph(), np.arange(20, dtype=np.int32)
    first = graph.task("scale", x, scalars={"gain": 1}, device="board")
    scalars = {"fault": {"hang": 1, "crash": 4}[fault]}
    bad = graph.task(KERNELS / "unruly.sv", first, top="unruly", scalars=scalars, name="bad")
    graph.task(len, bad, name="after")
    with dfe.Manager(1) as manager:
        job = manager.submit(graph)
        result = job.result()
    assert "scale_0 + bad: to run one by one" in [change.reason for change in job.history]
    assert (result[first].data.tolist(), list(result.errors)) == (x.tolist(), ["bad", "after"])


def test_a_board_that_dies_under_joined_tasks_loses_nothing():
    with dfe.Manager(1) as manager:
        manager.submit(chain(X, device="board")).result()
        manager._workers[0].transport.model.kill()
        result = manager.submit(chain(X, device="board")).result()
    assert (result["b"].data.tolist(), where(result)) == ((4 * X).tolist(), ["board0", "board0"])


def test_measured_runs_replace_predictions():
    def slow(x, gain):
        time.sleep(0.3)
        return x * gain

    graph = dfe.Graph()
    graph.task("scale", X, scalars={"gain": 2}, twin=slow)
    with dfe.Manager(pool(1, reload_s=0.05)) as manager:
        results = [manager.submit(graph).result() for _ in range(2)]
    assert list(map(where, results)) == [["cpu"], ["board0"]]
    assert_same(results[0]["scale_0"], results[1]["scale_0"])


@pytest.mark.slow
@pytest.mark.parametrize("policy", ["frontier", "rank"])
@pytest.mark.parametrize("deadline", [None, 3.0])
@pytest.mark.parametrize("at", [-0.001, 0.25])
def test_graphs_break_no_promise(policy, deadline, at):
    x = np.zeros(400_000, np.int32)
    with dfe.Manager(pool(2, reload_s=0.002)) as manager:
        manager.submit("loopback", x[:80_000], chunk=20_000).result()
        start = manager.now + 0.01
        job = manager.submit("loopback", x, chunk=20_000, deadline=0.0125, at=start)
        arrivals = (start + at * 0.01 + 0.001 * n for n in range(3))
        graphs = [
            manager.submit(
                chain(x, device="board"), policy=policy, deadline=deadline and deadline / 100, at=at_s
            )
            for at_s in arrivals
        ]
    assert [graph.state for graph in graphs] == ["done"] * 3
    assert (job.promised, job.met) == (True, True) or (at < 0 and not job.promised)
    assert not any("broken" in change.reason for change in job.history)
    assert min(graph.arrived for graph in graphs) < job.finished < max(graph.finished for graph in graphs)


@pytest.mark.parametrize("policy", ["frontier", "rank"])
def test_a_graph_with_a_deadline_goes_ahead_of_work_without_one(policy):
    def turnaround(deadline):
        with dfe.Manager(pool(1, reload_s=0.002)) as manager:
            for _ in range(3):
                manager.submit("loopback", np.zeros(1_000_000, np.int32), chunk=50_000)
            job = manager.submit(chain(X, device="board"), policy=policy, deadline=deadline, at=0.005)
        return job.finished - job.arrived, job.met

    assert turnaround(0.009)[1]
    assert turnaround(None)[0] > 0.009


def test_a_task_that_waits_for_a_board_goes_to_a_core():
    graph = dfe.Graph()
    task = graph.task("montecarlo", count=100_000)
    boards = pool(1, reload_s=1e-4)
    with dfe.Manager(boards) as manager, manager.lease():
        waited = manager.submit(graph).result()
    # That manager has timed this machine's core, so its next choice would depend on that.
    free = ran(graph, boards)
    assert (where(waited), where(free)) == (["cpu"], ["board0"])
    assert_same(waited[task], free[task])


@pytest.mark.parametrize("is_cancelled", [False, True])
def test_joined_tasks_wait_their_turn_among_the_builds_of_jobs(is_cancelled, monkeypatch):
    def held(worker, image):
        slots.append(len(image.kernels))
        assert may_build.wait(120)
        make(worker, image)

    slots, may_build, make = [], threading.Event(), BoardWorker.make
    monkeypatch.setattr(BoardWorker, "make", held)
    monkeypatch.setattr(image_builds, "BUILDS_AT_ONCE", 1)
    monkeypatch.setattr(context, "COMPILE_S", 0)
    with dfe.Manager(1, clock="wall") as manager:
        manager.submit("scale", X, scalars={"gain": 2})
        job = manager.submit(chain(X, device="board"))
        (awaited,) = manager._loop.builds._awaited.values()
        until(lambda: len(awaited) == 2 and slots)
        assert slots == [1]
        if is_cancelled:
            assert job.cancel()
        may_build.set()
    assert slots == ([1] if is_cancelled else [1, 3])
    if not is_cancelled:
        assert where(job.result()) == ["board0+"] * 2


def test_cancelling_stops_joined_tasks_and_frees_their_boards():
    with dfe.Manager(1, clock="wall") as manager:
        job = manager.submit(chain(np.zeros(50_000_000, np.int32), device="board"))
        until(lambda: job.state == "running")
        assert job.cancel()
        assert manager.submit(chain(X, device="board")).result(120)["b"].data.tolist() == (4 * X).tolist()
        assert manager._workers[0].connection.cycles < 25_000_000


@pytest.mark.parametrize("policy", ["frontier", "rank"])
def test_a_replay_is_within_a_tenth_of_the_emulated_boards(policy):
    graph, x = dfe.Graph(), np.zeros(300_000, np.int32)
    for _ in range(3):
        graph.task(
            "scale",
            graph.task("scale", x, device="board", keep=False, scalars={"gain": 1}),
            device="board",
            scalars={"gain": 1},
        )
    boards = pool(2, reload_s=0.002)
    emulated = max(placed.end for placed in ran(graph, boards, policy=policy).schedule)
    assert dfe.replay(graph, boards=boards, policy=policy).makespan == pytest.approx(emulated, rel=0.1)


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        ("x * gain", 0, "the CPU twin takes"),
        ("x * gain + (x == 4)", 1, "m_axis is -12 at beat 4, and the twin has -11"),
        ("x[1:]", 1, "and the twin has 9"),
        ("1 / 0", 1, "ZeroDivisionError"),
        ("(", 2, "cannot load the twin"),
    ],
)
def test_check_compares_a_twin_with_its_kernel(body, status, words, tmp_path):
    (tmp_path / "mine.py").write_text(f"def twin(x, gain):\n    return {body}\n")
    np.save(tmp_path / "x.npy", np.arange(10, dtype=np.int32))
    command = [*DFE, "check", "scale", "x.npy", "--set", "gain=-3", "--twin", "mine:twin"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert (done.returncode, words in done.stdout + done.stderr) == (status, True), done


def test_check_finds_a_twin_with_the_right_data_in_the_wrong_frames():
    (finding,) = dfe.check(KERNELS / "framer.sv", [1, 7, 2, 3, 14], twin=np.copy).findings
    assert "frame 0 has 2 elements and not 5" in finding.text


@pytest.mark.slow
def test_a_daemon_runs_graphs_and_keeps_them_through_a_restart(tmp_path):
    x = np.arange(100_000, dtype=np.int32).reshape(4, -1)
    graph = chain(x, device="board")
    graph.task(KERNELS / "fork.sv", graph.tasks[1], twin=lambda x: (x, -x), name="own")
    graph.task("histogram", graph.tasks[1], name="bad")
    graph.task("scale", graph.tasks[2]["negated"], scalars={"gain": 2}, name="twin", device="cpu")
    graph.task("scale", x, keep=False, name="dropped", device="cpu", scalars={"gain": 1})
    with Served(tmp_path, "--boards", 2) as served, served.connect() as client:
        job, later = client.submit(graph, name="mine"), client.submit(chain(X), at=client.now + 3600)
        soon = client.submit(chain(X), at=client.now + 2)
        served.restart()
        assert soon.result(120)["b"].data.tolist() == (4 * X).tolist()
        first = job.result(300)
        assert later.cancel()
        until(lambda: not list((served.state / "files").glob("*.in")))
        served.restart()
        for result in (first, client.job(job.id).result()):
            np.testing.assert_array_equal(result[graph.tasks[0]].data, 3 * x, strict=True)
            np.testing.assert_array_equal(result["twin"].data, -8 * x, strict=True)
            assert (list(result.errors), where(result)[:2]) == (["bad"], ["board0+", "board0+"])
            with pytest.raises(dfe.InputError, match="keep=False"):
                result["dropped"]
        assert (job.state, job.boards != ()) == ("failed", True)
        ended = sorted((job, soon, later), key=lambda one: -one.finished)
        assert [one["id"] for one in served.json("GET", "/v1/jobs")] == [one.id for one in ended]
        assert all(place.endswith("+") for place in where(client.submit(chain(x, device="board")).result()))
        shown = served.command("wait", job.id)
        assert (shown.returncode, "twin" in shown.stdout, "'bad' failed" in shown.stderr) == (1, True, True)

        graph.task(len, x)
        with pytest.raises(dfe.InputError, match="no Python of yours"):
            client.submit(graph)
        for inputs, words in [([{"task": 0}], b"cycle"), ([{"array": 0}], b"has only 0"), ([], b"given 0")]:
            status, content = served.request(
                "POST", "/v1/jobs", {"tasks": [{"kernel": "scale", "inputs": inputs}]}
            )
            assert (status, words in content) == (422, True), content


def forks_and_joins(*kernels):
    graph = dfe.Graph()
    source = graph.task("scale", X, scalars={"gain": 3}, device="board")
    branches = [graph.task(kernel, source, device="board") for kernel in kernels]
    graph.task(
        "add",
        branches[0],
        graph.task("add", source, branches[-1], device="board"),
        device="board",
        name="sum",
    )
    return graph


def test_one_image_holds_several_kernels_so_a_board_is_loaded_once():
    reloads = {}
    for policy in ("frontier", "rank"):
        with dfe.Manager(1) as manager:
            job = manager.submit(forks_and_joins("loopback"), policy=policy)
            assert job.result()["sum"].data.tolist() == (9 * X).tolist()
            reloads[policy] = len(job.reloads)
    assert reloads == {"frontier": 1, "rank": 3}


def test_a_kernel_that_takes_down_a_shared_image_fails_only_its_own_task(tmp_path):
    text = (HDL / "kernels/dfe_loopback.sv").read_text()
    (fatal := tmp_path / "fatal.sv").write_text(text.replace("endmodule", "initial $fatal; endmodule"))
    with dfe.Manager(1) as manager:
        result = manager.submit(forks_and_joins("loopback", fatal, "loopback")).result()
    assert (len(result.errors), result["sum"].data.tolist()) == (1, (9 * X).tolist())
