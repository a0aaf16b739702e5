"""Cables between emulated boards."""

import contextlib
import socket
from collections.abc import Iterator, Sequence

from dfe.transport.emulated import EmulatedTransport
from dfe.transport.interface import Link, Transport


@contextlib.contextmanager
def cabled(transports: Sequence[Transport], link: Link) -> Iterator[None]:
    """Chains the boards, west to east, with empty cables. Meanwhile their exchanges must be equally long."""
    boards = [transport for transport in transports if isinstance(transport, EmulatedTransport)]
    try:
        # Only the boards keep the ends, so that one which dies is seen to hang up.
        with contextlib.ExitStack() as ends:
            west = None
            for board in boards:
                is_last = board is boards[-1]
                east, next_west = (None, None) if is_last else map(ends.enter_context, socket.socketpair())
                board.plug(west, east, link)
                west = next_west
        yield
    finally:
        for board in boards:
            board.plug(None, None, link)
