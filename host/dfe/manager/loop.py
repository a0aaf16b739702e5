"""The event loop: it asks the policy, hands chunks to the boards granted, and deals with what comes back."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from types import MappingProxyType
from typing import Any

from dfe.errors import BoardError, InputError, RunError
from dfe.manager.clock import Clock
from dfe.manager.store import Change, Record, Reload, State, Store
from dfe.manager.tracking import RESTS_S, LiveBoard, LiveJob
from dfe.manager.work import Order, Worker
from dfe.schedule import JobView, Move, Policy, Snapshot, consult

MAX_JOBS = 100_000
MAX_LOSSES = 3
"""A chunk in which this many sound boards fail is taken to be the cause, before it costs the whole pool."""


class Loop:
    """Any thread may call the public methods. The others run as events, or with the clock paused."""

    def __init__(self, workers: Sequence[Worker[Any]], policy: Policy, clock: Clock, store: Store) -> None:
        self.clock = clock
        self.reloads = 0
        self._policy = policy
        self._store = store
        self._boards = [LiveBoard(number, worker) for number, worker in enumerate(workers)]
        self._jobs: dict[int, LiveJob] = {}
        self._views: dict[int, JobView] = {}
        """Of the jobs that have arrived. Only stale ones are made again, so a long queue costs little."""
        self._stale: set[LiveJob] = set()
        self._policy_state: object = None
        self._wake_s: float | None = None
        self._is_decision_due = False
        self._last_failure = ""
        self._is_closed = False

    def submit(self, orders: Sequence[Order]) -> list[Record]:
        """The policy sees none of these before all are in."""
        with self.clock.paused():
            if self._is_closed:
                raise InputError("this manager is closed")
            if len(self._jobs) + len(orders) > MAX_JOBS:
                raise InputError(f"a manager holds at most {MAX_JOBS:,} unfinished jobs. Wait for some first")
            now_s = self.clock.now_s
            jobs = [LiveJob(self._store.add(order, max(order.at_s, now_s))) for order in orders]
            for job in jobs:
                self._jobs[job.record.id] = job
                if job.record.arrival_s > now_s:
                    self.clock.call_at(job.record.arrival_s, partial(self._arrive, job))
                else:
                    self._arrive(job)
            self._fail_unservable(jobs)
            return [job.record for job in jobs]

    def cancel(self, record: Record) -> bool:
        with self.clock.paused():
            if job := self._jobs.get(record.id):
                self._end(job, "cancelled")
            return record.state == "cancelled"

    def wait(self, is_met: Callable[[], bool], timeout_s: float) -> bool:
        """Ctrl-C can leave an event half done, so it closes the loop."""
        try:
            return self.clock.wait(lambda: is_met() or (self._is_closed and not self._jobs), timeout_s)
        except BaseException:
            self.close()
            raise

    def drain(self, timeout_s: float) -> bool:
        return self.wait(lambda: not self._jobs, timeout_s)

    def advance(self, time_s: float, timeout_s: float) -> bool:
        reached: list[bool] = []
        with self.clock.paused():
            self.clock.call_at(time_s, lambda: reached.append(True))
        return self.wait(lambda: bool(reached), timeout_s)

    def close(self) -> None:
        # Boards go first and without the pause, which a thread that is blocked on one of them may hold.
        self._is_closed = True
        for board in self._boards:
            board.worker.close()
        with self.clock.paused():
            self._cancel_all()
        self.clock.close()

    def _arrive(self, job: LiveJob) -> None:
        if not job.record.is_over:
            self._views[job.record.id] = job.view()
            self._reconsider()

    def _reconsider(self) -> None:
        """Asks the policy once, after all else that happens at this time."""
        if not self._is_decision_due:
            self._is_decision_due = True
            self.clock.call_at(self.clock.now_s, self._decide)

    def _wake(self, time_s: float) -> None:
        if time_s == self._wake_s:
            self._reconsider()

    def _decide(self) -> None:
        self._is_decision_due = False
        if not self._views or self._is_closed:
            return
        try:
            decision, self._policy_state, wake_s = consult(self._policy, self._snapshot(), self._policy_state)
        except InputError as error:
            self._fail_arrived(error)
            return
        if wake_s is not None and wake_s != self._wake_s:
            self.clock.call_at(wake_s, partial(self._wake, wake_s))
        self._wake_s = wake_s
        for verdict in decision.verdicts:
            self._store.promise(self._jobs[verdict.job].record, bool(verdict.promised))
            self._note(self._jobs[verdict.job], str(verdict.reason))
        self._apply(decision.moves)
        for board in self._boards:
            if not board.running and self._begin(board):
                board.since_s = self.clock.now_s
        if self._is_stuck():
            name = type(self._policy).__name__
            self._fail_arrived(
                InputError(f"policy {name} leaves every board idle, and gives no time to wake")
            )

    def _snapshot(self) -> Snapshot:
        self._views.update((job.record.id, job.view()) for job in self._stale if not job.record.is_over)
        self._stale.clear()
        boards = tuple(board.view() for board in self._boards if board.is_in_service)
        return Snapshot(self.clock.now_s, boards, MappingProxyType(self._views.copy()))

    def _is_stuck(self) -> bool:
        """Whether nothing is left that could bring about another decision."""
        is_coming = self._wake_s is not None or len(self._jobs) > len(self._views)
        return not is_coming and not any(board.running or board.is_resting for board in self._boards)

    def _apply(self, moves: Iterable[Move]) -> None:
        reasons: dict[LiveJob, dict[str, None]] = {}
        for move in moves:
            board, job = self._boards[move.board], None if move.job is None else self._jobs[move.job]
            if board.job is job:
                continue
            if board.job:
                reason = f"yields to {job.record.order.name}: {move.reason}" if job else move.reason
                reasons.setdefault(board.job, {})[reason] = None
            if job:
                reasons.setdefault(job, {})[move.reason] = None
            board.job = job
        for job, distinct in reasons.items():
            self._note(job, "; ".join(distinct))

    def _begin(self, board: LiveBoard) -> bool:
        """Sets an idle board to a chunk of its job, if there is one. A load reserves it a chunk."""
        job = board.job
        if not job or not job.chunks_left:
            return False
        board.running = job
        job.running += 1
        self._stale.add(job)
        work = job.record.order.work
        if board.worker.image == work.image:
            self._run(board, job, is_fresh=False)
        else:
            self.reloads += 1
            self._store.note(job.record, Reload(self.clock.now_s, board.id))
            self.clock.start(board.worker.load(work), partial(self._loaded, board, job))
        return True

    def _loaded(self, board: LiveBoard, job: LiveJob, outcome: object) -> None:
        if isinstance(outcome, Exception) or job.record.is_over or self._is_closed:
            self._settle(board, job, outcome)
        else:
            self._run(board, job, is_fresh=True)

    def _run(self, board: LiveBoard, job: LiveJob, *, is_fresh: bool) -> None:
        record, index, now_s = job.record, job.take(), self.clock.now_s
        if record.state == "queued":
            self._store.start(record, now_s)
        steps = board.worker.run(record.order.work, index, lambda: not record.is_over)
        self.clock.start(steps, partial(self._ran, board, job, index, now_s, is_fresh))

    def _ran(
        self, board: LiveBoard, job: LiveJob, index: int, began_s: float, is_fresh: bool, outcome: object
    ) -> None:
        record, chunks = job.record, job.record.order.work.chunks
        if isinstance(outcome, BoardError):
            job.give_back(index)
            job.losses[index] += is_fresh
            if job.losses[index] == MAX_LOSSES:
                self._end(
                    job,
                    "failed",
                    BoardError(f"a board failed {MAX_LOSSES} times in chunk {index}: {outcome}"),
                )
        elif isinstance(outcome, RunError) and chunks > 1:
            outcome = type(outcome)(f"chunk {index}: {outcome}")
        elif not isinstance(outcome, Exception) and not record.is_over:
            board.failures = 0
            try:
                self._store.keep(record, index, outcome, board.id, self.clock.now_s - began_s)
            except Exception as error:
                outcome = error
            if record.chunks_done == 1:
                self._reconsider()  # Its speed is known now.
        self._settle(board, job, outcome)

    def _settle(self, board: LiveBoard, job: LiveJob, outcome: object) -> None:
        """A board has ended what it did for a job, well or not, and goes on to whatever is next."""
        board.running = None
        job.running -= 1
        self._stale.add(job)
        if self._is_closed:
            self._cancel_all()
            return
        if isinstance(outcome, BoardError):
            self._take_out(board, outcome)
        elif isinstance(outcome, Exception):
            self._end(job, "failed", outcome)
        elif job.record.chunks_done == job.record.order.work.chunks:
            self._end(job, "done")
        if not self._begin(board):
            self._revoke(board, "no chunk is left to start")
            self._reconsider()
        elif board.running is not job:
            board.since_s = self.clock.now_s

    def _take_out(self, board: LiveBoard, error: BoardError) -> None:
        self._last_failure = f"board {board.id} failed: {error}"
        self._revoke(board, self._last_failure)
        board.is_in_service = False
        board.failures += 1
        if board.is_retired:
            self._fail_unservable(list(self._jobs.values()))
        else:
            self.clock.call_at(self.clock.now_s + RESTS_S[board.failures - 1], partial(self._put_back, board))

    def _put_back(self, board: LiveBoard) -> None:
        board.is_in_service = True
        self._reconsider()

    def _revoke(self, board: LiveBoard, reason: str) -> None:
        if job := board.job:
            board.job = None
            self._note(job, reason)

    def _note(self, job: LiveJob, reason: str) -> None:
        granted = tuple(board.id for board in self._boards if board.job is job)
        self._store.note(job.record, Change(self.clock.now_s, granted, reason))

    def _end(self, job: LiveJob, state: State, error: Exception | None = None) -> None:
        record = job.record
        if not record.is_over:
            for board in self._boards:
                if board.job is job:
                    board.job = None
            self._note(job, state)
            self._store.end(record, state, self.clock.now_s, error)
        self._jobs.pop(record.id, None)
        if self._views.pop(record.id, None):
            self._reconsider()

    def _fail_unservable(self, jobs: Iterable[LiveJob]) -> None:
        offers = {board.worker.tags for board in self._boards if not board.is_retired}
        for job in jobs:
            if not any(job.record.order.tags <= tags for tags in offers):
                error = BoardError(f"no board is left that can run this job. Last, {self._last_failure}")
                self._end(job, "failed", error)

    def _fail_arrived(self, error: Exception) -> None:
        for number in list(self._views):
            self._end(self._jobs[number], "failed", error)

    def _cancel_all(self) -> None:
        for job in list(self._jobs.values()):
            self._end(job, "cancelled")
