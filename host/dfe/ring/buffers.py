"""What ranks hand to a collective, checked before anything is sent."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Number as PythonNumber
from typing import Any

import numpy as np

from dfe.data.bits import Array, DType
from dfe.errors import InputError, unknown_name
from dfe.kernel.interface import StreamPorts
from dfe.protocol.collective import ReduceNumber, ReduceOperator
from dfe.protocol.registers import MAX_COUNT
from dfe.ring.stage import StageOutput, as_output
from dfe.runtime.value_checks import whole

WORD: DType = np.dtype(np.uint32)

_NUMBERS = {
    np.dtype(np.uint32): ReduceNumber.UNSIGNED,
    np.dtype(np.int32): ReduceNumber.SIGNED,
    np.dtype(np.float32): ReduceNumber.FLOAT,
}
_OPERATORS = {op.name.lower(): op for op in ReduceOperator if op != ReduceOperator.NONE}
_MPI_NAMES = {"band": "and", "bor": "or", "bxor": "xor"}


@dataclass(frozen=True)
class CollectiveBuffer:
    """What one rank gives to a collective."""

    content: Array | StageOutput | None
    """Words from the host, or the output that will give them."""
    dtype: DType
    shape: tuple[int, ...] = (0,)

    @property
    def length(self) -> int:
        return math.prod(self.shape)

    @property
    def words(self) -> int:
        return self.words_of(self.length)

    def words_of(self, elements: int) -> int:
        return elements * self.dtype.itemsize // 4


def is_whole_words(stream: StreamPorts) -> bool:
    """Whether each of a stream's beats fills 32-bit words."""
    return 32 <= stream.width <= 512 and stream.width == 8 * stream.beat_bytes


