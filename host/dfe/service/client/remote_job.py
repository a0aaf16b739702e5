"""The handle of a job on a daemon."""

import contextlib
import functools
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import cast

from dfe.board import Result
from dfe.data.output_file import OutputConflictError
from dfe.graph import GraphResult
from dfe.manager.core.job_store import GrantChange, JobRecord, ReloadInterval
from dfe.manager.job import Job, R, patience_s
from dfe.manager.work.interface import ChunkedWork, JobRequest
from dfe.runtime.request import RunRequest
from dfe.service.client.download import ResultDownload
from dfe.service.wire.messages import JobStatus
from dfe.transport.relay.connection import DaemonConnection, MissingError, changing, error_of, persisting

POLL_S = 30


@dataclass
class _ResultSize(ChunkedWork):
    """Stands in for a job's work, of which a client knows only the size."""

    size: int


class RemoteJob(Job[R]):
    """A job on a daemon. Each look at an unfinished one asks the daemon."""

    def __init__(
        self,
        connection: DaemonConnection,
        status: JobStatus,
        zero: float,
        output: object,
        on_fetched: Callable[[], object],
    ) -> None:
        """`zero` is the daemon's date at the 0 of the client's clock."""
        self._connection, self._status, self._zero = connection, status, zero
        self._path = f"/jobs/{status.id}"
        self._on_fetched = on_fetched
        self._result: Result | GraphResult | None = None
        self._output = output
        """As `submit` takes it."""
        self._expecting: RunRequest | None = None
        """Its request, if that has values to expect. They stay with the client."""

    @property
    def id(self) -> int:
        return self._status.id

    @property
    def name(self) -> str:
        return self._status.name

    @property
    def warnings(self) -> list[str]:
        """Those of its result, once it has one."""
        if self._result:
            return list(self._result.warnings)
        return list(self._status.warnings) if self._record.is_over else []

    @property
    def printed(self) -> str:
        """What its kernel has printed so far, as with `$display`. Of a long text, the start and the end."""
        return self._current().printed

    def result(self, timeout: float | None = None) -> R:
        download = ResultDownload(self._connection, self._status, self._output)
        for wait_s in waits(timeout):
            try:
                self._result = self._result or persisting(functools.partial(download.go_on, wait_s), timeout)
            except OutputConflictError:
                # It has been written and reported. A later call gives the result without a file.
                self._output = None
                self._on_fetched()
                raise
            if self._result:
                self._on_fetched()
                if self._expecting:
                    self._expecting.verify(cast(Result, self._result), replays=False)
                return cast(R, self._result._warned())
        raise TimeoutError(f"job {self.name!r} is still {self.state} after {timeout:g} s")

    def cancel(self) -> bool:
        with changing(f"the cancellation of job {self.id}"):
            self._status = JobStatus(
                **persisting(lambda: self._connection.call("POST", f"{self._path}/cancel"))
            )
        return self._status.state == "cancelled"

    def forget(self, *, keep_kernel: bool = False) -> None:
        """Cancels it, and has the daemon delete its result. One that was fetched stays here.

        An uploaded kernel and its images go with the last job that has it, unless `keep_kernel`.
        """
        self.cancel()
        # It may have been deleted by a request whose answer was lost.
        with contextlib.suppress(MissingError), changing(f"the deletion of job {self.id}"):
            persisting(
                lambda: self._connection.call("DELETE", self._path + "?keep_kernel=true" * keep_kernel)
            )
        self._on_fetched()

    def _current(self) -> JobStatus:
        if self._status.state in ("queued", "running"):
            self._status = JobStatus(**persisting(lambda: self._connection.call("GET", self._path)))
        return self._status

    @property
    def _record(self) -> JobRecord:
        status, zero = self._current(), self._zero
        return JobRecord(
            id=status.id,
            order=JobRequest(status.name, _ResultSize(status.size), status.goal),
            arrival_s=status.arrived - zero,
            state=status.state,
            started_s=status.started and status.started - zero,
            finished_s=status.finished and status.finished - zero,
            work_done=status.work_done,
            boards=frozenset(status.boards),
            history=[GrantChange(when - zero, boards, reason) for when, boards, reason in status.history],
            reloads=[ReloadInterval(began - zero, board, end - zero) for began, board, end in status.reloads],
            promised=status.promised,
            offer=status.offer,
            error=error_of(status.error.kind, status.error.message) if status.error else None,
        )


def waits(timeout: float | None) -> Iterator[float]:
    """The lengths of the polls that fill a timeout. There is at least one."""
    end_s = time.monotonic() + patience_s(timeout)
    while True:
        yield min(max(end_s - time.monotonic(), 0), POLL_S)
        if time.monotonic() >= end_s:
            return
