"""HTTP to one daemon. A request can be started now and finished later, as a transport's exchange must."""

import contextlib
import hashlib
import json
import math
import re
import select
import ssl
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from typing import Any, TypeVar

from dfe.errors import BoardError, CrashError, Error, InputError, KernelError, RunError
from dfe.fork_safety import reset_in_child
from dfe.kernel import Kernel, is_stock
from dfe.transport.relay.credentials import DaemonCredentials

T = TypeVar("T")

RETRY_S = 60.0
"""How long a daemon may be away, as for a restart, before a call gives up."""
KEEP_ALIVE_S = 300
BINARY = "application/octet-stream"
UPLOAD_CURE = "or upload your own"
"""How the refusal of an unknown kernel ends."""
_CONNECT_S, _ANSWER_S = 10, 120
_UPLOAD_AGAIN_S = 600
_MAX_UPLOADS = 5
_FILE_READ = re.compile(
    r'"(?:\\.|[^"\\\n])*"|//[^\n]*|/\*.*?\*/|(?<![\w$])(\$f(?:scanf|gets|getc|read))\b', re.DOTALL
)
"""Has a group only outside strings and comments."""
_KINDS = {kind.__name__: kind for kind in (BoardError, CrashError, InputError, KernelError, RunError)}


class UnreachableError(Error):
    """The error when a daemon does not answer, or asks for a pause."""


class BusyError(UnreachableError):
    """The error when a daemon asks for a pause, and has done nothing of the request."""


class MissingError(InputError):
    """The error when a daemon has no such job, lease or board, as far as this user may know."""

    status = 404


@dataclass(frozen=True)
class RequestStream:
    """A request's body, as blocks of a known total size."""

    blocks: Iterable[bytes | memoryview]
    size: int
    kind: str = BINARY

    @classmethod
    def of(cls, value: object) -> "RequestStream":
        """A JSON body, from a value or from its encoded bytes."""
        content = value if isinstance(value, bytes) else json.dumps(value).encode()
        return cls([content], len(content), "application/json")


