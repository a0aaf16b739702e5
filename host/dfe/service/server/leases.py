"""Whole boards for a user's own program. A lease ends unless it is renewed in time."""

import contextlib
import secrets
import threading
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from dfe.errors import Error, InputError
from dfe.kernel import Kernel
from dfe.manager.core.job_store import JobRecord
from dfe.manager.core.scheduler import Scheduler
from dfe.manager.job_options import prepare_lease
from dfe.manager.work.interface import JobRequest
from dfe.service.server.board_pool import BoardPool
from dfe.service.server.event_log import EventLog
from dfe.service.server.job_store import DaemonJobStore
from dfe.service.server.kernels import UploadedKernels
from dfe.service.server.relay import RelayedBoard
from dfe.service.server.users import UserAccounts
from dfe.service.server.waiting import WhyWaiting
from dfe.service.wire.errors import ForbiddenError, MissingError, TooManyError
from dfe.service.wire.messages import LeaseOrder, LeaseStatus, User

MAX_LEASES_OF_A_USER = 256


@dataclass(eq=False)
class BoardLease:
    """A user's lease, granted or waiting."""

    id: str
    record: JobRecord
    ttl_s: float
    longest_s: float | None
    """For how long it may have its boards."""
    is_queued: bool = False
    """Whether the scheduler has it. Until then it waits for its user's other leases."""
    is_logged: bool = False
    """Whether the log says that it has its boards."""
    renewed_s: float = field(default_factory=time.monotonic)
    relayed: dict[int, RelayedBoard] = field(default_factory=dict)
    kernels: contextlib.ExitStack = field(default_factory=contextlib.ExitStack)
    """Holds those that it has used."""
    kernel_names: set[str] = field(default_factory=set)

    @property
    def user(self) -> str:
        return self.record.order.user

    @property
    def boards(self) -> list[int] | None:
        return self.record.result if self.record.state == "done" else None

    @property
    def left_s(self) -> float:
        return self.renewed_s + self.ttl_s - time.monotonic()

    @property
    def ends_by_s(self) -> float | None:
        """On the scheduler's clock."""
        return (self.record.finished_s or 0) + self.longest_s if self.boards and self.longest_s else None

    def status(self, zero: float, names: Mapping[int, str], why: WhyWaiting) -> LeaseStatus:
        """`zero` is the date of the clock's 0."""
        record = self.record
        if record.error:
            raise Error(str(record.error))
        reason = "it waits for its user's other leases to end, as all of them must fit in the user's quota"
        if self.is_queued:
            said = record.history[-1].reason if record.history else "it waits for its turn"
            reason = "" if self.boards else why(record) or said
        return LeaseStatus(
            id=self.id,
            user=self.user,
            boards=self.boards,
            board_names={number: names[number] for number in self.boards or () if number in names},
            expires=time.time() + self.left_s,
            wanted=record.order.min_boards,
            since=zero + (record.finished_s or record.arrival_s),
            ends_by=self.ends_by_s and zero + self.ends_by_s,
            reason=reason,
        )


