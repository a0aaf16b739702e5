"""A slot's registers, as the packets that set them and ask for them."""

import functools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from dfe.protocol import packet
from dfe.protocol.memory import MEMORY_UNIT
from dfe.protocol.packet import ROUTE
from dfe.protocol.register_bus import BUS_ADDRESS, BUS_SETTING, BUS_STREAM
from dfe.protocol.registers import (
    CONTROL,
    DEMAND_BITS,
    LIMIT,
    SETTING,
    STALL,
    SlotRegisterMap,
    StreamRegisterMap,
    stream_address,
)
from dfe.runtime.endpoints.stream import WhenEmpty
from dfe.runtime.memory.board_memory import BoardMemory
from dfe.runtime.request import RunRequest
from dfe.transport import LinkTiming


class SlotLocation(NamedTuple):
    """A slot in one epoch, and what its board says about itself."""

    board: str
    unit: int
    epoch: int
    packet_words: int
    window_words: int
    has_stalls: bool
    clock_hz: int
    pace: LinkTiming
    link_bytes_per_s: float
    """Of the host's link, each way."""
    position: int = 0
    """The board's place in its chain."""
    memory: BoardMemory | None = None

    def route(self, stream: int = 0, *, host: bool = False) -> int:
        return _route(self.position, self.unit, stream, self.epoch, host)

    def memory_route(self, stream: int) -> int:
        """That of the memory unit's end of one of its streams."""
        return self.route(stream) | ROUTE.pack(unit=MEMORY_UNIT)

    def reset(self) -> bytes:
        """Empties the slot and holds its kernel in reset."""
        return self._write(SlotRegisterMap.CONTROL, [CONTROL.pack(epoch=self.epoch)])

    def settings(
        self, request: RunRequest, peers: Mapping[int, int], scalars: Mapping[int, Sequence[int]]
    ) -> list[bytes]:
        """Routes, limits, stalls and the writes of `scalars`, which go between `reset` and `start`.

        `peers` has the route to the far end of each channel that does not end at the host. One to another
        slot shows the kernel its link, if it has a `ready`. Any other stops the kernel.
        """
        interface, packets = request.kernel.interface, []
        for channel, stream in enumerate([*interface.inputs, *interface.outputs]):
            index = channel if stream.is_input else channel - len(interface.inputs)
            route = peers.get(channel, self.route(index, host=True))
            is_buffered = ROUTE.get(route, "unit") >= MEMORY_UNIT
            is_signed = is_buffered and not stream.is_input and request.format(stream).element.kind == "i"
            stops = channel not in peers or is_buffered or not stream.ready
            leads = stream.is_input and stream.name in request.whole
            values = [SETTING.pack(route=route, stops=stops, extends_sign=is_signed, leads=leads)]
            if not stream.is_input and stream.name in request.counts:
                values.append(request.counts[stream.name] - 1 & 0xFFFF_FFFF)
            packets.append(self._write(stream_address(channel) + StreamRegisterMap.ROUTE, values))
        packets += self.writes(scalars)
        if (end := request.end).cycles:
            packets.append(self._write(SlotRegisterMap.LIMIT, [LIMIT.pack(cycles=end.cycles - 1)]))
        if any(request.stall):
            chances = STALL.pack(inputs=request.stall[0], outputs=request.stall[1])
            packets.append(self._write(SlotRegisterMap.STALL, [chances, request.stall_state]))
        return packets

    def writes(self, values: Mapping[int, Sequence[int]]) -> list[bytes]:
        """Sets consecutive registers from each address."""
        return [self._write(address, words) for address, words in values.items()]

    def start(self, request: RunRequest, *, together: bool = False) -> bytes:
        control = CONTROL.pack(
            epoch=self.epoch, run=1, sof=request.sof, together=together, from_reset=counts_from_reset(request)
        )
        return self._write(SlotRegisterMap.CONTROL, [control])

    def bus_setting(self, configures: bool, is_read: bool) -> bytes:
        """Says where the answers of a register bus go, and whether the input waits for its first commands."""
        setting = BUS_SETTING.pack(
            route=self.route(BUS_STREAM, host=True), configures=configures, is_read=is_read
        )
        return self._write(BUS_ADDRESS, [setting])

    def when_empty(self, channel: int, action: WhenEmpty, peer: int | None, *, leads: bool) -> bytes:
        """Says what the kernel does once an input has run out of what it has been sent so far."""
        route = self.route(channel, host=True) if peer is None else peer
        # `stops` takes a cycle longer to act than `paced`, which covers that cycle.
        setting = SETTING.pack(route=route, stops=action == "stop", paced=action != "go", leads=leads)
        return self._write(stream_address(channel) + StreamRegisterMap.ROUTE, [setting])

    def pacing(self, is_wanted: bool) -> bytes:
        """Says whether a kernel without inputs goes on only as far as its reader demands."""
        setting = SETTING.pack(route=self.route(0, host=True), stops=1, paced=is_wanted)
        return self._write(stream_address(0) + StreamRegisterMap.ROUTE, [setting])

    def demand(self, channel: int, beats: int) -> bytes:
        """Lets a kernel whose inputs are paced go on until an output has given so many beats in all."""
        return self._write(stream_address(channel) + StreamRegisterMap.BEATS, [beats % (1 << DEMAND_BITS)])

    def pause_after(self, cycles: int) -> bytes:
        """Has the kernel paused after each silence of that length, in place of the grace."""
        return self._write(SlotRegisterMap.LIMIT, [LIMIT.pack(cycles=cycles - 2, of_silence=1)])

    def pausing(self, is_wanted: bool) -> bytes:
        """Says whether the present silence pauses the kernel. If not, a paused one goes on."""
        return self._write(SlotRegisterMap.STATE, [is_wanted])

    def poll(self, words: Mapping[int, int]) -> bytes:
        """Asks for so many registers from each address."""
        return b"".join(packet.read(self.route(), *block) for block in words.items())

    def _write(self, address: int, values: Sequence[int]) -> bytes:
        return packet.write(self.route(), address, values)


@functools.cache
def _route(board: int, unit: int, stream: int, epoch: int, host: bool) -> int:
    return ROUTE.pack(board=board, unit=unit, stream=stream, epoch=epoch, host=host)


def counts_from_reset(request: RunRequest) -> bool:
    """Whether a run that `until` or `cycles` ends has no first beat to count from."""
    is_empty = bool(request.sources) and not any(source.beats for source in request.sources)
    return bool(request.end.until or request.end.cycles) and is_empty
