"""The kernels that come with OpenDFE. The Verilog of `NAME` is `hdl/kernels/dfe_NAME.sv`."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from numpy.typing import NDArray

from dfe.library import twins

__all__ = ["LIBRARY", "LibraryEntry"]


def _no_overlap(parameters: Mapping[str, int], is_2d: bool) -> int:
    return 0


class LibraryEntry(NamedTuple):
    """What the ports of a library kernel cannot say about it."""

    name: str
    summary: str
    twin: Callable[..., NDArray[Any]]
    """`twin(*inputs, **settings)` is the data of a run. Settings are scalars, parameters and `count`."""
    overlap: Callable[[Mapping[str, int], bool], int] = _no_overlap
    """Elements that a chunk needs from before it, given the parameters and whether the input is 2-D."""
    dtype: str | None = None
    """The output's dtype, where it must not follow the input's."""
    error: str | None = None
    """Why the run failed, if the kernel's scalar result `error` is not zero."""
    takes_any_width: bool = False
    """Whether in a graph it may read an output of another width, whose values must then fit its own."""
    required_scalars: tuple[str, ...] = ()
    """Left at 0, these would give nothing but zeros."""
    is_checksum: bool = False
    """Whether it takes a file as its bytes, and has an answer for an empty message that it cannot give."""


LIBRARY: dict[str, LibraryEntry] = {
    entry.name: entry
    for entry in (
        LibraryEntry("loopback", "Returns its input unchanged", twins.loopback),
        LibraryEntry(
            "scale", "Multiplies 32-bit integers by `gain`", twins.scale, required_scalars=("gain",)
        ),
        LibraryEntry("add", "Adds two streams of 32-bit integers", twins.add),
        LibraryEntry(
            "fir",
            "Filters signed 16-bit samples with TAPS coefficients",
            twins.fir,
            overlap=lambda parameters, is_2d: 0 if is_2d else parameters["TAPS"] - 1,
        ),
        LibraryEntry(
            "crc32", "The CRC-32 of each frame of bytes", twins.crc32, dtype="uint32", is_checksum=True
        ),
        LibraryEntry(
            "histogram",
            "Counts the 256 byte values in each frame",
            twins.histogram,
            dtype="uint32",
            takes_any_width=True,
        ),
        LibraryEntry("sha256", "The SHA-256 digest of each frame of bytes", twins.sha256, is_checksum=True),
        LibraryEntry(
            "sobel",
            "Finds the edges of an 8-bit image, a row to a frame",
            twins.sobel,
            overlap=lambda parameters, is_2d: 2,
            dtype="uint8",
            error=twins.ROW_TOO_LONG,
        ),
        LibraryEntry(
            "montecarlo",
            "Estimates pi: counts the random darts that hit a quarter circle",
            twins.montecarlo,
            dtype="uint32",
        ),
    )
}
