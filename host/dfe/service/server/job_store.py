"""The daemon's `JobStore`: it tells those who wait when a record ends."""

import itertools
import threading
import time
from collections import deque
from collections.abc import Callable

from dfe.manager.core.job_store import GrantChange, JobRecord, JobStore, ReloadInterval, State
from dfe.manager.core.live_state import LiveBoard
from dfe.manager.work.interface import JobRequest, LeaseRequest
from dfe.schedule import Goal
from dfe.service.server.board_activity import BoardActivity
from dfe.service.server.journal import JournaledJob

MAX_NOTES = 1000


class DaemonJobStore(JobStore):
    """A `JobStore` that queues endings to be saved, and wakes the requests that wait for them."""

    def __init__(self, is_closed: Callable[[], bool], activity: BoardActivity) -> None:
        super().__init__(MAX_NOTES)
        self._ids = itertools.count(-1, -1)
        self.zero = time.time()
        """The date of the clock's 0."""
        self._is_closed = is_closed
        """A loop that closes cancels its jobs. Those are not over: the next daemon goes on with them."""
        self.ended: deque[JournaledJob] = deque()
        """Jobs whose end is yet to be saved."""
        self.promised: deque[JobRecord] = deque()
        """Strict jobs whose first promise is yet to be saved."""
        self._activity = activity
        self._noted: set[JournaledJob] = set()
        self._expected: dict[int, JobRecord] = {}
        self._watchers: dict[JobRecord, set[Callable[[], object]]] = {}
        self._lock = threading.Lock()

    def expect(self, record: JobRecord) -> None:
        """The record that its order is to get. A lease or a graph's part gets a negative id."""
        self._expected[id(record.order)] = record

    def watch(self, record: JobRecord, wake: Callable[[], object]) -> None:
        with self._lock:
            self._watchers.setdefault(record, set()).add(wake)

    def unwatch(self, record: JobRecord, wake: Callable[[], object]) -> None:
        with self._lock:
            self._watchers[record].remove(wake)
            if not self._watchers[record]:
                del self._watchers[record]

    def wake(self, record: JobRecord | None = None) -> None:
        """Its watchers, or all."""
        with self._lock:
            for watchers in [self._watchers.get(record, set())] if record else self._watchers.values():
                for wake in watchers:
                    wake()

    def note_board(self, board: LiveBoard) -> None:
        self._activity.note(board)

    def add(self, order: JobRequest, arrival_s: float) -> JobRecord:
        return self._expected.pop(id(order), None) or super().add(order, arrival_s)

    def note(self, record: JobRecord, entry: GrantChange | ReloadInterval) -> None:
        if not self._is_closed() and (
            isinstance(record, JournaledJob) or isinstance(record.order, LeaseRequest)
        ):
            super().note(record, entry)
            if isinstance(record, JournaledJob):
                with self._lock:
                    self._noted.add(record)

    def take_noted(self) -> set[JournaledJob]:
        """The jobs whose histories have grown since the last call."""
        with self._lock:
            noted, self._noted = self._noted, set()
        return noted

    def promise(self, record: JobRecord, promised: bool, offer: Goal | None, verdict: str) -> None:
        if promised and record.order.is_strict and not record.was_promised:
            self.promised.append(record)
        super().promise(record, promised, offer, verdict)

    def end(self, record: JobRecord, state: State, time_s: float, error: Exception | None) -> None:
        if self._is_closed():
            return
        super().end(record, state, time_s, error)
        if isinstance(record, JournaledJob):
            record.journal.close()
            self.ended.append(record)
            with self._lock:
                self._noted.discard(record)
        self.wake(record)
