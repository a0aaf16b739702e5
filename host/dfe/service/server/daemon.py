"""The daemon: a scheduler with users, leases and a state folder. It knows nothing of HTTP."""

import contextlib
import logging
import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from dfe.errors import Error, InputError
from dfe.kernel import Kernel
from dfe.manager.board_spec import MAX_BOARDS
from dfe.manager.core.clock import WallClock
from dfe.manager.core.scheduler import Scheduler
from dfe.manager.graphs.context import DEFAULT_CPUS
from dfe.manager.graphs.scheduler import GraphScheduler
from dfe.manager.policies import find_policy
from dfe.manager.pool import Boards, board_specs
from dfe.manager.work.chunks import WITH_MEMORY
from dfe.runtime.value_checks import whole
from dfe.service.server import heap
from dfe.service.server.board_activity import BoardActivity, BoardUse
from dfe.service.server.board_pool import BoardPool
from dfe.service.server.board_records import BoardRecords
from dfe.service.server.database import RESERVE_BYTES, StateDatabase
from dfe.service.server.event_log import EventLog
from dfe.service.server.graphs import JournalingTaskExecutor
from dfe.service.server.job_store import DaemonJobStore
from dfe.service.server.jobs import JobService
from dfe.service.server.kernels import UploadedKernels
from dfe.service.server.leases import LeaseService
from dfe.service.server.users import UserAccounts
from dfe.service.server.waiting import WhyWaiting
from dfe.service.wire.errors import DiskFullError
from dfe.service.wire.messages import BoardChange, BoardState, PoolStatus, TimelineSpan, User
from dfe_emu.errors import TransientError
from dfe_emu.sandbox import Sandbox

_LOG = logging.getLogger(__name__)

_TICK_S = 0.25
_USAGE_S = 1
_EXPIRY_S = 60


@dataclass(frozen=True)
class DaemonSettings:
    """What `dfe serve` takes as flags."""

    keep_s: float = 7 * 86_400
    most_upload_bytes: int = 4 << 30
    requests_per_s: float = 2000
    cpus: int = DEFAULT_CPUS
    longest_lease_s: float = 8 * 3600
    lab_file: Path | None = None
    """Where its boards came from, to be read again."""


