"""MPI's operations on each dtype: as those of the unit, or else on the host."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from mpi4py import MPI

from dfe.data.bits import Array, DType
from dfe.errors import InputError
from dfe.protocol.collective import ReduceNumber, ReduceOperator
from dfe.ring.buffers import WORD, reduction_of


def _product(left: Array, right: Array) -> Array:
    """NumPy's complex product is fused on some processors, so hosts could differ in the last bit."""
    if left.dtype.kind != "c":
        return left * right
    product = np.empty_like(left)
    product.real = left.real * right.real - left.imag * right.imag
    product.imag = left.real * right.imag + left.imag * right.real
    return product


def _minimum(left: Array, right: Array) -> Array:
    """As in the unit, a negative zero is less than a positive one."""
    return np.where(left == right, np.where(np.signbit(left), left, right), np.minimum(left, right))


def _maximum(left: Array, right: Array) -> Array:
    return np.where(left == right, np.where(np.signbit(left), right, left), np.maximum(left, right))


_OPERATIONS: dict[str, tuple[Callable[[Array, Array], Array], str]] = {
    "SUM": (np.add, "biufc"),
    "PROD": (_product, "biufc"),
    "MIN": (_minimum, "biuf"),
    "MAX": (_maximum, "biuf"),
    "BAND": (np.bitwise_and, "biu"),
    "BOR": (np.bitwise_or, "biu"),
    "BXOR": (np.bitwise_xor, "biu"),
    "LAND": (np.bitwise_and, "biu"),
    "LOR": (np.bitwise_or, "biu"),
    "LXOR": (np.bitwise_xor, "biu"),
}
"""The host's function for each, and the kinds of dtype that it takes."""


@dataclass(frozen=True)
class MpiReduction:
    """An MPI operation on one dtype."""

    name: str
    dtype: DType
    wide: DType
    """What an element is on its way: whole words. Narrow integers wrap to the same result in 32 bits."""
    operation: tuple[ReduceOperator, ReduceNumber] | None
    """That of the unit, if it has one."""

    @classmethod
    def of(cls, op: object, dtype: DType, has_float_unit: bool) -> "MpiReduction":
        """The reduction for an `MPI.Op`. Raises `InputError` if there is none."""
        name = next((name for name in _OPERATIONS if op == getattr(MPI, name)), None)
        if name is None:
            raise InputError(f"op must be one of {', '.join(f'MPI.{name}' for name in _OPERATIONS)}")
        if dtype.kind not in _OPERATIONS[name][1]:
            raise InputError(f"MPI.{name} is not defined for {dtype}. Convert with astype()")
        wide = dtype
        if name.startswith("L") or dtype.itemsize < 4:
            wide = np.dtype(np.float32 if dtype.kind == "f" else np.int32)
        number = WORD if name.startswith("B") else wide
        is_in_unit = (has_float_unit and dtype == np.float32) or (
            number.kind in "iu" and number.itemsize == 4
        )
        operation = reduction_of(name.removeprefix("L"), number) if is_in_unit and name != "PROD" else None
        return cls(name, dtype, wide, operation)

    def widened(self, block: Array) -> Array:
        """A block as it travels."""
        terms: Array = block != 0 if self.name.startswith("L") else block
        return terms.astype(self.wide, copy=False)

    def folded(self, blocks: Sequence[Array]) -> Array:
        """Blocks that have travelled, combined from left to right. The bits depend on nothing else."""
        combine = _OPERATIONS[self.name][0]
        total = blocks[0].astype(self.dtype)
        with np.errstate(all="ignore"):
            for block in blocks[1:]:
                total = combine(total, block.astype(self.dtype, copy=False))
        if self.dtype.kind in "fc" and len(blocks) > 1:
            parts = total.view(total.real.dtype)
            parts[np.isnan(parts)] = np.nan
        return total
