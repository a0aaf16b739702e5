"""The unit in which beats pass between arrays and a channel."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class BeatBlock(NamedTuple):
    """Consecutive beats of one stream, as rows of equal length.

    A row is little-endian beats of `Stream.beat_bytes` each, with unused high bits zero. Where the
    stream has `keep`, a row may stop inside its final beat, or be empty: the missing bytes are not kept.
    """

    rows: NDArray[np.uint8]
    """Shape (rows, bytes). The bytes of a row are contiguous; the rows need not be."""
    last: bool
    """Whether each row ends a frame. If not, the frame goes on in the next row or piece."""