def buffer_of(given: object, owner: object, rank: int) -> CollectiveBuffer:
    """One rank's part of a collective, from an array or a stage's output."""
    output = as_output(given, owner)
    content = output or _array(given, rank)
    dtype = output.stage.element(output.stream) if output else np.asarray(content).dtype
    if dtype.hasobject or dtype.kind in "SU" or dtype.itemsize % 4 or not dtype.itemsize:
        raise InputError(
            f"rank {rank} has {dtype}, and collectives move whole 32-bit words. "
            "Convert it with astype(), or pack it with view(np.uint32)"
        )
    if isinstance(content, StageOutput):
        return CollectiveBuffer(content, dtype, (_length_of(content, dtype),))
    check_size(content.nbytes // 4)
    native = np.ascontiguousarray(content, dtype.newbyteorder("="))
    return CollectiveBuffer(native.reshape(-1).view(WORD), native.dtype, content.shape)


def buffers_of(given: Any, owner: object, size: int) -> list[CollectiveBuffer]:
    """One for each rank, of one dtype. An empty list counts as any."""
    if not _is_list(given):
        raise InputError(f"pass a list with an array or a stage for each of the {size} ranks")
    if len(given) != size:
        raise InputError(f"there are {size} ranks and {len(given)} arrays. Pass one for each rank")
    buffers = [buffer_of(part, owner, rank) for rank, part in enumerate(given)]
    typed = [
        rank for rank, part in enumerate(given) if buffers[rank].length or not isinstance(part, list | tuple)
    ]
    dtype = buffers[typed[0] if typed else 0].dtype
    for rank in typed:
        if buffers[rank].dtype != dtype:
            raise InputError(
                f"rank {typed[0]} has {dtype} and rank {rank} has {buffers[rank].dtype}. "
                "Give all ranks one dtype"
            )
    check_size(sum(buffer.words for buffer in buffers))
    return [CollectiveBuffer(buffer.content, dtype, buffer.shape) for buffer in buffers]


def check_size(words: int) -> None:
    """Raises `InputError` for more words than a collective takes."""
    if words > MAX_COUNT:
        raise InputError(f"a collective takes at most {MAX_COUNT:,} words from all ranks. Split the data")


def alike(buffers: Sequence[CollectiveBuffer]) -> list[CollectiveBuffer]:
    """All with one shape. A stage's output has only a length, and takes the shape of any array."""
    for rank, buffer in enumerate(buffers):
        if buffer.length != buffers[0].length:
            raise InputError(
                f"rank 0 has {buffers[0].length:,} elements and rank {rank} has {buffer.length:,}. "
                "Give all ranks the same length"
            )
    shapes = [buffer.shape for buffer in buffers if not isinstance(buffer.content, StageOutput)]
    if other := next((shape for shape in shapes if shape != shapes[0]), None):
        raise InputError(f"the ranks have shapes {shapes[0]} and {other}. Give all ranks the same shape")
    return [replace(buffer, shape=shapes[0]) if shapes else buffer for buffer in buffers]


def parts_of(buffer: CollectiveBuffer, size: int, counts: Any, rank: int) -> list[int]:
    """The words that a buffer has for each rank: `counts` elements, or else equal parts."""
    if counts is None:
        if buffer.length % size:
            raise InputError(
                f"{buffer.length:,} elements do not divide among {size} ranks. "
                "Pad them, or give counts to scatter, reduce_scatter or alltoallv"
            )
        return [buffer.words // size] * size
    elements = counts_of(counts, size)
    if sum(elements) != buffer.length:
        raise InputError(
            f"the counts add up to {sum(elements):,}, and rank {rank} has {buffer.length:,} elements"
        )
    return [buffer.words_of(count) for count in elements]


def counts_of(counts: Any, size: int) -> list[int]:
    """A caller's `counts`, checked to be a whole number for each rank."""
    if not _is_list(counts) or len(counts) != size:
        raise InputError(f"counts must have a number for each of the {size} ranks, not {counts!r}")
    return [whole("a count", count, 0, MAX_COUNT) for count in counts]


def reduction_of(op: object, dtype: DType) -> tuple[ReduceOperator, ReduceNumber]:
    """The unit's operator and type of number, for a caller's `op` and dtype."""
    name = _MPI_NAMES.get(str(op).lower(), str(op).lower())
    if name not in _OPERATORS:
        raise InputError(unknown_name("op", str(op), _OPERATORS))
    if dtype not in _NUMBERS:
        raise InputError(f"the unit combines int32, uint32 and float32, not {dtype}. Convert with astype()")
    if _NUMBERS[dtype] == ReduceNumber.FLOAT and name not in ("sum", "min", "max"):
        raise InputError(f"{name} is for integers. With float32, op is sum, min or max")
    return _OPERATORS[name], _NUMBERS[dtype]


def rows_of(counts: Any, size: int) -> Sequence[Any]:
    """The `counts` of each rank, checked to be one for each."""
    if not _is_list(counts) or len(counts) != size:
        raise InputError(f"counts must have a row for each of the {size} ranks")
    return list(counts)


def _is_list(given: object) -> bool:
    return isinstance(given, list | tuple | range) or (isinstance(given, np.ndarray) and given.ndim > 0)


def _array(given: Any, rank: int) -> Array:
    """Python's own numbers become int32 or float32."""
    if isinstance(given, bytes | bytearray):
        given = np.frombuffer(given, np.uint8)
    try:
        array = np.asarray(given)
    except ValueError:
        raise InputError(f"rank {rank} has rows of unequal length. Pass one array for it") from None
    first = given
    while isinstance(first, list | tuple | range) and first:
        first = first[0]
    if isinstance(first, np.generic) or not isinstance(first, PythonNumber | list | tuple | range):
        return array
    if array.dtype.kind == "f" and any(
        isinstance(value, float | np.floating) for value in np.array(given, object).flat
    ):
        if (np.abs(array[np.isfinite(array)]) > np.finfo(np.float32).max).any():
            raise InputError(
                f"rank {rank} has numbers beyond float32. Pass an array with the dtype that you mean"
            )
        return array.astype(np.float32)
    if array.dtype.kind not in "iuf":
        return array
    if array.size and not -(1 << 31) <= array.min() <= array.max() < 1 << 31:
        raise InputError(f"rank {rank} has integers beyond int32. Pass an array with the dtype that you mean")
    return array.astype(np.int32)


def _length_of(output: StageOutput, dtype: DType) -> int:
    stream, request = output.stream, output.stage.request
    if not is_whole_words(stream):
        raise InputError(f"{output} has {stream.width} bits. A collective takes 32, 64, 128, 256 or 512")
    if not request.format(stream).is_verbatim:
        raise InputError(f"{output} reaches a collective as its bits, which are not {dtype}. Leave out dtype")
    if stream.name not in request.counts:
        raise InputError(f"a collective must know how many beats {output} gives. Give that stage a count")
    return request.counts[stream.name] * stream.beat_bytes // dtype.itemsize
