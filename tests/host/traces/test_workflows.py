"""Replays of task graphs."""

import csv
import itertools
import json
import math
import random
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dfe
from dfe.schedule.graphs import GRAPH_POLICIES, frontier
from dfe.schedule.graphs.estimates import TaskTimeEstimates
from dfe.schedule.graphs.view import DeviceView, GraphView, TaskView, upward_ranks
from dfe.schedule.graphs.work_stealing import stolen
from dfe.traces.workflows.wfformat import RecordedTask, Workflow, read_workflow
from dfe.traces.workflows.workflow_simulator import WorkflowSimulator
from dfe.traces.workflows.workload import WorkflowWorkload, speed_up
from tests.bench.bound import min_end_s
from tests.support.dags import layered

EXAMPLE = Path(__file__).parents[3] / "examples/trace/workflow.json"
PUBLIC = Path(__file__).parents[4] / "shared/data/workflows"
FAST = next(kind for kind in map(str, itertools.count()) if speed_up(kind) > 15)


def played(policy, devices, *workflows, arrivals=(0,), error=0):
    model = WorkflowSimulator(WorkflowWorkload(workflows, arrivals, error), devices, GRAPH_POLICIES[policy])
    model.run()
    return model


def makespan(policy, devices, workflow):
    return max(run.end for run in played(policy, devices, workflow).runs)


def test_reloads_and_transfers_add_up_as_by_hand():
    # One board at 240 MB/s: three loads of 1 s, the capture's 2 s, and 1 s each way for four files.
    work_s = 1 / speed_up("split") + 120 / speed_up("filter") + 4 / speed_up("compare")
    alone = dfe.replay(EXAMPLE, boards=1, policy="all-boards")
    assert (alone.makespan, alone.reloads) == (pytest.approx(3 + 2 + 8 + work_s), 3)
    assert dfe.replay(EXAMPLE, boards=1, policy="all-cpu").makespan == 65
    assert dfe.replay(EXAMPLE, EXAMPLE, boards=1, policy="all-cpu", cpus=1, arrivals=[5, 500]).makespan == 620


def test_a_file_goes_between_boards_through_the_host_and_a_result_comes_home():
    tasks = [
        RecordedTask("a", FAST, 0, [], [], ["f"]),
        *(RecordedTask(n, FAST, 1e4, ["a"], ["f"], [n]) for n in "bc"),
    ]
    boards = [DeviceView("near", True, 0, 1), DeviceView("far", True, 0, 10)]
    runs = played("heft", boards, Workflow(tasks, {"f": 3, "b": 2, "c": 2})).runs
    moved = {run.device: run.end - run.start - 1e4 / speed_up(FAST) for run in runs if run.task != "a"}
    assert moved == pytest.approx({"near": 2, "far": 30 + 20})
    assert runs[0].end - runs[0].start == 3


@pytest.mark.parametrize(("between", "moved_s"), [("one", 0), ("another", 5)])
def test_a_board_keeps_a_file_until_it_is_reloaded(between, moved_s):
    tasks = [
        RecordedTask("a", "one", 0, [], ["f"], []),
        RecordedTask("b", between, 0, ["a"], [], []),
        RecordedTask("c", "one", 0, ["b"], ["f"], []),
    ]
    runs = played("heft", [DeviceView("board", True, 1, 1)], Workflow(tasks, {"f": 5})).runs
    assert [run.end - run.start for run in runs] == [5, 0, moved_s]


@pytest.mark.parametrize(
    ("memory_bytes", "moved_s"),
    [(0, [5, 5, 3, 5]), (4, [5, 5, 3, 5]), (7, [5, 0, 3, 5]), (8, [5, 0, 3, 0])],
)
def test_a_board_keeps_only_the_files_that_its_memory_holds(memory_bytes, moved_s):
    tasks = [
        RecordedTask(str(n), "one", 0, [str(n - 1)] * bool(n), [file], []) for n, file in enumerate("ffgf")
    ]
    runs = played(
        "heft", [DeviceView("board", True, 1, 1, memory_bytes)], Workflow(tasks, {"f": 5, "g": 3})
    ).runs
    assert [run.end - run.start for run in runs] == moved_s


def test_clustering_pays_for_a_reload_that_only_the_group_repays():
    group = Workflow([RecordedTask(str(n), FAST, 10, [], [], []) for n in range(40)], {})
    devices = [DeviceView("cpu"), DeviceView("board", True, 100, 0)]
    assert makespan("rank", devices, group) == 400
    assert makespan("frontier", devices, group) == pytest.approx(100 + 28 * 10 / speed_up(FAST), abs=3)