class DaemonConnection:
    """A pool of HTTP connections to one daemon. Threads and forked processes may share it."""

    def __init__(self, credentials: DaemonCredentials) -> None:
        self.credentials = credentials
        self._idle: list[tuple[HTTPConnection, float]] = []
        self._uploaded_s: dict[str, float] = {}
        self._lock = threading.Lock()
        weakref.finalize(self, _close_all, self._idle)
        reset_in_child(self, DaemonConnection._start_afresh)

    def call(self, method: str, path: str, value: object = None, *, is_slow: bool = False) -> Any:
        """Makes a request with JSON both ways. It is sent again only if the daemon asks for a pause."""

        def attempt() -> Any:
            conn = self.start(
                method, path, None if value is None else RequestStream.of(value), is_slow=is_slow
            )
            with self.finish(conn) as response:
                return json.loads(response.read() or "null")

        return persisting(attempt, through=BusyError)

    def start(
        self,
        method: str,
        path: str,
        body: RequestStream | None = None,
        headers: Mapping[str, str] = {},
        *,
        is_slow: bool = False,
    ) -> HTTPConnection:
        """Sends a request. An answer that `is_slow`, as after a build, is awaited while the daemon lives."""
        headers = {"Authorization": f"Bearer {self.credentials.token}", **headers}
        if body:
            headers |= {"Content-Type": body.kind, "Content-Length": str(body.size)}
        conn = self._checkout()
        conn.sock.settimeout(None if is_slow else _ANSWER_S)
        # A daemon that refuses a body does not wait for the end of it.
        with self._guard(conn), contextlib.suppress(BrokenPipeError, ConnectionResetError):
            conn.request(method, f"/v1{path}", body.blocks if body else None, headers)
        return conn

    @contextlib.contextmanager
    def finish(self, conn: HTTPConnection) -> Iterator[HTTPResponse]:
        """Waits for the answer to a request, and raises the daemon's error if it is one."""
        with self._guard(conn):
            response = conn.getresponse()
            if response.status >= 300:
                raise self._refusal(response)
            yield response
            response.read()
        with self._lock:
            self._idle.append((conn, time.monotonic()))

    def name_of(self, kernel: Kernel) -> str:
        """What the daemon calls a kernel. Any but the library's own is uploaded first."""
        if is_stock(kernel):
            return kernel.name
        digest, now_s = hashlib.sha256(kernel.sealed).hexdigest(), time.monotonic()
        if now_s >= self._uploaded_s.get(digest, -_UPLOAD_AGAIN_S) + _UPLOAD_AGAIN_S:
            if task := next(filter(None, _FILE_READ.findall(kernel.spec.code.verilog())), None):
                raise KernelError(
                    f"{kernel.name} reads a file with {task}, and on a daemon it would find none. Use "
                    "$readmemh, whose file is sent with the kernel, or give it the data as an input"
                )
            with self.finish(
                self.start("POST", "/kernels", RequestStream([kernel.sealed], len(kernel.sealed)))
            ):
                self._uploaded_s[digest] = now_s
        return digest

    def with_uploads(self, attempt: Callable[[], T]) -> T:
        """Makes a request that uses `name_of`, and again if the daemon has deleted a kernel since."""
        for _ in range(_MAX_UPLOADS - 1):
            try:
                return attempt()
            except KernelError as error:
                if not str(error).endswith(UPLOAD_CURE):
                    raise
            self._uploaded_s.clear()
        return attempt()

    def close(self) -> None:
        """Closes the idle connections."""
        with self._lock:
            _close_all(self._idle)

    def _start_afresh(self) -> None:
        """On a socket that two processes share, either may read the answer that is meant for the other."""
        self._lock = threading.Lock()
        self.close()
        weakref.finalize(self, _close_all, self._idle)

    def _checkout(self) -> HTTPConnection:
        with self._lock:
            while self._idle:
                conn, since_s = self._idle.pop()
                if time.monotonic() < since_s + KEEP_ALIVE_S / 2 and _is_open(conn):
                    return conn
                conn.close()
        place = self.credentials
        conn = (HTTPSConnection if place.is_tls else HTTPConnection)(
            place.host, place.port, timeout=_CONNECT_S
        )
        with self._guard(conn):
            conn.connect()
        return conn

    @contextlib.contextmanager
    def _guard(self, conn: HTTPConnection) -> Iterator[None]:
        url = self.credentials.url
        try:
            yield
        except BaseException as error:
            conn.close()
            if isinstance(error, ssl.SSLCertVerificationError):
                cause = f"{error.verify_message}. To trust a lab's own certificate, set SSL_CERT_FILE"
                raise InputError(f"the certificate of {url} is not trusted: {cause}") from None
            if isinstance(error, OSError | HTTPException):
                cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
                raise UnreachableError(
                    f"the daemon at {url} does not answer: {cause}. "
                    "Check that `dfe serve` runs there, and whether it uses http or https"
                ) from None
            raise

    def _refusal(self, response: HTTPResponse) -> Error:
        try:
            problem = json.loads(response.read())
            kind, message = problem["kind"], problem["message"]
        except (ValueError, KeyError, TypeError):
            kind, message = "", f"{self.credentials.url} answers {response.status} {response.reason}"
        if response.getheader("Retry-After"):
            return BusyError(message)
        if response.status in (502, 503, 504):
            return UnreachableError(message)
        return MissingError(message) if response.status == MissingError.status else error_of(kind, message)


def error_of(kind: str, message: str) -> Error:
    """The exception for an error that a daemon has reported."""
    return _KINDS.get(kind, Error)(message)


@contextlib.contextmanager
def changing(deed: str) -> Iterator[None]:
    """Around a request that changes something. A daemon that does not answer may yet carry it out."""
    try:
        yield
    except UnreachableError as error:
        raise type(error)(f"{deed} may or may not have taken effect: {error}") from None


def persisting(
    attempt: Callable[[], T], timeout_s: float | None = None, through: type[Error] = UnreachableError
) -> T:
    """Retries a call with exponential back-off, for as long as it raises `through`. It must be idempotent."""
    pause_s, give_up_s = 0.02, None
    while True:
        try:
            return attempt()
        except through:
            give_up_s = give_up_s or time.monotonic() + min(
                RETRY_S, math.inf if timeout_s is None else timeout_s
            )
            if time.monotonic() >= give_up_s:
                raise
        time.sleep(pause_s := min(2 * pause_s, 0.5))


def _is_open(conn: HTTPConnection) -> bool:
    if not conn.sock:
        return False
    poll = select.poll()
    poll.register(conn.sock, select.POLLIN)
    return not poll.poll(0)


def _close_all(idle: list[tuple[HTTPConnection, float]]) -> None:
    while idle:
        idle.pop()[0].close()
