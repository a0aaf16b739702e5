"""Built-in policies extended, a user's own for graphs, and several policies compared."""

import csv
import json
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import dfe
from dfe import policies
from dfe.cli.replay import replay as command
from dfe.manager.graphs.graph_work import prepare_graph
from dfe.manager.pool import board_specs

WORKFLOW = Path(__file__).parents[3] / "examples/trace/workflow.json"
TRACE = WORKFLOW.with_name("jobs.csv")


def swf(folder, *jobs):
    """Each job is (arrival, seconds, boards)."""
    rows = [f"{n} {at} -1 {s} {b} -1 -1 {b} {s} -1 1" + " -1" * 7 for n, (at, s, b) in enumerate(jobs, 1)]
    (folder / "jobs.swf").write_text("\n".join(rows))
    return folder / "jobs.swf"


def shortest_first(base):
    class Shortest(base):
        def order(self, jobs, snapshot):
            return sorted(jobs, key=lambda job: job.size - job.work_done)

    return Shortest


def test_wait_and_slowdown_are_those_worked_out_by_hand(tmp_path):
    trace = swf(tmp_path, (0, 100, 2), (10, 50, 1), (20, 10, 2), (500, 0, 1))
    done = dfe.replay(trace, boards=2, policy="backfill")
    assert done.by_job == [
        ("1", 0, 100, 0, 1, None),
        ("2", 10, 150, 90, 2.8, None),
        ("3", 20, 160, 130, 14, None),
        ("4", 500, 500, 0, None, None),
    ]
    assert (done.mean_wait, done.mean_slowdown) == (55, pytest.approx(17.8 / 3))


def test_a_job_that_is_interrupted_waits_only_while_it_has_no_board(tmp_path):
    (tmp_path / "curves").mkdir()
    (tmp_path / "curves/m.csv").write_text("global_batch_size,1\n1,1\n")
    rows = ["job_id,submission_time,deadline,num_iteration,model_name,batch_size", "long,0,900,100,m,1"]
    (tmp_path / "jobs.csv").write_text("\n".join([*rows, "urgent,30,45,10,m,1"]))
    done = dfe.replay(tmp_path / "jobs.csv", boards=1, policy="edf", pause=0)
    assert [(one.end, one.wait) for one in done.by_job] == [(110, 10), (40, 0)]


def test_a_job_alone_has_no_slowdown_whatever_the_pause_and_the_size_of_the_pool(tmp_path):
    lines = TRACE.read_text().splitlines()
    (tmp_path / "one.csv").write_text("\n".join(lines[:2]))
    for boards in (1, 2, 4):
        options = {"boards": boards, "pause": 5, "curves": TRACE.with_name("curves"), "policy": "fifo"}
        (one,) = dfe.replay(tmp_path / "one.csv", **options).by_job
        assert (one.wait, one.slowdown) == (0, pytest.approx(1))


@pytest.mark.parametrize("base", [policies.FifoPolicy, policies.BackfillPolicy])
def test_a_queue_can_be_given_another_order(base, tmp_path):
    trace = swf(tmp_path, (0, 30, 1), (0, 20, 1), (0, 10, 1))
    assert [one.end for one in dfe.replay(trace, boards=1, policy=base).by_job] == [30, 50, 60]
    assert [one.end for one in dfe.replay(trace, boards=1, policy=shortest_first(base)).by_job] == [
        60,
        30,
        10,
    ]


def test_goals_can_be_served_in_another_order(tmp_path):
    (tmp_path / "curves").mkdir()
    (tmp_path / "curves/m.csv").write_text("global_batch_size,1\n1,1\n")
    rows = ["job_id,submission_time,deadline,num_iteration,model_name,batch_size", "long,0,35,30,m,1"]
    (tmp_path / "jobs.csv").write_text("\n".join([*rows, "short,0,100,10,m,1"]))
    base = policies.EarliestDeadlinePolicy
    for policy, met in ((base, [True, True]), (shortest_first(base), [False, True])):
        assert [one.met for one in dfe.replay(tmp_path / "jobs.csv", boards=1, policy=policy).by_job] == met


