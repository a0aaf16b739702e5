"""What a replay gives."""

import statistics
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from dfe.manager import Job
from dfe.schedule.planning.finish_times import rounding_s
from dfe.traces.trace_simulator import AllocationInterval


class JobOutcome(NamedTuple):
    """How one job of a replay fared. Times are seconds."""

    job: str
    arrival: float
    end: float
    wait: float
    """The time between the two in which it had no board."""
    slowdown: float | None
    """The time between the two, over what it takes with the pool to itself. None if that is no time."""
    met: bool | None
    """None if it has no deadline."""


def outcomes(
    schedule: Iterable[AllocationInterval],
    spans_s: Mapping[str, tuple[float, float, float]],
    deadlines: Container[str],
    missed: Container[str],
) -> list[JobOutcome]:
    """`spans_s` has each job's arrival, its end, and how long it takes alone."""
    held_s = defaultdict[str, float](float)
    for stretch in schedule:
        held_s[stretch.job] += stretch.end - stretch.start
    return [
        JobOutcome(
            job,
            arrival_s,
            end_s,
            wait_s if (wait_s := end_s - arrival_s - held_s[job]) > rounding_s(end_s) else 0.0,
            (end_s - arrival_s) / alone_s if alone_s else None,
            job not in missed if job in deadlines else None,
        )
        for job, (arrival_s, end_s, alone_s) in sorted(
            spans_s.items(), key=lambda pair: (pair[1][0], pair[0])
        )
    ]


@dataclass(frozen=True)
class Replay:
    """The figures and schedule of a replay. All are modelled, and times are the trace's own, in seconds."""

    boards: int
    jobs: int
    skipped: int
    """Rows left out: of jobs that never ran, and of parts of a job that has a summary."""
    deadlines_met: int
    promised: int
    promises_broken: int
    utilisation: float
    """The part of the boards' time that jobs held, from the first arrival to the last end."""
    reloads: int
    """For a trace, how often a board went to another job than its last."""
    makespan: float
    mean_turnaround: float
    schedule: Sequence[AllocationInterval] = field(repr=False)
    """(job, start, end, boards) for each stretch of a job on one number of boards, by start."""
    deadlines: Mapping[str, float] = field(repr=False)
    missed: frozenset[str] = field(repr=False)
    by_job: Sequence[JobOutcome] = field(repr=False)
    """In order of arrival."""
    _managed: Sequence[Job] = field(default=(), repr=False)
    """For job files, the jobs, which know the very boards that they had."""

    @property
    def mean_wait(self) -> float:
        return statistics.fmean(one.wait for one in self.by_job)

    @property
    def mean_slowdown(self) -> float | None:
        """Of the jobs that take any time."""
        known = [one.slowdown for one in self.by_job if one.slowdown is not None]
        return statistics.fmean(known) if known else None
