"""Graphs on a daemon, whose tasks' results go to a journal."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import cast

from dfe.board import Result
from dfe.errors import RunError
from dfe.graph.costs import TaskCosts
from dfe.graph.task import TaskNode
from dfe.manager.core.job_store import JobRecord
from dfe.manager.graphs.executor import BoardTaskExecutor
from dfe.service.server.journal import JournaledJob, JournaledResult
from dfe.service.server.shared_worker import RETRY_S, SharedBoardWorker
from dfe.service.server.unpacking import check_buffer_bytes
from dfe.service.wire.errors import DiskFullError

MAX_TWIN_BEATS = 1 << 24
"""A twin cannot be stopped, and holds its arrays in the daemon's memory."""


class JournalingTaskExecutor(BoardTaskExecutor):
    """A `TaskExecutor` that writes each result to the journal, from which its readers take it."""

    def __init__(self, workers: Sequence[SharedBoardWorker], costs: TaskCosts, record: JobRecord) -> None:
        super().__init__(costs, workers)
        self._journal, self._closed = cast(JournaledJob, record).journal, workers[0].closed

    def prepare(self, task: TaskNode) -> str | None:
        obstacle, request = super().prepare(task), self._requests[task.number]
        if max([source.beats for source in request.sources] or [request.end.size]) > MAX_TWIN_BEATS:
            return f"on a daemon a twin takes at most {MAX_TWIN_BEATS:,} beats"
        return obstacle

    def _bind(self, task: TaskNode, results: Mapping[int, Result]) -> None:
        links = (link for link in task.buffer_links.values() if link.task.number in results)
        size = sum(link.data_in(results[link.task.number]).nbytes for link in links)
        check_buffer_bytes(size, [worker.spec for worker in self._workers])
        super()._bind(task, results)

    def _stored(self, task: TaskNode, result: Result) -> Result:
        while not self._closed.is_set():
            with suppress(DiskFullError):
                return self._journal.keep(JournaledResult(task.number, -1, time.time(), 0.0, result))
            self._closed.wait(RETRY_S)
        raise RunError("the daemon stopped")
