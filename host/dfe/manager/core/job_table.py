"""The unfinished jobs, their grants and histories, and what a policy is shown of them."""

import contextlib
import logging
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from types import MappingProxyType

from dfe.manager.board_spec import BoardSpec
from dfe.manager.core.clock import EventClock
from dfe.manager.core.job_store import GrantChange, JobRecord, JobStore, ReloadInterval, State
from dfe.manager.core.live_state import LiveBoard, LiveGraph, LiveJob
from dfe.manager.core.partial_files import PartialFileQueue
from dfe.manager.core.queue_window import QueueWindow
from dfe.manager.core.runtime_history import RuntimeHistory
from dfe.schedule import JobView, Verdict

_LOG = logging.getLogger(__name__)


class JobTable:
    """The unfinished jobs by id, and the views of those that the policy sees."""

    def __init__(
        self,
        specs: Sequence[BoardSpec],
        clock: EventClock,
        store: JobStore,
        on_news: Callable[[], None],
        on_end: Callable[[LiveJob], None],
        fail: Callable[[LiveJob, Exception], None],
        *,
        is_long_running: bool,
    ) -> None:
        self.jobs: dict[int, LiveJob] = {}
        self.store = store
        self.partial_files = PartialFileQueue(clock)
        self._clock = clock
        self._on_news = on_news
        self._on_end = on_end
        self._fail = fail
        self._window = QueueWindow(len(specs))
        self.set_boards(specs)
        self._is_long_running = is_long_running
        self._history = RuntimeHistory()
        self._views: dict[int, JobView] = {}
        self._stale: set[LiveJob] = set()
        self._is_in_order = True
        self._last_place = -math.inf, 0
        self._coming: set[LiveJob] = set()

    def set_boards(self, specs: Sequence[BoardSpec]) -> None:
        self._kinds = {spec.kind: spec for spec in specs}
        self._top_clock_hz = max(spec.clock_hz for spec in specs)
        self._window.resize(len(specs))

    @property
    def has_arrived(self) -> bool:
        return bool(self._views)

    @property
    def has_coming(self) -> bool:
        return bool(self._coming)

    @contextlib.contextmanager
    def guard(self, record: JobRecord) -> Iterator[None]:
        """Wraps one job's share of an event. An exception in it is logged, and fails that job alone."""
        try:
            yield
        except Exception as error:
            self._fault(record, error)

    def add(self, job: LiveJob) -> LiveJob:
        self.jobs[job.record.id] = job
        self._coming.add(job)
        return job

    def arrive(self, job: LiveJob) -> None:
        """Does nothing to one that has arrived or ended."""
        if job not in self._coming:
            return
        self._coming.remove(job)
        if isinstance(job, LiveGraph):
            job.runner.begin()
        elif self._window.enter(job):
            self._show(job)
        elif job.record.order.goal:
            self.note(job, f"its goal is not judged yet: its user has {self._window.goal_depth} other goals")
            if not self._is_long_running:
                self._on_news()

    def is_shown(self, job: LiveJob) -> bool:
        return job.record.id in self._views

    def reveal(self, job: LiveJob) -> bool:
        """Shows a job whose verdict waits. Returns whether it is such a job."""
        if is_waiting := self._window.reveal(job):
            self._show_all([job])
        return is_waiting

    def move_window(self) -> None:
        """Lapsed goals give their places to those that wait. Only a long-running table bounds urgent ones."""
        while lapsed := self._window.lapsed(self._clock.now_s):
            for job in (job for job in lapsed if not job.record.is_over):
                risen = self._window.leave(job)
                if not self._window.enter(job, has_lapsed=True):
                    del self._views[job.record.id]
                self._show_all(risen)
        if not self._is_long_running:
            self._show_all(self._window.reveal_urgent())

    def end(self, job: LiveJob, state: State, error: Exception | None = None) -> None:
        record = job.record
        if record.id not in self.jobs:
            return
        for board in list(job.boards.values()):
            self.regrant(board, (other for other in board.grant if other is not job))
        self.note(job, state)
        if state != "done":
            self.partial_files.add(record)
        self.store.end(record, state, self._clock.now_s, error)
        del self.jobs[record.id]
        self._on_end(job)
        job.ended()
        if job in self._coming or isinstance(job, LiveGraph):
            self._coming.discard(job)
            return
        self._show_all(self._window.leave(job))
        if self._views.pop(record.id, None):
            self._on_news()

    def touch(self, job: LiveJob) -> None:
        self._stale.add(job)

    def views(self) -> Mapping[int, JobView]:
        """Only stale ones are made again, so a long queue costs little."""
        views, clock_hz = self._views, self._top_clock_hz
        views.update((job.record.id, job.view(clock_hz)) for job in self._stale if job.record.id in views)
        self._stale.clear()
        if not self._is_in_order:
            self._views = {
                view.id: view for view in sorted(views.values(), key=lambda v: (v.arrival_s, v.id))
            }
            self._is_in_order = True
        return MappingProxyType(self._views.copy())

    def judge(self, job: LiveJob, verdict: Verdict) -> None:
        with self.guard(job.record):
            self.store.promise(job.record, bool(verdict.promised), verdict.offer, verdict.reason)
            self.note(job, verdict.reason)
        job.is_refused = not verdict.promised
        if job.is_refused and self._window.is_crowded(job):
            self._on_news()

    def regrant(self, board: LiveBoard, jobs: Iterable[LiveJob]) -> None:
        old, board.grant = board.grant, tuple(jobs)
        for job in old:
            del job.boards[board.id]
        for job in board.grant:
            job.boards[board.id] = board

    def note(self, job: LiveJob, reason: str) -> None:
        job.wait_reason = ""
        self.tell(job, GrantChange(self._clock.now_s, tuple(sorted(job.boards)), reason))

    def requeue_if_idle(self, job: LiveJob) -> None:
        """A job that has started is queued again while it has no board and no running chunk."""
        if job.record.state == "running" and not (job.boards or job.running):
            self.store.requeue(job.record)

    def note_waits(self, reasons: Mapping[int, str]) -> None:
        """Notes each reason that is new, of a job that has no board."""
        for number, reason in reasons.items():
            if (job := self.jobs.get(number)) and not job.boards and job.wait_reason != reason:
                self.note(job, str(reason))
                job.wait_reason = reason

    def tell(self, job: LiveJob, entry: GrantChange | ReloadInterval) -> None:
        try:
            self.store.note(job.record, entry)
            job.noted(entry)
        except Exception as error:
            # The caller may be changing grants or ending the job, so it fails in an event of its own.
            self._clock.call_at(self._clock.now_s, partial(self._fault, job.record, error))

    def measure(self, job: LiveJob, kind: str, time_s: float, link_bytes: float) -> None:
        """Takes the time of a whole chunk that had its board to itself."""
        work, is_news = job.record.order.work, job.measure(kind, time_s, link_bytes)
        if self._history.add(work, kind, time_s, link_bytes):
            for other in map(self.jobs.__getitem__, self._views):
                if other.record.order.work.profile_key == work.profile_key:
                    self._recall(other)
        if is_news:
            self._on_news()

    def _fault(self, record: JobRecord, error: Exception) -> None:
        _LOG.error("internal error in job %d (%r)", record.id, record.order.name, exc_info=error)
        if job := self.jobs.get(record.id):
            self._fail(job, error)

    def _show_all(self, jobs: Iterable[LiveJob]) -> None:
        for job in jobs:
            with self.guard(job.record):
                self._show(job)

    def _show(self, job: LiveJob) -> None:
        self._recall(job)
        self._views[job.record.id] = job.view(self._top_clock_hz)
        # One that was hidden, resumed or kept waiting by a build belongs further up.
        place = job.record.arrival_s, job.record.id
        self._is_in_order &= place >= self._last_place
        self._last_place = max(self._last_place, place)
        self._on_news()

    def _recall(self, job: LiveJob) -> None:
        for kind, spec in self._kinds.items():
            if kind not in job.measured and (known := self._history.recall(job.record.order.work, spec)):
                job.estimates[kind], link_bytes = known
                job.publish(kind, link_bytes)
                self.touch(job)
