"""The `Transport` protocol, which is what the driver needs from any way to a board."""

import struct
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from dfe.image import Image, Target
from dfe.protocol import packet
from dfe.protocol.identity import IDENTITY_REPLY_BYTES, IDENTITY_REQUEST, BoardIdentity
from dfe.protocol.packet import ROUTE
from dfe.protocol.registers import STATE, SlotRegisterMap

if TYPE_CHECKING:
    from dfe.protocol.datagram import NetworkAddress

Buffer = bytes | memoryview


@dataclass(frozen=True)
class ExchangeResult:
    """What one exchange with a board gave back."""

    data: bytes
    """Whole words from the board, which may end inside a packet."""
    cycles: int
    """How much of the board's time went by, in cycles of its target's full clock rate."""
    backlog_words: int
    """Words sent that have not reached the board yet."""


@dataclass(frozen=True)
class NeighbourLink:
    """The width and latency of the full-duplex link between two neighbouring boards."""

    bits: int = 32
    """Each cycle."""
    latency_cycles: int = 64

    @property
    def word_cycles(self) -> int:
        """The cycles that a word takes."""
        return 32 // self.bits


@dataclass(frozen=True)
class LinkTiming:
    """The timing of the host's link, in the board's cycles. By default, that of a word-wide port."""

    word_cycles: int = 1
    silence_cycles: int = 0
    """How long a busy slot may go unheard."""
    poll_cycles: int = 1 << 18
    """The longest that a busy slot goes without having its counters read."""

    def at(self, speed: float) -> "LinkTiming":
        """In the cycles of a board whose clock has that share of the full rate."""
        return LinkTiming(*(round(cycles * speed) for cycles in astuple(self)))


class PortSession(Protocol):
    """A way to exchange words with a board that is running."""

    def send(self, buffers: Sequence[Buffer], exchange_cycles: int) -> int:
        """Starts an exchange of about that many cycles, and returns how many at most. Does not wait."""

    def receive(self) -> ExchangeResult:
        """Waits for the end of the exchange."""


class Transport(PortSession, Protocol):
    """A way to load one board and exchange words with it.

    Raises `BoardError` when the board fails, and `CrashError` when a kernel takes it down.
    """

    target: Target
    pace: LinkTiming
    is_emulated: bool
    """Whether its time is virtual."""
    load_s: float | None
    """How long it last took to load a real board."""

    @property
    def can_load(self) -> bool:
        """If not, it only uses the image that the board holds, and a `fresh` load raises `BoardError`."""

    def build(self, image: Image) -> object:
        """Makes the image ready, and leaves the board alone. May be called from another thread."""

    def load(self, image: Image, wave: Path | None = None, *, fresh: bool = False) -> str | None:
        """Builds the image if need be, and puts it on the board. Returns its hash, if a daemon made it.

        A real board that holds the image already keeps it, with what is in its RAM, unless it is to be
        `fresh`. An emulated one always starts from power-up.
        """

    def unload(self) -> None:
        """Stops the board, and completes its waveform."""

    def close(self) -> None:
        """For good. May be called from another thread, to end a `load` or `receive`."""


@runtime_checkable
class NetworkedBoard(Protocol):
    """A transport whose board has an address on Ethernet."""

    @property
    def net_address(self) -> "NetworkAddress":
        """The board's MAC address, IP address and port."""


@runtime_checkable
class LeasedTransport(Protocol):
    """A transport to a daemon's board. Boards can be neighbours only within one `lease`."""

    lease: str

    def cabling(self, chain: Sequence[Transport], link: NeighbourLink) -> AbstractContextManager[None]:
        """Has the daemon join a chain that starts with this board."""


def identify(board: str, transport: Transport) -> BoardIdentity | None:
    """Reads the identity block of an idle board. Gives None if it does not answer."""
    words = _ask(transport, IDENTITY_REQUEST, IDENTITY_REPLY_BYTES)
    return BoardIdentity.of(board, words[1:]) if words else None


def used_slots(transport: Transport, slots: int) -> set[int]:
    """The slots that have had a run since the board was loaded. All of them, if it does not say."""
    reads = (packet.read(ROUTE.pack(unit=unit), SlotRegisterMap.STATE, 1) for unit in range(slots))
    words = _ask(transport, b"".join(reads), 8 * slots)
    return {unit for unit in range(slots) if not words or STATE.get(words[2 * unit + 1], "used")}


def _ask(transport: Transport, packets: bytes, reply_bytes: int) -> list[int]:
    """The words of the reply, or none if it has another length."""
    reply, request, cycles = b"", [packets], 0
    while len(reply) < reply_bytes and cycles <= 100 * transport.pace.silence_cycles:
        transport.send(request, 0)
        exchange, request = transport.receive(), []
        reply, cycles = reply + exchange.data, cycles + exchange.cycles
    return [word for (word,) in struct.iter_unpack("<I", reply)] if len(reply) == reply_bytes else []
