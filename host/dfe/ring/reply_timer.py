"""The wait for a board's registers, which can stand behind a packet on a link that has failed."""

from collections import Counter
from collections.abc import Iterable

from dfe.errors import BoardError
from dfe.runtime.connection import BoardConnection

MAX_WAIT_S = 5.0
_MIN_EXCHANGES = 20
"""So that a host which was suspended for a while still gives the board its chance."""


class ReplyTimer:
    """Times one wait for replies, in each board's own time."""

    def __init__(self) -> None:
        self._since_cycles: dict[BoardConnection, int] = {}
        self._exchanges: Counter[tuple[BoardConnection, int]] = Counter()
        """By the bytes that a board's link had carried. The wait starts again when those grow."""

    def check(self, waiting: Iterable[BoardConnection]) -> None:
        """After an exchange, unloads the overdue boards among these. Their next use resets them."""
        for connection in waiting:
            self._exchanges[connection, connection.link_bytes] += 1
            if self._exchanges[connection, connection.link_bytes] <= _MIN_EXCHANGES:
                self._since_cycles[connection] = connection.cycles
            waited_cycles = connection.cycles - self._since_cycles[connection]
            if waited_cycles > MAX_WAIT_S * connection.transport.target.clock_hz:
                connection.unload(
                    BoardError(
                        f"a packet to or from a neighbour has held it up for {MAX_WAIT_S:g} s. "
                        "Check the links between the boards"
                    )
                )
