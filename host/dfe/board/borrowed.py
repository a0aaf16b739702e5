"""A `Board` on a connection that belongs to a ring, and perhaps to a lease."""

import contextlib
from collections.abc import Callable, Iterator

from dfe.board.board import Board
from dfe.errors import InputError
from dfe.image import Image
from dfe.runtime.connection import BoardConnection
from dfe.runtime.request import RunRequest


class BorrowedBoard(Board):
    """One board of a ring. Closing it frees its buffers, and leaves the ring open."""

    def __init__(self, connection: BoardConnection, on_load: Callable[[], None]) -> None:
        self._attach(connection)
        self._on_load = on_load

    def close(self) -> None:
        """Ends its runs and streams, and frees its buffers."""
        if self._lock.owner.is_here:
            with self._lock:
                # Afterwards the connection may be somebody else's.
                if not self._is_closed:
                    self._is_closed = True
                    self._stop()
                    for contents in self._connection.memory.buffers:
                        self._connection.memory.free(contents)

    @contextlib.contextmanager
    def _set_aside(self) -> Iterator[None]:
        """Waits for its runs, and then starts none while the ring uses the connection."""
        with self._lock:
            self._wait(lambda: not (self._running or self._queues))
            if not self._is_closed and self._connection.sessions:
                raise InputError(f"an open stream holds board {self._connection.name}. Close it first")
            yield

    def _advance(self) -> None:
        self._check_open()
        super()._advance()

    def _load(self, image: Image, request: RunRequest | None) -> None:
        super()._load(image, request)
        self._on_load()
