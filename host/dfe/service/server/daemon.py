"""The daemon: a scheduler with users, leases and a state folder. It knows nothing of HTTP."""

import contextlib
import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from dfe.errors import InputError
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
from dfe.service.server.board_activity import BoardActivity, BoardUse
from dfe.service.server.board_records import BoardRecords
from dfe.service.server.database import RESERVE_BYTES, StateDatabase
from dfe.service.server.event_log import EventLog
from dfe.service.server.graphs import JournalingTaskExecutor
from dfe.service.server.job_store import DaemonJobStore
from dfe.service.server.jobs import JobService
from dfe.service.server.kernels import UploadedKernels
from dfe.service.server.leases import LeaseService
from dfe.service.server.shared_worker import SharedBoardWorker
from dfe.service.server.users import UserAccounts
from dfe.service.server.waiting import WhyWaiting, why_waiting
from dfe.service.wire.errors import DiskFullError, MissingError
from dfe.service.wire.messages import BoardState, PoolStatus, TimelineSpan, User
from dfe_emu.errors import TransientError
from dfe_emu.sandbox import Sandbox

_TICK_S = 0.25
_USAGE_S = 1
_EXPIRY_S = 60


@dataclass(frozen=True)
class DaemonSettings:
    """The limits that `dfe serve` takes as flags."""

    keep_s: float = 7 * 86_400
    most_upload_bytes: int = 4 << 30
    requests_per_s: float = 2000
    cpus: int = DEFAULT_CPUS
    longest_lease_s: float = 8 * 3600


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
        self._failed_boards: set[int] = set()
        specs, chosen = board_specs(boards), find_policy(policy)
        cpus = whole("cpus", settings.cpus, 0, MAX_BOARDS)
        with contextlib.ExitStack() as parts:
            self.database = parts.enter_context(contextlib.closing(StateDatabase(folder)))
            self.events = parts.enter_context(contextlib.closing(EventLog(folder)))
            self.events.note("daemon started", boards=len(specs), policy=policy)
            self.activity = BoardActivity(self.database, len(specs))
            self.users = UserAccounts(self.database, len(specs))
            self.kernels = UploadedKernels(self.database, sandbox, settings.keep_s, self._forget_images)
            self._records = BoardRecords(self.database, specs)
            self._workers = [
                SharedBoardWorker(number, spec, self.kernels, self._records)
                for number, spec in enumerate(specs)
            ]
            self.store = DaemonJobStore(lambda: self.loop.is_closed, self.activity)
            new_executor = partial(JournalingTaskExecutor, self._workers)
            self.loop: Scheduler = GraphScheduler(
                self._workers, chosen, WallClock(), self.store, cpus, new_executor, is_long_running=True
            )
            parts.callback(self.loop.close)
            self.leases = LeaseService(
                self.loop,
                self.store,
                self._workers,
                self.kernels,
                self.users,
                self.events,
                settings.longest_lease_s,
            )
            self.jobs = JobService(
                self.database, self.kernels, self.loop, self.store, specs, cpus, self.events
            )
            for number, record in enumerate(self._records.boards):
                if record.is_drained:
                    self.loop.drain(number)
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
            self._every(_TICK_S, self._write_events),
            self._every(_USAGE_S, self.activity.save),
            self._every(_TICK_S, self._records.save_if_due),
            self._every(_TICK_S, self.kernels.expire_if_due),
            self._every(max(min(_EXPIRY_S, settings.keep_s), _TICK_S), self._expire),
        ]

    @property
    def failure(self) -> BaseException | None:
        """What has gone wrong in one of its own threads. Only a restart helps."""
        return self._failure or self.loop.clock.failure

    def drain(self, number: int, admin: User, *, is_drained: bool) -> None:
        if number >= len(self._workers):
            raise MissingError(
                f"there is no board {number}. They are numbered from 0 to {len(self._workers) - 1}"
            )
        self.loop.drain(number, is_drained)
        self._records.drain(number, is_drained)
        self.events.note("board drained" if is_drained else "board put back", board=number, by=admin.name)

    def pool(self, user: User) -> PoolStatus:
        leases = {number: lease for lease in self.leases.all() for number in lease.boards or ()}
        boards = []
        for status, worker in zip(self.loop.boards(), self._workers, strict=True):
            spec, image = worker.spec, worker.connection.image
            users = sorted(set(filter(None, map(self.jobs.owner_of, status.jobs))))
            if lease := leases.get(status.id):
                relayed = lease.relayed.get(status.id)
                users, image = [lease.user], relayed.image if relayed else None
            is_told = user.is_admin or (user.name == worker.user and not worker.needs_wipe)
            boards.append(
                BoardState(
                    id=status.id,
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
        """For one request. The boards are looked at once, when it is first called."""
        boards = cache(lambda: self.pool(user).boards)
        served = cache(lambda: {job for board in self.loop.boards() for job in board.jobs})
        specs = [worker.spec for worker in self._workers]
        return lambda record: "" if record.id in served() else why_waiting(record.order, specs, boards())

    def timeline(self, user: User, length_s: float) -> list[TimelineSpan]:
        since, intervals = time.time() - length_s, self.activity.intervals()
        known_since = self.activity.known_since
        boards = range(len(self._workers) * (since < known_since))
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
        self.jobs.save_endings()
        self.activity.save()
        self.events.note("daemon stopped")
        self._parts.close()

    def _write_events(self) -> None:
        """With the boards that have failed or recovered since the last time."""
        failed = {board.id: board.failure for board in self.loop.boards() if board.failure}
        for number in sorted(failed.keys() ^ self._failed_boards):
            event = "board failed" if number in failed else "board recovered"
            self.events.note(event, board=number, cause=failed.get(number))
        self._failed_boards = set(failed)
        self.events.write()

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
