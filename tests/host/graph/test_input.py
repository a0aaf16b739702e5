"""Graphs as they are built, and as the manager's loop runs them on cores or on model boards. No RTL runs."""

import asyncio
import functools
import gc
import random
import subprocess
import sys
import threading
import weakref
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import dfe
from dfe.manager.board_spec import BoardSpec
from dfe.protocol.identity import ForeignImageError
from dfe.schedule.graphs.partial_schedule import PartialSchedule

KERNELS = Path(__file__).parents[2] / "system/kernels"
X = np.arange(100, dtype=np.int32)


def ran(graph, clock=None, **options):
    with dfe.Manager(1, clock=clock) as manager:
        return manager.submit(graph, **options).result(120)


@pytest.mark.parametrize(
    ("add", "words"),
    [
        (
            lambda g, a: g.task(
                "scale", dfe.Graph().task("scale", X, scalars={"gain": 1}), scalars={"gain": 1}
            ),
            "belongs to another graph",
        ),
        (
            lambda g, a: g.task(len, dfe.Graph().task("scale", X, scalars={"gain": 1})["m_axis"]),
            "belongs to another graph",
        ),
        (lambda g, a: g.task("add", a), "2 input streams .* given 1"),
        (lambda g, a: g.task("scale", a, a, scalars={"gain": 1}), "1 input stream .* given 2"),
        (lambda g, a: g.task("add", [a, a]), "one by one"),
        (lambda g, a: g.task(len, {"x": [0, a]}), "one by one"),
        (lambda g, a: g.task("scale", a, twin=lambda x: x, scalars={"gain": 2}), r"twin\(s_axis, gain=...\)"),
        (lambda g, a: g.task("add", a, a, twin=lambda x: x), "cannot be called"),
        (lambda g, a: g.task("fir", a), "fir has 16 bits, and output m_axis of task 'scale_0' has 32"),
        (lambda g, a: g.task("crc32", a), "8 bits"),
        (lambda g, a: g.task("scale", a["m_axsi"], scalars={"gain": 1}), "Did you mean 'm_axis'"),
        (lambda g, a: g.task("fir", [1 << 20]), "1048576"),
        (lambda g, a: g.task("montecarlo"), "with count"),
        (lambda g, a: g.task(KERNELS / "fork.sv", a, device="cpu"), "no device can run .* no twin"),
        (
            lambda g, a: g.task("scale", a, count=3, device="cpu", scalars={"gain": 1}),
            "no device can run .* count",
        ),
        (
            lambda g, a: g.task("scale", bytes(8), twin=lambda x, gain: x, device="cpu", scalars={"gain": 1}),
            "own lanes and fields",
        ),
        (lambda g, a: g.task(KERNELS / "styles.sv", a, top="chisel", twin=abs, device="cpu"), "own lanes"),
        (lambda g, a: g.task(len, a, device="board"), "a function runs on the CPU"),
        (lambda g, a: g.task(len, a, scalars={}), "functools.partial"),
        (lambda g, a: g.task("scale", a, device="gpu", scalars={"gain": 1}), "unknown device"),
        (lambda g, a: g.task("scale", a, twin=3, scalars={"gain": 1}), "must be a function"),
        (lambda g, a: g.task(KERNELS / "endings.sv", [1], top="total", twin=sum), "scalar results"),
        (lambda g, a: g.task("scale", a, name="scale_0", scalars={"gain": 1}), "already"),
        (lambda g, a: g.task("scale", a, name="\ud800", scalars={"gain": 1}), "one line of text"),
        (lambda g, a: g.task("scale", a, gain=3, scalars={"gain": 1}), "is a scalar"),
        (lambda g, a: g.task("scale", a, chunk=3, scalars={"gain": 1}), "unknown option 'chunk'"),
        (lambda g, a: g.task("scale", a, stall=0.5, scalars={"gain": 1}), "for dfe.run"),
    ],
)
def test_a_bad_task_is_refused_and_leaves_the_graph_as_it_was(add, words):
    graph = dfe.Graph()
    first = graph.task("scale", X, scalars={"gain": 1})
    with pytest.raises(dfe.InputError, match=words):
        add(graph, first)
    assert graph.tasks == [first]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"chunk": 5}, "unknown option for a graph"),
        ({"strict": True}, "unknown option for a graph"),
        ({"policy": "heft"}, "unknown policy"),
        ({"deadline": -1}, "in the past"),
        ({"tags": "ecp5"}, "no board has that tag"),
        ({}, "no device can run task 'len_0'"),
    ],
)
def test_a_graph_that_cannot_run_is_refused(options, words):
    graph = dfe.Graph()
    with dfe.Manager(1, cpus=1 if options else 0) as manager:
        with pytest.raises(dfe.InputError, match="no tasks"):
            manager.submit(graph)
        graph.task(len, X)
        with pytest.raises(dfe.InputError, match=words):
            manager.submit(graph, **options)