@pytest.mark.parametrize("base", [policies.BackfillPolicy, policies.EarliestDeadlinePolicy])
@pytest.mark.parametrize(
    ("order", "message"),
    [
        (lambda jobs: None, "must return a list of jobs from its method order, not None"),
        (lambda jobs: [job.id for job in jobs], r"returns \d+ from its method order"),
        (lambda jobs: [replace(job, id=99) for job in jobs], "returns JobView.* from its method order"),
        (
            lambda jobs: [job for job in jobs for _ in range(2)],
            "returns job '.*' twice from its method order",
        ),
    ],
)
def test_an_unusable_order_is_named(base, order, message):
    own = type("Own", (base,), {"order": lambda self, jobs, snapshot: order(jobs)})
    with pytest.raises(dfe.InputError, match=f"^policy Own {message}"):
        dfe.replay(TRACE, boards=64, policy=own)


@pytest.mark.parametrize("base", [policies.GoalPolicy, policies.TriagePolicy, policies.FairSharePolicy])
def test_an_order_that_would_never_be_called_is_refused(base):
    own = type("Own", (base,), {"order": lambda self, jobs, snapshot: jobs})
    with pytest.raises(dfe.InputError, match=f"{base.__name__} never calls"):
        dfe.replay(TRACE, boards=4, policy=own)


@pytest.mark.parametrize(
    ("reason", "offer", "message"),
    [(None, None, "reason as text"), ("late", 5.0, "offer as a"), ("late", dfe.Goal("5"), "offer as a")],
)
def test_an_unusable_verdict_is_named(reason, offer, message):
    def judge(snapshot):
        return dfe.Decision([], [dfe.Verdict(min(snapshot.jobs), False, reason, offer)]), None, None

    with pytest.raises(dfe.InputError, match=f"policy Own must give a Verdict's {message}"):
        dfe.replay(TRACE, boards=4, policy=answering(judge))


class FirstAble:
    """Each ready task to the first idle device that can run it."""

    def decide(self, view, state):
        queues = [list(queue) for queue in view.queues]
        idle = [n for n, queue in enumerate(queues) if not queue and view.free_s[n] <= view.now_s]
        for task in (task for task in view.ready if not any(task in queue for queue in queues)):
            able = [n for n in idle if view.times(task)[view.devices[n].is_board] < math.inf]
            if able:
                idle.remove(able[0])
                queues[able[0]].append(np.int64(task))
        return queues, state


def graph_of_functions():
    graph = dfe.Graph()
    return graph, graph.task(np.sum, graph.task(np.square, np.arange(4)))


def test_a_users_policy_places_workflows_and_graphs():
    own = dfe.replay(WORKFLOW, boards=1, cpus=2, policy=f"{__name__}:FirstAble")
    assert (own.on_boards, own.makespan) == (0, 65)
    graph, total = graph_of_functions()
    with dfe.Manager(1) as manager:
        assert manager.submit(graph, policy=FirstAble).result()[total].data == 14


@pytest.mark.parametrize("name", ["frontier", "rank", "heft"])
def test_a_subclass_of_a_graph_policy_passes_the_checks_and_plans_alike(name):
    base = {
        "frontier": policies.FrontierPolicy,
        "rank": policies.UpwardRankPolicy,
        "heft": policies.HeftPolicy,
    }
    own = type("Own", (base[name],), {"__module__": __name__})
    options = {"boards": 2, "arrivals": [0, 3]}
    schedules = [dfe.replay(WORKFLOW, WORKFLOW, policy=one, **options).schedule for one in (own, name)]
    assert schedules[0] == schedules[1]


def answering(answer):
    return type("Own", (), {"decide": lambda self, view, state: answer(view), "__module__": __name__})


def first(view, *tasks):
    return [list(tasks), *([] for _ in view.devices[1:])], None


