"""Jobs from their acceptance to their end. Until that is saved, they are in memory too."""

import contextlib
import itertools
import math
import resource
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from dfe.errors import Error, InputError, RunError
from dfe.kernel import Kernel
from dfe.manager.core.job_store import GrantChange, JobRecord, JobStore, ReloadInterval
from dfe.manager.core.scheduler import Scheduler
from dfe.manager.graphs.graph_work import GraphWork
from dfe.manager.work.chunks import WITH_MEMORY
from dfe.manager.work.interface import GraphRequest, JobRequest
from dfe.service.server.board_pool import BoardPool
from dfe.service.server.database import RESERVE_BYTES, StateDatabase
from dfe.service.server.disk_quota import check_quota, least_output_bytes
from dfe.service.server.event_log import EventLog
from dfe.service.server.job_archive import JobArchive, JobEnding, JobUpload
from dfe.service.server.job_status import job_status
from dfe.service.server.job_store import DaemonJobStore
from dfe.service.server.journal import ChunkJournal, JournaledJob
from dfe.service.server.kernels import UploadedKernels
from dfe.service.server.migration import migrated, needs_migration
from dfe.service.server.unpacking import read_order, unpack_graph, unpack_order
from dfe.service.server.users import UserAccounts
from dfe.service.server.waiting import WhyWaiting
from dfe.service.wire import parcel
from dfe.service.wire.errors import (
    DiskFullError,
    DiskQuotaError,
    ForbiddenError,
    MissingError,
    TooManyError,
    problem_of,
)
from dfe.service.wire.messages import GraphSpec, JobStatus, JobSummary, User

MAX_JOBS_OF_A_USER = 20_000
MAX_JOBS = 90_000
"""The loop's own limit also has to hold the leases."""
MAX_BUFFER_BYTES_OF_A_USER = 2 << 30
MAX_BUFFER_BYTES = 8 << 30
"""Unlike inputs, the buffers of unfinished jobs wait in the daemon's memory."""
_BATCH = 1000


