"""How the sidebands of a stream lie in its channel, and in the words of a SIDEBAND packet."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from dfe.data import bits
from dfe.kernel.interface import StreamPorts
from dfe.protocol.sidebands import SIDEBAND_BITS, SIDEBAND_WORD, SidebandRole

ByteRows = NDArray[np.uint8]
"""A row of little-endian bytes for each value."""
_PART_BYTES = SIDEBAND_BITS // 8


class SidebandLayout:
    """The sidebands of one stream, side by side in the order of their roles."""

    def __init__(self, stream: StreamPorts) -> None:
        self.ports = stream.sidebands
        self.bits = sum(port.width for port in self.ports.values())
        parts = [
            (role, low // SIDEBAND_BITS, min(port.width - low, SIDEBAND_BITS))
            for role, port in self.ports.items()
            for low in range(0, port.width, SIDEBAND_BITS)
        ]
        self._roles = [role for role, _, _ in parts]
        self.tags = bytes(
            SIDEBAND_WORD.pack(role=SidebandRole[role.upper()], part=part) >> SIDEBAND_BITS
            for role, part, _ in parts
        )
        self.widths = bytes(width for _, _, width in parts)
        """This and `tags` have a byte for each word."""

    def low_bit(self, role: str) -> int:
        """Where a sideband starts among the channel's bits."""
        return sum(self.widths[: self._roles.index(role)])

    def words_of(self, role: str) -> slice:
        """The words that hold a sideband."""
        first = self._roles.index(role)
        return slice(first, first + self._roles.count(role))

    def words(self, values: Mapping[str, ByteRows], count: int) -> NDArray[np.uint32]:
        """The words of so many packets. A role with no values is 0."""
        words = np.zeros((count, len(self.tags), 4), np.uint8)
        words[..., -1] = np.frombuffer(self.tags, np.uint8)
        for role, rows in values.items():
            own = words[:, self.words_of(role), :_PART_BYTES]
            own[:] = bits.fitted(rows, own.shape[1] * _PART_BYTES).reshape(len(rows), *own.shape[1:])
        return words.view("<u4")[..., 0]

    def values(self, words: NDArray[np.uint32], role: str) -> ByteRows:
        """One sideband's value in each row of words."""
        own = np.ascontiguousarray(words[:, self.words_of(role)])
        parts = own.view(np.uint8).reshape(*own.shape, 4)[..., :_PART_BYTES]
        rows = parts.reshape(len(own), own.shape[1] * _PART_BYTES)
        return np.ascontiguousarray(rows[:, : bits.byte_count(self.ports[role].width)])


def changes(rows: bits.Array) -> NDArray[np.bool_]:
    """For each row, whether it is the first or differs from the one before."""
    found = np.ones(len(rows), bool)
    found[1:] = (rows[1:] != rows[:-1]).any(axis=tuple(range(1, rows.ndim)))
    return found


def number_of(row: ByteRows) -> int:
    """One row as an integer."""
    return int.from_bytes(row.tobytes(), "little")
