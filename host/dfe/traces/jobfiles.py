"""Replays job files on the manager's own loop, with models for boards and jobs."""

import itertools
import math
import statistics
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from dfe.manager import Job
from dfe.manager.board_spec import BoardSpec
from dfe.manager.job import LocalJob
from dfe.manager.jobfile import read_jobs
from dfe.manager.pool import Boards, board_specs
from dfe.manager.timeline import grants
from dfe.manager.work.interface import JobRequest
from dfe.manager.work.simulated_worker import model_loop
from dfe.schedule import Policy
from dfe.schedule.policies.queues import FifoPolicy
from dfe.traces.replay_result import Replay, outcomes
from dfe.traces.sampling import modelled
from dfe.traces.trace_simulator import AllocationInterval


def replay_jobs(paths: Sequence[Path], boards: Boards, policy: Policy) -> Replay:
    """Replays the jobs of job files on model boards."""
    specs = board_specs(boards)
    loop = model_loop(specs, policy)
    orders = modelled([order for path in paths for order in read_jobs(path, specs)])
    records = loop.submit(orders)
    loop.wait_for(None, math.inf)
    for record in records:
        if isinstance(record.error, ValueError):
            raise record.error
    jobs: list[Job] = [LocalJob(loop, record) for record in records]
    uses = Counter(job.name for job in jobs)
    ids = [job.name if uses[job.name] == 1 else f"{job.name} #{job.id + 1}" for job in jobs]

    deadlines = {
        name: record.arrival_s + goal.allowed_s(record.order.work.size)
        for name, record in zip(ids, records, strict=True)
        if (goal := record.order.goal)
    }
    missed = frozenset(name for name, job in zip(ids, jobs, strict=True) if job.met is False)
    promised = {name for name, record in zip(ids, records, strict=True) if record.was_promised}
    makespan = loop.clock.now_s - min(job.arrived for job in jobs)
    held_s = sum(grant.end - grant.start for grant in grants(jobs))
    stretches = list(itertools.chain.from_iterable(map(_stretches, ids, jobs)))
    spans_s = {
        name: (job.arrived, job.finished or 0.0, _alone_s(specs, order))
        for name, job, order in zip(ids, jobs, orders, strict=True)
    }
    return Replay(
        boards=len(specs),
        jobs=len(jobs),
        skipped=0,
        deadlines_met=len(deadlines) - len(missed),
        promised=len(promised),
        promises_broken=len(promised & missed),
        utilisation=held_s / (len(specs) * makespan) if makespan else 0.0,
        reloads=loop.reloads,
        makespan=makespan,
        mean_turnaround=statistics.fmean((job.finished or 0.0) - job.arrived for job in jobs),
        schedule=sorted(stretches, key=lambda stretch: stretch.start),
        deadlines=deadlines,
        missed=missed,
        by_job=outcomes(stretches, spans_s, deadlines, missed),
        _managed=jobs,
    )


def _alone_s(specs: Sequence[BoardSpec], order: JobRequest) -> float:
    """How long a job takes with the pool to itself, loads included."""
    loop = model_loop(specs, FifoPolicy())
    loop.submit([replace(order, at_s=0.0, goal=None, is_strict=False)])
    loop.wait_for(None, math.inf)
    return loop.clock.now_s


def _stretches(name: str, job: Job) -> Iterator[AllocationInterval]:
    counts = {change.time: len(change.boards) for change in job.history}
    firsts = [next(same) for _, same in itertools.groupby(counts.items(), key=lambda pair: pair[1])]
    for (start, boards), (end, _) in itertools.pairwise(firsts):
        if boards:
            yield AllocationInterval(name, start, end, boards)
