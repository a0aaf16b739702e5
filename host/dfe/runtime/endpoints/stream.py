"""The host's ends of a slot's FIFO channels, and the counters that the shell keeps for each."""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from dfe.data import BeatBlock, InputSource
from dfe.data.input_sidebands import InputSidebands
from dfe.data.output_sidebands import SidebandLog
from dfe.data.sideband_layout import SidebandLayout, changes
from dfe.kernel.interface import StreamPorts
from dfe.protocol import bulk
from dfe.protocol.packet import DATA_HEADER, PacketKind
from dfe.protocol.registers import STATUS, StreamRegisterMap
from dfe.protocol.sideband_pairs import SidebandPairs
from dfe.protocol.sidebands import SidebandRole
from dfe.runtime.result import StreamStats

WhenEmpty = Literal["stop", "pace", "go"]
"""What a kernel does while an input has no beat. With `pace` it goes on only as far as its reader demands."""

HOST_WINDOW_WORDS = 1 << 16
"""Credit that the host gives each output."""


def extended(total: int, register: int) -> int:
    """Brings a total up to date with its 32-bit counter, which has wrapped at most once since."""
    return total + (register - total & 0xFFFF_FFFF)


class StreamChannel:
    """The host's end of one stream, with its counters as they were last polled."""

    def __init__(self, stream: StreamPorts, route: int) -> None:
        self.stream = stream
        self.route = route
        self.stats = StreamStats(0, 0, 0)
        self.violation_cycle = 0
        self.latest_cycle = 0
        self._status = 0

    def update(self, registers: Sequence[int]) -> None:
        self._status = registers[StreamRegisterMap.STATUS]
        self.violation_cycle = registers[StreamRegisterMap.VIOLATION]
        self.latest_cycle = registers[StreamRegisterMap.LATEST]
        self.stats = StreamStats(
            beats=extended(self.stats.beats, registers[StreamRegisterMap.BEATS]),
            starved=extended(self.stats.starved, registers[StreamRegisterMap.STARVED]),
            blocked=extended(self.stats.blocked, registers[StreamRegisterMap.BLOCKED]),
        )

    def flag(self, name: str) -> bool:
        """A bit of the status register, as last read."""
        return bool(STATUS.get(self._status, name))