def test_the_designs_example_runs_and_small_data_stays_on_the_cpu():
    graph, x = dfe.Graph(), np.arange(1000, dtype=np.int16) % 30
    a = graph.task("fir", x)
    b = graph.task("histogram", a)
    result = ran(graph)
    assert (
        result[b].data.tolist() == np.bincount(np.convolve(x, np.ones(8, int))[:1000], minlength=256).tolist()
    )
    assert [(placed.task, placed.device) for placed in result.schedule] == [
        ("fir_0", "cpu"),
        ("histogram_1", "cpu"),
    ]


def test_a_program_that_uses_a_manager_or_a_client_ends_without_a_word():
    program = "import dfe; dfe.Manager, dfe.connect; dfe.Graph().task('loopback', [1])"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("clock", ["virtual", "wall"])
def test_a_failed_task_fails_only_those_that_follow_it(clock):
    graph = dfe.Graph()
    good = graph.task("scale", X, scalars={"gain": 3}, device="cpu")
    bad = graph.task(lambda x: x[1000], good, name="bad")
    child = graph.task("add", good, bad, name="child")
    graph.task(np.sum, child, name="grandchild")
    graph.task("histogram", good, name="too big", device="cpu")
    graph.task(lambda: exit(3), name="quitter")
    other = graph.task(functools.partial(np.sum, axis=0), good)
    with dfe.Manager(1, clock=clock) as manager:
        job = manager.submit(graph, deadline=100)
        result = job.result(60)
    assert (job.state, job.met, job.progress) == ("failed", False, 2 / 7)
    assert job.error in result.errors.values()
    assert list(result.errors) == ["bad", "child", "grandchild", "too big", "quitter"]
    assert result[other].data == 3 * X.sum()
    with pytest.raises(dfe.RunError, match="task 'bad' failed: IndexError") as raised:
        result[bad]
    assert isinstance(raised.value.__cause__, IndexError)
    with pytest.raises(dfe.RunError, match="'grandchild' did not run, because task 'bad' failed"):
        result["grandchild"]
    with pytest.raises(dfe.RunError, match="258"):
        result["too big"]


def test_no_task_sees_what_the_caller_or_another_task_does_to_an_array():
    def spoil(x):
        x += 1
        return x

    graph, x = dfe.Graph(), X.copy()
    first, same = graph.task(spoil, x), graph.task("loopback", x)
    x[:] = 7
    changed, second = graph.task("loopback", x), graph.task(spoil, first)
    assert first._node.inputs[0] is same._node.inputs[0].values.array
    for result in (ran(graph), ran(graph)):
        assert [result[task].data[0] for task in (first, same, changed, second)] == [1, 0, 7, 2]


def test_no_task_sees_what_others_do_to_a_list_or_a_dict():
    def spoil(data):
        data["rows"][0][:] = 9
        data["rows"].append(None)
        return data

    graph, data = dfe.Graph(), {"rows": [np.zeros(1)], "lock": threading.Lock()}
    first = graph.task(spoil, data)
    second, untouched = graph.task(spoil, first), graph.task(dict, data)
    data["rows"].clear()
    for result in (ran(graph), ran(graph)):
        assert [len(result[task].data["rows"]) for task in (first, second, untouched)] == [2, 3, 1]
        assert (result[untouched].data["rows"], result[second].data["lock"]) == ([0], data["lock"])
    data["rows"].append(data)
    with pytest.raises(dfe.InputError, match="contains itself"):
        graph.task(len, data)


@pytest.mark.parametrize(
    ("clock", "kind"),
    [("virtual", asyncio.CancelledError), ("wall", asyncio.CancelledError), ("wall", KeyboardInterrupt)],
)
def test_whatever_a_function_raises_fails_only_its_task(clock, kind):
    def leave():
        raise kind

    graph = dfe.Graph()
    bad, good = graph.task(leave), graph.task(len, X)
    result = ran(graph, clock)
    assert (type(result.errors[bad.name].__cause__), result[good].data) == (kind, 100)


def test_an_error_that_is_made_of_more_than_a_message_fails_only_its_task():
    def use_a_board():
        raise ForeignImageError("b", "is blank")

    graph = dfe.Graph()
    bad, good = graph.task(use_a_board), graph.task(len, X)
    result = ran(graph)
    assert result[good].data == 100
    with pytest.raises(dfe.BoardError, match="failed: board b is blank"):
        result[bad]


