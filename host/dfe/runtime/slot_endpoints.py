"""The endpoints of one use of a slot, and the data, credit and settings that pass through them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from dfe.data import BeatBlock
from dfe.data.buffer_contents import BufferContents
from dfe.errors import BoardError, InputError, RunError
from dfe.protocol import packet
from dfe.protocol.bulk import by_pad
from dfe.protocol.packet import DATA_HEADER, REGISTER_HEADER, ROUTE, PacketKind
from dfe.protocol.register_bus import BUS_STREAM
from dfe.protocol.sideband_pairs import SidebandPairs
from dfe.runtime.endpoints.buffer_stream import BufferInputChannel, BufferOutputChannel
from dfe.runtime.endpoints.register_bus import BusChannel
from dfe.runtime.endpoints.scalars import ScalarRegisters
from dfe.runtime.endpoints.stream import InputChannel, OutputChannel, WhenEmpty
from dfe.runtime.memory.board_memory import MemoryRegion
from dfe.runtime.memory.port_buffers import PortBuffers
from dfe.runtime.memory.session_buffers import SessionBuffers, overflow_problem
from dfe.runtime.memory.stream_buffers import is_written_on_board
from dfe.runtime.request import RunRequest
from dfe.runtime.slot_registers import SlotLocation
from dfe.transport import Buffer


class SlotEndpoints(ABC):
    """An endpoint for each group of a kernel's ports. It hands each its packets."""

    def __init__(self, request: RunRequest, place: SlotLocation) -> None:
        if any(request.stall) and not place.has_stalls:
            raise InputError(f"board {place.board} cannot make random stalls. Leave out stall")
        interface = request.kernel.interface
        self.request = request
        self.place = place
        self.in_channels = [
            InputChannel(stream, place.route(index), place.window_words, place.packet_words)
            for index, stream in enumerate(interface.inputs)
        ]
        self.out_channels = [
            OutputChannel(stream, place.route(index)) for index, stream in enumerate(interface.outputs)
        ]
        self.scalars = ScalarRegisters(interface)
        bus = interface.bus
        self.bus = BusChannel(bus, place.route(BUS_STREAM), place.packet_words) if bus else None
        self._writes: list[Buffer] = []
        """Writes to the slot's registers that are still to be sent."""
        self.peers: dict[int, int] = {}
        """The route to the far end of each channel that does not end at the host."""
        self.is_over = False
        self.buffers: SessionBuffers | None = None
        if request.used_buffers or interface.memory:
            assert place.memory
            try:
                self.buffers = SessionBuffers(request, place.memory, self)
            except BaseException:
                self.is_over = True
                raise
            self._join_buffers(self.buffers.regions)
        self.windows = self.buffers.windows if self.buffers else None
        self.channels: list[InputChannel | OutputChannel] = [*self.in_channels, *self.out_channels]
        self.buffer_inputs = [one for one in self.in_channels if isinstance(one, BufferInputChannel)]
        self.buffer_outputs = [one for one in self.out_channels if isinstance(one, BufferOutputChannel)]

    def _join_buffers(self, regions: Mapping[BufferContents, MemoryRegion]) -> None:
        request, place = self.request, self.place
        for number, source in enumerate(request.sources):
            if contents := source.values.buffer:
                self.in_channels[number] = reader = BufferInputChannel(
                    source, place, number, regions[contents]
                )
                self.peers[number] = reader.peer
        for number, stream in enumerate(request.kernel.interface.outputs):
            contents, channel = request.output_buffers.get(stream.name), len(self.in_channels) + number
            if contents and is_written_on_board(request.format(stream), contents):
                writer = BufferOutputChannel(
                    stream, place, number, channel, regions[contents], contents.nbytes
                )
                self.out_channels[number], self.peers[channel] = writer, writer.peer

    def drop_buffers(self) -> None:
        """For one that is over. Its error and its driver may refer to it for long."""
        self.request = replace(self.request, sources=(), buffers=PortBuffers())
        self.buffers = self.windows = None

    def _memory_setup(self) -> list[Buffer]:
        return [
            *(channel.descriptor for channel in self.buffer_outputs),
            *(channel.descriptor + channel.first_credit for channel in self.buffer_inputs),
            *(self.windows.packets(self.place) if self.windows else ()),
        ]

    @abstractmethod
    def _deliver(self, output: int, piece: BeatBlock) -> None: ...

    @abstractmethod
    def mark_activity(self) -> None:
        """Notes that data or credit has moved, one way or the other."""

    def _has_room(self, output: int) -> bool:
        return True

    def _when_empty(self, channel: InputChannel) -> WhenEmpty:
        """The kernel is stopped for an input until all of that has been sent."""
        return "go" if channel.is_drained else "stop"

    def settings(self) -> list[Buffer]:
        """Writes that bring the slot up to date. They also go behind the data, which may have run out."""
        buffers: list[Buffer] = []
        for index, channel in enumerate(self.in_channels):
            if (action := self._when_empty(channel)) != channel.when_empty:
                channel.when_empty = action
                leads = channel.stream.name in self.request.whole
                buffers.append(self.place.when_empty(index, action, self.peers.get(index), leads=leads))
        buffers += self._writes
        buffers += self.bus.emit() if self.bus else []
        self._writes = []
        if buffers:
            self.mark_activity()
        return buffers

    def expects(self, header: int, rows: NDArray[np.uint32] | SidebandPairs) -> bool:
        """Whether its slot could have sent packets with that header and those words after it."""
        rows = rows.sidebands if isinstance(rows, SidebandPairs) else rows
        words = rows.shape[1]
        kind = REGISTER_HEADER.get(header, "kind")
        stream = ROUTE.get(DATA_HEADER.get(header, "route"), "stream")
        if self.bus and stream == BUS_STREAM:
            return self.bus.expects(rows) if kind == PacketKind.DATA else kind == PacketKind.CREDIT
        if kind == PacketKind.SIDEBAND:
            log = self.out_channels[stream].sidebands if stream < len(self.out_channels) else None
            return bool(log and log.expects(rows))
        if kind == PacketKind.DATA:
            return stream < len(self.out_channels) and all(
                pad <= 4 * words for pad, _ in by_pad(header, rows)
            )
        return kind == PacketKind.CREDIT and stream < len(self.in_channels)

    def accept(self, header: int, rows: NDArray[np.uint32] | SidebandPairs) -> None:
        """Takes packets that it `expects`, which all have the same header."""
        kind = REGISTER_HEADER.get(header, "kind")
        stream = ROUTE.get(DATA_HEADER.get(header, "route"), "stream")
        self.mark_activity()
        if isinstance(rows, SidebandPairs):
            for piece in self.out_channels[stream].unpack_pairs(rows):
                self._deliver(stream, piece)
        elif self.bus and stream == BUS_STREAM:
            self.bus.accept(header, rows)
        elif kind == PacketKind.CREDIT:
            self.in_channels[stream].credit_words += len(rows) * packet.credited_words(header)
        elif kind == PacketKind.SIDEBAND and (log := self.out_channels[stream].sidebands):
            log.announce(rows)
        else:
            for pad, alike in by_pad(header, rows):
                self._deliver(stream, self.out_channels[stream].unpack(header, pad, alike))

    def stopped(self, what: str, cure: str) -> RunError:
        """An error that says where, how far each stream got, and which side it was waiting for."""
        lines = [f"{self.request.kernel.name} {what} (board {self.place.board}, slot {self.place.unit})."]
        lines += [f"  {channel.report()}" for channel in self.channels]
        unset = [s for s in self.request.kernel.interface.scalars if s.port.name not in self.request.scalars]
        if unset:
            lines.append(f"  scalars left unset: {', '.join(f'{s.port.name} = {s.default}' for s in unset)}")
        return RunError("\n".join([*lines, cure]))

    def _check_faults(self) -> None:
        for channel in self.in_channels:
            if channel.flag("overflow"):
                raise BoardError(
                    f"board {self.place.board} was sent more than input {channel.stream.name} holds"
                )
        if self.windows and self.windows.fault:
            raise self.stopped(*self.windows.fault)
        for name in (one.stream.name for one in self.buffer_outputs if one.has_overflowed):
            raise RunError(overflow_problem(name, self.request.output_buffers[name]))
        for output in self.out_channels:
            name = output.stream.name
            if output.flag("holes"):
                raise self.stopped(
                    f"left a hole in the tkeep of output {name}",
                    "Keep the bytes of each beat at its low end.",
                )

    def _credits(self) -> list[Buffer]:
        """On a slow link, credit is saved up until it is worth a word."""
        min_words = min(self.place.pace.word_cycles, 4 * self.place.packet_words)
        buffers: list[Buffer] = []
        for index, channel in enumerate(self.out_channels):
            if channel.owed_words >= min_words and self._has_room(index):
                buffers.append(packet.credit(channel.route, channel.owed_words))
                channel.owed_words = 0
                self.mark_activity()
        return buffers
