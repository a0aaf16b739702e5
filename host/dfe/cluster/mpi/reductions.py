"""MPI's operations on each dtype, as those of the unit."""

from dataclasses import dataclass

import numpy as np
from mpi4py import MPI

from dfe.data.bits import Array, DType
from dfe.errors import InputError
from dfe.protocol.collective import ReduceNumber, ReduceOperator
from dfe.ring.buffers import reduction_of

_NAMES = ("SUM", "MIN", "MAX", "BAND", "BOR", "BXOR", "LAND", "LOR", "LXOR")


@dataclass(frozen=True)
class MpiReduction:
    """An MPI operation on one dtype, as the collective unit does it."""

    name: str
    wide: DType
    """What an element is on its way. Narrow integers wrap to the same result in 32 bits."""
    operation: tuple[ReduceOperator, ReduceNumber]

    @classmethod
    def of(cls, op: object, dtype: DType) -> "MpiReduction":
        """The reduction for an `MPI.Op`. Raises `InputError` if the unit has none."""
        name = next((name for name in _NAMES if op == getattr(MPI, name)), None)
        if name is None:
            raise InputError(f"the unit lacks that op. It has {', '.join(f'MPI.{name}' for name in _NAMES)}")
        is_logical = name.startswith("L")
        wide = dtype
        if dtype.kind in "biu" and (is_logical or dtype.itemsize < 4):
            wide = np.dtype(np.int32)
        return cls(name, wide, reduction_of(name.removeprefix("L"), wide))

    def widened(self, block: Array) -> Array:
        """A block as the unit takes it."""
        terms: Array = block != 0 if self.name.startswith("L") else block
        return terms.astype(self.wide, copy=False)
