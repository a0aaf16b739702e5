"""mpi4py's ways to give a buffer, as views of its blocks; and blocks as the unit's words."""

import itertools
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from mpi4py import MPI
from mpi4py.util.dtlib import to_numpy_dtype

from dfe.cluster.mpi.calls import words_of
from dfe.data.bits import Array
from dfe.errors import InputError
from dfe.ring.buffers import WORD, buffer_of, check_size
from dfe.ring.stage import Stage, StageOutput, as_output
from dfe.runtime.value_checks import whole


def blocks_of(
    spec: Any, number: int = 1, *, is_vector: bool = False, is_written: bool = False
) -> list[Array]:
    """Views of the blocks of an mpi4py buffer.

    From a buffer, or `[buffer, counts, displacements, datatype]` with any of the last three left out.
    """
    if isinstance(spec, Stage | StageOutput):
        spec = _stand_in(spec, is_written)
    data, *rest = spec if isinstance(spec, list | tuple) and spec else [spec]
    datatype = rest.pop() if rest and isinstance(rest[-1], MPI.Datatype | str) else None
    array = _elements(data, datatype, is_written)
    if is_vector and len(rest) == 1 and _is_pair(rest[0]):
        rest = list(rest[0])
    if len(rest) > 2:
        raise InputError("write a buffer as [array, counts, displacements, datatype], or with fewer of them")
    counts, starts = [*rest, None, None][:2]
    if counts is None:
        even, extra = divmod(len(array), number)
        if extra and not is_vector:
            raise InputError(f"{len(array):,} elements do not divide among {number} ranks. Pad them")
        counts = [even + (block < extra) for block in range(number)]
    if not is_vector and isinstance(counts, tuple) and len(counts) == 2:
        counts, starts = counts
    counts = [counts] * number if isinstance(counts, Integral) else _numbers("count", counts, number)
    if isinstance(starts, Integral) and is_vector:
        starts = [starts * block for block in range(number)]
    if isinstance(starts, Integral | None):
        starts = list(itertools.accumulate(counts[:-1], initial=starts or 0))
    spans = list(
        zip(_numbers("displacement", starts, number), _numbers("count", counts, number), strict=True)
    )
    if (end := max((start + count) * bool(count) for start, count in spans)) > len(array):
        raise InputError(f"the counts reach {end:,} elements, and the buffer has {len(array):,}")
    return [array[start : start + count] for start, count in spans]


def packed(blocks: Sequence[Array]) -> Array:
    """Blocks as the unit's words: a copy, in which each is padded to whole words."""
    lengths = [words_of(block.nbytes) for block in blocks]
    check_size(sum(lengths))
    words = np.zeros(sum(lengths), WORD)
    for block, start in zip(blocks, itertools.accumulate(lengths, initial=0), strict=False):
        words[start:].view(np.uint8)[: block.nbytes] = block.view(np.uint8)
    return words


def unpack(words: Array, blocks: Sequence[Array]) -> None:
    """Copies the unit's words into blocks."""
    for block in blocks:
        block.view(np.uint8)[:] = words.view(np.uint8)[: block.nbytes]
        words = words[words_of(block.nbytes) :]


def output_of(spec: object) -> StageOutput | None:
    """That of a stage which is given as a buffer to send."""
    plan = spec._plan if isinstance(spec, Stage) else spec.stage if isinstance(spec, StageOutput) else None
    return as_output(spec, plan.owner) if plan else None


def _stand_in(spec: Stage | StageOutput, is_written: bool) -> Array:
    """Zeros with the dtype and length that a stage will give."""
    if is_written or not (output := output_of(spec)):
        raise InputError("a stage can only be sent. Pass an array to receive into")
    buffer = buffer_of(output, output.stage.owner, output.stage.rank)
    return np.zeros(buffer.shape, buffer.dtype)


def _elements(data: Any, datatype: MPI.Datatype | str | None, is_written: bool) -> Array:
    """Flat, in the order of memory, and never a copy."""
    if data is MPI.IN_PLACE:
        raise InputError("MPI.IN_PLACE cannot stand for this buffer. Pass an array")
    try:
        array = data if isinstance(data, np.ndarray) else np.asarray(memoryview(data))
    except TypeError:
        raise InputError(f"a buffer must be a NumPy array or the like, not a {type(data).__name__}") from None
    if array.dtype.hasobject or not (array.flags.forc and array.dtype.isnative):
        raise InputError("a buffer must be contiguous numbers in this machine's byte order. Pass a copy")
    if is_written and not array.flags.writeable:
        raise InputError("the buffer to receive into is read-only. Pass a copy")
    flat = np.asarray(array).ravel("K")
    if datatype is None:
        return flat
    if isinstance(datatype, MPI.Datatype) and not datatype.is_predefined:
        raise InputError("derived datatypes are not supported. Pack the data into an array")
    try:
        return flat.view(np.uint8).view(datatype if isinstance(datatype, str) else to_numpy_dtype(datatype))
    except (TypeError, ValueError):
        raise InputError(f"{flat.nbytes:,} bytes are not whole elements of that datatype") from None


def _is_pair(given: object) -> bool:
    """mpi4py reads a tuple as counts and displacements, and a list as counts."""
    return isinstance(given, tuple) and len(given) == 2


def _numbers(what: str, given: Any, number: int) -> list[int]:
    if np.ndim(given) != 1 or len(given) != number:
        raise InputError(f"give {number} {what}{'s' * (number > 1)}, not {given!r}")
    return [whole(f"a {what}", value, 0, 1 << 62) for value in given]
