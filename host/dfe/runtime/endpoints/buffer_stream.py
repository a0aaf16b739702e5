"""The host's ends of streams that the memory unit joins to buffers. None of their data passes here."""

from collections.abc import Mapping, Sequence

from dfe.data import InputSource
from dfe.kernel.interface import StreamPorts
from dfe.protocol import packet
from dfe.protocol.memory import DESCRIPTOR_WORDS, TRANSFER, DescriptorRegisterMap, descriptor_address
from dfe.runtime.endpoints.stream import InputChannel, OutputChannel
from dfe.runtime.memory.board_memory import MemoryRegion
from dfe.runtime.slot_registers import SlotLocation


class BufferInputChannel(InputChannel):
    """An input that reads a buffer."""

    def __init__(self, source: InputSource, place: SlotLocation, channel: int, region: MemoryRegion) -> None:
        super().__init__(source.stream, place.route(channel), place.window_words, place.packet_words)
        self.peer = place.memory_route(channel)
        assert source.values.buffer
        frame_bytes = source.values.buffer.shape[-1] * source.values.buffer.dtype.itemsize
        values = [self.route, region.address, frame_bytes, source.frames]
        self.descriptor = place.writes({descriptor_address(channel): values})[0]
        self.first_credit = packet.credit(self.peer, place.window_words)

    def queue(self, source: InputSource, *, ends_frames: bool = True) -> None:
        self.beats += source.beats

    @property
    def is_drained(self) -> bool:
        return self.stats.beats >= self.beats


class BufferOutputChannel(OutputChannel):
    """An output that writes a buffer."""

    def __init__(
        self,
        stream: StreamPorts,
        place: SlotLocation,
        output: int,
        channel: int,
        region: MemoryRegion,
        size: int,
    ) -> None:
        super().__init__(stream, place.route(output))
        self.peer, self.owed_words, self.reader = place.memory_route(output), 0, "its buffer"
        self.sidebands = None
        self._address, self._size, self._transfer = descriptor_address(channel), size, 0
        self.descriptor = place.writes({self._address: [self.peer, region.address, size]})[0]
        self.polled_words = {self._address: DESCRIPTOR_WORDS}
        self.written_bytes = 0

    def update_descriptor(self, replies: Mapping[int, Sequence[int]]) -> None:
        """Takes the replies to a poll, after the stream's own registers."""
        words = replies[self._address]
        self._transfer, self.frames = words[DescriptorRegisterMap.ROUTE], words[DescriptorRegisterMap.FRAMES]
        self.written_bytes = self._size - words[DescriptorRegisterMap.BYTES]
        self.words, self.beats = self.written_bytes // 4, self.stats.beats
        self.is_mid_frame = self.stream.has_frames and bool(self.beats) and not self.flag("last")

    @property
    def has_overflowed(self) -> bool:
        return bool(TRANSFER.get(self._transfer, "overflow"))

    def flag(self, name: str) -> bool:
        return super().flag(name) or (name == "busy" and bool(TRANSFER.get(self._transfer, "busy")))
