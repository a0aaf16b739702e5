"""Stops the builds of one caller, where an event of their board would stop everybody's."""

import contextlib
import threading
from collections.abc import Iterator
from contextvars import ContextVar

_event: ContextVar[threading.Event | None] = ContextVar("unwanted", default=None)


@contextlib.contextmanager
def stopped_by(event: threading.Event | None) -> Iterator[None]:
    """In this block and thread, a build is cancelled once the event is set. None lifts an outer block's."""
    token = _event.set(event)
    try:
        yield
    finally:
        _event.reset(token)


def is_unwanted() -> bool:
    """Whether the event of the innermost `stopped_by` is set."""
    return bool((event := _event.get()) and event.is_set())
