"""Coroutines that run on an `EventClock`."""

import time
from collections import deque
from collections.abc import Callable, Generator
from functools import partial
from typing import Any, TypeVar

from dfe.manager.core.clock import Steps, Then

T = TypeVar("T")

Wait = Callable[[Then], object]
"""Starts something, and has its outcome passed on in a later event."""
Coroutine = Generator[Wait, Any, T]


def spawn(coroutine: Coroutine[None], outcome: object = None) -> None:
    """Runs a coroutine up to its next wait, and has it resumed after that."""
    try:
        wait = coroutine.send(outcome)
    except StopIteration:
        return
    wait(partial(spawn, coroutine))


def instant(work: Callable[[], T]) -> Steps[T]:
    """A call as steps that take no virtual time, and on the wall hold up no event."""
    outcome = work()
    yield 0.0
    return outcome


def timed(work: Callable[[], T]) -> Steps[tuple[T, float]]:
    """A call as steps that last as long in virtual time as it took. They also return that time."""
    began_s = time.perf_counter()
    outcome = work()
    yield (taken_s := time.perf_counter() - began_s)
    return outcome, taken_s


class CoroutineSemaphore:
    """A semaphore for coroutines, which get it in the order in which they ask."""

    def __init__(self, count: int, soon: Callable[[Callable[[], None]], object]) -> None:
        self.count = self._free = count
        self._soon = soon
        self._waiting: deque[Then] = deque()

    def take(self) -> Coroutine[None]:
        if self._free:
            self._free -= 1
        else:
            yield self._waiting.append

    def leave(self) -> None:
        if self._waiting:
            self._soon(partial(self._waiting.popleft(), None))
        else:
            self._free += 1
