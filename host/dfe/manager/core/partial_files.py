"""Deletes the unfinished output files of jobs that have ended, without the scheduler's lock."""

import logging
import threading
from collections import deque

from dfe.manager.core.clock import EventClock, Steps
from dfe.manager.core.job_store import JobRecord

_LOG = logging.getLogger(__name__)


class PartialFileQueue:
    """The jobs whose unfinished files are still to be deleted."""

    def __init__(self, clock: EventClock) -> None:
        self._clock = clock
        self._records: deque[JobRecord] = deque()
        self._deleting = threading.Lock()

    def add(self, record: JobRecord) -> None:
        """For an event that ends a job without a result. The deletion is work of its own."""
        if record.order.work.has_partial_files:
            self._records.append(record)
            self._clock.start(self._steps(), lambda _: None)

    def flush(self) -> None:
        """Returns once all are deleted, by this thread or another."""
        with self._deleting:
            while self._records:
                record = self._records.popleft()
                try:
                    record.order.work.delete_partial_files()
                except Exception:
                    _LOG.exception("cannot delete the files of job %d (%r)", record.id, record.order.name)

    def _steps(self) -> Steps[None]:
        self.flush()
        yield from ()
