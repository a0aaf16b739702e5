"""Job records. The scheduler reads them freely, and changes them only through a store."""

import itertools
import logging
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from dfe.manager.work.interface import JobRequest
from dfe.schedule import Goal

if TYPE_CHECKING:
    from dfe.manager.core.live_state import LiveBoard

_LOG = logging.getLogger(__name__)

State = Literal["queued", "running", "done", "failed", "cancelled"]


class GrantChange(NamedTuple):
    """From `time` on, these boards were granted to the job."""

    time: float
    boards: tuple[int, ...]
    reason: str


class ReloadInterval(NamedTuple):
    """From `time` to `end`, a board was loading the job's kernel."""

    time: float
    board: int
    end: float


@dataclass(eq=False)
class JobRecord:
    """A job's request, progress and outcome."""

    id: int
    order: JobRequest
    arrival_s: float
    state: State = "queued"
    started_s: float | None = None
    finished_s: float | None = None
    chunks_done: int = 0
    work_done: int = 0
    board_s: float = 0.0
    boards: frozenset[int] = frozenset()
    history: list[GrantChange] = field(default_factory=list)
    reloads: list[ReloadInterval] = field(default_factory=list)
    promised: bool = False
    was_promised: bool = False
    offer: Goal | None = None
    verdict: str = ""
    """The latest on its goal, with its cause."""
    result: Any = None
    error: Exception | None = None
    kept: frozenset[int] = frozenset()
    """Chunks that were finished before this loop got the job. `chunks_done` counts them."""

    @property
    def is_over(self) -> bool:
        return self.state not in ("queued", "running")

    @property
    def warnings(self) -> list[str]:
        return list(getattr(self.result, "warnings", ()))

    @property
    def met(self) -> bool | None:
        if self.order.goal is None or self.finished_s is None:
            return None
        allowed_s = self.order.goal.allowed_s(self.order.work.size)
        return self.state == "done" and self.finished_s - self.arrival_s <= allowed_s


class JobStore:
    """Creates job records and changes them. Each call is one step in a job's life."""

    def __init__(self, max_notes: int | None = None) -> None:
        """A history, or a list of reloads, that outgrows `max_notes` loses entries from its middle."""
        self._max_notes = max_notes
        self._ids = itertools.count()

    def add(self, order: JobRequest, arrival_s: float) -> JobRecord:
        return JobRecord(next(self._ids), order, arrival_s)

    def note(self, record: JobRecord, entry: GrantChange | ReloadInterval) -> None:
        notes: list[Any] = record.history if isinstance(entry, GrantChange) else record.reloads
        notes.append(entry)
        if self._max_notes and len(notes) > self._max_notes:
            del notes[self._max_notes // 4]

    def note_board(self, board: "LiveBoard") -> None:
        """A board may have turned to something else."""

    def promise(self, record: JobRecord, promised: bool, offer: Goal | None, verdict: str) -> None:
        record.promised, record.offer, record.verdict = promised, offer, verdict
        record.was_promised |= promised

    def start(self, record: JobRecord, time_s: float) -> None:
        """A chunk of a queued job has begun."""
        if record.started_s is None:
            record.started_s = time_s
        record.state = "running"

    def requeue(self, record: JobRecord) -> None:
        """It has lost its boards, and waits for another."""
        record.state = "queued"

    def keep(self, record: JobRecord, index: int, outcome: object, board: int | None, board_s: float) -> None:
        """A chunk has ended. After the last, the record has its result."""
        work = record.order.work
        work.add(index, outcome)
        record.chunks_done += 1
        record.work_done += work.size_of(index)
        record.board_s += board_s
        record.boards |= set() if board is None else {board}
        if record.chunks_done == work.chunks:
            record.result = work.finish()

    def end(self, record: JobRecord, state: State, time_s: float, error: Exception | None) -> None:
        try:
            record.order.work.discard()
        except Exception:
            _LOG.exception("cannot clean up after job %d (%r)", record.id, record.order.name)
        record.promised &= state != "failed"
        # The state goes last: other threads read a record without a lock.
        record.finished_s, record.error, record.state = time_s, error, state
