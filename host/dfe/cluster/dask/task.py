"""One block's run, on the worker that Dask chose."""

import math
from dataclasses import dataclass

import numpy as np
from distributed import warn

from dfe.cluster.dask.placement import BoardFunction
from dfe.cluster.dask.worker import own_manager
from dfe.cluster.hosts import run_job
from dfe.cluster.portable_run import PortableRun
from dfe.data.bits import Array
from dfe.data.whole import Whole
from dfe.errors import RunError, RunWarning


@dataclass(frozen=True)
class BlockRun(BoardFunction):
    """The function of one block's task, which runs the kernel on the worker's manager."""

    portable: PortableRun
    lead: int
    tail: int
    """These two are the overlap, whose outputs are dropped."""
    shape: tuple[float, ...]
    """What Dask has been told of the result. NaN is any length."""

    def __call__(self, *inputs: list[Array] | Whole) -> Array:
        """Each input comes as its block among the pieces of its overlap, or whole."""
        portable = self.portable
        arrays = [pieces if isinstance(pieces, Whole) else np.concatenate(pieces) for pieces in inputs]
        result = run_job(own_manager(), portable.kernel, *arrays, tags=self.tags or None, **portable.options)
        for text in result.warnings:
            warn(text, RunWarning)  # Python's own reach only the worker's log.
        data = portable.output_of(result)
        if self.lead or self.tail:
            length = next(len(array) for array in arrays if not isinstance(array, Whole))
            (before, after), rests = np.divmod([len(data) * self.lead, len(data) * self.tail], length)
            if rests.any():
                raise RunError(
                    f"cannot drop the overlap: {len(data):,} outputs are not proportional to "
                    f"{length:,} inputs. Set overlap=0, or a multiple of what one output needs"
                )
            data = data[before : len(data) - after]
        if not data.size:
            data = data.reshape(0, *(0 if math.isnan(length) else int(length) for length in self.shape[1:]))
        if data.ndim != len(self.shape) or not all(
            math.isnan(expected) or expected == length
            for expected, length in zip(self.shape, data.shape, strict=True)
        ):
            raise RunError(
                f"{portable.kernel.name} gave a block of shape {data.shape}, and Dask expects {self.shape}. "
                "Give map_blocks that shape as chunks, with numpy.nan for a length that varies"
            )
        return data


def head(block: Array, length: int) -> Array:
    """A copy of a block's first elements, as the overlap of the one before."""
    return block[:length].copy()


def tail(block: Array, length: int) -> Array:
    """A copy of a block's last elements, as the overlap of the next."""
    return block[len(block) - length :].copy()