def test_ctrl_c_in_a_function_reaches_the_caller():
    def interrupted():
        raise KeyboardInterrupt

    graph = dfe.Graph()
    graph.task(interrupted)
    with pytest.raises(KeyboardInterrupt):
        ran(graph)


def test_a_twin_gets_the_default_of_a_scalar_that_is_not_set():
    graph = dfe.Graph()
    task = graph.task("montecarlo", count=3, twin=lambda count, seed: np.full(count, seed), device="cpu")
    assert not ran(graph)[task].data.any()


def test_a_twin_is_never_given_beats_that_its_writer_has_cut_another_way():
    graph, options = dfe.Graph(), {"twin": np.copy, "device": "cpu"}
    packed = graph.task("loopback", np.arange(8, dtype=np.int16), lanes=2, **options)
    alike = graph.task("loopback", packed, lanes=2, **options)
    ragged = graph.task("loopback", graph.task("loopback", b"seven b", **options), **options)
    with pytest.raises(dfe.InputError, match="own lanes"):
        graph.task("loopback", packed, **options)
    result = ran(graph)
    assert (result[alike].data.tolist(), result[ragged].data.tobytes()) == (list(range(8)), b"seven b")


def test_a_twin_stands_in_for_an_image_that_does_not_fit():
    def put(*_):
        raise dfe.KernelError("it does not fit")

    graph = dfe.Graph()
    task = graph.task("montecarlo", count=100_000)
    with dfe.Manager([replace(BoardSpec.at("emu"), reload_s=1e-4)]) as manager:
        manager._workers[0].put = put
        result = manager.submit(graph).result()
        assert (manager.reloads, len(result[task].data)) == (1, 100_000)
        assert "does not fit" in str(manager.submit(graph, policy="all-boards").result().errors[task.name])


@pytest.mark.parametrize("device", ["cpu", "board"])
def test_idle_devices_that_can_run_nothing_do_not_make_a_wide_graph_quadratic(device, monkeypatch):
    def looks(count):
        graph = dfe.Graph()
        for _ in range(count):
            graph.task("scale", X, device=device, scalars={"gain": 1})
        calls.clear()
        dfe.replay(graph, boards=1, policy="rank")
        return len(calls)

    calls, can_run = [], PartialSchedule.can_run
    monkeypatch.setattr(PartialSchedule, "can_run", lambda *given: calls.append(None) or can_run(*given))
    assert looks(400) < 5 * looks(100)


def test_a_result_knows_its_own_tasks_and_lets_go_of_what_is_not_kept():
    graph, other, seen = dfe.Graph(), dfe.Graph(), []

    def make():
        seen.append(weakref.ref(made := np.arange(9)))
        return made

    def is_gone(_):
        gc.collect()
        return seen[0]() is None

    big = graph.task(make, keep=False)
    last = graph.task(is_gone, graph.task(len, big))
    result = ran(graph)
    assert result[last].data is True
    for task, words in [
        (big, "keep=False"),
        (other.task(make), "was not in"),
        (graph.task(make), "was not in"),
    ]:
        with pytest.raises(dfe.InputError, match=words):
            result[task]


def test_a_twin_stands_for_each_output_and_must_fit_it():
    graph, fork = dfe.Graph(), dfe.Kernel(KERNELS / "fork.sv")
    twins = [lambda x: (x, -x), lambda x: {"negated": -x, "same": x}, lambda x: x, lambda x: (x, x / 3)]
    tasks = [graph.task(fork, X.astype(np.int64).reshape(4, 25), twin=twin, device="cpu") for twin in twins]
    result = ran(graph)
    for task in tasks[:2]:
        np.testing.assert_array_equal(
            result[task].outputs["negated"], (-X).view(np.uint32).reshape(4, 25), strict=True
        )
    assert "an array for same and negated" in str(result.errors[tasks[2].name])
    assert "what the kernel could not" in str(result.errors[tasks[3].name])


def test_graphs_share_the_cores_and_a_cancelled_one_starts_no_more():
    release, begun, calls = threading.Event(), threading.Semaphore(0), []

    def held(name):
        calls.append(name)
        begun.release()
        return release.wait(60)

    first, second = dfe.Graph(), dfe.Graph()
    first.task(held, first.task(held, "first"))
    second.task(held, "second")
    with dfe.Manager(1, clock="wall", cpus=1) as manager:
        job = manager.submit(first)
        assert begun.acquire(timeout=60)
        other = manager.submit(second)
        with pytest.raises(TimeoutError):
            other.result(0.2)
        assert (job.state, other.state, job.cancel()) == ("running", "queued", True)
        release.set()
    assert (calls, other.state) == (["first", "second"], "done")
    with pytest.raises(dfe.RunError, match="cancelled"):
        job.result()


