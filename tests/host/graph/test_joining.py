"""Which tasks of a graph are joined, and how. No RTL runs."""

import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import dfe
from dfe.graph.costs import TaskCosts, TaskMeasurements
from dfe.graph.joining import JoinSearch
from dfe.graph.plan import best_plan
from dfe.graph.platform import BoardPlatform
from dfe.image import find_target
from dfe.schedule.graphs.clustering import clusters, on_cycles

KERNELS = Path(__file__).parents[2] / "system/kernels"
X = np.zeros(100_000, np.int32)
TRIPLED = {"scalars": {"gain": 3}, "device": "board"}


def costs_of(graph, target):
    return TaskCosts(graph._nodes, find_target(target), TaskMeasurements(), 0, None)


def planned(graph, target="emu", boards=1, **changes):
    costs = costs_of(graph, target)
    platform = BoardPlatform(
        [None] * boards, boards, 4, costs.target.memory_bytes, costs.target.reload_s, 0, (), ()
    )
    return best_plan(costs, replace(platform, **changes), joins=True)


def passes_of(joined):
    return [[[task.number for task in tasks] for tasks in one.passes] for one in joined]


@pytest.mark.parametrize("seed", range(20))
def test_clusters_are_convex_and_connected(seed):
    rng = random.Random(seed)
    parents = [set(rng.choices(range(max(n - 6, 0), n), k=rng.randint(1, 3) if n else 0)) for n in range(60)]
    partners, most = [[p for p in own if rng.random() < 0.7] for own in parents], rng.randint(3, 9)
    found = clusters(parents, partners, lambda first, second: len(first + second) <= most)
    homes = {task: number for number, cluster in enumerate(found) for task in cluster}
    assert sorted(task for cluster in found for task in cluster) == list(range(60))
    assert 2 < max(map(len, found)) <= most
    # An order with parents first exists only if every cluster is convex.
    assert all(homes[parent] <= homes[task] for task in range(60) for parent in parents[task])
    for cluster in found:
        assert sum(parent in cluster for task in cluster for parent in partners[task]) >= len(cluster) - 1


def test_a_task_is_not_joined_to_a_parent_around_one_that_stays_outside():
    parents = [[], [0], [0, 1]]
    assert clusters(parents, [[], [], [0]], lambda *_: True) == [[0], [1], [2]]
    assert clusters(parents, [[], [0], [0, 1]], lambda *_: True) == [[0, 1, 2]]
    assert clusters(parents, [[], [], [0, 1]], lambda *_: True) == [[0, 1, 2]]


def test_only_the_nodes_between_a_fork_and_its_join_are_on_a_cycle():
    assert on_cycles(["ab", "bc", "bd", "ce", "de", "ef"]) == set("bcde")
    assert not on_cycles(["ab", "bc", "bd"])


@pytest.mark.parametrize("is_steady", [True, False])
def test_paths_that_meet_again_are_streamed_only_if_neither_holds_data_back(is_steady):
    graph = dfe.Graph()
    source = graph.task("scale", X, keep=False, **TRIPLED)
    branch = dfe.Kernel("loopback") if is_steady else dfe.Kernel(KERNELS / "joinable.sv", top="hold_frame")
    graph.task("add", source, graph.task(branch, source, keep=False, device="board"), device="board")
    proposals = JoinSearch(
        costs_of(graph, "ulx3s-85f"), BoardPlatform([None] * 2, 2, 4, 32 << 20, 8, 0, (), ())
    ).proposals()
    found = [passes for proposal in proposals for passes in passes_of(proposal)]
    assert ([[0, 1, 2]] in found, [[0], [1], [2]] in found) == (is_steady, True)


def long_chain(x=X):
    graph, data = dfe.Graph(), x
    for number in range(12):
        data = graph.task("scale", data, keep=number == 11, **TRIPLED)
    return graph


@pytest.mark.parametrize(
    ("target", "changes", "is_stored"),
    [
        ("ulx3s-85f", {}, True),
        ("ulx3s-85f", {"memory_bytes": X.nbytes // 2}, False),
        ("emu", {}, False),
        ("acorn", {}, False),
    ],
    ids=["slow link", "small memory", "fast link", "no memory"],
)
def test_results_stay_in_memory_where_they_fit_and_that_is_faster(target, changes, is_stored):
    plan = planned(long_chain(), target, **changes)
    assert plan.joined
    assert any(plan.image(joined).has_memory for joined in plan.joined) == is_stored


def test_data_that_crosses_a_uart_once_each_way_takes_two_crossings():
    rank, frontier = (
        dfe.replay(long_chain(), boards=1, target="ulx3s-85f", policy=policy)
        for policy in ("rank", "frontier")
    )
    crossing_s = (rank.makespan - 8) / 12
    assert 2 < (frontier.makespan - 8) / crossing_s < 3.5


def test_kernels_have_an_image_each_where_a_share_of_the_window_would_cost_more_than_reloads():
    def images(beats):
        graph, x = dfe.Graph(), np.broadcast_to(np.int32(1), beats)
        graph.task("scale", x, **TRIPLED)
        graph.task("loopback", x, device="board")
        graph.task("add", x[:9], x[:9], device="board")
        return len({task.kind for task in planned(graph, "ulx3s-85f").tasks})

    assert (images(10_000), images(5_000_000)) == (1, 3)


@pytest.mark.parametrize("is_whole", [False, True])
def test_a_predicted_time_follows_the_second_input(is_whole):
    graph, first = dfe.Graph(), dfe.Whole(X[:16]) if is_whole else X[:16]
    for rows in (200, 1500):
        graph.task("add", first, np.ones((rows, 16), np.int32))
    few, many = map(costs_of(graph, "ulx3s-85f").on_board, graph._nodes)
    assert (many.kernel_s / few.kernel_s, many.link_s / few.link_s) == pytest.approx((7.5, 7.5), rel=0.01)
