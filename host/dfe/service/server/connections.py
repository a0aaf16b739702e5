"""Limits on connections that have no request in progress, so that no client can hold them all."""

import asyncio
from collections.abc import Callable
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

SILENCE_S = 20
"""How long a client may take over a TLS handshake or the head of a request, or pause within its body."""
MAX_IDLE_CONNECTIONS = 1024


class IdleConnections:
    """The connections that wait for a request, by their client's address, oldest first."""

    def __init__(self) -> None:
        self._by_address: dict[str, dict[Callable[[], None], None]] = {}
        self._count = 0

    def add(self, address: str, close: Callable[[], None]) -> None:
        """Beyond the limit, the address that has the most loses its oldest."""
        self.discard(address, close)
        self._by_address.setdefault(address, {})[close] = None
        self._count += 1
        if self._count > MAX_IDLE_CONNECTIONS:
            address, closers = max(self._by_address.items(), key=lambda pair: len(pair[1]))
            self.discard(address, oldest := next(iter(closers)))
            oldest()

    def discard(self, address: str, close: Callable[[], None]) -> None:
        if close in (closers := self._by_address.get(address, {})):
            del closers[close]
            self._count -= 1
            if not closers:
                del self._by_address[address]


def limited_protocol() -> type[asyncio.Protocol]:
    """uvicorn's HTTP protocol with those limits, for one server."""
    idle = IdleConnections()

    class LimitedProtocol(HttpToolsProtocol):
        """One connection."""

        _timer: asyncio.TimerHandle | None = None
        _is_in_head = False

        def connection_made(self, transport: Any) -> None:
            super().connection_made(transport)
            self._await_head()
            idle.add(self._address, self._drop)

        def connection_lost(self, exc: Exception | None) -> None:
            self._stop_waiting()
            super().connection_lost(exc)

        def data_received(self, data: bytes) -> None:
            super().data_received(data)
            # Any byte stops uvicorn's own timer for an idle connection.
            if self._is_in_head or (self.cycle and self.cycle.response_complete):
                self._await_head()

        def on_message_begin(self) -> None:
            self._is_in_head = True
            super().on_message_begin()

        def on_headers_complete(self) -> None:
            self._is_in_head = False
            self._stop_waiting()
            super().on_headers_complete()

        def on_response_complete(self) -> None:
            if not (self.pipeline or self.transport.is_closing()):
                idle.add(self._address, self._drop)
            super().on_response_complete()

        @property
        def _address(self) -> str:
            return self.client[0] if self.client else ""

        def _await_head(self) -> None:
            self._timer = self._timer or self.loop.call_later(SILENCE_S, self._drop)

        def _stop_waiting(self) -> None:
            idle.discard(self._address, self._drop)
            if timer := self._timer:
                self._timer = None
                timer.cancel()

        def _drop(self) -> None:
            # It stops counting at once, though a response that is on its way is still sent.
            self.connections.discard(self)
            self.transport.close()

    return LimitedProtocol
