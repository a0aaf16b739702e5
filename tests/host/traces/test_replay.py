"""Policies on the model of a pool. Each schedule is checked by a reckoning of its own."""

import itertools
import json
import random
from collections import defaultdict
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dfe
from dfe.cli import app
from dfe.cli.replay import replay as command
from dfe.schedule import POLICIES
from dfe.traces.formats import read_trace
from dfe.traces.job import TraceJob
from dfe.traces.trace_simulator import TraceSimulator
from tests.bench.deadline_bound import by_highs, max_deadlines_met, relaxed_bound

TRACES = Path(__file__).parents[4] / "shared/data/traces"
EXAMPLE = Path(__file__).parents[3] / "examples/trace/jobs.csv"
LINEAR = {1: 1.0, 2: 2.0, 4: 4.0}
CURVES = [LINEAR, {1: 1.0, 2: 1.6, 4: 2.0, 8: 1.9}, {2: 1.0, 4: 1.9, 8: 3.0}, {3: 1.0}]
# Deadlines met by ElasticFlow's own simulator, with its overheads at zero.
ELASTICFLOW = {
    ("195job", 16): 90,
    ("195job", 32): 116,
    ("195job", 64): 160,
    ("195job", 128): 171,
    ("cluster10", 32): 246,
}


def run(policy, boards, *jobs, pause=0.0):
    outcome = TraceSimulator(boards, POLICIES[policy](), pause).run(jobs)
    assert audit(jobs, outcome.stretches, boards, pause) == pytest.approx(outcome.ends_s)
    return outcome


def audit(jobs, stretches, boards, pause):
    """When each job ends, having shown that the pool is never overdrawn and that all work is done."""
    changes = sorted(change for s in stretches for change in ((s.start, s.boards), (s.end, -s.boards)))
    assert max(itertools.accumulate(change for _, change in changes)) <= boards
    by_job = defaultdict(list)
    for stretch in sorted(stretches, key=lambda stretch: stretch.start):
        by_job[stretch.job].append(stretch)
    for job in jobs:
        own = by_job[job.name]
        assert own[0].start >= job.arrival_s
        assert all(a.end <= b.start for a, b in itertools.pairwise(own))
        work = sum(max(s.end - s.start - pause, 0) * job.rates[s.boards] for s in own)
        assert work == pytest.approx(job.size, rel=1e-6)
    return {name: own[-1].end for name, own in by_job.items()}


def rigid(name, arrival, boards, seconds, estimate=None):
    return TraceJob(name, arrival, seconds, {boards: 1.0}, boards_asked=boards, estimate_s=estimate)


@st.composite
def workloads(draw):
    jobs = []
    for number in range(draw(st.integers(1, 14))):
        arrival, size = draw(st.integers(0, 200)), draw(st.integers(1, 300))
        allowed = draw(st.none() | st.floats(0.1, 3))
        deadline = None if allowed is None else arrival + allowed * size
        rates, asked = draw(st.sampled_from(CURVES)), draw(st.none() | st.integers(1, 16))
        jobs.append(TraceJob(str(number), arrival, size, rates, deadline, asked))
    return jobs


@pytest.mark.slow
@pytest.mark.parametrize("policy", POLICIES)
@settings(max_examples=120, derandomize=True, deadline=None)
@given(workloads(), st.integers(3, 9), st.sampled_from([0, 0.5, 20]))
def test_every_job_ends_and_no_promise_is_broken(policy, jobs, boards, pause):
    outcome = run(policy, boards, *jobs, pause=pause)
    assert all(
        outcome.ends_s[job.name] <= job.deadline_s + 1e-5 for job in jobs if job.name in outcome.promised
    )