class Daemon:
    """The scheduler, users, jobs and leases behind the HTTP routes."""

    def __init__(
        self, boards: Boards, policy: str, folder: Path, sandbox: Sandbox | None, settings: DaemonSettings
    ) -> None:
        self.settings = settings
        self.is_stopping = False
        """Once it is set, nobody is kept waiting."""
        self._policy = policy
        self._failure: BaseException | None = None
        self._closed = threading.Event()
        self.is_told_to_reconfigure = False
        """For a signal handler to set."""
        specs, chosen = board_specs(boards), find_policy(policy)
        cpus = whole("cpus", settings.cpus, 0, MAX_BOARDS)
        with contextlib.ExitStack() as parts:
            self.database = parts.enter_context(contextlib.closing(StateDatabase(folder)))
            self.events = parts.enter_context(contextlib.closing(EventLog(folder)))
            self.events.note("daemon started", boards=len(specs), policy=policy)
            self.activity = BoardActivity(self.database)
            self.users = UserAccounts(self.database, len(specs))
            self.kernels = UploadedKernels(self.database, sandbox, settings.keep_s, self._forget_images)
            self._records = BoardRecords(self.database, specs)
            self.boards = BoardPool(specs, self.kernels, self._records, self.events)
            workers = self.boards.workers
            self.store = DaemonJobStore(lambda: self.loop.is_closed, self.activity)
            new_executor = partial(JournalingTaskExecutor, workers)
            self.loop: Scheduler = GraphScheduler(
                workers, chosen, WallClock(), self.store, cpus, new_executor, is_long_running=True
            )
            parts.callback(self.loop.close)
            self.boards.join(self.loop)
            self.leases = LeaseService(
                self.loop,
                self.store,
                self.boards,
                self.kernels,
                self.users,
                self.events,
                settings.longest_lease_s,
            )
            self.jobs = JobService(
                self.database, self.kernels, self.loop, self.store, self.boards, cpus, self.events
            )
            try:
                self.jobs.resume(self.users)
            except TransientError as error:
                raise InputError(f"{error} No job was lost: start the daemon again") from None
            self.kernels.expire()
            self._parts = parts.pop_all()
        self._threads = [
            self._every(_TICK_S, self.jobs.save_endings),
            self._every(_TICK_S, self.jobs.save_promises),
            self._every(_TICK_S, self.leases.tend),
            self._every(_TICK_S, self._tend_boards),
            self._every(_TICK_S, self.events.write),
            self._every(_USAGE_S, self.activity.save),
            self._every(_USAGE_S, self.jobs.save_histories),
            self._every(heap.PERIOD_S, heap.release_unused),
            self._every(_TICK_S, self._records.save_if_due),
            self._every(_TICK_S, self.kernels.expire_if_due),
            self._every(max(min(_EXPIRY_S, settings.keep_s), _TICK_S), self._expire),
        ]

    @property
    def failure(self) -> BaseException | None:
        """What has gone wrong in one of its own threads. Only a restart helps."""
        return self._failure or self.loop.clock.failure

    def reconfigure(self, by: str) -> list[BoardChange]:
        """Reads `lab.toml` again."""
        try:
            if not self.settings.lab_file:
                raise InputError("this daemon was started without a lab.toml. Start it with one")
            specs = board_specs(self.settings.lab_file)
            with self.jobs.holding() as jobs, self.leases.holding() as leases:
                changes = self.boards.relist(specs, jobs | leases)
                self.users.set_boards(len(specs))
        except Error as error:
            self.events.note("pool not reconfigured", by=by, cause=str(error))
            raise InputError(f"the pool stays as it was: {error}") from None
        self.events.note("pool reconfigured", by=by, boards=len(specs))
        return changes

    def pool(self, user: User) -> PoolStatus:
        leases = {number: lease for lease in self.leases.all() for number in lease.boards or ()}
        boards = []
        for status in (one for one in self.loop.boards() if one.state != "removed"):
            worker = self.boards.workers[status.id]
            spec, image = worker.spec, worker.connection.image
            users = sorted(set(filter(None, map(self.jobs.owner_of, status.jobs))))
            if lease := leases.get(status.id):
                relayed = lease.relayed.get(status.id)
                users, image = [lease.user], relayed.image if relayed else None
            is_told = user.is_admin or (user.name == worker.user and not worker.needs_wipe)
            boards.append(
                BoardState(
                    id=status.id,
                    name=spec.name or None,
                    address=spec.address if user.is_admin else None,
                    target=worker.transport.target.name,
                    is_emulated=worker.transport.is_emulated,
                    tags=sorted(spec.tags),
                    resources={k: None if math.isinf(v) else v for k, v in spec.resources._asdict().items()},
                    east=spec.east,
                    switch=spec.switch,
                    state=status.state,
                    kernels=[_label(kernel, is_told) for kernel in (image.kernels if image else ())],
                    users=users,
                    failure=status.failure,
                )
            )
        return PoolStatus(
            now=self.store.zero + self.loop.clock.now_s,
            you=user,
            policy=self._policy,
            reloads=self.loop.reloads,
            most_upload_bytes=self.settings.most_upload_bytes,
            has_sandbox=self.kernels.sandbox is not None,
            is_disk_full=self.database.free_bytes < RESERVE_BYTES,
            boards=boards,
        )

    def why_waiting(self, user: User) -> WhyWaiting:
        return WhyWaiting(self.boards, lambda: self.pool(user).boards)

    def timeline(self, user: User, length_s: float) -> list[TimelineSpan]:
        since, intervals = time.time() - length_s, self.activity.intervals()
        known_since = self.activity.known_since
        boards = range(len(self.boards.workers) * (since < known_since))
        spans = [TimelineSpan(board=board, start=since, end=known_since, kind="gap") for board in boards]
        for board, use, start, end in intervals:
            if end is None or end > since:
                told = use if user.is_admin or use.user == user.name else BoardUse(use.kind, use.user)
                spans.append(TimelineSpan(board=board, start=start, end=end, **told._asdict()))
        return spans

    def stop_waits(self) -> None:
        self.is_stopping = True
        self.store.wake()

    def close(self) -> None:
        """Unfinished jobs stay on disk, for the next daemon."""
        self._closed.set()
        self.loop.close()
        for thread in self._threads:
            thread.join()
        self.jobs.save_promises()
        self.jobs.save_histories()
        self.jobs.save_endings()
        self.activity.save()
        self.events.note("daemon stopped")
        self._parts.close()

    def _tend_boards(self) -> None:
        if self.is_told_to_reconfigure:
            self.is_told_to_reconfigure = False
            try:
                self.reconfigure("SIGHUP")
            except InputError as error:
                _LOG.error("%s", error)
        self.boards.tend()

    def _forget_images(self, kernel: str) -> None:
        self.loop.forget_images(kernel)
        self.loop.forget_images(kernel + WITH_MEMORY)

    def _expire(self) -> None:
        with contextlib.suppress(DiskFullError):
            self.jobs.archive.expire(self.settings.keep_s)
        self.kernels.expire()

    def _every(self, period_s: float, work: Callable[[], None]) -> threading.Thread:
        def repeat() -> None:
            try:
                while not self._closed.wait(period_s):
                    work()
            except Exception as error:
                self._failure = error

        thread = threading.Thread(target=repeat, name="dfe-daemon", daemon=True)
        thread.start()
        return thread


def _label(kernel: Kernel, is_told: bool) -> str:
    return kernel.name if is_told or not kernel.spec.is_sealed else "(private)"