class LeaseService:
    """Grants, finds and ends a daemon's leases."""

    def __init__(
        self,
        loop: Scheduler,
        store: DaemonJobStore,
        pool: BoardPool,
        kernels: UploadedKernels,
        users: UserAccounts,
        events: EventLog,
        longest_s: float,
    ) -> None:
        """`longest_s` limits each lease of a user who is no admin."""
        self._kernels, self._users, self._events, self._longest_s = kernels, users, events, longest_s
        self._loop, self._store, self._pool, self._workers = loop, store, pool, pool.workers
        self._leases: dict[str, BoardLease] = {}
        self._lock = threading.Lock()

    def all(self) -> list[BoardLease]:
        return list(self._leases.copy().values())

    def ask(self, user: User, wanted: LeaseOrder) -> BoardLease:
        with self._lock:
            specs = self._pool.specs
            order = prepare_lease(specs, wanted.boards, wanted.tags, wanted.resources)
            order = replace(order, user=user.name, quota=user.quota)
            if problem := _beyond_quota(order, user):
                raise ForbiddenError(problem)
            if sum(lease.user == user.name for lease in self._leases.values()) >= MAX_LEASES_OF_A_USER:
                raise TooManyError(f"a user has at most {MAX_LEASES_OF_A_USER} leases. End some first")
            record = self._store.add(order, self._loop.clock.now_s)
            longest_s = None if user.is_admin else self._longest_s
            lease = BoardLease(secrets.token_hex(8), record, wanted.ttl, longest_s)
            self._leases[lease.id] = lease
            self._events.note("lease asked for", lease=lease.id, user=user.name, boards=wanted.boards)
            self._queue_within_quotas()
        return lease

    @contextlib.contextmanager
    def holding(self) -> Iterator[dict[str, JobRequest]]:
        """No lease is asked for in this block. Gives those that wait."""
        with self._lock:
            yield {f"lease {one.id}": one.record.order for one in self.all() if not one.record.is_over}

    def status(self, lease: BoardLease, why: WhyWaiting) -> LeaseStatus:
        return lease.status(self._store.zero, self._pool.names, why)

    def find(self, user: User, key: str, *, or_as_admin: bool = False) -> BoardLease:
        lease = self._leases.get(key)
        if not lease or not (lease.user == user.name or (or_as_admin and user.is_admin)):
            raise MissingError(
                f"you have no lease {key!r:.40}. A lease ends when it is not renewed, "
                "at its time limit, when "
                "an admin ends it, and when its daemon restarts"
            )
        return lease

    def board(self, user: User, key: str, number: int) -> RelayedBoard:
        lease = self.find(user, key)
        if board := lease.relayed.get(number):
            return board
        with self._lock:
            if number not in (self.find(user, key).boards or ()):
                raise MissingError(f"board {number} is not in that lease")
            if number not in lease.relayed:
                self._workers[number].clear()
                lease.relayed[number] = RelayedBoard(self._workers[number])
            return lease.relayed[number]

    def kernel(self, user: User, key: str, name: str) -> Kernel:
        """It is kept at least until the lease ends."""
        with self._lock:
            lease = self.find(user, key)
            if name in lease.kernel_names:
                return self._kernels.find(user, name)
            kernel = self._kernels.hold(lease.kernels, user, name)
            lease.kernel_names.add(name)
            return kernel

    def end(self, lease: BoardLease, cause: str) -> None:
        with self._lock:
            self._log_grant(lease)
            if not self._leases.pop(lease.id, None):
                return
        self._events.note("lease ended", lease=lease.id, user=lease.user, cause=cause)
        self._loop.cancel(lease.record)
        for board in lease.relayed.values():
            board.close()
        for number in lease.boards or ():
            self._workers[number].clear()
        lease.kernels.close()
        now_s = self._loop.clock.now_s
        self._loop.take_back(lease.boards or (), now_s, sum(board.loads for board in lease.relayed.values()))
        with self._lock:
            self._queue_within_quotas()

    def tend(self) -> None:
        """Ends those whose time is over, each in a thread, since a real board may be in a long load."""
        with self._lock:
            self._queue_within_quotas()
            for lease in self._leases.values():
                self._log_grant(lease)
        for lease in self.all():
            is_too_long = lease.ends_by_s is not None and lease.ends_by_s < self._loop.clock.now_s
            if lease.left_s < 0 or is_too_long:
                cause = "it reached its time limit" if is_too_long else "it was not renewed"
                threading.Thread(target=self.end, args=[lease, cause], name="dfe-lease", daemon=True).start()

    def _log_grant(self, lease: BoardLease) -> None:
        if lease.boards and not lease.is_logged:
            lease.is_logged = True
            names = [self._pool.names.get(number) for number in lease.boards] if self._pool.names else None
            self._events.note(
                "lease granted", lease=lease.id, user=lease.user, boards=lease.boards, names=names
            )

    def _queue_within_quotas(self) -> None:
        """Each user's go to the scheduler in their order. A quota may have changed meanwhile."""
        boards = Counter[str]()
        for lease in self._leases.values():
            record, user = lease.record, self._users.named(lease.user)
            boards[user.name] += record.order.min_boards * (record.state != "failed")
            if lease.is_queued or record.is_over:
                continue
            if problem := _beyond_quota(record.order, user):
                self._store.end(record, "failed", self._loop.clock.now_s, ForbiddenError(problem))
            elif user.quota is None or boards[user.name] <= user.quota:
                lease.is_queued, record.order = True, replace(record.order, quota=user.quota)
                self._store.expect(record)
                # A loop that has closed refuses it.
                with contextlib.suppress(InputError):
                    self._loop.submit([record.order])


def _beyond_quota(order: JobRequest, user: User) -> str:
    if user.quota is None or order.min_boards <= user.quota:
        return ""
    return (
        f"this lease asks for {order.min_boards} boards, and your quota is {user.quota}. Ask for fewer, "
        "or ask an admin to raise the quota"
    )
