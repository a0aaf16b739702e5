"""Tasks that are joined through forks and board memory give what they give apart."""

import random
from pathlib import Path

import numpy as np
import pytest

import dfe
from dfe.graph import costs, joined, plan
from dfe.graph.joining import JoinSearch
from dfe.manager.board_spec import BoardSpec
from dfe.manager.graphs import runner
from tests.support.daemons import Served

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::dfe.errors.RunWarning")]

KERNELS = Path(__file__).with_name("kernels")
EXAMPLES = Path(__file__).parents[2] / "examples"
X = np.arange(-5000, 5000, dtype=np.int32)
TRIPLED = {"scalars": {"gain": 3}, "device": "board"}


@pytest.fixture
def join(monkeypatch):
    """Has `frontier` use all clusters of a proposal, whatever they gain, and lists them."""

    def force(way):
        def forced(task_costs, platform, *, joins):
            if not joins:
                return plan.best_plan(task_costs, platform, joins=False)
            search = JoinSearch(task_costs, platform)
            proposals = list(search.proposals())
            stored = [one for one in proposals if any(len(cluster.passes) > 1 for cluster in one)]
            used[:] = {"streams": proposals[:1], "both": stored[:1], "memory": stored[-1:]}[way][0]
            return plan.JoinPlan(plan._UnitTimes(task_costs), platform, list(used), shares=True)

        used = []
        monkeypatch.setattr(runner, "best_plan", forced)
        monkeypatch.setattr(costs.TaskCosts, "is_memory_faster", True)
        return used

    return force


def ran(graph, boards=1, **options):
    """Its result, whether joined tasks had to run one by one, and the bytes on the links."""
    with dfe.Manager(boards) as manager:
        job = manager.submit(graph, **options)
        result = job.result()
        link_bytes = sum(worker.connection.link_bytes for worker in manager._workers)
        assert not any(worker.connection.memory.buffers for worker in manager._workers)
    return result, any("one by one" in change.reason for change in job.history), link_bytes


def assert_as_apart(graph, result):
    apart, *_ = ran(graph, policy="rank")
    assert result.errors.keys() == apart.errors.keys()
    for task in (task for task in graph.tasks if task._node.is_kept and task.name not in apart.errors):
        found, wanted = result[task], apart[task]
        np.testing.assert_array_equal(found.data, wanted.data, strict=True)
        assert list(map(len, found.frames())) == list(map(len, wanted.frames()))
        assert (sorted(found.warnings), found.buffers) == (sorted(wanted.warnings), {})


def random_graph(seed):
    """With NumPy's result for each task that is kept."""
    rng, graph = random.Random(seed), dfe.Graph()
    x = rng.choice([X, X[:7], X.reshape(8, -1), X.view(np.uint32)])
    values, wanted = [(x, x)], {}
    for number in range(count := rng.randint(8, 14)):
        inputs, arrays = zip(*rng.choices(values[-4:], k=rng.randint(1, 2)), strict=True)
        keep = rng.random() < 0.5 or number == count - 1
        if len(inputs) == 2:
            task, array = graph.task("add", *inputs, keep=keep, device="board"), arrays[0] + arrays[1]
        elif rng.random() < 0.2:
            task, array = (
                graph.task("scale", *inputs, keep=keep, **TRIPLED | {"device": "cpu"}),
                3 * arrays[0],
            )
        else:
            task, array = graph.task("scale", *inputs, keep=keep, **TRIPLED), 3 * arrays[0]
        values.append((task, array))
        wanted |= {task: array} if keep else {}
    return graph, wanted


@pytest.mark.parametrize("way", ["rank", "frontier", "streams", "memory", "both"])
@pytest.mark.parametrize("seed", range(4))
def test_random_graphs_with_forks_and_joins_give_numpys_result(seed, way, join):
    graph, wanted = random_graph(seed)
    if way not in ("rank", "frontier"):
        join(way)
    result, fell_back, _ = ran(graph, 2, policy="rank" if way == "rank" else "frontier")
    assert not fell_back
    for task, array in wanted.items():
        np.testing.assert_array_equal(result[task].data, array, strict=True)
        assert len(result[task].frames()) == len(np.atleast_2d(array))


def triangle(x, *branch, **options):
    """A result that goes to `add` both as it is and through the branch."""
    graph = dfe.Graph()
    source = graph.task("scale", x, keep=False, **TRIPLED)
    graph.task("add", source, graph.task(*branch, source, keep=False, **options), device="board", name="sum")
    return graph