@settings(max_examples=40, derandomize=True, deadline=None)
@given(workloads(), st.integers(3, 9))
def test_no_policy_meets_more_deadlines_than_the_bound(jobs, boards):
    relaxed, bound = by_highs(jobs, boards), max_deadlines_met(jobs, boards)
    assert relaxed <= relaxed_bound(jobs, boards) <= relaxed + 1
    assert bound <= relaxed_bound(jobs, boards)
    for policy in ("goal", "triage", "edf"):
        ends_s = run(policy, boards, *jobs).ends_s
        assert sum(ends_s[job.name] <= job.deadline_s + 1e-5 for job in jobs if job.deadline_s) <= bound


def test_the_bound_counts_only_what_the_pool_and_the_curves_allow():
    # Two boards each for 10 s, so four boards hold two. The last is too large even alone.
    jobs = [TraceJob(str(n), 0, size, CURVES[1], 10) for n, size in enumerate([16, 16, 16, 21])]
    assert [max_deadlines_met(jobs, boards) for boards in (1, 4, 16)] == [0, 2, 3]


def test_the_bound_counts_no_job_in_part():
    # Twice, three boards could serve one job and a half.
    jobs = [TraceJob(f"{at}{n}", at, 10, {2: 1.0}, at + 10) for at in (0, 100) for n in "ab"]
    assert (relaxed_bound(jobs, 3), max_deadlines_met(jobs, 3)) == (3, 2)


@pytest.mark.parametrize("zero", [1.6e9, 1.6e12, 1e14])
def test_promises_hold_where_floats_are_coarse(zero):
    for draw in map(random.Random, range(30)):
        jobs = [
            TraceJob(str(n), zero + n, draw.uniform(1, 200), draw.choice(CURVES), zero + draw.uniform(0, 300))
            for n in range(8)
        ]
        outcome = TraceSimulator(4, POLICIES["goal"](), 0.0).run(jobs)
        assert outcome.promised
        assert all(outcome.ends_s[j.name] <= j.deadline_s + 0.1 for j in jobs if j.name in outcome.promised)


def test_goal_plans_over_future_time():
    # Together they need 6 boards on average, but the first can wait for the second and then catch up.
    patient, urgent = TraceJob("patient", 0, 300, LINEAR, 100), TraceJob("urgent", 0, 80, LINEAR, 20)
    assert run("goal", 4, patient, urgent).promised == {"patient", "urgent"}


def test_goal_keeps_a_promise_where_triage_serves_the_cheaper_jobs():
    jobs = [TraceJob("big", 0, 400, LINEAR, 100), *(TraceJob(name, 10, 20, LINEAR, 20) for name in "ab")]
    goal, triage = run("goal", 4, *jobs), run("triage", 4, *jobs)
    assert (goal.promised, goal.ends_s["big"]) == ({"big"}, 100)
    assert triage.ends_s == {"a": 20, "b": 20, "big": 110}


def test_goal_declines_a_job_that_would_crowd_out_many():
    small = [TraceJob(f"s{n}", 10 * n, 8, LINEAR, 10 * n + 10) for n in range(20)]
    outcome = run("goal", 4, *small, TraceJob("big", 99, 400, LINEAR, 199))
    assert outcome.promised == {job.name for job in small}


