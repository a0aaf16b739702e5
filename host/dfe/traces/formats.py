"""Reads deadline traces with their scaling curves and the Standard Workload Format, and picks a reader."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from dfe.errors import InputError, unknown_name
from dfe.traces.job import TraceJob
from dfe.traces.rows import TraceRow, lines, table
from dfe.traces.sacct import is_sacct, read_sacct

_REQUIRED = ("job_id", "submission_time", "num_iteration", "model_name", "batch_size")
_SWF_FIELDS = 18
_SWF_PARTIAL = (2, 3, 4)
"""The statuses of a partial execution: to be continued, the last of a completed job, and of a failed one."""


def read_trace(path: Path, curves: Path | None) -> tuple[list[TraceJob], int]:
    """A trace's jobs, and how many rows were left out."""
    if ".swf" in path.name.lower():
        rows = [
            TraceRow(path, number, line.split())
            for number, line in lines(path)
            if not line.lstrip().startswith(";")
        ]
        return _swf_jobs(rows)
    if is_sacct(path):
        return read_sacct(path)
    return list(_deadline_jobs(path, _ScalingCurves(curves or path.parent / "curves"))), 0


def _swf_jobs(rows: Sequence[TraceRow]) -> tuple[list[TraceJob], int]:
    """A job that was preempted has a row for each part, and often a summary too, which then counts alone."""
    jobs: list[TraceJob] = []
    parts: dict[str, list[TraceRow]] = {}
    for row in rows:
        if len(row.cells) != _SWF_FIELDS:
            raise row.fault(
                f"a job in the Standard Workload Format has {_SWF_FIELDS} fields, not {len(row.cells)}"
            )
        if row.number(10, "the status") in _SWF_PARTIAL:
            parts.setdefault(row.text(0), []).append(row)
        elif job := _swf_job([row]):
            jobs.append(job)
    used, whole = len(jobs), {job.name for job in jobs}
    for name, own in parts.items():
        if name not in whole and (job := _swf_job(own)):
            jobs.append(job)
            used += len(own)
    return jobs, len(rows) - used


def _swf_job(rows: Sequence[TraceRow]) -> TraceJob | None:
    """A rigid job, whose work is the run time of its rows. In this format -1 stands for unknown."""
    first = rows[0]
    arrival_s, runs_s = first.number(1, "the submit time"), [row.number(3, "the run time") for row in rows]
    allocated = max(row.whole(4, "the allocated processors") for row in rows)
    requested, estimate_s = first.whole(7, "the requested processors"), first.number(8, "the requested time")
    boards = allocated if allocated > 0 else requested
    if arrival_s < 0 or min(runs_s) < 0 or boards <= 0:
        return None
    known_s = estimate_s if estimate_s > 0 else None
    return TraceJob(
        first.text(0), arrival_s, sum(runs_s), {boards: 1.0}, boards_asked=boards, estimate_s=known_s
    )


def _deadline_jobs(path: Path, curves: "_ScalingCurves") -> Iterator[TraceJob]:
    header, rows = table(path, "job_id", ". If it is from sacct, leave out --noheader")
    at = {name: column for column, name in enumerate(header.cells)}
    if missing := [name for name in (*_REQUIRED, "deadline") if name not in at]:
        raise header.fault(f"the header lacks {', '.join(missing)}")
    for name in (name for name in (*_REQUIRED, "deadline", "num_gpu") if header.cells.count(name) > 1):
        raise header.fault(f"the header has {name} twice. Keep one")
    for row in rows:
        if empty := [name for name in _REQUIRED if not row.text(at[name])]:
            raise row.fault(f"{empty[0]} is empty")
        has_request = "num_gpu" in at and row.text(at["num_gpu"])
        yield TraceJob(
            name=row.text(at["job_id"]),
            arrival_s=row.number(at["submission_time"], "submission_time"),
            size=row.number(at["num_iteration"], "num_iteration", 0),
            rates=curves.rates(row, row.text(at["model_name"]), row.whole(at["batch_size"], "batch_size")),
            deadline_s=row.number(at["deadline"], "deadline") if row.text(at["deadline"]) else None,
            boards_asked=row.whole(at["num_gpu"], "num_gpu", 1) if has_request else None,
        )


class _ScalingCurves:
    """A folder of `MODEL.csv`, each with a row for each batch size and a column for each board count."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._files = {path.stem.lower(): path for path in folder.glob("*.[cC][sS][vV]")}
        self._read: dict[Path, dict[int, Mapping[int, float]]] = {}

    def rates(self, job: TraceRow, model: str, batch_size: int) -> Mapping[int, float]:
        if not self._files:
            raise InputError(f"{self._folder} has no scaling curves. Name their folder with curves")
        if not (path := self._files.get(model.lower())):
            raise job.fault(unknown_name("model_name", model, self._files))
        if path not in self._read:
            self._read[path] = _read_curve(path)
        if not (rates := self._read[path].get(batch_size)):
            raise job.fault(f"{path} has no rates for batch_size {batch_size}")
        return rates


def _read_curve(path: Path) -> dict[int, Mapping[int, float]]:
    header, rows = table(path, "global_batch_size")
    first = header.cells.index("global_batch_size")
    columns = (column for column in range(first + 1, len(header.cells)) if header.text(column))
    counts = sorted((header.whole(column, "a number of boards", 1), column) for column in columns)
    if len(dict(counts)) < len(counts):
        raise header.fault("the header has a number of boards twice. Keep one column for each")
    curves: dict[int, Mapping[int, float]] = {}
    for row in rows:
        batch_size = row.whole(first, "global_batch_size")
        if batch_size in curves:
            raise row.fault(f"batch size {batch_size} has a row already")
        rates = {count: row.number(column, "a rate", 0) for count, column in counts if row.text(column)}
        curves[batch_size] = {count: rate for count, rate in rates.items() if rate}
    return curves