def test_a_fork_streams_to_readers_that_meet_again():
    result, fell_back, link_bytes = ran(triangle(x := np.tile(X, 10), "scale", **TRIPLED))
    assert (result["sum"].data == 12 * x).all()
    assert ([placed.is_streamed for placed in result.schedule], fell_back) == ([True] * 3, False)
    assert link_bytes < 2.1 * x.nbytes


def test_a_branch_that_holds_a_whole_frame_is_fed_from_memory(join):
    used = join("memory")
    result, fell_back, link_bytes = ran(
        triangle(x := np.tile(X, 25), KERNELS / "joinable.sv", top="hold_frame")
    )
    assert (result["sum"].data == 6 * x).all()
    assert ([len(one.passes) for one in used], fell_back) == ([3], False)
    assert link_bytes < 2.1 * x.nbytes


def test_joined_tasks_that_deadlock_run_one_by_one(join, monkeypatch):
    monkeypatch.setattr(joined, "is_steady", lambda _: True)
    monkeypatch.setattr(costs.TaskCosts, "joined_s", lambda _, one, __: 1e-9 / len(one.tasks))
    used = join("streams")
    result, fell_back, _ = ran(triangle(x := np.tile(X, 25), KERNELS / "joinable.sv", top="hold_frame"))
    assert [len(one.tasks) for one in used] == [3]
    assert ((result["sum"].data == 6 * x).all(), fell_back) == (True, True)


@pytest.mark.parametrize("way", ["streams", "memory"])
@pytest.mark.parametrize("cut", [10_000, 17])
def test_an_output_with_tkeep_is_joined_unless_a_beat_lacks_bytes(way, cut, join):
    graph = dfe.Graph()
    first = graph.task(KERNELS / "joinable.sv", X, top="cut_beats", scalars={"cut": cut}, keep=False)
    graph.task("scale", first, **TRIPLED)
    join(way)
    result, fell_back, _ = ran(graph)
    assert fell_back == (cut in X)
    assert_as_apart(graph, result)


@pytest.mark.parametrize(
    ("x", "is_stored"), [([1, 2, 7], True), ([1, 7, 14], False), ([1, 2, 3], False), ([], True)]
)
def test_memory_holds_only_frames_that_it_can_give_back(x, is_stored, join):
    graph = dfe.Graph()
    graph.task("scale", graph.task(KERNELS / "framer.sv", np.array(x, np.int32), idle=100), **TRIPLED)
    join("memory")
    result, fell_back, _ = ran(graph)
    assert fell_back != is_stored
    assert_as_apart(graph, result)


@pytest.mark.parametrize(
    ("w", "x", "fails"),
    [([1, 2], [3, 4], False), ([1, 2], [3, 4, 5], True), ([1, 2], [3, 200], True)],
    ids=["fit", "unequal inputs with no ready", "a value that would be read as negative"],
)
def test_an_input_from_memory_is_refused_where_one_from_the_host_is(w, x, fails, join):
    graph, copy = dfe.Graph(), dfe.Kernel("loopback", parameters={"WIDTH": 8})
    graph.task(
        KERNELS / "weigh.sv", np.array(w, np.int8), graph.task(copy, np.array(x, np.uint8), device="board")
    )
    join("memory")
    result, fell_back, _ = ran(graph)
    assert (bool(result.errors), fell_back) == (fails, fails)
    assert_as_apart(graph, result)


def test_a_result_in_memory_outlasts_a_load_between_passes(join, monkeypatch):
    join("memory")
    monkeypatch.setattr("dfe.manager.work.board_worker.BoardWorker.needs_reload", lambda *_: True)
    result, fell_back, _ = ran(triangle(X, "scale", **TRIPLED))
    assert ((result["sum"].data == 12 * X).all(), fell_back) == (True, False)
    assert min(placed.end - placed.start for placed in result.schedule) > BoardSpec.at("emu").reload_s


def test_a_board_with_sdram_keeps_results_off_its_link_in_the_time_that_is_predicted(join):
    join("memory")
    graph, boards = dfe.Graph(), [BoardSpec.at("emu", "colorlight-5a-75b")]
    values = [x := np.tile(X, 5), graph.task("scale", x, keep=False, **TRIPLED)]
    for number in range(4):
        values.append(graph.task("add", values[-1], values[1], keep=number == 3, device="board"))
    result, fell_back, link_bytes = ran(graph, boards)
    assert ((result[values[-1]].data == 15 * x).all(), fell_back) == (True, False)
    assert link_bytes < 2.5 * x.nbytes
    predicted = dfe.replay(graph, boards=boards).schedule
    found_s, predicted_s = (runs[-1].end - runs[0].start for runs in (result.schedule, predicted))
    assert found_s == pytest.approx(predicted_s, rel=0.2)


