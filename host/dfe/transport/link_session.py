"""Exchanges over the reliable link, on any wire."""

from collections.abc import Callable, Sequence
from typing import Protocol

from dfe.errors import BoardError
from dfe.image.target import TargetHardware
from dfe.protocol.frame import ByteFraming
from dfe.protocol.identity import IDENTITY_REQUEST
from dfe.transport.interface import Buffer, ExchangeResult, LinkTiming
from dfe.transport.link import HostLink, LinkFraming, LinkMedium

STALL_TIMEOUT_S = 5.0


class LinkWire(Protocol):
    """A wire that carries a link's frames in slices of time: a serial port, a socket, or a model of one."""

    name: str

    @property
    def medium(self) -> LinkMedium:
        """Its rates and timers."""

    @property
    def now_s(self) -> float:
        """Its time, which may be virtual."""

    def write(self, frames: Sequence[bytes]) -> None:
        """Starts a slice of time."""

    def read(self) -> list[bytes]:
        """Waits for the end of the slice."""


def link_timing(hardware: TargetHardware) -> LinkTiming:
    """The timing of a target's UART link."""
    word_cycles = 40 * hardware.cycles_of(hardware.uart.baud)
    # Enough for credit to come back: a round trip, and a frame or two each way.
    silence_cycles = round(2 * hardware.uart.bridge.delay_s * hardware.clock_hz) + 400 * word_cycles
    return LinkTiming(word_cycles, silence_cycles, poll_cycles=20 * silence_cycles)


class LinkSession:
    """One session of the reliable link, from its handshake on. The board forgets all that came before."""

    def __init__(
        self,
        wire: LinkWire,
        clock_hz: int,
        nonce: int | None = None,
        framing: LinkFraming | None = None,
        cure: Callable[[], str] = lambda: "check it and its cable",
    ) -> None:
        self.link = HostLink(wire.medium, framing or ByteFraming(), nonce, wire.now_s)
        self.received_bytes = 0
        self._wire = wire
        self._clock_hz = clock_hz
        self._cure = cure
        self._began_s = self._ended_s = wire.now_s

    def handshake(self, timeout_s: float) -> bool:
        """Sends HELLO until the board answers. Returns whether it did."""
        end_s = self._wire.now_s + timeout_s
        while not self.link.is_up and self._wire.now_s < end_s:
            self.send([])
            self.receive()
        return self.link.is_up

    def survives(self, wire: LinkWire, exchange_cycles: int) -> bool:
        """Whether the board still answers in this session, now on another wire."""
        self._wire, cycles = wire, 0
        request: list[Buffer] = [IDENTITY_REQUEST]
        while self.link.is_up and cycles < exchange_cycles:
            self.send(request)
            exchange, request = self.receive(), []
            if exchange.data:
                return True
            cycles += exchange.cycles
        return False

    def send(self, buffers: Sequence[Buffer], exchange_cycles: int = 0) -> int:
        """Starts an exchange, which lasts one slice of the wire's time whatever is asked."""
        self._began_s = self._wire.now_s
        # Time in which nobody tended the link is not the board's fault.
        self.link.progress_s += max(0.0, self._began_s - self._ended_s)
        for buffer in buffers:
            self.link.queue(buffer)
        self._wire.write(self.link.transmit(self._began_s))
        return round(self._wire.medium.slice_s * self._clock_hz)

    def receive(self) -> ExchangeResult:
        data = self._wire.read()
        self.received_bytes += sum(map(len, data))
        self._ended_s = now_s = self._wire.now_s
        words = self.link.receive(data, now_s)
        if self.link.is_up and now_s - self.link.progress_s > STALL_TIMEOUT_S:
            raise BoardError(
                f"{self._wire.name} has accepted no data for {STALL_TIMEOUT_S:g} s, "
                f"and {self.link.framing.damaged:,} of its "
                f"frames were damaged. It may have lost power or been reloaded: {self._cure()}"
            )
        return ExchangeResult(words, round((now_s - self._began_s) * self._clock_hz), self.link.unsent_words)
