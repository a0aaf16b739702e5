"""The transports: every way to carry bytes to a board and back."""

from dfe.transport.factory import check_distinct, names_emulator, open_transport
from dfe.transport.grants import default_board, granted_boards
from dfe.transport.interface import (
    Buffer,
    ExchangeResult,
    LeasedTransport,
    LinkTiming,
    NeighbourLink,
    NetworkedBoard,
    Transport,
    identify,
)

__all__ = [
    "Buffer",
    "ExchangeResult",
    "LeasedTransport",
    "LinkTiming",
    "NeighbourLink",
    "NetworkedBoard",
    "Transport",
    "check_distinct",
    "default_board",
    "granted_boards",
    "identify",
    "names_emulator",
    "open_transport",
]