def test_a_graph_may_use_cores_while_its_caller_has_every_board(monkeypatch):
    monkeypatch.setattr("dfe.manager.core.lease_deadlock.HANDOVER_S", 0.2)
    graph, stuck = dfe.Graph(), dfe.Graph()
    task = graph.task("scale", graph.task(np.abs, X), scalars={"gain": 2})
    stuck.task("scale", X, device="board", scalars={"gain": 1})
    with dfe.Manager(1) as manager, manager.lease():
        assert manager.submit(graph).result()[task].data.tolist() == (2 * X).tolist()
        job = manager.submit(stuck)
        with pytest.raises(dfe.InputError, match="leased to the caller"):
            job.result()
        job.cancel()


def random_graph(rng, count):
    graph, tasks = dfe.Graph(), []
    for _ in range(count):
        pick = lambda: rng.choice(tasks[-6:]) if tasks and rng.random() < 0.8 else X  # noqa: E731
        name, options = rng.choice(["scale", "add", "loopback", None]), {"keep": rng.random() < 0.5}
        if name == "scale":
            options["scalars"] = {"gain": 1}
        if name:
            options["device"] = rng.choice([None, "board", "board", "cpu"])
        tasks.append(graph.task(name or np.abs, *[pick() for _ in range(1 + (name == "add"))], **options))
    return graph


@pytest.mark.parametrize("policy", ["frontier", "rank", "all-cpu", "all-boards"])
@pytest.mark.parametrize("seed", range(4))
def test_a_replayed_graph_runs_each_task_once_after_its_parents_on_a_device_that_can(policy, seed):
    graph = random_graph(random.Random(seed), 40)
    replay = dfe.replay(graph, boards=1 + seed, cpus=1 + seed % 2, policy=policy)
    runs = {run.task: run for run in replay.schedule}
    assert len(replay.schedule) == len(runs) == 40
    for task in graph._nodes:
        run, wanted = runs[task.name], task.device if task.request else "cpu"
        assert run.device.startswith(wanted or {"all-cpu": "cpu", "all-boards": "board"}.get(policy, ""))
        for parent in (runs[link.task.name] for link in task.links.values()):
            is_streamed = policy != "rank" and parent[1:3] == run[1:3]
            assert parent.end <= run.start + 1e-9 or is_streamed


def test_the_link_decides_between_a_board_and_the_cpu():
    graph = dfe.Graph()
    graph.task("montecarlo", count=50_000_000)
    graph.task("scale", np.zeros(1_000_000, np.int32), scalars={"gain": 1})
    for target in ("colorlight-5a-75b", "ulx3s-85f"):
        devices = {run.task: run.device for run in dfe.replay(graph, boards=1, target=target).schedule}
        assert devices["scale_1"] == "cpu"
        assert (devices["montecarlo_0"] == "cpu") == (target == "ulx3s-85f")


def test_tasks_are_not_joined_where_each_pair_would_need_its_own_image():
    def reloads(pairs):
        graph = dfe.Graph()
        for first, second in pairs:
            graph.task(second, graph.task(first, X, device="board", keep=False), device="board")
        return dfe.replay(graph, boards=1).reloads

    kernels = [dfe.Kernel("loopback", defines={"ONE_OF": number}) for number in range(8)]
    assert reloads([kernels[:2]] * 16) == 1
    assert reloads([(first, second) for first in kernels[:4] for second in kernels[4:]]) == 3


@pytest.mark.parametrize("clock", ["virtual", "wall"])
@pytest.mark.parametrize("method", ["__init__", "compute", "release"])
def test_a_fault_in_running_a_graph_fails_that_graph_alone_and_frees_its_core(
    method, clock, monkeypatch, caplog
):
    graph = dfe.Graph()
    task = graph.task(np.negative, graph.task(np.abs, X))
    with dfe.Manager(1, clock=clock, cpus=1) as manager:
        with monkeypatch.context() as faulty:
            faulty.setattr(f"dfe.manager.graphs.executor.BoardTaskExecutor.{method}", lambda *_: 1 / 0)
            with pytest.raises(ZeroDivisionError):
                manager.submit(graph).result(60)
        assert manager.submit(graph).result(60)[task].data.tolist() == (-np.abs(X)).tolist()
    assert "internal error in job 0" in caplog.text
