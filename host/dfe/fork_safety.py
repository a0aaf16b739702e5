"""What happens in a process made by `fork`. Boards stay with the parent, and the child starts afresh."""

import atexit
import ctypes
import functools
import io
import os
import sys
import threading
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

from dfe.errors import InputError

T = TypeVar("T")

_resets: weakref.WeakKeyDictionary[Any, Callable[[Any], None]] = weakref.WeakKeyDictionary()
_had_threads = False


class OwningProcess:
    """The process that made an object. A child has a copy of the object, but not its threads or boards."""

    def __init__(self, what: str) -> None:
        self._what, self._pid = what, os.getpid()

    @property
    def is_here(self) -> bool:
        """Whether that is this process."""
        return self._pid == os.getpid()

    def check(self) -> None:
        """Raises `InputError` in any other process."""
        if not self.is_here:
            raise InputError(
                f"this {self._what} belongs to process {self._pid}, from which this one was forked. "
                "Open another here, or share boards among processes with `dfe serve` and dfe.connect()"
            )


def reset_in_child(target: T, reset: Callable[[T], None]) -> None:
    """Each forked child calls `reset` on its copy of `target`."""
    _resets[target] = reset


def _before_fork() -> None:
    global _had_threads
    _had_threads = threading.active_count() > 1


def _after_fork() -> None:
    _detach_finalizers()
    if _had_threads:
        _renew_property_locks()
    for target, reset in list(_resets.items()):
        reset(target)


def _detach_finalizers() -> None:
    """They would end the parent's emulators and leases, and delete its drafts, when the child exits."""
    for finalizer in list(weakref.finalize._registry):  # type: ignore[attr-defined]
        if (held := finalizer.peek()) and _is_ours(type(held[0]).__module__):
            finalizer.detach()
            if isinstance(getattr(held[1], "__self__", None), io.IOBase):
                # Never freed, or the file would write what it has buffered a second time.
                ctypes.pythonapi.Py_IncRef(ctypes.py_object(held[1]))


def _renew_property_locks() -> None:
    """Before Python 3.12 each `cached_property` has a lock, which a thread of the parent may have held."""
    if sys.version_info >= (3, 12):
        return
    modules = [module for name, module in list(sys.modules.items()) if _is_ours(name)]
    classes = {value for module in modules for value in vars(module).values() if isinstance(value, type)}
    for member in (member for kind in classes for member in vars(kind).values()):
        if isinstance(member, functools.cached_property):
            member.lock = threading.RLock()  # type: ignore[attr-defined]


def _is_ours(module: str) -> bool:
    return module.partition(".")[0] in ("dfe", "dfe_emu")


os.register_at_fork(before=_before_fork, after_in_child=_after_fork)
# The hook is never freed. Through these it would hold our kernels, which pyslang reports at exit as leaks.
atexit.register(_resets.clear)