def test_goal_keeps_room_for_smaller_jobs_that_come_in_bursts():
    # On average they need less than the two boards that the large job would leave.
    small = [TraceJob(f"s{n}", n // 4 * 50, 10, LINEAR, n // 4 * 50 + 12) for n in range(40)]
    outcome = run("goal", 4, *small, TraceJob("large", 215, 600, LINEAR, 515))
    assert outcome.promised == {job.name for job in small}


def test_triage_lets_a_cheap_job_wait_for_a_dearer_one_that_cannot():
    jobs = TraceJob("cheap", 0, 10, {1: 1.0}, 100), TraceJob("dear", 0, 20, {1: 1.0}, 20)
    assert run("triage", 1, *jobs).ends_s == {"dear": 20, "cheap": 30}


def test_triage_gives_up_an_urgent_job_that_would_cost_several():
    cheap = [TraceJob(str(n), 0, 10, {1: 1.0}, 30) for n in range(3)]
    assert run("triage", 1, TraceJob("dear", 0, 25, {1: 1.0}, 25), *cheap).ends_s["dear"] == 55


def test_triage_puts_off_a_step_of_boards_that_a_job_can_make_up_for():
    # The first needs 1.2 boards on average. With 2 at once it would leave too few for the last.
    jobs = [TraceJob("first", 0, 12, LINEAR, 10), TraceJob("brief", 0, 3, {1: 1.0}, 3)]
    jobs.append(TraceJob("last", 0, 20, {3: 1.0}, 20))
    ends_s = run("triage", 5, *jobs).ends_s
    assert all(ends_s[job.name] <= job.deadline_s + 1e-5 for job in jobs)


def test_goal_takes_jobs_without_work_as_no_evidence_of_a_crowd():
    jobs = [*(TraceJob(str(n), 0, 0, LINEAR, 0) for n in range(6)), TraceJob("real", 0, 8, LINEAR, 10)]
    assert "real" in TraceSimulator(4, POLICIES["goal"](), 0.0).run(jobs).promised


def test_a_best_effort_job_is_not_starved_by_one_that_is_ahead():
    outcome = run("goal", 4, TraceJob("ahead", 0, 100, LINEAR, 1000), TraceJob("plain", 1, 20, LINEAR))
    assert outcome.ends_s["plain"] == 11


def test_edf_serves_the_earliest_deadline_first():
    outcome = run("edf", 1, *(TraceJob(str(due_s), 0, 10, {1: 1.0}, due_s) for due_s in (200, 300, 100)))
    assert outcome.ends_s == {"100": 10, "200": 20, "300": 30}


def test_edf_passes_over_a_job_that_cannot_make_it():
    outcome = run("edf", 1, TraceJob("lost", 0, 50, {1: 1.0}, 10), TraceJob("saved", 0, 20, {1: 1.0}, 20))
    assert outcome.ends_s == {"saved": 20, "lost": 70}


def test_fifo_runs_one_job_at_a_time_at_its_fastest():
    outcome = run("fifo", 8, TraceJob("a", 0, 20, CURVES[1]), TraceJob("b", 1, 20, CURVES[1]))
    assert outcome.stretches == [("a", 0, 10, 4), ("b", 10, 20, 4)]


def test_fair_shares_in_the_numbers_that_jobs_can_use():
    outcome = run("fair", 7, *(TraceJob(name, 0, 100, LINEAR) for name in "ab"))
    assert {(s.job, s.boards) for s in outcome.stretches if s.start == 0} == {("a", 4), ("b", 2)}


def test_backfill_lets_a_job_overtake_only_if_the_first_is_not_delayed():
    queue = [
        rigid("head", 1, 5, 10),
        rigid("long", 2, 2, 200),
        rigid("thin", 3, 1, 200),
        rigid("short", 4, 1, 50),
    ]
    outcome = run("backfill", 6, rigid("running", 0, 4, 100), *queue)
    assert {s.job: s.start for s in outcome.stretches} == {
        "running": 0,
        "thin": 3,
        "short": 4,
        "head": 100,
        "long": 110,
    }


def easy_starts(jobs, boards):
    """EASY by its definition, a second at a time: overtake unless the first would then start later."""
    starts = {}

    def free(running, time, length):
        return boards - sum(job.boards_asked for job, start in running if start + length(job) > time)

    def could_start(head, running, now):
        times = itertools.count(now)
        return next(t for t in times if free(running, t, lambda job: job.estimate_s) >= head.boards_asked)

    for now in range(sum(job.size for job in jobs) + jobs[-1].arrival_s):
        running = [
            (job, starts[job.name]) for job in jobs if starts.get(job.name, -job.size) + job.size > now
        ]
        head = None
        for job in (job for job in jobs if job.name not in starts and job.arrival_s <= now):
            after = [*running, (job, now)]
            if free(after, now, lambda job: job.size) < 0:
                head = head or job
            elif not head or could_start(head, after, now) == could_start(head, running, now):
                running, starts[job.name] = after, now
    return starts


@pytest.mark.parametrize("seed", range(20))
def test_backfill_starts_each_job_when_easy_would(seed):
    draw = random.Random(seed)
    sizes = [draw.randint(1, 12) for _ in range(20)]
    jobs = [
        rigid(str(n), n // 2, draw.randint(1, 8), size, size + draw.choice([0, 3, 20]))
        for n, size in enumerate(sizes)
    ]
    assert {s.job: s.start for s in run("backfill", 8, *jobs).stretches} == easy_starts(jobs, 8)


def test_backfill_goes_by_the_users_estimate():
    outcome = run(
        "backfill", 2, rigid("running", 0, 1, 100), rigid("head", 1, 2, 10), rigid("vague", 2, 1, 5, 500)
    )
    assert outcome.ends_s["vague"] == 115


def test_a_policy_sees_no_job_early_and_must_let_each_end():
    class Idle:
        def decide(self, snapshot, state):
            assert all(job.arrival_s <= snapshot.time_s for job in snapshot.jobs.values())
            return dfe.Decision(), None, None

    with pytest.raises(dfe.InputError, match="Idle never lets job 'survey' end"):
        dfe.replay(EXAMPLE, boards=4, policy=Idle())


def test_a_policy_that_only_ever_wakes_is_stopped():
    class Restless:
        def decide(self, snapshot, state):
            return dfe.Decision(), None, snapshot.time_s + 1

    with pytest.raises(dfe.InputError, match="in 15,000 decisions"):
        dfe.replay(EXAMPLE, boards=1, policy=Restless())


def test_the_schedule_and_the_plot_cannot_share_a_file(tmp_path):
    both = str(tmp_path / "p.png")
    with pytest.raises(dfe.InputError, match="a file of its own"):
        command.main([str(EXAMPLE), "--boards", "4", "--schedule", both, "--plot", both])


def test_the_command_reports_and_writes_a_schedule_that_checks_out(tmp_path, capsys):
    flags = [
        "--boards",
        "4",
        "--pause",
        "2",
        "--json",
        "--schedule",
        tmp_path / "s.csv",
        "--plot",
        tmp_path / "p.png",
    ]
    app(["replay", *map(str, [EXAMPLE, *flags])], standalone_mode=False)
    report, replayed = json.loads(capsys.readouterr().out), dfe.replay(EXAMPLE, boards=4, pause=2)
    jobs, _ = read_trace(EXAMPLE, None)
    ends = audit(jobs, replayed.schedule, 4, 2)
    assert report["deadlines_met"] == sum(ends[job.name] <= job.deadline_s for job in jobs) == 4
    assert (report["jobs"], report["promised"], report["promises_broken"]) == (5, 4, 0)
    written = (tmp_path / "s.csv").read_text().splitlines()
    assert written == ["job,start,end,boards", *(",".join(map(str, row)) for row in replayed.schedule)]
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
@pytest.mark.skipif(not TRACES.is_dir(), reason="the public traces are not in ../shared/data")
@pytest.mark.parametrize(
    ("policy", "pause", "least"), [("goal", 0, 848), ("goal", 20, 848), ("triage", 0, 880)]
)
def test_the_public_traces_are_served_better_than_by_elasticflow(policy, pause, least):
    total = 0
    for (name, boards), rival in ELASTICFLOW.items():
        replayed = dfe.replay(TRACES / f"{name}.csv", boards=boards, policy=policy, pause=pause)
        jobs, _ = read_trace(TRACES / f"{name}.csv", None)
        ends = audit(jobs, replayed.schedule, boards, pause)
        met = sum(ends[job.name] <= job.deadline_s + 1e-5 for job in jobs)
        assert (replayed.deadlines_met, replayed.promises_broken) == (met, 0)
        assert met >= rival
        total += met
    assert total >= least