FAULTS = {
    "must return": lambda view: [],
    "a list of tasks for each of 3 devices": lambda view: ([[]], None),
    "queues 99, which is not": lambda view: first(view, 99),
    "queues -1, which is not": lambda view: first(view, -1),
    "queues 0, which is not": lambda view: first(view, 0),
    "queues 0.0, which is not": lambda view: first(view, 0.0),
    r"queues \[0\], which is not": lambda view: first(view, [0]),
    "queues task 0 twice": lambda view: first(view, 0, 0),
    "leaves every device idle": lambda view: first(view, 1),
    "raised ZeroDivisionError": lambda view: 1 / 0,
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_graph_policys_fault_is_named(message):
    with pytest.raises(dfe.InputError, match=f"policy Own .*{message}"):
        dfe.replay(WORKFLOW, boards=1, policy=answering(FAULTS[message]))
    with dfe.Manager(1, cpus=2) as manager, pytest.raises(dfe.InputError, match=f"policy Own .*{message}"):
        manager.submit(graph_of_functions()[0], policy=answering(FAULTS[message])).result()


@pytest.mark.parametrize("module", ["dfe.policies", "dfe.cli.__main__"])
def test_a_graph_policy_is_checked_whatever_its_module(module):
    own = answering(lambda view: first(view, 0, 0))
    own.__module__ = module
    with pytest.raises(dfe.InputError, match="queues task 0 twice"):
        dfe.replay(WORKFLOW, boards=1, policy=own)


def test_a_function_cannot_be_queued_on_a_board():
    on_board = answering(lambda view: ([[0] * one.is_board for one in view.devices], None))
    with pytest.raises(dfe.InputError, match="which cannot run it"):
        dfe.replay(graph_of_functions()[0], boards=1, policy=on_board)


def test_a_policy_that_only_reloads_is_stopped():
    def other_kind(view):
        return [[next(n for n in view.unstarted if view.tasks[n].kind != view.images[0])]], None

    with pytest.raises(dfe.InputError, match="reloads boards without end"):
        dfe.replay(WORKFLOW, boards=1, cpus=0, policy=answering(other_kind))


@pytest.mark.parametrize("policy", [FirstAble, "this:s", "this.s"])
def test_a_daemon_imports_no_policy(policy, capsys):
    with pytest.raises(dfe.InputError, match="runs no Python of its users"):
        prepare_graph(board_specs(1), 2, graph_of_functions()[0], (), {"policy": policy})
    assert not capsys.readouterr().out


def invoke(*words):
    return CliRunner().invoke(command, list(map(str, words)), catch_exceptions=False).output


def test_the_command_compares_policies_as_single_replays_do(tmp_path):
    words = [TRACE, "--boards", 4, "--policy", "goal, edf", "--policy", "fifo"]
    figures = json.loads(invoke(*words, "--json", "--jobs", tmp_path / "jobs.csv"))
    alone = {name: dfe.replay(TRACE, boards=4, policy=name) for name in ("goal", "edf", "fifo")}
    assert [(one["policy"], one["mean_wait"]) for one in figures] == [
        (n, r.mean_wait) for n, r in alone.items()
    ]
    rows = list(csv.DictReader((tmp_path / "jobs.csv").read_text().splitlines()))
    expected = [(name, one.job, one.slowdown) for name, done in alone.items() for one in done.by_job]
    assert [(row["policy"], row["job"], float(row["slowdown"])) for row in rows] == expected
    lines = invoke(*words).splitlines()
    assert [(line.split()[0], line.split()[-1]) for line in lines[2:]] == [
        (name, f"{done.mean_slowdown:.2f}") for name, done in alone.items()
    ]


def test_a_comparison_refuses_outputs_of_one_policy_and_unknown_names_before_it_starts(tmp_path):
    with pytest.raises(dfe.InputError, match="show one policy"):
        invoke(TRACE, "--boards", 4, "--policy", "goal,edf", "--schedule", tmp_path / "s.csv")
    with pytest.raises(dfe.InputError, match="unknown policy 'edg'"):
        invoke(tmp_path / "missing.csv", "--boards", 4, "--policy", "goal,edg")
