"""A parcel is one line of JSON and then whole .npy files. Jobs and results travel and lie so."""

import ast
import io
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from numpy.lib import format as npy_format
from pydantic import BaseModel

from dfe.ast_lock import PARSING
from dfe.board import Result
from dfe.data.bits import DType
from dfe.data.disk import BLOCK_BYTES, FileArray, Stored
from dfe.data.npy import npy_header, read_header
from dfe.data.output_sidebands import SidebandRuns, Sidebands
from dfe.errors import InputError
from dfe.graph import GraphResult
from dfe.kernel.interface import MAX_STREAMS, SIDEBAND_ROLES
from dfe.runtime.result import RunTimes
from dfe.service.wire.errors import problem_of
from dfe.service.wire.messages import MAX_BUFFERS, BufferHead, GraphHead, ResultHead, ScalarArray

MAX_HEAD_BYTES = 16 << 20
MAX_ARRAYS = 2 * MAX_STREAMS * (1 + len(SIDEBAND_ROLES)) + MAX_BUFFERS
"""Of a result."""
PARTS_HEADER = "Dfe-Parts"
_GLANCE_BYTES = 1 << 14
"""More than NumPy allows a header."""

Segment = bytes | Stored


@dataclass(frozen=True)
class ScatteredArray:
    """An array whose elements lie in several places."""

    dtype: DType
    shape: tuple[int, ...]
    parts: Sequence[Stored]


def pack(head: BaseModel, arrays: Iterable[Stored | ScatteredArray]) -> list[Segment]:
    """The segments of a parcel. No array is copied."""
    segments: list[Segment] = [head.model_dump_json().encode() + b"\n"]
    for array in arrays:
        parts = array.parts if isinstance(array, ScatteredArray) else [array]
        segments += [npy_header(array.dtype, array.shape), *parts]
    return segments


def size_of(segments: Iterable[Segment]) -> int:
    """The bytes in these segments."""
    return sum(len(segment) if isinstance(segment, bytes) else segment.nbytes for segment in segments)


def blocks_of(segments: Iterable[Segment]) -> Iterator[bytes | memoryview]:
    """The segments' bytes, in few and bounded pieces."""
    held = bytearray()
    for block in (block for segment in segments for block in _blocks(segment)):
        if len(block) < BLOCK_BYTES // 8 and len(held) < BLOCK_BYTES:
            held += block
            continue
        if held:
            yield bytes(held)
            held.clear()
        yield block
    if held:
        yield bytes(held)


def head_of(whole: Stored) -> tuple[bytes, int]:
    """A parcel's line of JSON, and where its arrays start."""
    for length in (_GLANCE_BYTES, MAX_HEAD_BYTES):
        head, has_ended, _ = np.asarray(whole[:length]).tobytes().partition(b"\n")
        if has_ended:
            break
    if not has_ended and len(whole) > MAX_HEAD_BYTES:
        raise InputError(f"the body must start with one line of JSON, of at most {MAX_HEAD_BYTES >> 20} MiB")
    return head, len(head) + 1


def arrays_of(whole: Stored, at: int, most: int) -> list[Stored]:
    """A parcel's arrays, from byte `at` on. Their data stays where it is."""
    arrays = list[Stored]()
    while at < len(whole):
        name = f"array {len(arrays) + 1} of the body"
        if len(arrays) == most:
            raise InputError(f"this body can have at most {most:,} arrays")
        glance = io.BytesIO(np.asarray(whole[at : at + _GLANCE_BYTES]).tobytes())
        shape, is_fortran, dtype = read_header(glance, name)
        at, size = at + glance.tell(), math.prod(shape) * dtype.itemsize
        if is_fortran and len(shape) > 1:
            raise InputError(f"{name} is in Fortran's order. Save np.ascontiguousarray of it")
        if at + size > len(whole):
            raise InputError(f"{name} is truncated: it has {len(whole) - at} of {size} bytes of data")
        if not dtype.itemsize or dtype.subdtype or len(shape) > 4 or max(shape, default=0) >= 1 << 40:
            raise InputError(f"{name} cannot have the dtype {dtype} and shape {shape}")
        if isinstance(whole, FileArray):
            arrays.append(FileArray(whole.file, dtype, shape or (1,), whole.offset + at))
        else:
            arrays.append(np.ndarray(shape or (1,), dtype, whole.data, at))
        at += size
    return arrays


def pack_result(result: Result | GraphResult) -> list[Segment]:
    """The parcel of a job's or a graph's result."""
    if isinstance(result, Result):
        return pack(_result_head(result), _result_arrays(result))
    outcomes = result._outcomes
    tasks = {
        name: problem_of(one) if isinstance(one, Exception) else _result_head(one) if one else None
        for name, one in outcomes.items()
    }
    arrays = (array for one in outcomes.values() if isinstance(one, Result) for array in _result_arrays(one))
    head = GraphHead(tasks=tasks, schedule=list(result.schedule), warnings=list(result._unkept_warnings))
    return pack(head, arrays)


