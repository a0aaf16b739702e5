"""A lease's boards, worked from afar. Each call is that of a `Transport`."""

import contextlib
import threading
from collections.abc import Iterator, Sequence

from dfe.errors import BoardError, InputError
from dfe.image import Image
from dfe.service.server.shared_worker import SharedBoardWorker
from dfe.service.wire.errors import MissingError
from dfe.transport import ExchangeResult, NeighbourLink, NetworkedBoard
from dfe.transport.cables import cabled
from dfe.transport.relay.relayed import LoadReply, RelayedBoardInfo
from dfe_emu.unwanted import stopped_by

MAX_BACKLOG_WORDS = 1 << 22


class RelayedBoard:
    """The daemon's end of one leased board."""

    def __init__(self, worker: SharedBoardWorker) -> None:
        self.worker, self.transport = worker, worker.transport
        self.image: Image | None = None
        self.loads = 0
        self._backlog_words = 0
        self._cables = contextlib.ExitStack()
        self._lock = threading.Lock()
        self._is_closed = False
        self._closing = threading.Event()
        """Stops its builds."""

    def describe(self) -> RelayedBoardInfo:
        transport = self.transport
        return RelayedBoardInfo(
            transport.target, transport.pace, transport.is_emulated, self._address_bits(), transport.can_load
        )

    def build(self, image: Image) -> None:
        with self._until_closed():
            self.worker.build_for_lease(image)

    def load(self, image: Image, *, fresh: bool) -> LoadReply:
        with self._held(), self._until_closed():
            self._stop()
            self.loads += 1
            self.worker.load_for_lease(image, fresh=fresh)
            self.image = image
            return LoadReply(image.hash, self.transport.load_s, self._address_bits())

    def exchange(self, words: bytes, exchange_cycles: int) -> ExchangeResult:
        if len(words) % 4 or self._backlog_words > MAX_BACKLOG_WORDS:
            raise InputError(f"send whole words of 4 bytes, with at most {MAX_BACKLOG_WORDS:,} waiting")
        with self._held():
            if not self.image:
                raise BoardError("the board has not been loaded under this lease")
            try:
                self.transport.send([words], exchange_cycles)
                exchange = self.transport.receive()
            except BaseException:
                self._stop()
                raise
            self._backlog_words = exchange.backlog_words
            return exchange

    def cable(self, chain: Sequence["RelayedBoard"], link: NeighbourLink) -> None:
        """This board holds the cables of its chain."""
        self.uncable()
        with contextlib.ExitStack() as held:
            for board in sorted(chain, key=id):
                held.enter_context(board._held())
            self._cables.enter_context(cabled([board.transport for board in chain], link))

    def uncable(self) -> None:
        with self._lock:
            self._cables.close()

    def unload(self) -> None:
        with self._unblocked():
            if not self._is_closed:
                self._stop()

    def close(self) -> None:
        """No call reaches the transport after this."""
        self._closing.set()
        with self._unblocked():
            self._is_closed = True
            self._stop()
            self._cables.close()

    def _stop(self) -> None:
        self.image, self._backlog_words = None, 0
        self.transport.unload()

    @contextlib.contextmanager
    def _unblocked(self) -> Iterator[None]:
        """An emulated board's exchange can wait for ever for a neighbour, unless its process is ended."""
        while not self._lock.acquire(timeout=0.05):
            if self.transport.is_emulated and self.image:
                self.transport.unload()
        try:
            yield
        finally:
            self._lock.release()

    @contextlib.contextmanager
    def _held(self) -> Iterator[None]:
        with self._lock:
            if self._is_closed:
                raise MissingError("the lease has ended")
            yield

    @contextlib.contextmanager
    def _until_closed(self) -> Iterator[None]:
        try:
            with stopped_by(self._closing):
                yield
        except BoardError:
            if self._closing.is_set():
                raise MissingError("the lease has ended") from None
            raise

    def _address_bits(self) -> int | None:
        return self.transport.net_address.bits if isinstance(self.transport, NetworkedBoard) else None
