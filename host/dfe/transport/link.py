"""The host's end of the reliable link. No I/O: bytes and the time come in, and bytes go out."""

from dfe.protocol.frame import FRAME_HEADER, FRAME_WORDS, SEQUENCE_BITS, Deframer, Signal, encode

PROBE_S = 0.05
"""The first wait for an answer. It doubles for as long as none comes."""
LONGEST_PROBE_S = 0.8
AHEAD_S = 0.004
"""How far ahead of the wire frames are made. Any further, and the answers in them would be stale."""

_MASK = (1 << SEQUENCE_BITS) - 1
_WINDOW_WORDS = 1 << SEQUENCE_BITS - 1
_SHORTEST_FRAME_WORDS = 8


class HostLink:
    def __init__(self, baud: int, nonce: int, now_s: float) -> None:
        """The `nonce` tells the answer to this greeting from what a board had to say to another host."""
        self.is_up = False
        self.progress_s = now_s
        """When the board last took something, or had nothing left to take."""
        self.laps = 0
        """How often either end has had to go back."""
        self.deframer = Deframer()
        self._byte_s = 10 / baud
        self._nonce = nonce & _MASK
        self._kept = bytearray()
        self._acked = self._sent_words = self._ack = 0
        self._lap = self._wanted_lap = 0
        self._frame_words = FRAME_WORDS
        self._must_answer = False
        self._wire_free_s = self._probe_at_s = now_s
        self._probe_s = PROBE_S

    @property
    def unsent_words(self) -> int:
        return len(self._kept) // 4 - self._sent_words

    def queue(self, words: bytes | memoryview) -> None:
        self._kept += words

    def transmit(self, now_s: float) -> bytes:
        """What to write to the wire now."""
        if self.is_up and not self._sent_words and not self.unsent_words:
            self.progress_s = now_s
        frames: list[bytes] = []
        self._wire_free_s = max(self._wire_free_s, now_s)
        while self._wire_free_s < now_s + AHEAD_S and (frame := self._next_frame(now_s)):
            frames.append(frame)
            self._wire_free_s += len(frame) * self._byte_s
        return b"".join(frames)

    def receive(self, data: bytes, now_s: float) -> bytes:
        """Returns the words that have now arrived in order."""
        words = bytearray()
        for header, payload in self.deframer.frames(data):
            signal, first = FRAME_HEADER.get(header, "signal"), FRAME_HEADER.get(header, "first")
            if signal == Signal.WELCOME and first == self._nonce and not self.is_up:
                self.is_up, self.progress_s, self._probe_s = True, now_s, PROBE_S
            if not self.is_up or signal not in (Signal.DATA, Signal.PROBE):
                continue
            self._take_answer(FRAME_HEADER.get(header, "ack"), FRAME_HEADER.get(header, "wanted_lap"), now_s)
            self._must_answer |= signal == Signal.PROBE
            if FRAME_HEADER.get(header, "lap") != self._wanted_lap:
                continue
            if first == self._ack:
                words += payload
                self._ack = self._ack + len(payload) // 4 & _MASK
                self._must_answer |= bool(payload)
            else:
                self._wanted_lap ^= 1
                self._must_answer = True
                self.laps += 1
        return bytes(words)

    def _take_answer(self, ack: int, wanted_lap: int, now_s: float) -> None:
        if 0 < (taken := ack - self._acked & _MASK) <= self._sent_words:
            del self._kept[: 4 * taken]
            self._acked, self._sent_words = ack, self._sent_words - taken
            self._frame_words = min(self._frame_words + 1, FRAME_WORDS)
            self.progress_s, self._probe_s = now_s, PROBE_S
            self._probe_at_s = max(self._probe_at_s, now_s + PROBE_S)
        if wanted_lap != self._lap:
            self._lap, self._sent_words = wanted_lap, 0
            self._frame_words = max(self._frame_words * 3 // 4, _SHORTEST_FRAME_WORDS)
            self.laps += 1

    def _next_frame(self, now_s: float) -> bytes | None:
        count = min(self.unsent_words, self._frame_words, _WINDOW_WORDS - self._sent_words) * self.is_up
        probes = now_s >= self._probe_at_s and not count and (self._sent_words > 0 or not self.is_up)
        if not (count or probes or self._must_answer):
            return None
        if count or probes:
            self._probe_at_s = self._wire_free_s + 4 * count * self._byte_s + self._probe_s
            self._probe_s = min(2 * self._probe_s, LONGEST_PROBE_S) if probes else self._probe_s
        if not self.is_up:
            return encode(FRAME_HEADER.pack(signal=Signal.HELLO, first=self._nonce))
        header = FRAME_HEADER.pack(
            signal=Signal.PROBE if probes else Signal.DATA,
            first=self._acked + self._sent_words & _MASK,
            ack=self._ack,
            lap=self._lap,
            wanted_lap=self._wanted_lap,
        )
        start, self._must_answer = 4 * self._sent_words, False
        self._sent_words += count
        return encode(header, bytes(self._kept[start : start + 4 * count]))
