"""The entry point of replays, which picks the simulator for each kind of workload."""

import os
import statistics
from collections import Counter
from collections.abc import Sequence
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Unpack

from dfe.errors import InputError, unknown_name
from dfe.graph import Graph
from dfe.manager.policies import load_policy
from dfe.schedule import POLICIES, Policy
from dfe.schedule.graphs import GraphPolicy
from dfe.schedule.planning.finish_times import rounding_s
from dfe.traces.formats import read_trace
from dfe.traces.graphs import replay_graphs
from dfe.traces.job import TraceJob
from dfe.traces.replay_result import Replay, outcomes
from dfe.traces.trace_simulator import TraceSimulator
from dfe.traces.workflows.replay import DEFAULT_POLICY, WorkflowOptions, WorkflowReplay, replay_workflows

PathName = str | os.PathLike[str]

MAX_BOARDS = 65_536
MAX_TIME_S = 1e15


def replay(
    *loads: PathName | Graph,
    boards: int | PathName,
    policy: str | Policy | GraphPolicy | type[Policy | GraphPolicy] | None = None,
    curves: PathName | None = None,
    pause: float = 0.0,
    **platform: Unpack[WorkflowOptions],
) -> Replay | WorkflowReplay:
    """Runs traces, job files, workflows or graphs under a policy, on a model.

    Args:
        boards: The size of the pool. For job files and workflows, a `lab.toml` will do too.
        policy: A name, an object, a class or `module:Class`. By default `goal`, or for graphs `frontier`.
        curves: The folder of scaling curves. By default `curves`, beside the trace.
        pause: Seconds for which a job makes no progress after its number of boards changes.
        platform: For workflows: `cpus`, `target`, `arrivals` and `error`.
    """
    for key in platform.keys() - WorkflowOptions.__annotations__:
        raise InputError(unknown_name("option", key, ["curves", "pause", *WorkflowOptions.__annotations__]))
    given: dict[str, Any] = {key: value for key, value in platform.items() if value is not None}
    traces = [load for load in loads if not isinstance(load, Graph)]
    if graphs := [load for load in loads if isinstance(load, Graph)]:
        if traces or pause or curves is not None:
            raise InputError("graphs must be replayed by themselves. Leave out files, pause and curves")
        return replay_graphs(graphs, boards, policy, **given)
    if workflows := [Path(trace) for trace in traces if Path(trace).suffix.lower() == ".json"]:
        if len(workflows) < len(traces) or pause or curves is not None:
            raise InputError(
                "workflows must be replayed by themselves. Leave out other traces, pause and curves"
            )
        return replay_workflows(workflows, boards, policy or DEFAULT_POLICY, **given)
    if given:
        raise InputError(f"{min(given)} is for workflows, which are .json files. Leave it out")
    if not isinstance(pause, Real) or not 0 <= float(pause) <= MAX_TIME_S:
        raise InputError(f"pause must be a number of seconds from 0 up to {MAX_TIME_S:g}, not {pause!r}")
    chosen = load_policy(policy or "goal", POLICIES, "policy")
    if job_files := [Path(trace) for trace in traces if Path(trace).suffix.lower() == ".toml"]:
        from dfe.traces.jobfiles import replay_jobs

        if len(job_files) < len(traces):
            raise InputError("job files and traces need different models of a pool. Replay each kind alone")
        if pause or curves is not None:
            raise InputError(
                "pause and curves are for traces. Jobs of a job file pay for each reload, "
                "whose time a lab.toml can set"
            )
        return replay_jobs(job_files, boards, chosen)
    if not isinstance(boards, Integral) or not 1 <= boards <= MAX_BOARDS:
        raise InputError(
            f"for a trace, boards must be a whole number from 1 to {MAX_BOARDS:,}, not {boards!r}"
        )
    read = [read_trace(Path(trace), None if curves is None else Path(curves)) for trace in traces]
    jobs = [job for listed, _ in read for job in listed]
    _check(jobs, boards)
    outcome = TraceSimulator(int(boards), chosen, float(pause)).run(jobs)

    deadlines = {job.name: job.deadline_s for job in jobs if job.deadline_s is not None}
    missed = frozenset(name for name, due_s in deadlines.items() if _is_late(outcome.ends_s[name], due_s))
    makespan = max(outcome.ends_s.values()) - min(job.arrival_s for job in jobs)
    held_s = sum((stretch.end - stretch.start) * stretch.boards for stretch in outcome.stretches)
    spans_s = {
        job.name: (job.arrival_s, outcome.ends_s[job.name], float(pause) + job.least_s(int(boards)))
        for job in jobs
    }
    return Replay(
        boards=int(boards),
        jobs=len(jobs),
        skipped=sum(skipped for _, skipped in read),
        deadlines_met=len(deadlines) - len(missed),
        promised=len(outcome.promised),
        promises_broken=len(outcome.promised & missed),
        utilisation=held_s / (boards * makespan) if makespan else 0.0,
        reloads=outcome.reloads,
        makespan=makespan,
        mean_turnaround=statistics.fmean(outcome.ends_s[job.name] - job.arrival_s for job in jobs),
        schedule=sorted(outcome.stretches, key=lambda stretch: stretch.start),
        deadlines=deadlines,
        missed=missed,
        by_job=outcomes(outcome.stretches, spans_s, deadlines, missed),
    )


def _is_late(end_s: float, due_s: float) -> bool:
    """A policy may aim at the very edge of what is on time, and it rounds differently from the model."""
    return end_s > due_s + 10 * rounding_s(due_s)


def _check(jobs: Sequence[TraceJob], boards: int) -> None:
    if not jobs:
        raise InputError("there are no jobs to replay")
    name, times = Counter(job.name for job in jobs).most_common(1)[0]
    if times > 1:
        raise InputError(f"{times} jobs have the id {name!r}. Give each its own")
    for job in jobs:
        if abs(job.arrival_s) + job.size / min(job.rates.values()) > MAX_TIME_S:
            raise InputError(f"job {job.name!r} could run beyond {MAX_TIME_S:g} s. Give times in seconds")
    largest = max(jobs, key=lambda job: min(job.rates))
    if min(largest.rates) > boards:
        raise InputError(
            f"job {largest.name!r} needs {min(largest.rates):,} boards, and there are {boards:,}"
        )
