"""A UDP socket to one board, and why that board may be out of reach."""

import contextlib
import errno
import socket
import threading
import time
import weakref
from collections.abc import Sequence
from ipaddress import IPv4Address, IPv4Network

from dfe.errors import BoardError
from dfe.protocol.datagram import FULL_BYTES
from dfe.transport import datagrams
from dfe.transport.waiting import await_input

SLICE_S = 250e-6
"""The longest that an exchange waits for the board."""

_BUFFER_BYTES = 1 << 20
_LONGEST_BYTES = 2048
_MAX_AT_ONCE = 256
_UDP_SEGMENT, _IP_MTU_DISCOVER, _IP_PMTUDISC_DO = 103, 10, 2
_MAX_SEGMENTS = 44


def resolved(host: str) -> IPv4Address:
    """A host's IPv4 address. Raises `BoardError` if it has none."""
    try:
        return IPv4Address(socket.gethostbyname(host))
    except (OSError, UnicodeError):
        raise BoardError(f"no host is called {host}. Give the board's IPv4 address") from None


class UdpWire:
    """A UDP socket to one board, as the wire of a link."""

    medium = datagrams.gigabit(SLICE_S)

    def __init__(self, ip: IPv4Address, port: int) -> None:
        self.name, self.ip = f"{ip}:{port}", ip
        self._errno: int | None = None
        self._end_s = 0.0
        self._closed = threading.Event()
        self._socket = socket.socket(type=socket.SOCK_DGRAM)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _BUFFER_BYTES)
        self._socket.setsockopt(socket.IPPROTO_IP, _IP_MTU_DISCOVER, _IP_PMTUDISC_DO)
        self._socket.setblocking(False)
        self._max_segments = 1
        with contextlib.suppress(OSError):
            self._socket.setsockopt(socket.IPPROTO_UDP, _UDP_SEGMENT, FULL_BYTES)
            self._max_segments = _MAX_SEGMENTS
        try:
            self._socket.connect((str(ip), port))
        except OSError as error:
            self._socket.close()
            is_unrouted = error.errno == errno.ENETUNREACH
            why = _off_subnet(ip) if is_unrouted else f"{error.strerror}. See `ip route get {ip}`"
            raise BoardError(f"{self.name} cannot be reached: {why}") from None

    @property
    def now_s(self) -> float:
        return time.monotonic()

    def write(self, frames: Sequence[bytes]) -> None:
        """Full datagrams go in one call, for the system to cut apart. What cannot be sent is lost."""
        self._end_s, start = time.monotonic() + SLICE_S, 0
        for stop, datagram in enumerate(frames, 1):
            if len(datagram) < FULL_BYTES or stop in (len(frames), start + self._max_segments):
                try:
                    self._socket.send(b"".join(frames[start:stop]))
                except OSError as error:
                    self._note(error)
                start = stop

    def read(self) -> list[bytes]:
        found: list[bytes] = []
        receive = self._socket.recv
        try:
            await_input([self._socket.fileno()], max(self._end_s - time.monotonic(), 0))
            while len(found) < _MAX_AT_ONCE:
                found.append(receive(_LONGEST_BYTES))
        except (OSError, ValueError) as error:
            self._note(error)
        return found

    def keep_sending(self, datagram: bytes) -> None:
        """Sends a keepalive from a thread, until the wire is closed or dropped."""
        work = (weakref.ref(self._socket), datagram, self._closed)
        threading.Thread(target=_keep_sending, args=work, name="dfe-keep", daemon=True).start()

    def why_silent(self) -> str:
        """The likely cause and cure, for a board that does not answer."""
        if self._errno == errno.ECONNREFUSED:
            return (
                "that port is not open. Check the address, and that `dfe emulate` still runs, "
                "if the board is virtual"
            )
        with socket.socket(type=socket.SOCK_DGRAM) as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_DONTROUTE, 1)
            if probe.connect_ex((str(self.ip), 1)):
                return _off_subnet(self.ip)
        return (
            f"try `ping {self.ip}`. If that works, check the port and your firewall. If not, check that the "
            "board has power, a gigabit link, and an image that `dfe flash` gave this address"
        )

    def close(self, final: Sequence[bytes] = ()) -> None:
        """Sends the `final` datagrams, and closes the socket."""
        self._closed.set()
        for datagram in final:
            with contextlib.suppress(OSError):
                self._socket.send(datagram)
        self._socket.close()

    def _note(self, error: Exception) -> None:
        if self._closed.is_set():
            raise BoardError("the board was closed") from None
        number = getattr(error, "errno", None)
        if number in (errno.EMSGSIZE, errno.EINVAL):
            raise BoardError(
                f"the network path to {self.name} does not carry packets of 1,500 bytes, "
                "and a board takes no "
                "fragments. Run `sudo ip link set INTERFACE mtu 1500`"
            ) from None
        if number == errno.EIO:
            # Older kernels cut datagrams apart only for an interface that makes their checksums.
            self._socket.setsockopt(socket.IPPROTO_UDP, _UDP_SEGMENT, 0)
            self._max_segments = 1
        elif number != errno.EAGAIN:
            self._errno = number


def _keep_sending(held: "weakref.ref[socket.socket]", datagram: bytes, closed: threading.Event) -> None:
    while not closed.wait(datagrams.KEEPALIVE_S) and (own := held()):
        with contextlib.suppress(OSError):
            own.send(datagram)
        del own


def _off_subnet(ip: IPv4Address) -> str:
    subnet = IPv4Network((ip, 24), strict=False)
    own = next(other for other in subnet.hosts() if other != ip)
    return f"this host is not on its subnet. Run `sudo ip address add {own}/24 dev INTERFACE`"
