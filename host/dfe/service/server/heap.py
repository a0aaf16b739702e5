"""Gives the memory that the daemon no longer uses back to the system."""

import ctypes
import gc

PERIOD_S = 10


def release_unused() -> None:
    """A closed connection is a cycle of references, and glibc keeps what each thread has freed."""
    gc.collect()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
