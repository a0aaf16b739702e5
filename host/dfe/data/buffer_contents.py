"""An array that a board's memory holds a copy of, or the only one."""

import math

import numpy as np

from dfe.data.bits import Array
from dfe.errors import RunError


class BufferContents:
    """The values of a buffer, as far as the host knows them."""

    holds_beats = False
    """Whether an output's bytes go into it as they are, and may leave room."""

    def __init__(self, array: Array, handle: object = None) -> None:
        self.dtype, self.shape = array.dtype, array.shape
        self.handle = handle
        """The `Buffer`, if it is one. What a kernel writes then stays. Otherwise each run starts anew."""
        self.array: Array | None = None
        """None while only a board has the values."""
        self.bounds: tuple[int, int] | None = None
        """Of integers: no value lies outside them."""
        self.failure: str | None = None
        """The error of a run that was to write it, until somebody has been told."""
        self.failures = 0
        """How many such runs there have been."""
        self._latest_failure: str | None = None
        self.set(array)

    @property
    def size(self) -> int:
        """Its elements."""
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        """Its bytes."""
        return self.size * self.dtype.itemsize

    def set(self, array: Array) -> None:
        """Takes new values, which nobody may change afterwards."""
        self.array, self.failure = array, None
        if self.dtype.kind in "iu":
            self.bounds = (int(array.min()), int(array.max())) if array.size else (0, 0)

    def note_failure(self, failure: str) -> None:
        """Of a run that was to write it."""
        self.failure = self._latest_failure = failure
        self.failures += 1

    def report_failure(self, since: int | None = None) -> None:
        """Raises `RunError`, once, if a run that was to write it has failed unnoticed.

        A caller that has waited gives the `failures` of before that. It is told even if another has been.
        """
        failure = self.failure if since in (None, self.failures) else self._latest_failure
        self.failure = None
        if failure is not None:
            raise unwritten_error(failure)

    def allow_for(self, bits: int, *, is_signed: bool) -> None:
        """Widens its bounds, for a kernel that will write values of that width."""
        if self.bounds:
            limits = np.iinfo(self.dtype)
            low, high = (-(1 << bits - 1), (1 << bits - 1) - 1) if is_signed else (0, (1 << bits) - 1)
            self.widen((max(low, limits.min), min(high, limits.max)))

    def widen(self, bounds: tuple[int, int] | None) -> None:
        """Has its bounds include those."""
        if self.bounds and bounds:
            self.bounds = (min(self.bounds[0], bounds[0]), max(self.bounds[1], bounds[1]))


class ScratchContents(BufferContents):
    """Room for one run of a kernel that reads only what it has written. No value goes to or from the host."""

    def __init__(self, size_bytes: int) -> None:
        super().__init__(np.empty(0, np.uint8))
        self.shape = (size_bytes,)


def unwritten_error(failure: str) -> RunError:
    """For the use of a buffer that a failed run was to write."""
    return RunError(f"an earlier run that was to write this buffer failed: {failure}")