class InputChannel(StreamChannel):
    """Sends queued data to an input stream, as far as its credit goes."""

    def __init__(self, stream: StreamPorts, route: int, window_words: int, packet_words: int) -> None:
        super().__init__(stream, route)
        self.credit_words = window_words
        self.when_empty: WhenEmpty = "stop"
        """As its slot was last told."""
        self.beats = 0
        """All that have been queued, sent or not."""
        self.unsent_bytes = 0
        self._packet_words = packet_words
        self._queue: deque[Iterator[bulk.PacketBatch]] = deque()
        self._packets: bulk.PacketBatch | None = None
        self._next = 0
        self._sent_words = 0
        self._spent_words = 0
        self._has_sidebands = self._is_mid_frame = False

    def queue(self, source: InputSource, *, ends_frames: bool = True) -> None:
        self.beats += source.beats
        self.unsent_bytes += source.beats * self.stream.beat_bytes
        self._has_sidebands |= bool(source.values.sidebands)
        if self._has_sidebands:
            self._queue.append(self._with_sidebands(source, ends_frames, self._is_mid_frame))
        else:
            self._queue.append(self._packetised(piece, ends_frames) for piece in source.pieces())
        self._is_mid_frame = not ends_frames if source.beats else self._is_mid_frame

    def sideband_packet(self, sidebands: InputSidebands) -> bytes:
        """Sets those of its sidebands that have just one value, for data that comes from elsewhere."""
        constants = {role: own for role, own in sidebands.values.items() if len(own.rows) == 1}
        if not constants:
            return b""
        layout = SidebandLayout(self.stream)
        _, (words,) = InputSidebands(constants).packets(layout, 0, 1)
        header = DATA_HEADER.pack(kind=PacketKind.SIDEBAND, route=self.route, length=len(words) - 1)
        return np.insert(words, 0, header).tobytes()

    @property
    def is_drained(self) -> bool:
        return self._current() is None

    @property
    def can_send(self) -> bool:
        packets = self._current()
        return packets is not None and packets.costs[self._next] <= self._spent_words + self.credit_words

    def emit(self, budget_words: int) -> memoryview | None:
        """Whole packets: those that credit allows, up to the first that reaches the budget."""
        packets = self._current()
        if packets is None:
            return None
        affordable = int(packets.costs.searchsorted(self._spent_words + self.credit_words, "right"))
        stop = min(affordable, int(packets.ends.searchsorted(self._sent_words + budget_words)) + 1)
        if stop <= self._next:
            return None
        start, self._next = self._sent_words, stop
        self._sent_words, spent = packets.ends.item(stop - 1), packets.costs.item(stop - 1)
        self.credit_words -= spent - self._spent_words
        self._spent_words = spent
        if stop == len(packets.ends):
            self._packets = None
        return packets.words[start : self._sent_words].data.cast("B")

    def report(self) -> str:
        is_blocked = self.flag("valid") and not self.flag("ready")
        state = "; the kernel is not ready for the next" if is_blocked else ""
        return f"input {self.stream.name}: {self.stats.beats:,} of {self.beats:,} beats taken{state}"

    def _current(self) -> bulk.PacketBatch | None:
        while self._packets is None and self._queue:
            self._packets = next(self._queue[0], None)
            self._next = self._sent_words = self._spent_words = 0
            if self._packets is None:
                self._queue.popleft()
        return self._packets

    def _with_sidebands(
        self, source: InputSource, ends_frames: bool, is_mid_frame: bool
    ) -> Iterator[bulk.PacketBatch]:
        layout, beat_bytes, start = SidebandLayout(self.stream), self.stream.beat_bytes, 0
        for piece in source.pieces():
            beats = len(piece.rows) * -(-piece.rows.shape[1] // beat_bytes)
            self.unsent_bytes -= beats * beat_bytes
            yield bulk.packetise_with_sidebands(
                piece.rows,
                self.route,
                *source.values.sidebands.packets(layout, start, beats, continues_image=is_mid_frame),
                beat_bytes=beat_bytes,
                packet_words=self._packet_words,
                last=piece.last and ends_frames,
            )
            start += beats

    def _packetised(self, piece: BeatBlock, ends_frames: bool) -> bulk.PacketBatch:
        rows, size = piece.rows.shape
        self.unsent_bytes -= rows * (size + -size % self.stream.beat_bytes)
        return bulk.packetise(
            piece.rows,
            self.route,
            beat_bytes=self.stream.beat_bytes,
            packet_words=self._packet_words,
            last=piece.last and ends_frames,
        )


class OutputChannel(StreamChannel):
    """Takes an output stream's packets, and keeps count of the credit that is owed for them."""

    def __init__(self, stream: StreamPorts, route: int) -> None:
        super().__init__(stream, route)
        self.owed_words = HOST_WINDOW_WORDS
        self.words = 0
        """All that have arrived."""
        self.beats = self.frames = 0
        """All that have arrived. A beat with no bytes is not counted."""
        self._last_beats = 0
        """Those of `beats` that ended a frame."""
        self.is_mid_frame = False
        self.reader = "the host"
        self.sidebands = SidebandLog(stream) if stream.sidebands else None

    @property
    def keeps_only_last_beats(self) -> bool:
        """Whether its frames had several beats, and bytes only in the last of each."""
        return bool(self.stream.keep) and 0 < self._last_beats == self.frames == self.beats < self.stats.beats

    def was_set(self, role: str) -> bool:
        """Whether its slot has seen that sideband other than 0."""
        return bool(STATUS.get(self._status, "sidebands") >> SidebandRole[role.upper()] & 1)

    def unpack(self, header: int, pad: int, rows: NDArray[np.uint32]) -> BeatBlock:
        """The data of packets that have the same header and pad."""
        self.owed_words += rows.size
        self.words += rows.size
        size = 4 * rows.shape[1] - pad
        return self.count(BeatBlock(rows.view(np.uint8)[:, :size], bool(DATA_HEADER.get(header, "last"))))

    def count(self, piece: BeatBlock) -> BeatBlock:
        """Notes beats that have the latest sidebands, and returns them."""
        if self.sidebands:
            self.sidebands.add(*piece.rows.shape)
        return self._counted(piece.rows, piece.last)

    def unpack_pairs(self, pairs: SidebandPairs) -> Iterator[BeatBlock]:
        """Their data, cut only where a frame ends or a beat lacks bytes."""
        assert self.sidebands
        self.owed_words += pairs.credit_words
        self.words += pairs.credit_words
        self.sidebands.add_each(pairs.sidebands, pairs.sizes)
        closes = pairs.lasts | (pairs.sizes % self.stream.beat_bytes != 0) | (pairs.sizes == 0)
        closes[-1] = True
        ends, lasts = pairs.sizes.cumsum()[closes], pairs.lasts[closes]
        sizes = np.diff(ends, prepend=0)
        firsts = np.flatnonzero(changes(np.column_stack([sizes, lasts]))).tolist()
        for first, stop in zip(firsts, [*firsts[1:], len(ends)], strict=True):
            data = pairs.data[ends[first] - sizes[first] : ends[stop - 1]]
            yield self._counted(data.reshape(stop - first, sizes[first]), bool(lasts[first]))

    def _counted(self, rows: NDArray[np.uint8], is_last: bool) -> BeatBlock:
        size = rows.shape[1]
        self.beats += len(rows) * -(-size // self.stream.beat_bytes)
        self.frames += len(rows) * is_last
        self._last_beats += len(rows) * (is_last and size > 0)
        self.is_mid_frame = self.stream.has_frames and not is_last and (self.is_mid_frame or size > 0)
        return BeatBlock(rows, is_last)

    def report(self) -> str:
        waiting = "" if self.flag("ready") else f"; the next waits for {self.reader}"
        state = waiting if self.flag("valid") or self.flag("waits") else "; the kernel offers no more"
        return f"output {self.stream.name}: {self.stats.beats:,} beats given{state}"
