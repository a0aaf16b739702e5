"""Finds waits that could never end, because those who wait hold the boards themselves."""

import contextlib
import threading
import time
from collections.abc import Iterator, Sequence

from dfe.errors import InputError
from dfe.manager.board_spec import longest_chain
from dfe.manager.core.live_state import LiveBoard, LiveJob, LiveLease
from dfe.manager.work.lease_work import LeaseWork

HANDOVER_S = 10.0
"""A ring may have been handed to another thread. It is taken not to be if nobody uses it for this long."""


class LeaseDeadlockDetector:
    """Knows which thread took each lease, and what each thread waits for. Used with the clock paused."""

    def __init__(self, boards: Sequence[LiveBoard]) -> None:
        self._boards = boards
        self._awaited: dict[threading.Thread, Sequence[LiveJob]] = {}
        self._usage: object = None
        self._used_s = 0.0
        """When a wait began, or the usage of the leases last changed."""

    def is_caller_a_holder(self) -> bool:
        return threading.current_thread() in self._holders()

    @contextlib.contextmanager
    def waiting(self, jobs: Sequence[LiveJob]) -> Iterator[None]:
        """Wraps a holder's wait for these jobs. Raises `InputError` if all other holders wait for it."""
        caller = threading.current_thread()
        others = [self._awaited.get(other, ()) for other in self._holders() - {caller}]
        if others and all(map(self._need_leased_boards, [jobs, *others])):
            raise InputError(
                "threads that hold leases all wait for each other's boards. "
                "Take all the boards that you need in one lease"
            )
        self._awaited[caller], self._used_s = jobs, time.monotonic()
        try:
            yield
        finally:
            del self._awaited[caller]

    def check(self, *, is_stuck: bool) -> bool:
        """Whether the `waiting` caller is held up by its own leases. Raises if those are long unused."""
        caller = threading.current_thread()
        is_blocked = self._holders() == {caller} and (
            is_stuck or self._need_leased_boards(self._awaited[caller])
        )
        works = (lease.record.order.work for lease in self._leases())
        usage = [work.usage() for work in works if isinstance(work, LeaseWork)]
        if usage != self._usage or not is_blocked:
            self._usage, self._used_s = usage, time.monotonic()
        elif time.monotonic() - self._used_s >= HANDOVER_S:
            raise InputError(
                "this call waits for boards that are leased to the caller. Close that ring first, "
                "or give a timeout if another thread will close it"
            )
        return is_blocked

    def _leases(self) -> list[LiveLease]:
        return [lease for board in self._boards if (lease := board.user_lease)]

    def _holders(self) -> set[threading.Thread]:
        return {lease.thread for lease in self._leases()}

    def _need_leased_boards(self, jobs: Sequence[LiveJob]) -> bool:
        specs = {b.id: b.worker.spec for b in self._boards if not (b.user_lease or b.is_retired)}
        orders = (job.record.order for job in jobs if not (job.record.is_over or job.graph))
        wants = {(order.tags, order.needs, order.min_boards) for order in orders}
        return any(longest_chain(specs, tags, needs) < count for tags, needs, count in wants)
