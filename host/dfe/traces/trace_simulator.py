"""A pool of boards on which jobs progress at their traced rates, between the decisions of a policy.

The manager's loop hands out chunks, a board at a time. A traced job has none: all of its boards work as one,
at a rate that is not their sum. So it has this model, behind the same snapshots and decisions.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import NamedTuple

from dfe.errors import InputError
from dfe.schedule import BoardView, Goal, JobView, Move, Policy, Snapshot, consult
from dfe.traces.job import TraceJob

MAX_DECISIONS_PER_JOB = 1000
"""On average, so that a policy that only ever asks to wake again does not run for ever."""


class AllocationInterval(NamedTuple):
    """A job's time on one number of boards, its pause included."""

    job: str
    start: float
    end: float
    boards: int


@dataclass(eq=False)
class _SimulatedJob:
    """A traced job's progress and boards."""

    id: int
    job: TraceJob
    granted: int = 0
    used: int = 0
    """The most of the granted boards that the job has a rate for."""
    since_s: float = 0.0
    resumes_s: float = 0.0
    work_done: float = 0.0
    """When it began on `used` boards, as is `board_s`."""
    board_s: float = 0.0
    end_s: float = math.inf

    def progress(self, now_s: float) -> tuple[float, float]:
        worked_s = max(now_s - self.resumes_s, 0.0)
        work_done = self.work_done + worked_s * self.job.rates.get(self.used, 0.0)
        return min(work_done, self.job.size), self.board_s + worked_s * self.used

    def view(self, now_s: float) -> JobView:
        job, (work_done, board_s) = self.job, self.progress(now_s)
        return JobView(
            id=self.id,
            name=job.name,
            arrival_s=job.arrival_s,
            goal=None if job.deadline_s is None else Goal(job.deadline_s - job.arrival_s),
            due_s=math.inf if job.deadline_s is None else job.deadline_s,
            kernel=job.name,
            size=job.size,
            work_done=work_done,
            board_s=board_s,
            rates=job.rates,
            boards_asked=job.boards_asked,
            estimate_s=job.estimate_s,
            paused_until_s=self.resumes_s,
        )


@dataclass
class TraceOutcome:
    """What happened to each job of a simulated trace."""

    stretches: list[AllocationInterval] = field(default_factory=list)
    ends_s: dict[str, float] = field(default_factory=dict)
    promised: set[str] = field(default_factory=set)
    """Those that were promised at any time."""
    reloads: int = 0


class TraceSimulator:
    """Runs a trace under a policy."""

    def __init__(self, boards: int, policy: Policy, pause_s: float) -> None:
        self._policy = policy
        self._pause_s = pause_s
        self._now_s = -math.inf
        self._boards = [BoardView(n, "model", began_s=-math.inf) for n in range(boards)]
        self._sims: dict[int, _SimulatedJob] = {}
        self._moving: dict[int, _SimulatedJob] = {}
        self._views: dict[int, JobView] = {}
        self._outcome = TraceOutcome()

    def run(self, jobs: Sequence[TraceJob]) -> TraceOutcome:
        """The policy sees no job before it arrives."""
        in_order = sorted(jobs, key=lambda job: job.arrival_s)
        coming = [_SimulatedJob(number, job) for number, job in enumerate(in_order)][::-1]
        state, wake_s = None, None
        decisions, most = 0, MAX_DECISIONS_PER_JOB * (len(jobs) + 10)
        while coming or self._sims:
            if (decisions := decisions + 1) > most:
                raise self._fault(f"has not ended the jobs in {most:,} decisions. Let it wake less often")
            arrival_s = coming[-1].job.arrival_s if coming else math.inf
            ends_s = (sim.end_s for sim in self._moving.values())
            self._now_s = min(arrival_s, math.inf if wake_s is None else wake_s, *ends_s)
            if self._now_s == math.inf:
                job = next(iter(self._sims.values())).job
                counts = ", ".join(map(str, job.rates))
                raise self._fault(
                    f"never lets job {job.name!r} end. Give it one of these numbers of boards: {counts}"
                )
            self._end_flows()
            while coming and coming[-1].job.arrival_s <= self._now_s:
                sim = coming.pop()
                self._sims[sim.id], self._views[sim.id] = sim, sim.view(self._now_s)
            wake_s = None
            if self._sims:
                decision, state, wake_s = consult(self._policy, self._snapshot(), state)
                self._apply(decision.moves)
                self._outcome.promised.update(
                    self._views[v.job].name for v in decision.verdicts if v.promised
                )
        return self._outcome

    def _fault(self, what: str) -> InputError:
        return InputError(f"policy {type(self._policy).__name__} {what}")

    def _snapshot(self) -> Snapshot:
        self._views.update((sim.id, sim.view(self._now_s)) for sim in self._moving.values())
        return Snapshot(self._now_s, tuple(self._boards), MappingProxyType(self._views.copy()), self._pause_s)

    def _end_flows(self) -> None:
        ended = {sim.id: sim for sim in self._moving.values() if sim.end_s <= self._now_s}
        if ended:
            self._apply([Move(board.id, None, "done") for board in self._boards if board.job in ended])
        for sim in ended.values():
            self._outcome.ends_s[sim.job.name] = self._now_s
            del self._sims[sim.id], self._views[sim.id]

    def _apply(self, moves: Sequence[Move]) -> None:
        touched: dict[int, _SimulatedJob] = {}
        for move in moves:
            board = self._boards[move.board]
            if board.job == move.job:
                continue
            for number, change in ((board.job, -1), (move.job, 1)):
                if number is not None:
                    touched[number] = self._sims[number]
                    touched[number].granted += change
            kernels = board.kernels if move.job is None else (self._sims[move.job].job.name,)
            self._outcome.reloads += kernels != board.kernels
            self._boards[board.id] = BoardView(
                board.id,
                "model",
                kernels=kernels,
                job=move.job,
                running=move.job,
                since_s=self._now_s,
                began_s=self._now_s,
            )
        for sim in touched.values():
            self._resize(sim)
            self._views[sim.id] = sim.view(self._now_s)

    def _resize(self, sim: _SimulatedJob) -> None:
        job, now_s = sim.job, self._now_s
        used = max((count for count in job.rates if count <= sim.granted), default=0)
        if used == sim.used:
            return
        if sim.used and now_s > sim.since_s:
            self._outcome.stretches.append(AllocationInterval(job.name, sim.since_s, now_s, sim.used))
        sim.work_done, sim.board_s = sim.progress(now_s)
        sim.used, sim.since_s, sim.resumes_s = used, now_s, now_s + self._pause_s
        if used:
            sim.end_s = sim.resumes_s + (job.size - sim.work_done) / job.rates[used]
            self._moving[sim.id] = sim
        else:
            del self._moving[sim.id]
