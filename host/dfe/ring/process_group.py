"""The processes that drive a stretch of boards between them."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import TypeVar

from dfe.transport import NeighbourLink, Transport
from dfe.transport.cables import cabled, neighbour_packets

T = TypeVar("T")


class ProcessGroup:
    """The processes that drive a ring: here, one. Where there are more, all make the same calls in order."""

    is_spread = False

    def pool(self, values: Iterable[T]) -> list[T]:
        """The values of every process, west to east. Raises the error of any that has failed."""
        return list(values)

    def neighbour_packets(self, own: Sequence[Transport]) -> list[bytes]:
        return neighbour_packets(own)

    def cabled(self, own: Sequence[Transport], link: NeighbourLink) -> AbstractContextManager[None]:
        return cabled(own, link)