def with_buffers():
    graph, x = dfe.Graph(), np.arange(50, dtype=np.int32)
    reverse = {"scalars": {"n": 50}, "until": "done"}
    tripled = graph.task("scale", x, keep=False, **TRIPLED)
    back = graph.task(EXAMPLES / "reverse.sv", buffers={"src": tripled, "dst": 0 * x}, name="back", **reverse)
    graph.task(EXAMPLES / "reverse.sv", buffers={"src": back["dst"], "dst": 0 * x}, name="forth", **reverse)
    graph.task("scale", back["dst"], name="scaled", **TRIPLED)
    first = graph.task(EXAMPLES / "tally.sv", [7, 7, 5], buffers={"counts": np.zeros(8, np.uint32)})
    graph.task(EXAMPLES / "tally.sv", [7], buffers={"counts": first["counts"]}, name="tally")
    graph.task(EXAMPLES / "tally.sv", [8], buffers={"counts": first["counts"]}, name="outside")
    return graph, x


def assert_buffers(result, x):
    np.testing.assert_array_equal(result["back"].buffers["dst"], 3 * x[::-1], strict=True)
    np.testing.assert_array_equal(result["forth"].buffers["dst"], 3 * x, strict=True)
    np.testing.assert_array_equal(result["scaled"].data, 9 * x[::-1], strict=True)
    assert result["tally"].data.tolist() == [3]
    assert result["tally"].buffers["counts"].tolist() == [0, 0, 0, 0, 0, 1, 0, 3]
    assert list(result.errors) == ["outside"]


@pytest.mark.parametrize("policy", ["frontier", "rank"])
def test_tasks_give_and_take_buffers(policy):
    graph, x = with_buffers()
    graph.task(np.sum, graph.tasks[1]["dst"], name="sum")
    result, *_ = ran(graph, [BoardSpec.at("emu", "acorn"), BoardSpec.at("emu")], policy=policy)
    assert_buffers(result, x)
    assert result["sum"].data == 3 * x.sum()


def test_a_task_with_memory_ports_streams_to_its_reader(join):
    graph, x = dfe.Graph(), np.arange(300) % 3
    counted = graph.task(EXAMPLES / "tally.sv", x, buffers={"counts": np.zeros(3, np.uint32)}, name="tally")
    graph.task("scale", counted, name="tripled", **TRIPLED)
    join("streams")
    result, fell_back, _ = ran(graph)
    assert (result["tally"].buffers["counts"].tolist(), fell_back) == ([100] * 3, False)
    assert result["tripled"].data.tolist() == (3 * (1 + np.arange(300) // 3)).tolist()


def test_misuse_of_buffers_is_refused():
    graph, _ = with_buffers()
    with pytest.raises(dfe.InputError, match=r"Name a buffer, as in task\['dst'\]"):
        graph.task("loopback", graph.tasks[1])
    with pytest.raises(dfe.InputError, match="output stream or buffer"):
        graph.tasks[1]["dest"]
    with pytest.raises(dfe.InputError, match="has memory ports"):
        graph.task(EXAMPLES / "tally.sv", [1], buffers={"counts": X}, twin=np.copy)
    with pytest.raises(dfe.InputError, match="another graph"):
        dfe.Graph().task(EXAMPLES / "tally.sv", [1], buffers={"counts": graph.tasks[0]})
    with pytest.raises(dfe.InputError, match="no board has any"):
        dfe.replay(graph, boards=1, target="acorn")


def test_on_a_daemon_tasks_have_buffers_and_one_users_uploads_share_an_image(tmp_path):
    graph, x = with_buffers()
    with Served(tmp_path, "--boards", 1) as served, served.connect() as client:
        job = client.submit(graph)
        assert_buffers(job.result(300), x)
        assert len(job.reloads) == 1
        with served.connect(served.add_user("bob")) as other:
            again = other.submit(graph)
            assert_buffers(again.result(300), x)
            assert len(again.reloads) == 1
        for buffers, words in [
            ([{"key": "a", "array": 0}], b"has only 0"),
            ([{"key": "a", "task": 0}], b"cycle"),
            ([{"key": "a", "task": 0}] * 2, b"given twice"),
        ]:
            status, content = served.request(
                "POST", "/v1/jobs", {"tasks": [{"kernel": "scale", "buffers": buffers}]}
            )
            assert (status, words in content) == (422, True), content
