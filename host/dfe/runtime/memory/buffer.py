"""`Buffer`, an array in a board's memory."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from dfe.data.bits import Array
from dfe.data.buffer_contents import BufferContents
from dfe.errors import InputError
from dfe.runtime.memory.board_memory import BoardMemory, lost_error


class BufferHome(Protocol):
    """The board that a buffer is on."""

    memory: BoardMemory

    def when_free(self, contents: BufferContents, to_write: bool, act: Callable[[], object]) -> None:
        """Acts once the runs that were submitted with it allow, and then waits for the transfers."""


class Buffer:
    """An array in a board's memory, from `Board.buffer`.

    It keeps its values from run to run, and through a load.
    It can be an input, an `output`, or one of the `buffers` of a run on that board.
    """

    def __init__(self, home: BufferHome, values: Array) -> None:
        self._home = home
        self._contents = BufferContents(values, self)
        home.when_free(self._contents, True, lambda: home.memory.reserve(self._contents))

    @property
    def shape(self) -> tuple[int, ...]:
        """As that of a NumPy array."""
        return self._contents.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of its elements."""
        return self._contents.dtype

    def read(self) -> NDArray[Any]:
        """A copy of its values, once the runs that were submitted to write it are done."""
        contents, memory = self._contents, self._home.memory
        found: list[Array] = []
        failures = contents.failures

        def fetch() -> None:
            region = memory.region_of(contents)
            contents.report_failure(failures)
            if contents.array is not None:
                found.append(contents.array)
            elif region.is_loaded:
                memory.read(region, contents, keep if not region.is_used(to_write=True) else found.append)

        def keep(array: Array) -> None:
            found.append(array)
            # A run that writes it may have begun meanwhile.
            if not memory.region_of(contents).is_used(to_write=True):
                contents.array = array

        self._home.when_free(contents, False, fetch)
        if not found:
            raise lost_error()
        return found[0].copy()

    def write(self, values: ArrayLike) -> None:
        """Replaces its values, once the runs that were submitted with it are done.

        They must have its shape, or be one value for all, and its dtype must hold each. Floats are rounded.
        """
        contents, memory = self._contents, self._home.memory
        array = exactly(values, self.dtype)
        if array.shape not in ((), self.shape):
            raise InputError(f"this buffer has shape {self.shape}, and the values have {array.shape}")
        array = np.full(self.shape, array) if not array.shape else array

        def store() -> None:
            region = memory.region_of(contents)
            bounds = contents.bounds
            contents.set(array)
            region.is_loaded = False
            if region.is_used():  # by an open stream
                memory.load(region, contents)
            if region.is_used(to_write=True):
                contents.array = None
                contents.widen(bounds)

        self._home.when_free(contents, True, store)

    def free(self) -> None:
        """Gives its room back, once the runs that were submitted with it are done."""
        contents, memory = self._contents, self._home.memory

        def release() -> None:
            if contents in memory.buffers and memory.region_of(contents).is_used():
                raise InputError("an open stream uses this buffer. Close that first")
            memory.free(contents)
            contents.array = None

        self._home.when_free(contents, True, release)

    def __len__(self) -> int:
        return self.shape[0]

    def __bool__(self) -> bool:
        """True, even if it has no elements."""
        return True

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self.read(), dtype)

    def __repr__(self) -> str:
        return f"<Buffer of {self.dtype} {self.shape}>"


def new_values(values: object, dtype: DTypeLike | None, capacity: int) -> Array:
    """What `Board.buffer` is asked for: a copy of an array, or zeros of a length or shape."""
    is_shape = isinstance(values, int | np.integer | tuple) and not isinstance(values, bool)
    try:
        kind = None if dtype is None else np.dtype(dtype)
        if not is_shape:
            given = np.frombuffer(values, np.uint8) if isinstance(values, bytes) else values
            return np.atleast_1d(exactly(given, kind))
        if kind is None:
            raise InputError("a buffer of zeros needs a dtype, as in board.buffer(1000, np.int32)")
        zeros = np.broadcast_to(exactly(np.zeros((), kind), None), values)  # type: ignore[call-overload]
        if zeros.nbytes > capacity:
            raise InputError(f"a buffer of {zeros.nbytes:,} bytes does not fit a memory of {capacity:,}")
        return np.zeros(zeros.shape or 1, zeros.dtype)
    except (TypeError, ValueError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(f"a buffer takes an array, or a length and a dtype: {error}") from None


def exactly(values: object, dtype: np.dtype[Any] | None) -> Array:
    """A copy in that dtype, or else their own, little-endian. Raises `InputError` unless all values fit."""
    given = np.asarray(values)
    dtype = (given.dtype if dtype is None else dtype).newbyteorder("<")
    if given.dtype.hasobject or dtype.hasobject or {given.dtype.kind, dtype.kind} - set("biufcV"):
        raise InputError(f"a buffer holds numbers of a NumPy type, not {given.dtype}")
    if isinstance(values, np.ndarray) and not given.dtype.names and np.any(getattr(values, "mask", False)):
        raise InputError("some values are masked. Use filled() or compressed()")
    if given.dtype.newbyteorder("<") == dtype:
        return np.array(given, dtype, order="C")
    if "V" in (given.dtype.kind, dtype.kind) or (given.dtype.kind == "c") > (dtype.kind == "c"):
        raise InputError(f"values of {given.dtype} cannot go in a buffer of {dtype}. Convert them first")
    with np.errstate(all="ignore"):
        array = np.array(given, dtype, order="C")
    if dtype.kind in "fc":
        fits = np.array_equal(np.isfinite(array), np.isfinite(given))
    elif given.dtype.kind == "f" and isinstance(values, list | tuple):
        # NumPy makes floats of a list such as [2**63 + 1, 1], which rounds it.
        array, fits = _whole_numbers(np.array(values, object), dtype)
    else:
        fits = np.array_equal(array, given)
    if not fits:
        raise InputError(f"not all of these values fit {dtype}. Convert them first, or use a wider dtype")
    return array


def _whole_numbers(numbers: Array, dtype: np.dtype[Any]) -> tuple[Array, bool]:
    """Number objects in an integer dtype, and whether each has kept its value."""
    try:
        whole = [int(number) for number in numbers.flat]
        array = np.array(whole, dtype).reshape(numbers.shape)
    except (OverflowError, ValueError):
        return numbers, False
    return array, array.ravel().tolist() == whole == numbers.ravel().tolist()
