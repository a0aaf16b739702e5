"""The time that `goal` takes in modelled runs: for one decision, and for a long queue.

For the medians, by pytest-benchmark, only decisions at which a job arrives, ends or gets a verdict count,
since the others are quicker. Each round is another of them, with the state that the policy really had.
"""

import contextlib
import itertools
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import pytest

from dfe.schedule import Goal, consult
from dfe.schedule.policies.goal import GoalPolicy
from dfe.traces.job import TraceJob
from dfe.traces.trace_simulator import TraceSimulator
from tests.bench.figure import Figure, in_turns
from tests.support.model_pools import Pool, order, was_promised

TARGETS_MS = {(16, 32): 0.5, (1024, 1000): 20}
RELEASE = "a9b6f14"
ROOT = Path(__file__).parents[2]
DECISIONS = 200
CURVE = {1: 1.0, 2: 1.9, 4: 3.5, 8: 6.0, 16: 9.0}


class EnoughError(BaseException):
    pass


class Recorder(GoalPolicy):
    def __init__(self, jobs):
        self.jobs, self.seen, self.recorded = jobs, set(), []

    def decide(self, snapshot, state):
        answer = super().decide(snapshot, state)
        is_eventful = answer[0].verdicts or snapshot.jobs.keys() != self.seen
        if is_eventful and snapshot.time_s > 10 and self.jobs <= len(snapshot.jobs) <= 1.2 * self.jobs:
            self.recorded.append((snapshot, state))
        self.seen = set(snapshot.jobs)
        if len(self.recorded) == DECISIONS:
            raise EnoughError
        return answer


def jobs_of(boards, jobs, draw):
    """(arrival, board seconds, seconds allowed): a crowd at first, and then a stream that fills the pool."""
    at_s = 0.0
    for number in range(jobs + max(jobs // 2, 60)):
        work_s = draw.uniform(20, 200)
        yield at_s, work_s, None if number % 4 == 0 else work_s * draw.uniform(0.4, 4)
        at_s += draw.expovariate(boards / 100) * (number >= jobs)


def play(kind, boards, listed, policy):
    if kind == "traced":
        traced = [TraceJob(str(n), at, work, CURVE, due and at + due) for n, (at, work, due) in listed]
        TraceSimulator(boards, policy, 0.0).run(traced)
    else:
        orders = (
            order(f"k{n % 50}", int(work / 2), 2.0, at_s=at, goal=due and Goal(due), alike=True)
            for n, (at, work, due) in listed
        )
        Pool(boards, policy).play(*orders)


def record(kind, boards, jobs):
    recorder = Recorder(jobs)
    with contextlib.suppress(EnoughError):
        for seed in itertools.count():
            play(kind, boards, enumerate(jobs_of(boards, jobs, random.Random(seed))), recorder)
    return recorder.recorded


@pytest.mark.parametrize(("boards", "jobs"), TARGETS_MS)
@pytest.mark.parametrize("kind", ["chunked", "traced"])
def test_one_decision(benchmark, kind, boards, jobs):
    recorded, policy = itertools.cycle(record(kind, boards, jobs)), GoalPolicy()
    answer = benchmark.pedantic(consult, setup=lambda: ((policy, *next(recorded)), {}), rounds=2 * DECISIONS)
    assert answer[1].plans


def slowest_ms(tree, kind):
    paths = os.pathsep.join(str(tree / folder) for folder in ("host", "emu", "."))
    command = [sys.executable, "-P", Path(__file__).with_name("slowest_decision.py"), kind]
    ran = subprocess.run(command, env={**os.environ, "PYTHONPATH": paths}, check=True, capture_output=True)
    return map(float, ran.stdout.split())


def against_the_release():
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True, check=False)
        if archive.returncode:
            print(f"  not compared: this checkout lacks commit {RELEASE}")
            return
        subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
        for kind in ("chunked", "traced"):
            times_ms = slowest_ms(ROOT, kind), slowest_ms(Path(folder), kind)
            for part, new_ms, old_ms in zip(("run", "steady"), *times_ms, strict=True):
                name = f"Slowest, {kind}, {part}: {new_ms:.1f} ms over {RELEASE}'s {old_ms:.1f}"
                yield Figure(name, new_ms / old_ms, most=0.2)


def queue_cpu_s(jobs):
    """Jobs with scattered deadlines, each submitted by itself before any has run, on four model boards."""
    draw, pool = random.Random(0), Pool(4, "goal")
    pool.play(order("k", 16, 0.1, alike=True))
    start_s, goals = time.process_time(), [Goal(draw.uniform(1, jobs / 5)) for _ in range(jobs)]
    handles = [pool.submit(order("k", draw.randint(1, 4), 0.1, alike=True, goal=goal))[0] for goal in goals]
    assert pool.loop.wait_for(None, 600)
    assert all(job.met for job in handles if was_promised(job))
    return time.process_time() - start_s


def long_queues():
    for jobs in (500, 2000):
        few_s, many_s = map(min, in_turns(3, partial(queue_cpu_s, jobs), partial(queue_cpu_s, 10 * jobs)))
        name = f"CPU of {10 * jobs:,} deadline jobs over {jobs:,}: {many_s:.2f} and {few_s:.2f} s"
        yield Figure(name, many_s / few_s, most=12)


def measure():
    yield from medians()
    yield from against_the_release()
    yield from long_queues()


def medians():
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.json")
        command = [
            sys.executable,
            "-m",
            "pytest",
            "-q",
            "-p",
            "benchmark",
            __file__,
            "--benchmark-timer=time.process_time",
            f"--benchmark-json={report}",
        ]
        subprocess.run(command, check=True, capture_output=True)
        for case in json.loads(report.read_text())["benchmarks"]:
            kind, boards, jobs = (case["params"][key] for key in ("kind", "boards", "jobs"))
            name, stats = f"{boards:,} boards, {jobs:,} {kind} jobs", case["stats"]
            yield Figure(f"{name}: median", stats["median"] * 1e3, most=TARGETS_MS[boards, jobs])
