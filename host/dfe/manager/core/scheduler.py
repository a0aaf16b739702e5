"""The scheduler: it takes jobs, asks the policy, and has its decisions carried out."""

import contextlib
import math
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from dfe.errors import InputError, RunError
from dfe.manager.core.clock import EventClock
from dfe.manager.core.dispatcher import ChunkDispatcher, in_slot_order
from dfe.manager.core.image_builds import ImageBuildQueue
from dfe.manager.core.job_store import JobRecord, JobStore, State
from dfe.manager.core.job_table import JobTable
from dfe.manager.core.lease_deadlock import LeaseDeadlockDetector
from dfe.manager.core.live_state import BoardStatus, GraphParent, LiveBoard, LiveJob, LiveLease
from dfe.manager.core.pool_editor import PoolEditor
from dfe.manager.policies import may_promise
from dfe.manager.work.chunks import KernelChunks
from dfe.manager.work.interface import ChunkWorker, JobRequest, LeaseRequest
from dfe.schedule import Move, Policy, Snapshot, Verdict, consult
from dfe.schedule.policies.goal import UNKNOWN_CAUSE

MAX_JOBS = 100_000
_DEADLOCK_POLL_S = 0.02


class Scheduler:
    """Takes jobs, asks the policy which gets each board, and has that carried out.

    Any thread may call the public methods. The others run as events, or with the clock paused.
    """

    def __init__(
        self,
        workers: Sequence[ChunkWorker[Any]],
        policy: Policy,
        clock: EventClock,
        store: JobStore,
        *,
        is_long_running: bool = False,
    ) -> None:
        """A long-running scheduler gives up no board for good, so its jobs wait while boards are out."""
        self.clock, self.store = clock, store
        self.pending: set[object] = set()
        """What the runners of graphs wait for, other than boards."""
        self._policy = policy
        specs = [worker.spec for worker in workers]
        self._table = JobTable(
            specs, clock, store, self._reconsider, self._forget, self._fail, is_long_running=is_long_running
        )
        self.builds = ImageBuildQueue(workers, clock, self._table, self._reconsider, self._fail)
        self._dispatcher = ChunkDispatcher(
            workers,
            clock,
            self._table,
            self.builds,
            self._reconsider,
            self._consult,
            is_long_running=is_long_running,
        )
        self.editor = PoolEditor(self._dispatcher, self._table, self.builds, self._decide)
        self._policy_state: object = None
        self._wake_s: float | None = None
        self._wake_event: int | None = None
        self._arrivals: dict[LiveJob, int] = {}
        """The event of each job that was submitted for later."""
        self._is_decision_due = False
        self._out: set[LiveBoard] = set()
        """The boards that were out at the last decision."""
        self._deadlocks = LeaseDeadlockDetector(self._dispatcher.boards)

    @property
    def is_closed(self) -> bool:
        return self._dispatcher.is_closed

    @property
    def reloads(self) -> int:
        return self._dispatcher.reloads

    @reloads.setter
    def reloads(self, count: int) -> None:
        self._dispatcher.reloads = count

    def boards(self) -> list[BoardStatus]:
        with self.clock.paused():
            return [board.status() for board in self._dispatcher.boards]

    def owners(self, board: int) -> list[JobRecord]:
        """The jobs and graphs that a board loads or runs for. Its own thread may ask, without a pause."""
        return self._dispatcher.boards[board].owners

    def drain(self, board: int, is_drained: bool = True) -> None:
        """The board ends its chunk or its lease, and takes nothing more until it is put back."""
        boards = self._dispatcher.boards
        if not 0 <= board < len(boards):
            raise InputError(f"there is no board {board}. They are numbered from 0 to {len(boards) - 1}")
        with self.clock.paused():
            self._dispatcher.drain(boards[board], is_drained)

    def set_quota(self, user: str, quota: int | None) -> None:
        """For the user's unfinished jobs and waiting leases."""
        with self.clock.paused():
            for job in self._table.jobs.values():
                if (order := job.record.order).user == user and order.quota != quota:
                    job.record.order = replace(order, quota=quota)
                    self._table.touch(job)
                    self._reconsider()

    def refusal(self, order: JobRequest) -> InputError | None:
        """Why no policy decision could ever let this job run, if that is so."""
        if not order.is_strict or may_promise(self._policy):
            return None
        return InputError(
            f"job {order.name!r} is strict, but this pool's policy promises no goals. "
            "Use the policy goal, or leave strict out"
        )

    def submit(self, orders: Sequence[JobRequest]) -> list[JobRecord]:
        """The policy sees none of these before all are in. Goals get verdicts now, where it can tell."""
        table = self._table
        with self.clock.paused():
            if self._dispatcher.is_closed:
                raise InputError("this manager is closed")
            if len(table.jobs) + len(orders) > MAX_JOBS:
                raise InputError(f"a manager holds at most {MAX_JOBS:,} unfinished jobs. Wait for some first")
            now_s = self.clock.now_s
            jobs = [self._add(order, max(order.at_s, now_s)) for order in orders]
            for job in jobs:
                if (refusal := self.refusal(job.record.order)) and not job.record.was_promised:
                    self._dispatcher.end(job, "failed", refusal)
                    continue
                if job.record.arrival_s > now_s:
                    self._arrivals[job] = self.clock.call_at(
                        job.record.arrival_s, partial(self.builds.admit, job)
                    )
                else:
                    self.builds.admit(job)
            self._dispatcher.fail_unservable(jobs)
            if any(isinstance(order, LeaseRequest) for order in orders):
                self._decide()
            elif any(job.record.order.goal and table.is_shown(job) for job in jobs):
                self._consult()
            return [job.record for job in jobs]

    def ask_verdict(self, record: JobRecord) -> None:
        """Has a job judged now, if it waits behind its user's other goals."""
        with self.clock.paused():
            if (job := self._table.jobs.get(record.id)) and self._table.reveal(job):
                self._consult()

    def cancel(self, record: JobRecord, reason: str = "") -> bool:
        with self.clock.paused():
            if (job := self._table.jobs.get(record.id)) and _leaves_files(record):
                if reason:
                    self._table.note(job, reason)
                self._dispatcher.end(job, "cancelled")
                self._reconsider()
            return record.state == "cancelled"

    def submit_part(self, order: JobRequest, graph: GraphParent) -> JobRecord:
        """For a graph's runner, as are the next four. The part arrives in an event of its own."""
        job = self._add(order, self.clock.now_s, graph)
        self._arrivals[job] = self.clock.call_at(self.clock.now_s, partial(self._admit_part, job))
        return job.record

    def guard(self, record: JobRecord) -> contextlib.AbstractContextManager[None]:
        return self._table.guard(record)

    def cancel_if_waiting(self, record: JobRecord) -> None:
        if (job := self._table.jobs.get(record.id)) and not job.running:
            self.cancel(record)

    def end(self, record: JobRecord, state: State, error: Exception | None) -> None:
        if job := self._table.jobs.get(record.id):
            self._dispatcher.end(job, state, error)

    def give_back(self, boards: Iterable[int], time_s: float) -> None:
        for number in boards:
            self._dispatcher.take_back(self._dispatcher.boards[number], time_s)

    def forget_images(self, kernel: str) -> None:
        """They have been deleted, so the kernel's next job waits for a build."""
        with self.clock.paused():
            self.builds.forget_images(kernel)

    def take_back(self, boards: Iterable[int], time_s: float, reloads: int) -> None:
        """Ends a lease, and lets the clock reach the time until which that kept its boards busy."""
        with self.clock.paused():
            self.reloads += reloads
            self.give_back(boards, time_s)
        self.advance(time_s, math.inf)

    def wait_for(self, record: JobRecord | None, timeout_s: float) -> bool:
        """Waits for one job to end, or all. Refuses to wait for ever for boards that the caller holds."""
        jobs, deadlocks = self._table.jobs, self._deadlocks

        def has_ended() -> bool:
            return record.is_over if record else not jobs

        if has_ended():
            return True
        with contextlib.ExitStack() as waiting:
            with self.clock.paused():
                if may_deadlock := timeout_s == math.inf and deadlocks.is_caller_a_holder():
                    awaited = [job for job in jobs.values() if record in (None, job.record)]
                    waiting.enter_context(deadlocks.waiting(awaited))
            while may_deadlock and not has_ended():
                with self.clock.paused():
                    is_blocked = deadlocks.check(is_stuck=self._is_stuck())
                # No virtual time passes in a wait that may turn out to be refused.
                if is_blocked:
                    time.sleep(_DEADLOCK_POLL_S)
                elif self._wait(has_ended, _DEADLOCK_POLL_S):
                    break
        return self._wait(has_ended, timeout_s)

    def _wait(self, is_met: Callable[[], bool], timeout_s: float) -> bool:
        """Ctrl-C can leave an event half done, so it closes the loop."""
        dispatcher, jobs = self._dispatcher, self._table.jobs
        try:
            return self.clock.wait(lambda: is_met() or (dispatcher.is_closed and not jobs), timeout_s)
        except BaseException:
            self.close()
            raise

    def advance(self, time_s: float, timeout_s: float) -> bool:
        reached: list[bool] = []
        with self.clock.paused():
            self.clock.call_at(time_s, lambda: reached.append(True))
        return self._wait(lambda: bool(reached), timeout_s)

    def close(self) -> None:
        if not self.clock.owner.is_here:
            return
        self._finish_committed()
        # Boards go first and without the pause, which a thread that is blocked on one of them may hold.
        self._dispatcher.is_closed = True
        for board in self._dispatcher.boards:
            board.worker.close()
        with self.clock.paused():
            for job in list(self._table.jobs.values()):
                self._dispatcher.end(job, "cancelled")
        self.clock.close()
        self.delete_partial_files()

    def delete_partial_files(self) -> None:
        """For a caller who has seen a job end, and holds no lock."""
        self._table.partial_files.flush()

    def _finish_committed(self) -> None:
        """A job that has begun to replace its output files is past cancelling, so it is waited for."""
        records = [job.record for job in list(self._table.jobs.values())]
        if (
            committed := [record for record in records if not _leaves_files(record)]
        ) and not self.clock.failure:
            for record in records:
                self.cancel(record)
            self.clock.wait(lambda: all(record.is_over for record in committed), math.inf)

    def _add(self, order: JobRequest, arrival_s: float, graph: GraphParent | None = None) -> LiveJob:
        return self._table.add(self._live_job(self.store.add(order, arrival_s), graph))

    def _live_job(self, record: JobRecord, graph: GraphParent | None) -> LiveJob:
        return LiveLease(record, graph) if isinstance(record.order, LeaseRequest) else LiveJob(record, graph)

    def _admit_part(self, job: LiveJob) -> None:
        if job.record.id in self._table.jobs:
            self.builds.admit(job)
            self._dispatcher.fail_unservable([job])

    def _reconsider(self) -> None:
        """Asks the policy once, after all else that happens at this time."""
        if not self._is_decision_due:
            self._is_decision_due = True
            self.clock.call_at(self.clock.now_s, self._decide)

    def _wake(self, time_s: float) -> None:
        if time_s == self._wake_s:
            self._reconsider()

    def _decide(self) -> None:
        self._table.move_window()
        self._is_decision_due = False
        self._consult()
        if not self._table.has_arrived or self._dispatcher.is_closed:
            return
        for board in self._dispatcher.boards:
            if board.grant:
                self._dispatcher.begin(board)
        if self._is_stuck() and not any(
            board.user_lease or board.is_drained or board.edit for board in self._dispatcher.boards
        ):
            name = type(self._policy).__name__
            self._fail_arrived(
                InputError(f"policy {name} leaves every board idle, and gives no time to wake")
            )

    def _consult(self) -> None:
        """Changes grants, and starts nothing: more jobs may yet arrive at this time."""
        if not self._table.has_arrived or self._dispatcher.is_closed:
            return
        boards = tuple(board.view() for board in self._dispatcher.boards if board.is_in_service)
        leased = Counter(board.lease.record.order.user for board in self._dispatcher.boards if board.lease)
        jobs, now_s = self._table.views(), self.clock.now_s
        snapshot = Snapshot(now_s, boards, jobs, built=self.builds.packs, leased=leased)
        try:
            decision, self._policy_state, wake_s = consult(self._policy, snapshot, self._policy_state)
        except InputError as error:
            self._fail_arrived(error)
            return
        if wake_s is not None and wake_s != self._wake_s:
            self.clock.forget(self._wake_event)
            self._wake_event = self.clock.call_at(wake_s, partial(self._wake, wake_s))
        self._wake_s = wake_s
        were_out, self._out = self._out, {board for board in self._dispatcher.boards if board.is_out}
        lost = sorted(self._out - were_out, key=lambda board: board.id)
        refused = [verdict for verdict in decision.verdicts if self._tell(verdict, lost)]
        if lost:
            self._withdraw_offers(snapshot)
        self._apply(decision.moves)
        self._table.note_waits(decision.waits)
        for wish in decision.wishes:
            if sharers := self._jobs_of(wish):
                kind, user = self._dispatcher.boards[wish.board].kind, sharers[0].record.order.user
                self.builds.wish(kind, in_slot_order(sharers), user)
        for verdict in refused:
            if job := self._table.jobs.get(verdict.job):
                message = f"job {job.record.order.name!r} is strict, and was {verdict.reason}"
                self._dispatcher.end(job, "failed", RunError(message))

    def _is_stuck(self) -> bool:
        """Whether nothing is left that could bring about another decision."""
        if (
            self._wake_s is not None
            or self._is_decision_due
            or self._table.has_coming
            or self.builds.is_busy
            or self.pending
        ):
            return False
        return not any(board.chunks or board.loading or board.is_resting for board in self._dispatcher.boards)

    def _tell(self, verdict: Verdict, lost: Sequence[LiveBoard]) -> bool:
        """Returns whether the job is to be refused. `lost` are the boards that have just gone out."""
        if not (job := self._table.jobs.get(verdict.job)):
            return False
        if cause := ", ".join(f"board {board.label} is {board.status().state}" for board in lost):
            verdict = replace(verdict, reason=verdict.reason.replace(UNKNOWN_CAUSE, cause))
        self._table.judge(job, verdict)
        return job.record.order.is_strict and not job.record.was_promised

    def _withdraw_offers(self, snapshot: Snapshot) -> None:
        """An offer counted on boards, so it ends when all that suit its job are out."""
        boards = [board.view() for board in self._dispatcher.boards if not board.is_out]
        for view in snapshot.jobs.values():
            job = self._table.jobs.get(view.id)
            if job and job.record.offer and not any(board.suits(view) for board in boards):
                reason = "not promised: no board that can run it is in service"
                self._table.judge(job, Verdict(view.id, False, reason))

    def _apply(self, moves: Iterable[Move]) -> None:
        reasons: dict[LiveJob, dict[str, str]] = {}
        lost: dict[tuple[LiveJob, str], list[str]] = {}
        for move in moves:
            board, jobs = self._dispatcher.boards[move.board], self._jobs_of(move)
            for job in (job for job in board.grant if job not in jobs):
                cause = text = move.reason
                if jobs:
                    cause = _as_told(jobs[0], job)
                    (labels := lost.setdefault((job, cause), [])).append(str(board.label))
                    boards = f"board {labels[0]}" if len(labels) == 1 else f"{len(labels)} boards"
                    text = f"gave {boards} to {cause} ({move.reason})"
                reasons.setdefault(job, {})[cause] = text
            for job in (job for job in jobs if job not in board.grant):
                reason = move.reason if job is jobs[0] else f"it shares a board with {_as_told(jobs[0], job)}"
                reasons.setdefault(job, {})[reason] = reason
            self._table.regrant(board, jobs)
            if move.at_once:
                self._dispatcher.clear(board)
        for job, distinct in reasons.items():
            self._table.note(job, "; ".join(distinct.values()))
            self._table.requeue_if_idle(job)

    def _forget(self, job: LiveJob) -> None:
        self.builds.forget(job)
        self.clock.forget(self._arrivals.pop(job, None))

    def _fail(self, job: LiveJob, error: Exception) -> None:
        if self._dispatcher.is_closed:
            self._dispatcher.end(job, "cancelled")
        else:
            self._dispatcher.end(job, "failed", error)

    def _jobs_of(self, move: Move) -> list[LiveJob]:
        """Without any that has failed since the policy decided."""
        numbers = () if move.job is None else (move.job, *move.guests)
        return [job for job in map(self._table.jobs.get, numbers) if job]

    def _fail_arrived(self, error: Exception) -> None:
        while self._table.has_arrived:
            for number in self._table.views():
                self._dispatcher.end(self._table.jobs[number], "failed", error)


def _leaves_files(record: JobRecord) -> bool:
    """Forbids a job to replace its output files. Returns False if it has already begun to."""
    work = record.order.work
    gate = work.request.commit_gate if isinstance(work, KernelChunks) else None
    return not gate or gate.cancel()


def _as_told(job: LiveJob, hearer: LiveJob) -> str:
    """A job's name is for its own user alone."""
    order = job.record.order
    return order.name if order.user == hearer.record.order.user else f"user {order.user}"
