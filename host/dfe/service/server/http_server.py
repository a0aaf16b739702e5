"""Puts a daemon on the network, until a signal ends it."""

import asyncio
import contextlib
import errno
import ipaddress
import socket
import ssl
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import uvicorn
from anyio import to_thread

from dfe.errors import InputError
from dfe.service.server.connections import SILENCE_S, limited_protocol
from dfe.service.server.daemon import Daemon
from dfe.service.server.routes import application
from dfe.transport.relay.connection import KEEP_ALIVE_S
from dfe.transport.relay.credentials import DaemonCredentials, own_daemons

MAX_CONNECTIONS = 4096
_THREADS = 1024
"""Every board of a leased ring needs one at once. They are started only as needed."""
_JOB_THREADS = 8


@dataclass(frozen=True)
class ListeningSocket:
    """The daemon's bound socket, with its TLS files."""

    socket: socket.socket
    certificate: Path | None
    key: Path | None

    @classmethod
    def at(
        cls, host: str, port: int, certificate: Path | None, key: Path | None, is_insecure: bool
    ) -> "ListeningSocket":
        if key and not certificate:
            raise InputError("--tls-key goes with --tls-cert")
        if certificate:
            try:
                ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key, password="")
            except OSError as error:
                raise InputError(
                    f"cannot use {certificate} and its key, which must be PEM files: {error}"
                ) from None
        try:
            family, _, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
            if not (certificate or is_insecure or ipaddress.ip_address(address[0]).is_loopback):
                raise InputError(
                    f"on {host}, tokens and data would cross the network in the clear. "
                    "Give --tls-cert and --tls-key, or else --insecure"
                )
            return cls(
                socket.create_server(address, family=family, backlog=MAX_CONNECTIONS), certificate, key
            )
        except (OSError, UnicodeError) as error:
            is_taken = getattr(error, "errno", None) == errno.EADDRINUSE
            cause = "it is in use. Choose another --port" if is_taken else f"{error}. Check --host"
            raise InputError(f"cannot listen on {host}, port {port}: {cause}") from None

    def credentials(self, token: str) -> DaemonCredentials:
        """Those of a client on this machine."""
        host, port, *_ = self.socket.getsockname()
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        return DaemonCredentials(host, port, bool(self.certificate), token)


def serve(daemon: Daemon, listener: ListeningSocket, on_ready: Callable[[DaemonCredentials], None]) -> None:
    """Serves HTTP until a signal or a failure. `on_ready` gets the owner's credentials."""
    credentials = listener.credentials(daemon.users.owners_token(one.token for one in own_daemons()))
    try:
        credentials.save()
    except OSError as error:
        if credentials not in own_daemons():
            raise InputError(f"cannot save the owner's token: {error}. Set XDG_CONFIG_HOME") from None
    # Accepted sockets inherit it.
    listener.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    config = uvicorn.Config(
        application(daemon),
        http=limited_protocol(),
        ws="none",
        loop="asyncio",
        lifespan="off",
        log_level="warning",
        proxy_headers=False,
        server_header=False,
        limit_concurrency=MAX_CONNECTIONS,
        timeout_keep_alive=KEEP_ALIVE_S,
        timeout_graceful_shutdown=2,
        ssl_certfile=listener.certificate,
        ssl_keyfile=listener.key,
    )
    with contextlib.suppress(KeyboardInterrupt):
        _UvicornServer(config, daemon, partial(on_ready, credentials)).run([listener.socket])
    if daemon.failure:
        raise RuntimeError("the daemon has failed, and lost no job. Start it again") from daemon.failure


class _UvicornServer(uvicorn.Server):
    """A uvicorn server that stops when its daemon fails."""

    def __init__(self, config: uvicorn.Config, daemon: Daemon, on_ready: Callable[[], None]) -> None:
        super().__init__(config)
        self._daemon, self._on_ready = daemon, on_ready

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        to_thread.current_default_thread_limiter().total_tokens = _THREADS
        loop: Any = asyncio.get_running_loop()
        loop.set_default_executor(ThreadPoolExecutor(_JOB_THREADS, "dfe-request"))
        if self.config.is_ssl:
            # uvicorn has no setting for this.
            loop.create_server = partial(loop.create_server, ssl_handshake_timeout=SILENCE_S)
        await super().startup(sockets)
        # Only now does a signal stop it cleanly.
        self._on_ready()

    async def on_tick(self, counter: int) -> bool:
        return await super().on_tick(counter) or self._daemon.failure is not None

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Closed boards end the requests that are blocked on them."""
        self._daemon.stop_waits()
        self._daemon.loop.close()
        await super().shutdown(sockets)