def test_a_task_that_was_recorded_on_several_cores_takes_longer_on_one(tmp_path):
    document = json.loads(EXAMPLE.read_text())
    for run in document["workflow"]["execution"]["tasks"]:
        run["coreCount"] = 4
    (tmp_path / "w.json").write_text(json.dumps(document))
    assert dfe.replay(tmp_path / "w.json", boards=1, policy="all-cpu").makespan == 4 * 65
    run["coreCount"] = 0
    (tmp_path / "w.json").write_text(json.dumps(document))
    with pytest.raises(dfe.InputError, match="coreCount"):
        dfe.replay(tmp_path / "w.json", boards=1)


def test_over_a_uart_the_cores_do_it_all():
    assert dfe.replay(EXAMPLE, boards=4, target="ulx3s-85f").on_boards == 0


def test_speed_ups_are_log_uniform_from_a_half_to_twenty():
    found = sorted(speed_up(str(n)) for n in range(2000))
    assert [found[0], found[1000], found[-1]] == pytest.approx([0.5, math.sqrt(10), 20], rel=0.15)


@pytest.mark.parametrize("policy", GRAPH_POLICIES)
@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(
    st.integers(0, 999),
    st.integers(1, 40),
    st.integers(1, 8),
    st.integers(1, 3),
    st.sampled_from([0, 5]),
    st.sampled_from([0, 1]),
)
def test_any_schedule_is_one_that_could_be_run(policy, seed, count, width, boards, reload_s, error):
    devices = [DeviceView("cpu"), *(DeviceView(f"board{n}", True, reload_s, 1e-8 * n) for n in range(boards))]
    load = WorkflowWorkload([layered(count, seed, width), layered(5, seed)], [7, 2], error)
    load.ids = list(range(len(load.tasks)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(frontier, "FRONTIER", 16)
        patch.setattr(frontier, "EFFORT", 400)
        (model := WorkflowSimulator(load, devices, GRAPH_POLICIES[policy])).run()
    runs = {run.task: run for run in model.runs}
    assert len(runs) == len(model.runs) == count + 5
    for number, task in enumerate(load.tasks):
        run, arrival_s = runs[number], 7 if number < count else 2
        assert run.start >= max([arrival_s, *(runs[parent].end for parent in task.parents)])
        assert run.end - run.start >= load.true_s[number][run.device != "cpu"] - 1e-9
        loads = [one for one in model.reloads if one.device == run.device and one.end <= run.start]
        assert run.device == "cpu" or task.kind in [
            one.task for one in loads if one.end in (loads[-1].end, run.start) or not reload_s
        ]
    for device in devices:
        spans = sorted((r.start, r.end) for r in (*model.runs, *model.reloads) if r.device == device.name)
        assert all(earlier[1] <= later[0] for earlier, later in itertools.pairwise(spans))


def confined(seed, count, sides):
    """Without files. Each task runs on only some `sides`: cores are False, and boards True."""
    load, rng = WorkflowWorkload([layered(count, seed, 6)], [0], 0.87), random.Random(seed)
    load.tasks = [task._replace(reads=(), writes=(), written_bytes=0) for task in load.tasks]
    for number in range(count):
        able = rng.choice(sides)
        for times in (load.true_s, load.predicted_s):
            times[number] = tuple(s if side in able else math.inf for side, s in enumerate(times[number]))
    return load


class Watched:
    def __init__(self, policy):
        self.knows_true_times, self._policy = getattr(policy, "knows_true_times", False), policy

    def decide(self, view, state):
        queues, state = self._policy.decide(view, state)
        for device, queue in zip(view.devices, queues or (), strict=False):
            assert all(view.times(number)[device.is_board] < math.inf for number in queue)
        return queues, state


@pytest.mark.parametrize("policy", GRAPH_POLICIES)
@pytest.mark.parametrize("cores", [0, 2])
@pytest.mark.parametrize("seed", range(4))
def test_a_task_is_queued_only_where_it_can_run_and_holds_up_only_its_own(monkeypatch, policy, cores, seed):
    monkeypatch.setattr(frontier, "FRONTIER", 16)
    monkeypatch.setattr(frontier, "EFFORT", 2000)
    devices = [
        *[DeviceView("cpu")] * cores,
        DeviceView("board0", True, seed),
        DeviceView("board1", True, seed),
    ]
    load = confined(seed, 60, [{False}, *[{True}, {False, True}] * 3])
    sides = {d.is_board for d in devices} - {{"all-cpu": True, "all-boards": False}.get(policy)}
    possible = set()
    for number, task in enumerate(load.tasks):
        if possible >= set(task.parents) and any(load.true_s[number][side] < math.inf for side in sides):
            possible.add(number)
    (model := WorkflowSimulator(load, devices, Watched(GRAPH_POLICIES[policy]))).run()
    assert model.ends_s.keys() == possible


@pytest.mark.parametrize("policy", ["rank", "frontier"])
def test_a_core_finds_its_task_behind_many_that_need_a_board(policy):
    load = WorkflowWorkload(
        [Workflow([RecordedTask(str(n), FAST, 1, [], [], []) for n in range(50)], {})], [0], 0
    )
    load.true_s = load.predicted_s = [*[(math.inf, 9.0)] * 49, (1.0, math.inf)]
    (
        model := WorkflowSimulator(
            load, [DeviceView("cpu"), DeviceView("board", True)], GRAPH_POLICIES[policy]
        )
    ).run()
    assert model.ends_s[49] == 1


@pytest.mark.parametrize(("awaited_rank", "queues"), [(5, [[2, 1], []]), (100, None)])
def test_a_waiting_core_takes_a_ready_task_unless_that_delays_one_that_matters_more(awaited_rank, queues):
    """Core 0 waits a second for task 0, which core 1 runs. Task 2 would end that much sooner on core 0."""
    view = GraphView(
        now_s=0,
        devices=[DeviceView("cpu0"), DeviceView("cpu1")],
        tasks=[TaskView("k", parents, (), (), 0) for parents in ((), (0,), ())],
        sizes=(),
        times=lambda _: (10, math.inf),
        ranks=[1 + awaited_rank, awaited_rank, 10],
        unstarted=[1, 2],
        ready=[2],
        ends_s={0: 1},
        copies=[(), ()],
        free_s=[0, 1],
        images=[None, None],
        queues=[[1], [2]],
        arrivals=1,
        revisions=0,
    )
    assert stolen(view) == queues


def test_a_rank_counts_only_the_devices_that_can_run_a_task():
    times = [(math.inf, 1), (2, math.inf), (4, 6), (math.inf, math.inf)]
    chain = [TaskView("k", (n - 1,) * (n > 0), (), (), 0) for n in range(4)]
    devices = [DeviceView("cpu"), DeviceView("board", True, 10)]
    assert upward_ranks(chain, [], times.__getitem__, devices) == [23, 12, 10, 0]
    assert upward_ranks(chain, [], times.__getitem__, devices[1:]) == [27, 16, 16, 0]


def test_a_prediction_is_taken_at_its_mean_until_runs_correct_it():
    estimates = TaskTimeEstimates([TaskView("k", (), (), (), 0)] * 2, [(1, 1), (2, 2)], (1, 0))
    assert estimates.times(1) == pytest.approx((2 * math.exp(0.5), 2))
    assert estimates.overdue(0, False, 10) == estimates.times(1)[0] / 2 > 10
    estimates.ended(0, False, 11)
    assert estimates.times(1) == (22, 2)


@pytest.mark.parametrize("count", [10, 400])
def test_tasks_do_not_wait_behind_one_that_is_overdue(count):
    load = WorkflowWorkload(
        [Workflow([RecordedTask(str(n), str(n), 1, [], [], []) for n in range(count)], {})], [0], 0
    )
    load.true_s[0] = (count, count)
    (
        model := WorkflowSimulator(load, [DeviceView("cpu0"), DeviceView("cpu1")], GRAPH_POLICIES["frontier"])
    ).run()
    assert max(model.ends_s.values()) == model.ends_s[0]


@pytest.mark.parametrize("seed", range(4))
def test_no_policy_ends_before_the_benchmarks_bound(seed):
    devices, graph = (
        [DeviceView("cpu"), *(DeviceView(f"board{n}", True, 3, 1e-8) for n in range(2))],
        layered(9, seed),
    )
    min_s = min_end_s(WorkflowWorkload([graph], [0], 0), devices)
    assert min_s * (1 - 1e-6) <= min(makespan(p, devices, graph) for p in GRAPH_POLICIES) < 1.5 * min_s


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_a_workflow_is_read_however_it_was_saved(tmp_path, encoding):
    (path := tmp_path / "saved.json").write_text(EXAMPLE.read_text(), encoding, newline="\r\n")
    assert read_workflow(path) == read_workflow(EXAMPLE)


def test_null_stands_for_what_may_be_left_out_and_an_entry_may_be_repeated(tmp_path):
    def change(specification, execution):
        specification["tasks"][0]["parents"] = execution["tasks"][0]["command"] = None
        specification["files"] *= 2
        execution["tasks"] *= 2

    assert read_workflow(spoiled(tmp_path, change)) == read_workflow(EXAMPLE)


def spoiled(tmp_path, change):
    document = json.loads(EXAMPLE.read_text())
    change(*(document["workflow"][part] for part in ("specification", "execution")))
    (path := tmp_path / "spoiled.json").write_text(json.dumps(document))
    return path


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda s, e: s["tasks"][1]["children"].append("split"),
            "form a cycle: 'split' -> 'left' -> 'split'",
        ),
        (lambda s, e: s["tasks"][1]["parents"].append("nobody"), "'left' names 'nobody'"),
        (lambda s, e: s["tasks"][1].update(id="right"), "several tasks have the id 'right'"),
        (lambda s, e: s["files"].pop(0), "the file 'capture'"),
        (lambda s, e: e["tasks"].pop(), "'compare' has no runtimeInSeconds"),
        (lambda s, e: e["tasks"][0].update(runtimeInSeconds=-1), r"execution\.tasks\.0\.runtimeInSeconds"),
        (lambda s, e: e["tasks"][0].update(runtimeInSeconds=True), "not true or false"),
        (lambda s, e: e["tasks"].append(e["tasks"][0] | {"runtimeInSeconds": 9}), "'split', and they differ"),
        (lambda s, e: s["files"].append(s["files"][0] | {"sizeInBytes": 9}), "'capture', and they differ"),
        (lambda s, e: s["tasks"][0]["children"].append("x" * 9999), "names 'x{,200}, and"),
        (lambda s, e: s.clear(), "not a workflow in WfFormat 1.5"),
    ],
)
def test_a_broken_workflow_is_refused_by_name(tmp_path, change, message):
    with pytest.raises(dfe.InputError, match=message):
        dfe.replay(spoiled(tmp_path, change), boards=1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"policy": "goal"}, "Choose from: frontier"),
        ({"policy": "all-cpu", "cpus": 0}, "no device can run"),
        ({"arrivals": [1, 2]}, "one for each"),
        ({"arrivals": 5}, "a list of seconds"),
        ({"error": True}, "from 0 to 3"),
        ({"pause": 1}, "Leave out"),
        ({"error": -1}, "from 0 to 3"),
        ({"cpu": 1}, "Did you mean 'cpus'"),
    ],
)
def test_options_that_make_no_sense_are_refused(options, message):
    with pytest.raises(dfe.InputError, match=message):
        dfe.replay(EXAMPLE, boards=1, **options)