def _result_arrays(result: Result) -> Iterator[Stored]:
    for name, data in result.outputs.items():
        yield from (data, result._frame_runs[name])
    for runs in result.sidebands.runs.values():
        yield from (runs.values, runs.counts)
    yield from (array[0] if _repeats(array) else array for array in result.buffers.values())


def _repeats(array: object) -> int | None:
    """For a buffer that no chunk wrote, how many chunks there were."""
    is_repeated = isinstance(array, np.ndarray) and array.ndim > 1 and array.size and not array.strides[0]
    return len(cast(Sized, array)) if is_repeated else None


def _sendable(numbers: Mapping[Any, Any]) -> dict[Any, Any]:
    """Scalars or registers, each of which may have a value for each chunk."""
    return {
        key: ScalarArray(dtype=value.dtype.name, values=value.tolist()) if np.ndim(value) else value
        for key, value in numbers.items()
    }


def _received(numbers: Mapping[Any, Any]) -> dict[Any, Any]:
    return {
        key: np.array(value.values, value.dtype) if isinstance(value, ScalarArray) else value
        for key, value in numbers.items()
    }


def _result_head(result: Result) -> ResultHead:
    return ResultHead(
        outputs=list(result.outputs),
        scalars=_sendable(result.scalars),
        registers=_sendable(result.registers),
        sidebands={name: runs.frames for name, runs in result.sidebands.runs.items()},
        pulses=dict(result.pulses),
        buffers=[BufferHead(key=key, repeats=_repeats(array)) for key, array in result.buffers.items()],
        cycles=result.cycles,
        streams=dict(result.streams),
        ended=result.ended,
        warnings=result.warnings,
        media=dict(result._media),
        **result._times._asdict(),
    )


def without_parts(result: Sequence[Segment], count: int) -> list[Segment]:
    """Leaves out the first parts of the first output, which follow the line of JSON and its header."""
    front, skipped, size = result[:2], result[2 : 2 + count], 0
    if count and len(front) == 2:
        shape, _, dtype = read_header(io.BytesIO(b"".join(blocks_of(front[1:]))), "the result")
        size = math.prod(shape) * dtype.itemsize
    if size_of(skipped) > size:
        raise InputError(f"skip: the first output has fewer than {count:,} parts")
    return [*front, *result[2 + count :]]


def result_of(head: ResultHead, arrays: Sequence[Any]) -> Result:
    """The result in a parcel, whose arrays are as its head says."""
    scalars, registers = _received(head.scalars), _received(head.registers)
    first_buffer = len(arrays) - len(head.buffers)
    buffers = {
        one.key: np.broadcast_to(array, (one.repeats, *array.shape)) if one.repeats else array
        for one, array in zip(head.buffers, arrays[first_buffer:], strict=True)
    }
    arrays = arrays[:first_buffer]
    arrays, rest = arrays[: 2 * len(head.outputs)], list(map(np.asarray, arrays[2 * len(head.outputs) :]))
    pairs = zip(head.sidebands.items(), rest[::2], rest[1::2], strict=True)
    sidebands = {name: SidebandRuns(values, counts, frames) for (name, frames), values, counts in pairs}
    outputs = dict(zip(head.outputs, arrays[::2], strict=True))
    runs = dict(zip(head.outputs, map(np.asarray, arrays[1::2]), strict=True))
    times = RunTimes(head.seconds, head.link_seconds, head.kernel_seconds)
    return Result(
        outputs,
        scalars,
        head.cycles,
        head.streams,
        head.ended,
        runs,
        head.warnings,
        head.media,
        times,
        registers=registers,
        sidebands=Sidebands(sidebands),
        pulses=head.pulses,
        buffers=buffers,
    )


def dtype_text(dtype: DType) -> str:
    """A dtype as text, which `dtype_of` reads back."""
    description = npy_format.dtype_to_descr(dtype.base)
    return ascii((description, dtype.shape) if dtype.shape else description)


def dtype_of(text: str) -> DType:
    """The dtype for a NumPy name, or for text from `dtype_text`."""
    try:
        with PARSING:
            description: Any = ast.literal_eval(text) if text[:1] in ("(", "[", "'") else text
        return npy_format.descr_to_dtype(description)
    except (ValueError, TypeError, SyntaxError, IndexError, RecursionError, MemoryError):
        raise InputError(f"{text!r:.80} is not a dtype. Use a NumPy name, such as int16 or float32") from None


def _blocks(segment: Segment) -> Iterator[bytes | memoryview]:
    if isinstance(segment, bytes):
        yield segment
    elif segment.nbytes > BLOCK_BYTES and segment.ndim > 1 and len(segment) == 1:
        yield from _blocks(segment[0])
    elif segment.nbytes:
        step = max(BLOCK_BYTES * len(segment) // segment.nbytes, 1)
        for start in range(0, len(segment), step):
            if (part := segment[start : start + step]).nbytes > BLOCK_BYTES and part.ndim > 1:
                yield from _blocks(part)
            else:
                yield np.ascontiguousarray(part).reshape(-1).view(np.uint8).data
