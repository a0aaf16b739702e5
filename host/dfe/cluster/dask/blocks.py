"""`map_blocks`: a task for each block of a Dask array."""

import contextlib
import copy
import math
import os
import uuid
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack, cast

import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import DataNode, List, Task, TaskRef
from distributed import get_client

from dfe.cluster.dask.placement import MAX_TAGS, BoardResourcePlugin, DaskBoardTask
from dfe.cluster.dask.task import BlockRun, head, tail
from dfe.cluster.portable_run import PortableRun
from dfe.data.bits import DType
from dfe.data.whole import Whole
from dfe.errors import InputError
from dfe.manager.work.chunks import is_per_chunk, refuse_copies
from dfe.manager.work.overlap import checked_overlap
from dfe.runtime.options import RunOptions
from dfe.runtime.preparation import KernelLike
from dfe.runtime.request import RunRequest
from dfe.runtime.value_checks import whole


def map_blocks(
    kernel: KernelLike,
    /,
    *arrays: da.Array | Whole,
    tags: str | Iterable[str] = (),
    overlap: int | tuple[int, int] | None = None,
    chunks: Sequence[Any] | None = None,
    stream: str | None = None,
    **options: Unpack[RunOptions],
) -> da.Array:
    """Runs a kernel from reset on each block of the first axis. It takes the keywords of `run`, and these.

    Args:
        tags: Use only boards that have all of these.
        overlap: Give each block this many elements from before it, and drop their outputs. A pair
            `(before, after)` reaches both ways. Library kernels set their own.
        chunks: The shape of each block of the result, if it is not the input's or `count`. As in Dask, an
            axis may have a length for each block, and `numpy.nan` is a length that is not known.
        stream: The output to return. By default the first.

    A scalar given as a list has one value for each block. Without inputs, that sets how many there are.
    An input that is `Whole` is an array of NumPy, a list or bytes, and goes to every block.
    """
    inputs, wanted = _aligned([one for one in arrays if not isinstance(one, Whole)]), _tags(tags)
    wholes = {place: _portable_whole(one) for place, one in enumerate(arrays) if isinstance(one, Whole)}
    scalars = options.get("scalars")
    lists = {k: v for k, v in scalars.items() if is_per_chunk(v)} if isinstance(scalars, Mapping) else {}
    given = {**options, "scalars": {**scalars, **dict.fromkeys(lists, 0)}} if scalars and lists else options
    portable = PortableRun.of(kernel, stream, given)
    request = _sampled(portable.request(), inputs, wholes)
    blocks = inputs[0].numblocks[0] if inputs else max(map(len, lists.values()), default=1)
    for scalar, values in lists.items():
        if len(values) != blocks or not blocks:
            raise InputError(f"scalar {scalar!r} has {len(values):,} values. Give one, or one for each block")
    if blocks > 1 and not inputs:
        refuse_copies(portable.kernel.name, "block", request.with_scalar_lists(lists)[1].values())
    before, after = _overlap(request, inputs, overlap)
    portable, element = _with_one_dtype(portable, request, lists, inputs)
    portables = _for_each_block(portable, lists, blocks)
    if chunks is None:
        chunks = [*_usual_chunks(request, inputs, portable.stream), *element.shape]
    axes = _axes(chunks, blocks)

    name = f"dfe-{portable.kernel.name}-{uuid.uuid4().hex}"
    tasks: dict[Any, Any] = {}
    for place, one in wholes.items():
        tasks[f"whole-{name}", place] = DataNode((f"whole-{name}", place), one)
    for block in range(blocks):
        lengths = inputs[0].chunks[0] if inputs else ()
        leads = _overlapped(lengths, range(block - 1, -1, -1), before)[::-1]
        tails = _overlapped(lengths, range(block + 1, blocks), after)
        pieces: list[Any] = []
        for number, array in enumerate(inputs):
            keys = []
            for other, length in [*leads, *tails]:
                end = tail if other < block else head
                keys.append(key := (f"overlap-{name}", number, other, length, end.__name__))
                tasks[key] = Task(key, end, TaskRef(_key(array.name, array.ndim, other)), length)
            keys.insert(len(leads), _key(array.name, array.ndim, block))
            pieces.append(List(*map(TaskRef, keys)))
        for place in wholes:
            pieces.insert(place, TaskRef((f"whole-{name}", place)))
        shape = (axes[0][block], *(length for (length,) in axes[1:]))
        reaches = (sum(length for _, length in side) for side in (leads, tails))
        run = BlockRun(wanted, portables[block], next(reaches), next(reaches), shape)
        own = _key(name, len(axes), block)
        tasks[own] = DaskBoardTask(own, run, *pieces)
    # Workers do this too, but there may be none yet.
    with contextlib.suppress(ValueError):
        if not (client := get_client()).asynchronous:
            client.register_plugin(BoardResourcePlugin())
    graph = HighLevelGraph.from_collections(name, tasks, dependencies=cast(Any, inputs))
    return da.Array(graph, name, axes, meta=np.empty((0,) * len(axes), element.base))


def _aligned(arrays: Sequence[object]) -> list[da.Array]:
    """With whole rows, and cut at the same places."""
    aligned: list[da.Array] = []
    for array in arrays:
        if not isinstance(array, da.Array) or not array.ndim:
            raise InputError(f"inputs must be Dask arrays, not {type(array).__name__}. Use da.from_array")
        cuts: dict[int, Any] = {axis: -1 for axis in range(1, array.ndim) if array.numblocks[axis] > 1}
        if any(map(math.isnan, array.shape[len(arrays) == 1 and not cuts :])):
            raise InputError("the lengths of these blocks are not known. Call compute_chunk_sizes() first")
        if aligned and array.chunks[0] != aligned[0].chunks[0]:
            if len(array) != len(aligned[0]):
                raise InputError(f"the inputs need one length, not {len(aligned[0]):,} and {len(array):,}")
            cuts[0] = aligned[0].chunks[0]
        aligned.append(array.rechunk(cuts) if cuts else array)
    return aligned


