"""The `Future` of a submitted run, and the thread that does the work for those who do not block on one."""

import atexit
import logging
import threading
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any

from dfe.data.buffer_contents import BufferContents
from dfe.runtime.result import Result

_LOG = logging.getLogger(__name__)

Wait = Callable[[Callable[[], bool]], None]
"""Advances a board until a condition holds."""


class RunFuture(Future[Result]):
    """A run's result to come. Its board advances only once somebody asks for it, so that its times repeat.

    A wait with no timeout advances the board in the caller's thread. Every other way to ask starts a
    background thread, and so never blocks for longer than a plain `Future` would.
    """

    def __init__(self, wait: Wait, in_background: Callable[[Callable[[], None]], None]) -> None:
        super().__init__()
        self._wait, self._in_background = wait, in_background
        # `concurrent.futures.wait` and `as_completed` call no method of a future. They only add to this list.
        self._waiters = _ObservedList(self._work_in_background)
        self.spoiled: Sequence[BufferContents] = ()
        """The buffers that its run was to write, if it has failed. They report that until it has."""

    def result(self, timeout: float | None = None) -> Result:
        self.exception(timeout)
        return super().result()._warned()

    def exception(self, timeout: float | None = None) -> BaseException | None:
        self._work() if timeout is None else self._work_in_background()
        error = super().exception(timeout)
        for contents in self.spoiled:
            if contents.failure == str(error):
                contents.failure = None
        self.spoiled = ()
        return error

    def done(self) -> bool:
        self._work_in_background()
        return super().done()

    def add_done_callback(self, fn: Callable[[Future[Result]], object]) -> None:
        super().add_done_callback(fn)
        self._work_in_background()

    def is_settled(self) -> bool:
        """As `done`, but it starts no work."""
        return super().done()

    def _work(self) -> None:
        if not self.is_settled():
            self._wait(self.is_settled)

    def _work_in_background(self) -> None:
        if not self.is_settled():
            self._in_background(self._work)


class _ObservedList(list[Any]):
    """A list that calls a method after each `append`."""

    def __init__(self, on_append: Callable[[], None]) -> None:
        super().__init__()
        # Weak, or a cycle would keep the future's arrays and its board until the next collection.
        self._on_append = weakref.WeakMethod(on_append)

    def append(self, waiter: Any) -> None:
        super().append(waiter)
        if on_append := self._on_append():
            on_append()


class BackgroundWorker:
    """One thread that does a queue of calls, and lasts only while there are any."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._works: dict[Callable[[], None], None] = {}

    def add(self, work: Callable[[], None], stop: Callable[[], None]) -> None:
        """Queues a call, once. At exit `stop` must make every call return, so that no tool lives on."""
        with self._lock:
            if not self._works:
                threading.Thread(target=self._serve, args=[stop], name="dfe-board", daemon=True).start()
            self._works[work] = None

    def _serve(self, stop: Callable[[], None]) -> None:
        thread = threading.current_thread()

        def end() -> None:
            stop()
            thread.join()

        atexit.register(end)
        work = self._next(after=None)
        while work:
            try:
                work()
            except Exception:
                _LOG.debug("a board failed, as the futures of its runs report", exc_info=True)
            work = self._next(after=work)
        atexit.unregister(end)

    def _next(self, after: Callable[[], None] | None) -> Callable[[], None] | None:
        with self._lock:
            if after:
                del self._works[after]
            return next(iter(self._works), None)
