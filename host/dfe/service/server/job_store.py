"""The daemon's `JobStore`: it tells those who wait when a record ends, and keeps the boards' recent past."""

import itertools
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from dfe.manager.core.job_store import GrantChange, JobRecord, JobStore, ReloadInterval, State
from dfe.manager.work.interface import JobRequest
from dfe.schedule import Goal
from dfe.service.server.journal import JournaledJob

MAX_NOTES = 1000
MAX_SPANS = 2000


class BoardInterval(NamedTuple):
    """One board's time with a job, a load or a lease, on the scheduler's clock."""

    board: int
    start_s: float
    end_s: float | None
    kind: str
    user: str
    job: int | None = None
    name: str | None = None


class DaemonJobStore(JobStore):
    """A `JobStore` that queues endings to be saved, and wakes the requests that wait for them."""

    def __init__(self, is_closed: Callable[[], bool]) -> None:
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
        self.past: deque[BoardInterval] = deque(maxlen=MAX_SPANS)
        self._present: dict[JobRecord, dict[int, float]] = {}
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

    def intervals(self) -> list[BoardInterval]:
        with self._lock:
            present = self._present.items()
            open_ones = [
                _interval(r, board, start_s, None) for r, held in present for board, start_s in held.items()
            ]
            return [*self.past.copy(), *open_ones]

    def add(self, order: JobRequest, arrival_s: float) -> JobRecord:
        return self._expected.pop(id(order), None) or super().add(order, arrival_s)

    def note(self, record: JobRecord, entry: GrantChange | ReloadInterval) -> None:
        if self._is_closed() or not isinstance(record, JournaledJob):
            return
        super().note(record, entry)
        if isinstance(entry, ReloadInterval):
            self.past.append(_interval(record, entry.board, entry.time, entry.end, "load"))
            return
        with self._lock:
            held = self._present.pop(record, {})
            self.past.extend(
                _interval(record, b, held[b], entry.time) for b in held.keys() - set(entry.boards)
            )
            if entry.boards:
                self._present[record] = {board: held.get(board, entry.time) for board in entry.boards}

    def promise(self, record: JobRecord, promised: bool, offer: Goal | None) -> None:
        if promised and record.order.is_strict and not record.was_promised:
            self.promised.append(record)
        super().promise(record, promised, offer)

    def end(self, record: JobRecord, state: State, time_s: float, error: Exception | None) -> None:
        if self._is_closed():
            return
        super().end(record, state, time_s, error)
        if isinstance(record, JournaledJob):
            record.journal.close()
            self.ended.append(record)
        self.wake(record)


def _interval(
    record: JobRecord, board: int, start_s: float, end_s: float | None, kind: str = "job"
) -> BoardInterval:
    return BoardInterval(board, start_s, end_s, kind, record.order.user, record.id, record.order.name)