def test_the_command_reports_writes_and_draws(tmp_path):
    def rename(specification, execution):
        for listed in (specification, execution):
            listed["tasks"].append({"id": "=cmd()", "name": "$x^{", "runtimeInSeconds": 1})

    table, picture = tmp_path / "s.csv", tmp_path / "p.png"
    words = [
        "replay",
        spoiled(tmp_path, rename),
        "--boards=2",
        "--json",
        "--schedule",
        table,
        "--plot",
        picture,
    ]
    report = json.loads(
        subprocess.run([sys.executable, "-m", "dfe.cli", *words], capture_output=True, check=True).stdout
    )
    rows = list(csv.DictReader(table.read_text().splitlines()))
    assert {row["task"] for row in rows} == {"split", "left", "right", "compare", "'=cmd()"}
    assert (report["policy"], report["makespan"]) == ("frontier", max(float(row["end"]) for row in rows))
    assert picture.read_bytes().startswith(b"\x89PNG")


@pytest.mark.skipif(not PUBLIC.is_dir(), reason="needs the public workflows in ../shared/data")
def test_the_tasks_of_pegasus_and_nextflow_fall_into_their_kinds():
    kinds = {
        p.name.partition("-")[0]: {t.kind for t in read_workflow(p).tasks} for p in PUBLIC.glob("*.json")
    }
    assert kinds["blast"] == {"split_fasta", "blastall", "cat_blast", "cat"}
    assert "NFCORE_BACASS.BACASS.FASTQC" in kinds["bacass"]
    assert len(kinds["epigenomics"]) < 10
