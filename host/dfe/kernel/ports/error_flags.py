"""Tells the results that are named like errors, and the value at which each says that all is well."""

from collections.abc import Iterator

from dfe.kernel.interface import MAX_SCALAR_WORDS, ErrorFlag, KernelInterface
from dfe.kernel.port import KernelPort
from dfe.kernel.ports import names

_ERRORS = """err error errors errored bad fault fail failed failure invalid illegal violation mismatch corrupt
corrupted overflow overflowed ovf underflow unf overrun underrun drop dropped lost loss abort aborted timeout
truncated collision oversize undersize oversized runt malformed exception alarm"""
_ERROR_WORDS = frozenset(_ERRORS.split())
_NEGATIONS = {"n", "no", "not", "free"}


def error_flag(port: KernelPort) -> ErrorFlag | None:
    """What a result's name says, if it is that of an error."""
    words = [word.rstrip("0123456789") for word in names.undirected(names.words(port.name))]
    if port.width > 1:
        # In `n_errors` and `err_no`, those words stand for a number.
        words = [word for place, word in enumerate(words) if word != "no" and (place or word != "n")]
    elif any(word.startswith("n") and word[1:] in _ERROR_WORDS for word in words):
        return ErrorFlag(port, is_active_low=True)
    if any(word.endswith("n") and word[:-1] in _ERROR_WORDS for word in words):
        return ErrorFlag(port, is_active_low=True)
    if any(word in _ERROR_WORDS or word.endswith(("err", "error")) for word in words):
        return ErrorFlag(port, is_active_low=not _NEGATIONS.isdisjoint(words))
    return None


def error_flags(interface: KernelInterface) -> Iterator[ErrorFlag]:
    """Those among a kernel's result ports."""
    return filter(None, map(error_flag, interface.wired_results))


def counted_apart(interface: KernelInterface) -> tuple[ErrorFlag, ...]:
    """What `KernelInterface.error_counters` has: as many as there are words left for."""
    spare_words = MAX_SCALAR_WORDS - sum(port.words for port in interface.polled)
    flags = [flag for flag in error_flags(interface) if flag.is_active_low or flag.port.width > 1]
    return tuple(flags[:spare_words])
