"""Reads the output of Slurm's `sacct`, with bars between its fields or in columns of fixed width."""

import itertools
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from dfe.errors import InputError
from dfe.traces.job import TraceJob
from dfe.traces.rows import HEADER_LINES, TraceRow, cells, lines

COMMAND = "sacct --parsable2 --format=JobID,Submit,Start,End,Elapsed,Timelimit,State,AllocTRES"

_CURE = f"Write the file with: {COMMAND}"
_NO_TIME = ("", "unknown", "none")
_UNFINISHED = ("PENDING", "RUNNING", "SUSPENDED")
_COUNTS = ("alloctres", "reqtres", "alloccpus", "ncpus")
_JOB_ID = re.compile(r"\d+(_\d+|_\[.*|\+\d+)?(?P<step>\..*)?")
_DURATION = re.compile(r"(?:(\d{1,9})-)?(?:(\d{1,9}):)?(\d\d):(\d\d(?:\.\d+)?)")
_BOARDS = re.compile(r"(?:^|,)gres/fpga(:[^=,]+)?=([^,]*)")


class _Record:
    """A row, with its fields by the names of their columns in lower case."""

    def __init__(self, row: TraceRow, columns: Mapping[str, int]) -> None:
        self.row, self._columns = row, columns

    def text(self, *names: str) -> str:
        """That of the first of these columns which the file has."""
        name = next((name for name in names if name in self._columns), None)
        text = self.row.text(self._columns[name]) if name else ""
        # A state is known by its first letters, and a step by its point.
        if text.endswith("+") and name != "state" and not (name in ("jobid", "jobidraw") and "." in text):
            raise self.row.fault(f"sacct has cut {text!r} short to fit its column. {_CURE}")
        return text

    def lacks(self, name: str) -> bool:
        """Whether the file has that column, and no time in it."""
        return name in self._columns and self.time_s(name) is None

    def time_s(self, name: str) -> float | None:
        """With no zone, a time is read as UTC."""
        if (text := self.text(name)).lower() in _NO_TIME:
            return None
        if re.fullmatch(r"\d{9,11}", text):
            return float(text)
        try:
            if not re.match(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d", text):
                raise ValueError
            time = datetime.fromisoformat(text)
        except ValueError:
            raise self.row.fault(
                f"{name} is {text[:40]!r}, which is not a time like 2027-01-31T09:00:00. "
                "Unset SLURM_TIME_FORMAT"
            ) from None
        return time.replace(tzinfo=time.tzinfo or UTC).timestamp()

    def duration_s(self, name: str, raw_unit_s: int) -> float | None:
        """From the column of that name, or from the one that has it as a number."""
        raw = f"{name}raw"
        if (text := self.text(raw, name)).lower() in ("", "unlimited", "partition_limit", "invalid"):
            return None
        if raw in self._columns:
            return self.row.whole(self._columns[raw], raw, 0) * raw_unit_s
        if not (found := _DURATION.fullmatch(text)):
            raise self.row.fault(f"{name} is {text[:40]!r}, which is not a duration like 1-02:03:04. {_CURE}")
        units_s = (86_400, 3600, 60, 1)
        return sum(float(part or 0) * unit_s for part, unit_s in zip(found.groups(), units_s, strict=True))

    def boards(self) -> int:
        """Its boards, or in a file that lists no resources its processors."""
        name = next(name for name in _COUNTS if name in self._columns)
        if not name.endswith("tres"):
            return self._count(self.text(name))
        counts = {kind: self._count(count) for kind, count in _BOARDS.findall(self.text(name))}
        return counts.get("", sum(counts.values()))

    def _count(self, text: str) -> int:
        if not re.fullmatch(r"\d{1,9}", text):
            raise self.row.fault(f"{text[:40]!r} is not a plain number. Give sacct the flag --noconvert")
        return int(text)


def is_sacct(path: Path) -> bool:
    """Whether the file has a header that `sacct` writes, and is no deadline trace."""
    for _, line in itertools.islice(lines(path), HEADER_LINES):
        if re.search(r"(?i)\bjob[ _-]id\b", line):
            return False
        if _separator(line) is not None:
            return True
    return False


def read_sacct(path: Path) -> tuple[list[TraceJob], int]:
    """The jobs that had boards and have ended, and how many other jobs there are. Steps count as neither."""
    jobs: dict[tuple[str, float, float | None], TraceJob] = {}
    names: dict[str, int] = {}
    skipped = 0
    for record in _records(path):
        name = record.text("jobid", "jobidraw")
        if not (found := _JOB_ID.fullmatch(name)):
            raise record.row.fault(f"{name[:40]!r} is not the id of a job. {_CURE}")
        if found["step"]:
            continue
        if not (job := _job(record, name)):
            skipped += 1
        # Reports of two periods both have a job that ran in both. One that was requeued has a row a run.
        elif (run := (name, job.arrival_s, record.time_s("start"))) not in jobs:
            names[name] = names.get(name, 0) + 1
            jobs[run] = job if names[name] == 1 else replace(job, name=f"{name} ({names[name]})")
    if not jobs:
        raise InputError(
            f"{path} has no job that had a board and has ended. Slurm counts boards only if "
            "AccountingStorageTRES has gres/fpga. To replay by processors, list AllocCPUS and no TRES"
        )
    return list(jobs.values()), skipped


def _job(record: _Record, name: str) -> TraceJob | None:
    submit_s, start_s, end_s = map(record.time_s, ("submit", "start", "end"))
    if record.lacks("start") or record.lacks("end") or record.text("state").upper().startswith(_UNFINISHED):
        return None
    if not (boards := record.boards()):
        return None
    run_s = record.duration_s("elapsed", 1)
    if run_s is None and start_s is not None and end_s is not None:
        run_s = end_s - start_s
    if submit_s is None or run_s is None or run_s < 0:
        raise record.row.fault(f"job {name} has no time of submission, or no run time of 0 or more. {_CURE}")
    # A job that was cancelled while it waited may have the time of that as its start.
    if not run_s and record.text("state").upper().startswith("CANCEL"):
        return None
    limit_s = record.duration_s("timelimit", 60)
    return TraceJob(name, submit_s, run_s, {boards: 1.0}, boards_asked=boards, estimate_s=limit_s or None)


def _separator(line: str) -> str | None:
    """What parts the names of a header, which is "" for spaces. None if the line is no header."""
    for separator in ("|", ";", "\t", ",", ""):
        names = [name.strip().lower() for name in _cut(line, separator)]
        if len(names) > 1 and {"jobid", "jobidraw"} & set(names):
            return separator
    return None


def _cut(line: str, separator: str) -> list[str]:
    """`sacct` quotes nothing, so a quote in a job's name is text. A spreadsheet may have added them."""
    if not separator or (separator == "|" and not line.startswith('"')):
        return line.rstrip("\r\n").split(separator or None)
    return cells(line, separator)


def _records(path: Path) -> Iterator[_Record]:
    remaining = lines(path)
    number, header = next(pair for pair in remaining if _separator(pair[1]) is not None)
    separator = _separator(header) or ""
    spans = [] if separator else _spans(TraceRow(path, number, ()), next(remaining, (0, ""))[1])

    def row_of(number: int, line: str) -> TraceRow:
        row = TraceRow(path, number, _cut(line, separator) if separator else [line[s] for s in spans])
        if any(line[span.stop : span.stop + 1].strip() for span in spans):
            raise row.fault(f"the fields are not under their headings. {_CURE}")
        return row

    head = row_of(number, header)
    columns = _columns(head)
    for number, line in remaining:
        # Reports that were joined repeat their headers.
        if line.strip() == header.strip() or not line.strip("-| \r\n"):
            continue
        row = row_of(number, line)
        if len(row.cells) != len(head.cells):
            raise row.fault(
                f"there are {len(row.cells)} fields under a header of {len(head.cells)}, "
                f"as when a job's name holds {separator!r}. {_CURE}"
            )
        yield _Record(row, columns)


def _spans(header: TraceRow, rule: str) -> list[slice]:
    """The columns, from the dashes below their names."""
    if not re.fullmatch(r"-[- ]*\s*", rule.lstrip()):
        raise header.fault(f"no line of dashes follows the header, to show its columns. {_CURE}")
    return [slice(*dashes.span()) for dashes in re.finditer(r"-+", rule)]


def _columns(header: TraceRow) -> dict[str, int]:
    columns = {header.text(column).lower(): column for column in range(len(header.cells))}
    has = columns.keys()
    needs = {
        "Submit": "submit" in has,
        "Start and End, or Elapsed": has >= {"start", "end"} or bool(has & {"elapsed", "elapsedraw"}),
        "End or State": bool(has & {"end", "state"}),
        "AllocTRES": bool(has & set(_COUNTS)),
    }
    if missing := [name for name, is_there in needs.items() if not is_there]:
        raise header.fault(f"a replay needs the columns {'; '.join(missing)}. {_CURE}")
    return columns
