"""The journal of finished chunks. Each is on disk before the scheduler hears of it."""

import os
import sqlite3
import threading
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, cast

import numpy as np

from dfe.board import Result
from dfe.data.bits import DType
from dfe.data.disk import FileArray, OpenFile, Stored
from dfe.manager.core.job_store import JobRecord
from dfe.manager.work.chunks import KernelChunks
from dfe.manager.work.interface import JobRequest
from dfe.runtime.request import RunRequest
from dfe.service.server.database import StateDatabase, if_full
from dfe.service.server.disk_quota import check_quota, least_output_bytes
from dfe.service.server.printed import PrintedText
from dfe.service.wire import parcel
from dfe.service.wire.messages import ResultHead

INLINE_BYTES = 1 << 16
"""A parcel up to this size is kept in SQLite, and not in a file."""
_BYTE = np.dtype(np.uint8)


class JournalOffsetSink:
    """A sink that notes where the elements are."""

    def __init__(self, element: DType, *_unused: object) -> None:
        self._dtype = element.base
        self.parts: list[Stored] = []

    def append(self, elements: Stored) -> None:
        self.parts.append(elements)

    def finish(self, shape: tuple[int, ...]) -> Any:
        return parcel.ScatteredArray(self._dtype, shape, self.parts)

    def discard(self) -> None:
        self.parts = []


@dataclass(frozen=True)
class JournaledResult:
    """One finished chunk, as the journal keeps it."""

    index: int
    board: int
    began: float
    seconds: float
    result: Result


class ChunkJournal:
    """The finished chunks of one job. Its boards' threads share it."""

    def __init__(self, database: StateDatabase, job: int, stem: str, order: JobRequest) -> None:
        self._database, self._job, self._is_single = database, job, order.work.chunks == 1
        self._user = order.user
        self.printed: PrintedText | None = None
        """It is saved with each chunk."""
        self._promised = least_output_bytes(order.work)
        """The room that is reserved for its output, and not yet used."""
        database.promise(self._promised)
        self._path = database.files / f"{stem}.out"
        self._file: OpenFile | None = None
        self._end = 0
        self._is_closed = False
        self._lock, self._room_lock = threading.Lock(), threading.Lock()

    def keep(self, chunk: JournaledResult) -> Result:
        """Returns the same result, with its data in the file. Raises `DiskFullError` or `DiskQuotaError`."""
        segments = parcel.pack_result(chunk.result)
        size, blocks = parcel.size_of(segments), parcel.blocks_of(segments)
        if self._is_single and size <= INLINE_BYTES:
            self._record(chunk, None, None, None, b"".join(blocks))
            return chunk.result
        with self._lock, if_full():
            if self._is_closed:
                return chunk.result
            if unreserved := max(size - self._promised, 0):
                check_quota(self._database, self._user, unreserved, "the job's next output")
            file, offset, crc = self._opened(), self._end, 0
            at = offset
            for block in (memoryview(block) for block in blocks):
                crc = zlib.crc32(block, crc)
                while block:
                    written = os.pwrite(file.handle.fileno(), block, at)
                    at, block = at + written, block[written:]
            self._record(chunk, offset, size, crc, None, unreserved=unreserved)
            self._end = at
            self._use_room(size)
        return _result_in(FileArray(file, _BYTE, (size,), offset))

    def add_printed(self, text: bytes) -> None:
        with self._room_lock:
            if not self._is_closed:
                self.printed = (self.printed or PrintedText()).then(text)

    def recover(self) -> Iterator[JournaledResult]:
        """The file is not flushed until the job ends, so chunks that a power cut has torn are left out."""
        query = "SELECT number, board, began, seconds, offset, size, crc, parcel FROM chunks WHERE job = ?"
        for row in self._database.rows(f"{query} ORDER BY number", self._job):
            index, board, began, seconds, offset, size, crc, inline = row
            if inline:
                yield JournaledResult(index, board, began, seconds, _result_in(np.frombuffer(inline, _BYTE)))
                continue
            whole, found = FileArray(self._opened(), _BYTE, (size,), offset), 0
            self._end = max(self._end, offset + size)
            self._use_room(size)
            for block in parcel.blocks_of([whole] if offset + size <= whole.file.size else []):
                found = zlib.crc32(block, found)
            if found == crc:
                yield JournaledResult(index, board, began, seconds, _result_in(whole))

    def close(self) -> None:
        """A deleted file keeps its room for as long as it is open."""
        self._is_closed, self._file = True, None
        self._use_room(self._promised)

    def _use_room(self, size_bytes: int) -> None:
        with self._room_lock:
            used = min(size_bytes, self._promised)
            self._promised -= used
        self._database.promise(-used)

    def _opened(self) -> OpenFile:
        if not (file := self._file):
            descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600)
            self._file = file = OpenFile(os.fdopen(descriptor, "r+b", buffering=0), "a job's output")
            if self._is_closed and not file.size:
                # The job has just ended, and its files may have been removed already.
                self._path.unlink(missing_ok=True)
        return file

    def _record(self, chunk: JournaledResult, *place: object, unreserved: int = 0) -> None:
        # The job may have been forgotten meanwhile.
        with suppress(sqlite3.IntegrityError), self._database.writing(is_lasting=False) as sql:
            values = [self._job, chunk.index, chunk.board, chunk.began, chunk.seconds, *place]
            sql.execute("INSERT OR REPLACE INTO chunks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", values)
            if self.printed:
                self.printed.save(sql, self._job)
            if unreserved:
                grow = "UPDATE jobs SET bytes = bytes + ? WHERE id = ? AND finished IS NULL"
                sql.execute(grow, [unreserved, self._job])


@dataclass(eq=False, kw_only=True)
class JournaledJob(JobRecord):
    """The record of a job that is in the database, as leases and the parts of graphs are not."""

    journal: ChunkJournal
    stem: str
    is_filed: bool
    """Its inputs are in a file, and so take a descriptor."""
    former_names: dict[int, str] = field(default_factory=dict)
    """By their negative numbers, the boards in its history that left the pool at a restart."""


class JournaledChunks(KernelChunks):
    """A kernel's work whose joined result is a list of places in its job's journal."""

    sink = JournalOffsetSink

    def __init__(self, request: RunRequest, *options: Any, warnings: Sequence[str]) -> None:
        """`warnings` are those that the client found when it read the inputs."""
        super().__init__(replace(request, notes=(*request.notes, *warnings)), *options)

    @property
    def early_parts(self) -> list[Stored]:
        """Of its first output: one for each chunk that has been joined so far."""
        return (
            next((cast(JournalOffsetSink, sink).parts for sink in self._joiner.sinks), [])
            if self._joiner
            else []
        )

    def discard(self) -> None:
        super().discard()
        self._result = None


def _result_in(whole: Stored) -> Result:
    head, start = parcel.head_of(whole)
    arrays = parcel.arrays_of(whole, start, parcel.MAX_ARRAYS)
    return parcel.result_of(ResultHead.model_validate_json(head), arrays)
