"""The jobs that are on disk: their rows, and the files beside those."""

import contextlib
import json
import secrets
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple, cast

import numpy as np

from dfe.board import Result
from dfe.data.disk import FileArray, OpenFile, Stored
from dfe.graph import GraphResult
from dfe.service.server.database import StateDatabase
from dfe.service.server.printed import PrintedText
from dfe.service.wire import parcel
from dfe.service.wire.messages import JobStatus

_BATCH = 1000
_SEARCHED = (
    "printf('#%d %s %s %s', id, user, json_extract(status, '$.name'), json_extract(status, '$.state'))"
)
_BYTE = np.dtype(np.uint8)


class JobUpload(NamedTuple):
    """A job's parcel."""

    stem: str
    content: bytes | None
    """None if it is in the file `stem.in`."""

    @classmethod
    def new(cls, content: bytes | None = None) -> "JobUpload":
        return cls(secrets.token_hex(12), content)

    @property
    def name(self) -> str:
        return f"{self.stem}.in"


class JobEnding(NamedTuple):
    """A job's final status and result, to be saved."""

    status: JobStatus
    stem: str
    result: Result | GraphResult | None = None
    """With its data in `stem.out`, or in memory."""
    printed: PrintedText | None = None


class JobArchive:
    """Reads and writes the jobs in the state folder."""

    def __init__(self, database: StateDatabase) -> None:
        self._database, self._rows = database, database.rows

    def read(self, upload: JobUpload) -> Stored:
        if upload.content is not None:
            return np.frombuffer(upload.content, _BYTE)
        file = OpenFile.open(self._database.files / upload.name)
        return FileArray(file, _BYTE, (file.size,))

    def add(self, status: JobStatus, key: str | None, kernel: str, upload: JobUpload, size_bytes: int) -> int:
        """`size_bytes` is what it counts against its user's disk quota."""
        values = [status.user, key, kernel, upload.stem, status.model_dump_json(), upload.content, size_bytes]
        query = "INSERT INTO jobs (user, key, kernel, stem, status, body, bytes) VALUES (?, ?, ?, ?, ?, ?, ?)"
        with self._database.writing() as sql:
            return cast(int, sql.execute(query, values).lastrowid)

    def size_of(self, *names: str) -> int:
        """Of those of the files that are there."""
        size_bytes = 0
        for name in names:
            with contextlib.suppress(FileNotFoundError):
                size_bytes += (self._database.files / name).stat().st_size
        return size_bytes

    def mark_promised(self, numbers: Sequence[int]) -> None:
        with self._database.writing() as sql:
            change = "status = json_set(status, '$.promised', json('true'))"
            sql.executemany(f"UPDATE jobs SET {change} WHERE id = ? AND finished IS NULL", zip(numbers))

    def save_histories(self, statuses: Sequence[JobStatus]) -> None:
        change = "status = json_set(status, '$.history', json(?), '$.reloads', json(?))"
        rows = [(json.dumps(one.history), json.dumps(one.reloads), one.id) for one in statuses]
        with self._database.writing(is_lasting=False) as sql:
            sql.executemany(f"UPDATE jobs SET {change} WHERE id = ? AND finished IS NULL", rows)

    def unfinished(self) -> Iterator[tuple[JobStatus, JobUpload]]:
        query = "SELECT id, status, stem, body FROM jobs WHERE finished IS NULL ORDER BY id"
        return ((_status(number, text), JobUpload(*upload)) for number, text, *upload in self._rows(query))

    def number_of(self, user: str, key: str | None) -> int | None:
        rows = self._rows("SELECT id FROM jobs WHERE user = ? AND key = ?", user, key)
        return rows[0][0] if rows else None

    def status(self, number: int) -> JobStatus | None:
        rows = self._rows("SELECT id, status FROM jobs WHERE id = ?", number)
        return _status(*rows[0]) if rows else None

    def printed(self, number: int) -> PrintedText | None:
        rows = self._rows("SELECT kept, bytes FROM printed WHERE job = ?", number)
        return PrintedText(*rows[0]) if rows else None

    def latest_ended(self, user: str | None, limit: int, before: float, text: str) -> list[JobStatus]:
        """The last to end first. They ended `before` that time, and have the `text`."""
        whose, values = ("AND user = ?", [user]) if user else ("", [])
        having, texts = (f"AND instr(lower({_SEARCHED}), lower(?))", [text]) if text else ("", [])
        query = f"SELECT id, status FROM jobs WHERE finished < ? {whose} {having} ORDER BY finished DESC"
        return [_status(*row) for row in self._rows(f"{query} LIMIT ?", before, *values, *texts, limit)]

    def result(self, number: int) -> list[parcel.Segment] | None:
        for literals, extents, stem in self._rows(
            "SELECT literals, extents, stem FROM jobs WHERE id = ? AND extents IS NOT NULL", number
        ):
            rows = np.frombuffer(extents, "<i8").reshape(-1, 3)
            with contextlib.suppress(FileNotFoundError):
                file = OpenFile.open(self._database.files / f"{stem}.out") if rows[:, 0].any() else None
                held = np.frombuffer(literals, _BYTE)
                return [
                    FileArray(file, _BYTE, (size,), at) if file and is_filed else held[at : at + size]
                    for is_filed, at, size in rows.tolist()
                ]
        return None

    def save(self, endings: Sequence[JobEnding]) -> None:
        """Inputs go only once the result would outlast a power cut."""
        rows = []
        for status, stem, result, printed in endings:
            if result:
                self._database.make_lasting(f"{stem}.out")
            layout = _laid_out(result) if result else (None, None)
            text = status.model_dump_json()
            size_bytes = self.size_of(*[f"{stem}.out"] * bool(result)) + len(text) + len(layout[0] or b"")
            size_bytes += len(printed.kept) if printed else 0
            rows.append((status.finished, text, *layout, size_bytes, status.id))
        with self._database.writing() as sql:
            changes = "finished = ?, status = ?, literals = ?, extents = ?, bytes = ?, body = NULL"
            sql.executemany(f"UPDATE jobs SET {changes} WHERE id = ?", rows)
            sql.executemany("DELETE FROM chunks WHERE job = ?", [row[-1:] for row in rows])
            for one in endings:
                if one.printed:
                    one.printed.save(sql, one.status.id)
        for _, stem, result, _ in endings:
            self.remove(f"{stem}.in", *[f"{stem}.out"] * (not result))

    def forget(self, number: int, *, keep_kernel: bool) -> None:
        """Its kernels count as expired from now on, so they go once nothing else needs them."""
        self._delete(
            self._rows("SELECT id, stem FROM jobs WHERE id = ?", number), expires_kernels=not keep_kernel
        )

    def expire(self, keep_s: float) -> None:
        query = f"SELECT id, stem FROM jobs WHERE finished < ? LIMIT {_BATCH}"
        while rows := self._rows(query, time.time() - keep_s):
            self._delete(rows)

    def sweep(self) -> None:
        """Removes the files that a crash has left without a job. No upload may be under way."""
        rows = self._rows("SELECT stem, finished IS NULL FROM jobs")
        needed = {f"{stem}.out" for stem, _ in rows} | {f"{stem}.in" for stem, is_open in rows if is_open}
        self.remove(*{path.name for path in self._database.files.iterdir()} - needed)

    def measure_unknown(self) -> None:
        """Finds the sizes of jobs that an older schema has stored."""
        inline = "length(status) + ifnull(length(body), 0) + ifnull(length(literals), 0)"
        if rows := self._rows(f"SELECT id, stem, {inline} FROM jobs WHERE bytes = 0"):
            sizes = [
                (size + self.size_of(f"{stem}.in", f"{stem}.out"), number) for number, stem, size in rows
            ]
            with self._database.writing() as sql:
                sql.executemany("UPDATE jobs SET bytes = ? WHERE id = ?", sizes)

    def remove(self, *names: str) -> None:
        for name in names:
            (self._database.files / name).unlink(missing_ok=True)

    def _delete(self, rows: Sequence[tuple[int, str]], *, expires_kernels: bool = False) -> None:
        """Files go first, since on a full disk even a deletion needs room."""
        self.remove(*(f"{stem}.{side}" for _, stem in rows for side in ("in", "out")))
        with self._database.writing() as sql:
            numbers = [{"id": number} for number, _ in rows]
            if expires_kernels:
                sql.executemany(
                    "UPDATE kernels SET uploaded = 0 WHERE user = (SELECT user FROM jobs WHERE id = :id) "
                    "AND instr((SELECT kernel FROM jobs WHERE id = :id), digest)",
                    numbers,
                )
            sql.executemany("DELETE FROM jobs WHERE id = :id", numbers)
        self._database.purge()


def _status(number: int, text: str) -> JobStatus:
    return JobStatus.model_validate_json(text).model_copy(update={"id": number})


def _laid_out(result: Result | GraphResult) -> tuple[bytes, bytes]:
    literals, extents = bytearray(), []
    places: dict[int, tuple[bool, int, int]] = {}
    """By identity, since a buffer as it was given stands for each chunk that did not write it."""
    for segment in parcel.pack_result(result):
        if isinstance(segment, FileArray):
            extents.append((True, segment.offset, segment.nbytes))
            continue
        if id(segment) not in places:
            content = b"".join(parcel.blocks_of([segment]))
            places[id(segment)] = False, len(literals), len(content)
            literals += content
        extents.append(places[id(segment)])
    return bytes(literals), np.array(extents, "<i8").tobytes()