def _portable_whole(given: Whole) -> Whole:
    if isinstance(given.data, str | os.PathLike):
        raise InputError(f"the workers may not have {given.data}. Load it, and pass the array")
    return Whole(given.data.compute() if isinstance(given.data, da.Array) else copy.deepcopy(given.data))


def _tags(given: str | Iterable[str] | None) -> tuple[str, ...]:
    tags = (
        list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given] * bool(given)
    )
    if len(tags) > MAX_TAGS or not all(isinstance(tag, str) for tag in tags):
        raise InputError(f"tags must be at most {MAX_TAGS} words, not {given!r}")
    return tuple(sorted(set(map(str, tags))))


def _sampled(request: RunRequest, inputs: Sequence[da.Array], wholes: Mapping[int, Whole]) -> RunRequest:
    """With a little data of the inputs' kind, which settles the output's."""
    length = math.lcm(*(whole("lanes", lanes, 1, 512) for lanes in request.lanes.values()))
    if request.whole:
        raise InputError("whole names a stream that would be cut into blocks. Pass its data as dfe.Whole")
    samples: list[object] = [np.zeros((length, *array.shape[1:]), array.dtype) for array in inputs]
    for place, one in wholes.items():
        samples.insert(place, one)
    request = request.with_inputs(samples, copy=False)
    if not inputs and not request.end.is_stated:
        raise InputError(f"{request.kernel.name} has no input stream: say how long a block is, with count")
    return request


def _with_one_dtype(
    portable: PortableRun, sampled: RunRequest, lists: Mapping[str, Any], inputs: Sequence[da.Array]
) -> tuple[PortableRun, DType]:
    """A negative value in any block makes the output signed, and then it has to be so in every block."""
    (output,) = (one for one in portable.kernel.interface.outputs if one.name == portable.stream)
    whole_run = sampled.with_scalar_lists(lists)[0]
    signed = replace(whole_run, has_negative_input=True).format(output).element
    element = whole_run.format(output).element
    if element != signed and _has_negatives(inputs):
        element = signed
    if element == sampled.format(output).element:
        return portable, element
    formats = {key: str(number) for key, number in sampled.formats.items()}
    if any(field.port.name in formats for field in output.fields):
        parts = {
            field.port.name: element[field.name] for field in output.fields if not element[field.name].shape
        }
        return replace(portable, options={**portable.options, "formats": parts | formats}), element
    return replace(
        portable, options={**portable.options, "dtype": {**sampled.dtypes, output.name: element}}
    ), element


def _has_negatives(arrays: Sequence[da.Array]) -> bool:
    """Computes those that could have any."""
    columns = [array[name] for array in arrays for name in array.dtype.names or ()]
    columns += [array for array in arrays if not array.dtype.names]
    return any(da.compute(*((column < 0).any() for column in columns if column.dtype.kind in "if")))


def _for_each_block(portable: PortableRun, lists: Mapping[str, Any], blocks: int) -> list[PortableRun]:
    portables = []
    for block in range(blocks):
        scalars = {name: values[block] for name, values in lists.items()}
        options = {**portable.options, "scalars": {**(portable.options.get("scalars") or {}), **scalars}}
        portables.append(replace(portable, options=options))
    return portables


def _overlap(request: RunRequest, inputs: Sequence[da.Array], given: object) -> tuple[int, int]:
    last_start = sum(inputs[0].chunks[0][:-1]) if inputs else 0
    overlap = checked_overlap(request, given, math.inf if math.isnan(last_start) else last_start)
    if any(overlap) and not inputs:
        raise InputError(f"overlap repeats input, and {request.kernel.name} has none. Leave it out")
    if any(overlap) and math.isnan(inputs[0].shape[0]):
        raise InputError("an overlap needs the lengths of the blocks. Call compute_chunk_sizes() first")
    return overlap


def _usual_chunks(request: RunRequest, inputs: Sequence[da.Array], stream: str) -> Sequence[Any]:
    if stream in request.counts or not inputs:
        return [request.counts.get(stream, math.nan) * request.lanes.get(stream, 1)]
    return list(inputs[0].chunks[: 1 + request.is_2d])


def _axes(chunks: Any, blocks: int) -> tuple[tuple[Any, ...], ...]:
    """The lengths of the blocks along each axis. Only the first has more than one."""
    axes = []
    for axis, given in enumerate(chunks if isinstance(chunks, list | tuple) and chunks else [chunks]):
        number = 1 if axis else blocks
        lengths = given if isinstance(given, list | tuple) else [given] * number
        if len(lengths) != number:
            raise InputError(f"chunks has {len(lengths):,} lengths for axis {axis}. Give one, or {number:,}")
        axes.append(tuple(n if n != n else whole("a length in chunks", n, 0, 1 << 62) for n in lengths))
    return tuple(axes)


def _overlapped(lengths: Sequence[int], blocks: range, overlap: int) -> list[tuple[int, int]]:
    """Those of these blocks that an overlap comes from, nearest first, and how much of each."""
    found: list[tuple[int, int]] = []
    for block in blocks:
        if not overlap:
            break
        found.append((block, min(overlap, lengths[block])))
        overlap -= found[-1][1]
    return found


def _key(name: str, axes: int, block: int) -> tuple[Any, ...]:
    return (name, block, *[0] * (axes - 1))
