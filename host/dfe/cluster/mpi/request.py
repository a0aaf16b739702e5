"""The `Request` of a nonblocking collective."""

# Methods are spelled as in mpi4py.
# ruff: noqa: N802

import contextlib
import time
from collections.abc import Sequence
from typing import Literal, Self

from mpi4py import MPI

from dfe.cluster.mpi.pending import PendingCall
from dfe.cluster.mpi.progress_engine import ProgressEngine
from dfe.errors import Error
from dfe.runtime.result import Result


class Request(MPI.Grequest):
    """A nonblocking collective in progress.

    It is a generalized request of MPI, so `MPI.Request.Waitall` and the like take it beside MPI's own.
    """

    _pending: PendingCall
    _progress: ProgressEngine
    _unreported: list[PendingCall]
    """Holds the call until a method here takes on raising its error. Otherwise MPI raises that."""

    @classmethod
    def _start(cls, pending: PendingCall, progress: ProgressEngine) -> Self:
        unreported = [pending]

        def query(_: MPI.Status) -> None:
            if unreported and pending.error:
                raise pending.error

        progress.check_open()
        handle = MPI.Grequest.Start(query, lambda: None, lambda _: None)
        request = cls(handle)
        request._pending, request._progress, request._unreported = pending, progress, unreported
        pending.on_done = handle.Complete
        progress.start(pending)
        return request

    @property
    def cycles(self) -> int:
        """The boards' cycles for the call, once it is done."""
        return self._pending.cycles

    @property
    def result(self) -> Result | None:
        """That of the stage which fed the call, if one did, once it is done."""
        return self._pending.result

    def Wait(self, status: MPI.Status | None = None) -> Literal[True]:
        """Waits for the collective to end, and raises its error."""
        if self:
            self._progress.wait(self._pending)
            self._unreported.clear()
            super().Wait(status)
            if self._pending.error:
                raise self._pending.error
            if self._pending.result:
                self._pending.result._warned()
        return True

    def Test(self, status: MPI.Status | None = None) -> bool:
        """Whether the collective has ended. If so, this is `Wait`."""
        if self and self._pending.call:
            time.sleep(0)  # A loop of tests must leave the interpreter to the thread that does the work.
            return False
        return self.Wait(status)

    def wait(self, status: MPI.Status | None = None) -> None:
        """`Wait`, which gives no object."""
        self.Wait(status)

    def test(self, status: MPI.Status | None = None) -> tuple[bool, None]:
        """`Test`, with no object beside its answer."""
        return self.Test(status), None

    @classmethod
    def Waitall(
        cls, requests: Sequence[MPI.Request], statuses: list[MPI.Status] | None = None
    ) -> Literal[True]:
        """Waits for all, which may include MPI's own, and then raises the error of the first that failed."""
        own = [request for request in requests if isinstance(request, Request) and request]
        for request in own:
            with contextlib.suppress(Error):
                request.Wait()
        MPI.Request.Waitall(requests, statuses)
        for request in own:
            if request._pending.error:
                raise request._pending.error
        return True
