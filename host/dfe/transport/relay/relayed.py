"""A leased board at `dfe://HOST/LEASE/BOARD`. Each call is made on the daemon's own transport."""

import contextlib
import re
import socket
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from dfe.errors import BoardError, Error, InputError
from dfe.image import Image, Target
from dfe.protocol.datagram import NetworkAddress
from dfe.transport.interface import Buffer, ExchangeResult, LinkTiming, NeighbourLink, Transport
from dfe.transport.relay.connection import DaemonConnection, RequestStream, UnreachableError
from dfe.transport.relay.credentials import DaemonCredentials

CYCLES_HEADER, BACKLOG_HEADER = "Dfe-Cycles", "Dfe-Backlog"
_ADDRESS = re.compile(r"dfe://([^/]+)/(\w+)/([0-9]{1,3})/?(\?tls=1)?", re.IGNORECASE | re.ASCII)


@dataclass(frozen=True)
class RelayedBoardInfo:
    """A daemon's description of a leased board."""

    target: Target
    pace: LinkTiming
    is_emulated: bool
    address_bits: int | None
    """Of an Ethernet board."""
    can_load: bool = True


@dataclass(frozen=True)
class LoadReply:
    """A daemon's answer to the load of a leased board."""

    image_hash: str
    load_s: float | None
    address_bits: int | None


def address_of(credentials: DaemonCredentials, lease: str, board: int) -> str:
    """The `dfe://` address of a leased board."""
    return f"dfe://{credentials.place}/{lease}/{board}{'?tls=1' * credentials.is_tls}"


def open_relayed(address: str, token: str | None = None) -> "RelayedTransport":
    """Makes the transport for a `dfe://` address, and asks the daemon what that board is."""
    if not (found := _ADDRESS.fullmatch(address)):
        raise InputError(f"write {address!r} like dfe://HOST:PORT/LEASE/BOARD, as `dfe lease` gives it")
    place, lease, board, tls = found.groups()
    connection = DaemonConnection(DaemonCredentials.find(f"http{'s' * bool(tls)}://{place}", token))
    with _as_board_error():
        given = connection.call("GET", f"/leases/{lease}/boards/{board}")
    description = TypeAdapter(RelayedBoardInfo).validate_python(given)
    kind = RelayedTransport if description.address_bits is None else _NetworkedRelayedTransport
    return kind(connection, lease, int(board), description)


class RelayedTransport:
    """The transport to a leased board, with an HTTP request for each exchange."""

    def __init__(
        self, connection: DaemonConnection, lease: str, board: int, description: RelayedBoardInfo
    ) -> None:
        self.target, self.pace = description.target, description.pace
        self.is_emulated, self.can_load = description.is_emulated, description.can_load
        self.load_s: float | None = None
        self.lease, self.board, self._address_bits = lease, board, description.address_bits
        self._connection, self._path = connection, f"/leases/{lease}/boards/{board}"
        self._conn: HTTPConnection | None = None
        self._is_loaded = self._is_closed = False

    def build(self, image: Image) -> None:
        self._order("build", image)

    def load(self, image: Image, wave: Path | None = None, *, fresh: bool = False) -> str:
        if wave:
            raise InputError("a leased board makes no waveform. Run on emu for one")
        self._is_loaded = True
        loaded = LoadReply(**self._order(f"load{'?fresh=true' * fresh}", image))
        self.load_s, self._address_bits = loaded.load_s, loaded.address_bits
        return loaded.image_hash

    def send(self, buffers: Sequence[Buffer], exchange_cycles: int) -> int:
        self._check_open()
        words, path = b"".join(buffers), f"{self._path}/exchange?patience={exchange_cycles}"
        with _as_board_error():
            self._conn = self._connection.start("POST", path, RequestStream([words], len(words)))
        return max(exchange_cycles, 1)

    def receive(self) -> ExchangeResult:
        if not (conn := self._conn):
            raise BoardError("the board was closed")
        try:
            with _as_board_error(), self._connection.finish(conn) as response:
                headers = response.headers
                return ExchangeResult(
                    response.read(), int(headers[CYCLES_HEADER]), int(headers[BACKLOG_HEADER])
                )
        finally:
            self._conn = None

    def unload(self) -> None:
        conn, self._conn = self._conn, None
        if conn and conn.sock:
            with contextlib.suppress(OSError):
                conn.sock.shutdown(socket.SHUT_RDWR)
        if self._is_loaded:
            self._is_loaded = False
            with contextlib.suppress(Error):
                self._connection.call("POST", f"{self._path}/unload")

    def close(self) -> None:
        self._is_closed = True
        self.unload()
        self._connection.close()

    @contextlib.contextmanager
    def cabling(self, chain: Sequence[Transport], link: NeighbourLink) -> Iterator[None]:
        boards = [one.board for one in chain if isinstance(one, RelayedTransport) and one.lease == self.lease]
        if len(boards) < len(chain):
            raise InputError("boards can be linked only within one lease")
        with _as_board_error():
            cables = {"boards": boards, **asdict(link)}
            self._connection.call("PUT", f"{self._path}/cables", cables)
        try:
            yield
        finally:
            with contextlib.suppress(Error):
                self._connection.call("DELETE", f"{self._path}/cables")

    def _order(self, verb: str, image: Image) -> Any:
        def attempt() -> Any:
            kernels = [self._connection.name_of(kernel) for kernel in image.kernels]
            wanted = {name: getattr(image, name) for name in ("monitors", "edges", "collective", "memory")}
            return self._connection.call(
                "POST", f"{self._path}/{verb}", wanted | {"kernels": kernels}, is_slow=True
            )

        self._check_open()
        with _as_board_error():
            return self._connection.with_uploads(attempt)

    def _check_open(self) -> None:
        if self._is_closed:
            raise BoardError("the board was closed")


class _NetworkedRelayedTransport(RelayedTransport):
    """The transport to a leased board that is on Ethernet."""

    @property
    def net_address(self) -> NetworkAddress:
        return NetworkAddress.of(self._address_bits or 0)


@contextlib.contextmanager
def _as_board_error() -> Iterator[None]:
    try:
        yield
    except UnreachableError as error:
        raise BoardError(str(error)) from None
