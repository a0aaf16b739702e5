"""The handle of a submitted job."""

import math
from abc import ABC, abstractmethod
from numbers import Real
from typing import TYPE_CHECKING, Generic, cast

from dfe import notebook
from dfe.board import Result
from dfe.errors import InputError, RunError
from dfe.manager.core.job_store import GrantChange, JobRecord, ReloadInterval, State
from dfe.manager.core.scheduler import Scheduler
from dfe.schedule import Goal

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    R = TypeVar("R", default=Result)
else:
    from typing import TypeVar

    R = TypeVar("R")


class Job(ABC, Generic[R]):
    """The handle of a submitted job. Times are seconds on its manager's clock, and boards are numbers."""

    @property
    @abstractmethod
    def _record(self) -> JobRecord: ...

    @property
    def _judged(self) -> JobRecord:
        """Its record, with the policy's verdict if one can be had now."""
        return self._record

    @abstractmethod
    def result(self, timeout: float | None = None) -> R:
        """Waits for the job, and raises its error if it failed. A graph's result has each task's own error.

        Args:
            timeout: How long to wait, in wall seconds. After a `TimeoutError` the job goes on.
        """

    @abstractmethod
    def cancel(self) -> bool:
        """Stops the job and frees its boards. Returns False if it had failed, or had its result."""

    @property
    def id(self) -> int:
        """Its number, which is unique in its manager or daemon."""
        return self._record.id

    @property
    def name(self) -> str:
        """The `name` that it was given, or else its kernel's."""
        return self._record.order.name

    @property
    def state(self) -> State:
        """`queued`, `running`, `done`, `failed` or `cancelled`. It is queued again if it loses its boards."""
        return self._record.state

    @property
    def error(self) -> Exception | None:
        """Why it failed, if it has."""
        return self._record.error

    @property
    def warnings(self) -> list[str]:
        """Those of its result, once it has one."""
        return self._record.warnings

    @property
    def progress(self) -> float:
        """The part of its work that is done, from 0 to 1."""
        size = self._record.order.work.size
        return self._record.work_done / size if size else float(self.state == "done")

    @property
    def history(self) -> list[GrantChange]:
        """Each change of the boards granted to it, as (time, boards, reason)."""
        return list(self._record.history)

    @property
    def reloads(self) -> list[ReloadInterval]:
        """Each load of its kernel, as (time, board, end)."""
        return list(self._record.reloads)

    @property
    def boards(self) -> tuple[int, ...]:
        """Those that have finished a chunk of it."""
        return tuple(sorted(self._record.boards))

    @property
    def arrived(self) -> float:
        """When it arrived, or will."""
        return self._record.arrival_s

    @property
    def started(self) -> float | None:
        """When its first chunk began, after any reload."""
        return self._record.started_s

    @property
    def finished(self) -> float | None:
        """When it ended, well or not."""
        return self._record.finished_s

    @property
    def goal(self) -> Goal | None:
        """Its deadline or throughput, if it has one."""
        return self._record.order.goal

    @property
    def promised(self) -> bool:
        """Whether the policy's promise of its goal stands. The history says when one was made or broken."""
        return self._judged.promised

    @property
    def offer(self) -> Goal | None:
        """If it was not promised, the earliest deadline or the best throughput that could have been."""
        return self._judged.offer

    @property
    def met(self) -> bool | None:
        """Whether it reached its goal. None if it has none, or has not ended."""
        return self._record.met

    def __repr__(self) -> str:
        return f"<Job {self.id} {self.name!r} {self.state} {self.progress:.0%}>"

    def _repr_html_(self) -> str:
        record = self._record
        caption = f"Job {self.id}, {self.name}: {record.state}, {self.progress:.0%}"
        caption += {True: ", goal met", False: ", goal missed", None: ""}[record.met]
        rows = [
            [float(time_s), ", ".join(map(str, boards)), why] for time_s, boards, why in record.history[-12:]
        ]
        rows += [["", "", str(record.error)]] * bool(record.error)
        return notebook.table(caption, ["time, s", "boards", "reason"], rows)


class LocalJob(Job[R]):
    """A job of a `Manager` in this process."""

    def __init__(self, loop: Scheduler, record: JobRecord) -> None:
        self._loop = loop
        self._held = record

    @property
    def _record(self) -> JobRecord:
        if not self._held.is_over:
            self._loop.clock.owner.check()
        return self._held

    @property
    def _judged(self) -> JobRecord:
        if (record := self._record).order.goal and not (record.was_promised or record.is_over):
            self._loop.ask_verdict(record)
        return record

    def result(self, timeout: float | None = None) -> R:
        record = self._record
        if not self._loop.wait_for(record, patience_s(timeout)):
            raise TimeoutError(f"job {self.name!r} is still {self.state} after {timeout:g} s")
        self._loop.delete_partial_files()
        if record.error and record.result is None:
            raise record.error.with_traceback(None)
        if record.state == "cancelled":
            raise RunError(f"job {self.name!r} was cancelled")
        return cast(R, record.result._warned() if self.warnings else record.result)

    def cancel(self) -> bool:
        is_cancelled = self._loop.cancel(self._record)
        self._loop.delete_partial_files()
        return is_cancelled


def patience_s(timeout: object) -> float:
    """Checks a `timeout`, and returns its seconds. None is infinite."""
    if timeout is None:
        return math.inf
    if not isinstance(timeout, Real) or math.isnan(timeout):
        raise InputError(f"timeout must be a number of seconds, not {timeout!r}")
    return float(timeout)
