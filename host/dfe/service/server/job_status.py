"""A job's record, as the daemon reports and stores it."""

from collections.abc import Mapping

from dfe.manager.core.job_store import GrantChange, JobRecord, ReloadInterval
from dfe.manager.graphs.graph_work import GraphWork
from dfe.manager.work.interface import GraphRequest
from dfe.service.server.journal import JournaledJob
from dfe.service.server.waiting import WhyWaiting
from dfe.service.wire.errors import problem_of
from dfe.service.wire.messages import JobStatus, Problem


def job_status(record: JobRecord, zero: float, names: Mapping[int, str], why: WhyWaiting | None) -> JobStatus:
    """`zero` is the date of the scheduler's 0, and `names` are those of the boards."""
    # The state is read first: the loop writes it last.
    state, order = record.state, record.order
    history = [GrantChange(time_s + zero, boards, reason) for time_s, boards, reason in record.history.copy()]
    reason = next((one.reason for one in reversed(history) if one.reason != state), "")
    if state in ("done", "failed"):
        reason = ""
    elif why and not record.is_over:
        reason = why(record) or reason
    printed = None
    if isinstance(record, JournaledJob):
        printed, names = record.journal.printed, {**names, **record.former_names}
    had = {board for one in history for board in one.boards} | record.boards if names else ()
    return JobStatus(
        id=record.id,
        user=order.user,
        name=order.name,
        state=state,
        is_graph=isinstance(order, GraphRequest),
        size=order.work.size,
        work_done=record.work_done,
        arrived=record.arrival_s + zero,
        started=None if record.started_s is None else record.started_s + zero,
        finished=None if record.finished_s is None else record.finished_s + zero,
        goal=order.goal,
        promised=record.promised,
        offer=record.offer,
        met=record.met,
        error=_problem(record),
        verdict=record.verdict,
        reason=reason,
        chunks=order.work.chunks,
        board_seconds=record.board_s,
        boards=sorted(record.boards),
        board_names={board: names[board] for board in had if board in names},
        warnings=record.warnings,
        printed_bytes=printed.size_bytes if printed else 0,
        history=history,
        reloads=[
            ReloadInterval(began_s + zero, board, end_s + zero)
            for began_s, board, end_s in record.reloads.copy()
        ],
    )


def _problem(record: JobRecord) -> Problem | None:
    """That of a graph has the error of each task that failed."""
    work = record.order.work
    others = (
        [str(one) for one in work.errors if one is not record.error] if isinstance(work, GraphWork) else []
    )
    return problem_of(record.error, *others) if record.error else None
