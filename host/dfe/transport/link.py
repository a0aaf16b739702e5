"""The host's end of the reliable link. No I/O: bytes and the time come in, and bytes go out."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

from dfe.protocol.frame import FRAME_HEADER, FRAME_WORDS, SEQUENCE_BITS, FrameSignal

LONGEST_PROBE_S = 0.8
FURTHEST_AHEAD_S = 0.004

_MASK = (1 << SEQUENCE_BITS) - 1
_WINDOW_WORDS = 1 << SEQUENCE_BITS - 1
_ACK, _ATTEMPT, _WANTED_ATTEMPT, _SIGNAL = map(
    FRAME_HEADER.shift, ("ack", "attempt", "wanted_attempt", "signal")
)
_PROBE = int(FrameSignal.PROBE)


@dataclass(frozen=True)
class LinkMedium:
    """The rates, frame sizes and timers of the wire under a reliable link."""

    byte_s: float
    gap_bytes: int
    """What the wire adds to each frame."""
    longest_words: int
    shortest_words: int
    """Frames shrink to this while they are being lost."""
    probe_s: float
    """The first wait for an answer. It doubles for as long as none comes."""
    ahead_s: float
    """How far ahead of the wire frames are made, or two of the host's polls if those are longer. Any further,
    and the answers in them would be stale."""
    slice_s: float
    """How long an exchange lasts."""

    @classmethod
    def uart(cls, baud: int) -> "LinkMedium":
        """The medium of a UART at that rate."""
        return cls(10 / baud, 0, FRAME_WORDS, 8, probe_s=0.05, ahead_s=FURTHEST_AHEAD_S, slice_s=0.001)


class LinkFraming(Protocol):
    """A way to put frames on a wire. They come out whole, at most once, and never after a later one."""

    damaged: int

    def encode(self, header: int, payload: bytes | bytearray = b"") -> bytes:
        """A frame as it goes on the wire."""

    def frames(self, data: bytes) -> Iterable[tuple[int, bytes]]:
        """The header and payload of each good frame that this data completes."""


class HostLink:
    """The host's end of the go-back-N protocol."""

    def __init__(self, medium: LinkMedium, framing: LinkFraming, nonce: int | None, now_s: float) -> None:
        """The `nonce` tells the answer to its HELLO from what a board had to say to another host.

        Without one there is no handshake: both ends are known to be fresh.
        """
        self.is_up = nonce is None
        self.progress_s = now_s
        """When the board last took something, or had nothing left to take."""
        self.retransmissions = 0
        """How often either end has had to go back."""
        self.framing = framing
        self._medium = medium
        self._nonce = (nonce or 0) & _MASK
        self._kept = bytearray()
        self._acked = self._sent_words = self._ack = 0
        self._attempt = self._wanted_attempt = 0
        self._frame_words = medium.longest_words
        self._must_answer = False
        self._wire_free_s = self._probe_at_s = self._turn_at_s = now_s
        self._probe_s = medium.probe_s

    @property
    def unsent_words(self) -> int:
        """The words that are queued, and have not been sent in this attempt."""
        return len(self._kept) // 4 - self._sent_words

    def queue(self, words: bytes | memoryview) -> None:
        """Adds words to those that are to be sent."""
        self._kept += words

    def transmit(self, now_s: float) -> list[bytes]:
        """What to write to the wire now."""
        if self.is_up and not self._sent_words and not self.unsent_words:
            self.progress_s = now_s
        medium = self._medium
        until_s = now_s + min(max(medium.ahead_s, 2 * (now_s - self._turn_at_s)), FURTHEST_AHEAD_S)
        self._wire_free_s, self._turn_at_s = max(self._wire_free_s, now_s), now_s
        if self._wire_free_s >= until_s:
            return []
        frames = (self.is_up and self._data_frames(until_s)) or self._empty_frames(now_s)
        self._must_answer = False
        return frames

    def receive(self, pieces: Iterable[bytes], now_s: float) -> bytes:
        """Returns the words that have now arrived in order."""
        payloads, latest = [], None
        for data in pieces:
            for header, payload in self.framing.frames(data):
                signal, first = header >> _SIGNAL, header & _MASK
                if not self.is_up or signal > _PROBE:
                    if signal == FrameSignal.WELCOME and first == self._nonce and not self.is_up:
                        self.is_up, self.progress_s, self._probe_s = True, now_s, self._medium.probe_s
                    continue
                latest = header
                # An old attempt is answered too, since the frame that asked for another may be lost.
                if payload or signal == _PROBE:
                    self._must_answer = True
                if header >> _ATTEMPT & 1 != self._wanted_attempt:
                    continue
                if first == self._ack:
                    payloads.append(payload)
                    self._ack = first + len(payload) // 4 & _MASK
                else:
                    self._wanted_attempt ^= 1
                    self._must_answer = True
                    self.retransmissions += 1
        if latest is not None:
            self._take_answer(latest >> _ACK & _MASK, latest >> _WANTED_ATTEMPT & 1, now_s)
        return b"".join(payloads)

    def _take_answer(self, ack: int, wanted_attempt: int, now_s: float) -> None:
        medium = self._medium
        if 0 < (taken := ack - self._acked & _MASK) <= self._sent_words:
            del self._kept[: 4 * taken]
            self._acked, self._sent_words = ack, self._sent_words - taken
            self._frame_words = min(self._frame_words + 1, medium.longest_words)
            self.progress_s, self._probe_s = now_s, medium.probe_s
            self._probe_at_s = max(self._probe_at_s, now_s + medium.probe_s)
        if wanted_attempt != self._attempt:
            self._attempt, self._sent_words = wanted_attempt, 0
            self._frame_words = max(self._frame_words * 3 // 4, medium.shortest_words)
            self.retransmissions += 1

    def _data_frames(self, until_s: float) -> list[bytes]:
        medium, encode, kept, answer = self._medium, self.framing.encode, self._kept, self._answer
        at, end, step = 4 * self._sent_words, min(len(kept), 4 * _WINDOW_WORDS), 4 * self._frame_words
        frames, room_bytes = [], (until_s - self._wire_free_s) / medium.byte_s
        while at < end and room_bytes > 0:
            stop = at + step if at + step < end else end
            frames.append(frame := encode(answer | self._acked + at // 4 & _MASK, kept[at:stop]))
            at, room_bytes = stop, room_bytes - len(frame) - medium.gap_bytes
        if frames:
            self._sent_words, self._wire_free_s = at // 4, until_s - room_bytes * medium.byte_s
            self._probe_at_s = self._wire_free_s + self._probe_s
        return frames

    def _empty_frames(self, now_s: float) -> list[bytes]:
        probes = now_s >= self._probe_at_s and (self._sent_words > 0 or not self.is_up)
        if not (probes or self._must_answer):
            return []
        if probes:
            self._probe_at_s = self._wire_free_s + self._probe_s
            self._probe_s = min(2 * self._probe_s, LONGEST_PROBE_S)
        header = self._answer | self._acked + self._sent_words & _MASK | probes * _PROBE << _SIGNAL
        if not self.is_up:
            header = FRAME_HEADER.pack(signal=FrameSignal.HELLO, first=self._nonce)
        frame = self.framing.encode(header)
        self._wire_free_s += (len(frame) + self._medium.gap_bytes) * self._medium.byte_s
        return [frame]

    @property
    def _answer(self) -> int:
        return self._ack << _ACK | self._attempt << _ATTEMPT | self._wanted_attempt << _WANTED_ATTEMPT
