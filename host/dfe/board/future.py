"""A `Future` for work that advances only while somebody waits for it."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")

Wait = Callable[[Callable[[], bool]], None]
"""Moves the work along until a condition holds."""


class LazyFuture(Future[T]):
    """`result` and `exception` do the work in the caller's thread, and each `done` does a little.

    A callback, `concurrent.futures.wait` and `as_completed` all wait without calling those, so they start
    a thread that does.
    """

    def __init__(self, wait: Wait) -> None:
        super().__init__()
        self._wait = wait
        self._waiters = _Waiters(self._work_in_background)

    def result(self, timeout: float | None = None) -> T:
        self._work(timeout)
        return super().result(0)

    def exception(self, timeout: float | None = None) -> BaseException | None:
        self._work(timeout)
        return super().exception(0)

    def done(self) -> bool:
        one_step = iter([False])
        self._wait(lambda: self._is_settled() or next(one_step, True))
        return self._is_settled()

    def add_done_callback(self, fn: Callable[[Future[T]], object]) -> None:
        super().add_done_callback(fn)
        self._work_in_background()

    def _is_settled(self) -> bool:
        return super().done()

    def _work(self, timeout_s: float | None = None) -> None:
        deadline = float("inf") if timeout_s is None else time.monotonic() + timeout_s
        if not self._is_settled():
            self._wait(lambda: self._is_settled() or time.monotonic() >= deadline)

    def _work_in_background(self) -> None:
        if not self._is_settled():
            threading.Thread(target=self._work, daemon=True).start()


class _Waiters(list[Any]):
    """The list that `concurrent.futures.wait` adds itself to."""

    def __init__(self, on_append: Callable[[], None]) -> None:
        super().__init__()
        self._on_append = on_append

    def append(self, waiter: Any) -> None:
        super().append(waiter)
        self._on_append()
