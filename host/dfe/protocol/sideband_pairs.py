"""A board's packets for a stream whose sidebands change often, taken many at a time."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dfe.protocol.packet import DATA_HEADER, LONG_PAD, PacketKind

_LENGTH = DATA_HEADER.mask("length")
_ROUTE = DATA_HEADER.mask("route")
_KIND_AND_ROUTE = DATA_HEADER.mask("kind") | _ROUTE
_DATA = DATA_HEADER.pack(kind=PacketKind.DATA)
_MIN_PAIRS = 4
"""Fewer are quicker to take one by one."""


@dataclass(frozen=True)
class SidebandPairs:
    """Consecutive DATA packets of one stream, each with the SIDEBAND packet that went ahead of it."""

    sidebands: NDArray[np.uint32]
    """A row of words for each."""
    sizes: NDArray[np.int64]
    """The bytes of data in each."""
    lasts: NDArray[np.bool_]
    data: NDArray[np.uint8]
    """Of them all, without pads."""
    credit_words: int
    words: int
    """All that they take."""

    @classmethod
    def at_start(cls, words: NDArray[np.uint32]) -> "SidebandPairs | None":
        """Those that begin with the first word, a SIDEBAND header, if they are several and well formed."""
        word, size, at, starts = words.item, len(words), 0, []
        header = word(0)
        stride, wanted = (header & _LENGTH) + 2, _DATA | header & _ROUTE
        while at + stride < size and word(at) == header:
            second = word(at + stride)
            end = at + stride + (second & _LENGTH) + 2
            if second & _KIND_AND_ROUTE != wanted or end > size:
                break
            starts.append(at)
            at = end
        if len(starts) < _MIN_PAIRS:
            return None
        firsts = np.array(starts)
        headers = words[firsts + stride].astype(np.int64)
        lengths = (headers & _LENGTH) + 1
        pads = (headers & DATA_HEADER.mask("pad")) >> DATA_HEADER.shift("pad")
        pads = np.where(pads < LONG_PAD, pads, words[firsts + stride + lengths])
        if (pads > 4 * lengths).any():
            return None
        sizes = 4 * lengths - pads
        spans = np.column_stack([np.full(len(starts), 4 * stride + 4), sizes, pads])
        is_data = np.tile([False, True, False], len(starts)).repeat(spans.ravel())
        return cls(
            sidebands=words[firsts[:, None] + np.arange(1, stride)],
            sizes=sizes,
            lasts=headers & DATA_HEADER.mask("last") != 0,
            data=words[:at].view(np.uint8)[is_data],
            credit_words=int(lengths.sum()),
            words=at,
        )