class JobService:
    """Accepts, resumes, reports and saves a daemon's jobs."""

    def __init__(
        self,
        database: StateDatabase,
        kernels: UploadedKernels,
        loop: Scheduler,
        store: DaemonJobStore,
        boards: BoardPool,
        cpus: int,
        events: EventLog,
    ) -> None:
        self._database, self._kernels, self._loop, self._store = database, kernels, loop, store
        self._boards, self._cpus, self._events = boards, cpus, events
        self._live: dict[int, JournaledJob] = {}
        self._unsaved, self._filed, self._buffer_bytes = Counter[str](), Counter[str](), Counter[str]()
        # The other half is for connections, boards and outputs.
        self._max_filed = resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 2
        self._lock, self._saving = threading.Lock(), threading.Lock()
        self.archive = JobArchive(database)
        self.endings, self.goals = Counter[str](), Counter[str]()

    def resume(self, users: UserAccounts) -> None:
        self.archive.sweep()
        with contextlib.suppress(DiskFullError):
            self.archive.measure_unknown()
        orders = []
        for accepted, upload in self.archive.unfinished():
            try:
                user = users.named(accepted.user)
                find = partial(self._kernels.find, user)
                order, _ = self._order(user, upload, find, is_old=needs_migration(accepted))
                record = self._record(accepted.id, order, upload, accepted.arrived)
                self._recover(record, accepted)
            except (Error, OSError) as error:
                cause = RunError(f"the daemon restarted, and can no longer run this job: {error}")
                failed = {"state": "failed", "error": problem_of(cause), "finished": time.time()}
                with contextlib.suppress(DiskFullError):
                    self.archive.save([JobEnding(accepted.model_copy(update=failed), upload.stem)])
                self._events.note("job failed", job=accepted.id, user=accepted.user, error="RunError")
                continue
            record.was_promised = accepted.promised
            self._register(record)
            if record.result:
                self._store.end(record, "done", self._loop.clock.now_s, None)
            else:
                self._store.expect(record)
                orders.append(record.order)
        self._loop.submit(orders)

    def by_key(self, user: User, key: str | None) -> JobStatus | None:
        number = self.archive.number_of(user.name, key)
        return None if number is None else self.status(user, number)

    def accept(self, user: User, key: str | None, upload: JobUpload) -> JobStatus:
        """The upload's file is removed unless a new job needs it."""
        with contextlib.ExitStack() as unless_accepted, contextlib.ExitStack() as held:
            if upload.content is None:
                unless_accepted.callback(self.archive.remove, upload.name)
                self._database.make_lasting(upload.name)
            specs, find = self._boards.specs, partial(self._kernels.hold, held, user)
            order, delay_s = self._order(user, upload, find)
            with self._lock:
                if specs is not self._boards.specs:
                    order, delay_s = self._order(user, upload, find)
                if earlier := self.by_key(user, key):
                    return earlier
                if user.quota is not None and order.min_boards > max(user.quota, 1):
                    raise InputError(
                        f"this job needs {order.min_boards} boards at once, and your quota is {user.quota}. "
                        "Ask for fewer, or ask an admin"
                    )
                _check_count("jobs", self._unsaved, user, MAX_JOBS_OF_A_USER, MAX_JOBS)
                if upload.content is None:
                    _check_count("large jobs", self._filed, user, self._max_filed // 2, self._max_filed)
                if order.work.buffer_bytes:
                    limits = MAX_BUFFER_BYTES_OF_A_USER, MAX_BUFFER_BYTES
                    _check_count(
                        "bytes of buffers", self._buffer_bytes, user, *limits, order.work.buffer_bytes
                    )
                status = self._status(JobRecord(0, order, self._loop.clock.now_s + delay_s))
                size_bytes = self._room_for(order, upload)
                number = self.archive.add(status, key, _kernels_of(order), upload, size_bytes)
                self._events.note("job accepted", job=number, user=user.name, bytes=size_bytes)
                unless_accepted.pop_all()
                record = self._record(number, order, upload, status.arrived)
                self._register(record)
                self._store.expect(record)
                # A loop that has closed refuses it, and leaves it to the next daemon.
                with contextlib.suppress(InputError):
                    self._loop.submit([record.order])
        status = self._status(record)
        if order.is_strict:
            self.save_promises()
        return status

    @contextlib.contextmanager
    def holding(self) -> Iterator[dict[str, JobRequest]]:
        """No job is accepted in this block. Gives those that are unfinished."""
        with self._lock:
            yield {f"job {one.id}": one.order for one in self._live.values() if not one.is_over}

    def unfinished(self, user: User, number: int) -> JobRecord | None:
        record = self._live.get(number)
        return record if record and not record.is_over and _may_see(user, record.order.user) else None

    def status(self, user: User, number: int, why: WhyWaiting | None = None) -> JobStatus:
        live = self._live.get(number)
        found = self._status(live, why) if live else self.archive.status(number)
        if not found or not _may_see(user, found.user):
            raise MissingError(f"you have no job {number}. Its result may have expired")
        if found.printed_bytes and found.user == user.name:
            printed = (live and live.journal.printed) or self.archive.printed(number)
            found.printed = printed.text if printed else ""
        return found

    def listing(
        self, user: User, limit: int, before: float | None, text: str, why: WhyWaiting
    ) -> list[JobSummary]:
        """The oldest so many unfinished jobs, and then those that ended last. With `before`, only the latter.

        Each has the `text` in its #number, user, name or state.
        """
        records = [
            record
            for record in self._live.copy().values()
            if _may_see(user, record.order.user) and (not text or text.lower() in _searched(record))
        ]
        unfinished = itertools.islice((r for r in records if not r.is_over), limit * (before is None))
        found = {record.id: self._status(record, why) for record in unfinished}
        before = math.inf if before is None else before
        saved = self.archive.latest_ended(None if user.is_admin else user.name, limit, before, text)
        unsaved = map(self._status, [record for record in records if record.is_over][-limit:])
        ended = {
            one.id: one for one in (*saved, *unsaved) if one.id not in found and (one.finished or 0) < before
        }
        return [*found.values(), *sorted(ended.values(), key=lambda one: -(one.finished or 0))[:limit]]

    def states(self) -> Counter[str]:
        return Counter(live.state for live in self._live.copy().values())

    def owner_of(self, number: int) -> str | None:
        live = self._live.get(number)
        return live.order.user if live else None

    def is_at_hand(self, number: int) -> bool:
        """Whether `result` will be quick, as it is for a job of one chunk that is still in memory."""
        live = self._live.get(number)
        return bool(live and live.order.work.chunks == 1)

    def result(self, user: User, number: int) -> tuple[JobStatus, list[parcel.Segment]]:
        """With no segments unless it is done, or is a graph of which some tasks failed."""
        status, live = self.status(user, number), self._live.get(number)
        if status.user != user.name:
            raise ForbiddenError(f"job {number} is {status.user}'s, and only its owner can read its result")
        if status.state != "done" and not (status.is_graph and status.state == "failed"):
            return status, []
        unsaved = live.result if live else None
        segments = parcel.pack_result(unsaved) if unsaved else self.archive.result(number)
        if status.state == "done" and not segments:
            raise MissingError(f"the result of job {number} has expired")
        return status, segments or []

    def cancel(self, user: User, number: int) -> JobStatus:
        with self._lock:
            if record := self.unfinished(user, number):
                self._events.note("job told to stop", job=number, user=record.order.user, by=user.name)
                self._loop.cancel(record, f"cancelled by {user.name}")
        self.save_endings()
        return self.status(user, number)

    def forget(self, user: User, number: int, *, keep_kernel: bool) -> None:
        self.cancel(user, number)
        if live := self._live.get(number):
            live.result = live.journal.printed = None
        self.archive.forget(number, keep_kernel=keep_kernel)
        self._events.note("job forgotten", job=number, by=user.name)
        self.save_endings()

    def save_promises(self) -> None:
        """A strict job is refused only before its first promise, and so not by the next daemon."""
        with self._saving, contextlib.suppress(DiskFullError):
            if records := self._store.promised.copy():
                self.archive.mark_promised([record.id for record in records])
            for _ in records:
                self._store.promised.popleft()

    def save_histories(self) -> None:
        """Of the unfinished jobs, for the next daemon."""
        with self._saving, contextlib.suppress(DiskFullError):
            if records := [record for record in self._store.take_noted() if not record.is_over]:
                self.archive.save_histories([self._status(record) for record in records])

    def save_endings(self) -> None:
        """If the disk is full they stay in memory, and are tried again."""
        with self._saving, contextlib.suppress(DiskFullError):
            for _ in range(0, len(self._store.ended), _BATCH):
                records = itertools.islice(self._store.ended.copy(), _BATCH)
                endings = [JobEnding(self._status(r), r.stem, r.result, r.journal.printed) for r in records]
                self.archive.save(endings)
                with self._lock:
                    for status, *_ in endings:
                        # An idle board remembers its last job, which must not keep a file open.
                        self._store.ended.popleft().result = None
                        record = self._live.pop(status.id)
                        record.journal.printed = None
                        self._filed[status.user] -= record.is_filed
                        self._buffer_bytes[status.user] -= record.order.work.buffer_bytes
                        self._unsaved[status.user] -= 1
                        self.endings[status.state] += 1
                        facts = {"error": status.error and status.error.kind, "met": status.met}
                        self._events.note(f"job {status.state}", job=status.id, user=status.user, **facts)
                        self.goals["met" if status.met else "missed"] += status.met is not None

    def _order(
        self, user: User, upload: JobUpload, find: Callable[[str], Kernel], *, is_old: bool = False
    ) -> tuple[JobRequest, float]:
        spec, arrays = read_order(self.archive.read(upload))
        if is_old:
            spec = migrated(spec, arrays, find)
        if isinstance(spec, GraphSpec):
            order: JobRequest = unpack_graph(spec, arrays, self._boards.specs, self._cpus, find)
        else:
            order = unpack_order(spec, arrays, self._boards.specs, find)
        return replace(order, user=user.name, quota=user.quota), spec.delay

    def _room_for(self, order: JobRequest, upload: JobUpload) -> int:
        """The bytes that a new job is known to need. Raises if its user or the disk has too few."""
        database, output_bytes = self._database, least_output_bytes(order.work)
        size_bytes = output_bytes + (len(upload.content or b"") or self.archive.size_of(upload.name))
        database.check_room(0)
        check_quota(database, order.user, size_bytes, "this job")
        if output_bytes and output_bytes > (
            room := database.free_bytes - RESERVE_BYTES - database.promised_bytes
        ):
            raise DiskQuotaError(
                f"this job's output has {output_bytes:,} bytes, "
                f"and the daemon has room for {max(room, 0):,}. "
                "Ask for less, or make room with `dfe cancel --forget JOB`"
            )
        return size_bytes

    def _record(self, number: int, order: JobRequest, upload: JobUpload, arrived: float) -> JournaledJob:
        arrival_s = arrived - self._store.zero
        return JournaledJob(
            number,
            replace(order, at_s=arrival_s),
            arrival_s,
            journal=ChunkJournal(self._database, number, upload.stem, order),
            stem=upload.stem,
            is_filed=upload.content is None,
        )

    def _recover(self, record: JournaledJob, saved: JobStatus) -> None:
        store, numbers, zero = JobStore(), list[int](), self._store.zero
        record.history = [GrantChange(date - zero, tuple(boards), why) for date, boards, why in saved.history]
        record.reloads = [ReloadInterval(at - zero, board, end - zero) for at, board, end in saved.reloads]
        record.former_names = {board: name for board, name in saved.board_names.items() if board < 0}
        if isinstance(record.order, GraphRequest):
            store.note(
                record, GrantChange(self._loop.clock.now_s, (), "the daemon restarted, so it starts again")
            )
            return
        record.journal.printed = self.archive.printed(record.id)
        for chunk in record.journal.recover():
            if not numbers:
                store.start(record, chunk.began - zero)
            store.keep(record, chunk.index, chunk.result, chunk.board, chunk.seconds)
            numbers.append(chunk.index)
        record.kept = frozenset(numbers)
        store.requeue(record)
        reason = f"the daemon restarted, with {len(numbers):,} of {record.order.work.chunks:,} chunks kept"
        store.note(record, GrantChange(self._loop.clock.now_s, (), reason))

    def _register(self, record: JournaledJob) -> None:
        self._live[record.id] = record
        self._filed[record.order.user] += record.is_filed
        self._buffer_bytes[record.order.user] += record.order.work.buffer_bytes
        self._unsaved[record.order.user] += 1

    def _status(self, record: JobRecord, why: WhyWaiting | None = None) -> JobStatus:
        return job_status(record, self._store.zero, self._boards.names, why)


def _kernels_of(order: JobRequest) -> str:
    if not isinstance(order.work, GraphWork):
        return order.work.kernel.removesuffix(WITH_MEMORY)
    return " ".join({task.request.kernel.digest for task in order.work.tasks if task.request})


def _check_count(
    what: str, counts: Counter[str], user: User, most_of_a_user: int, most: int, more: int = 1
) -> None:
    if counts[user.name] + more > most_of_a_user or counts.total() + more > most:
        limits = f"{most_of_a_user:,} a user, and {most:,} in all"
        raise TooManyError(f"too many {what} are unfinished: at most {limits}. Wait for some first")


def _searched(record: JobRecord) -> str:
    return f"#{record.id} {record.order.user} {record.order.name} {record.state}".lower()


def _may_see(user: User, owner: str) -> bool:
    return user.is_admin or user.name == owner
