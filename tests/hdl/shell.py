"""What the benches of the shell share: the bundles of `dfe_types`, the register bus, and packets."""

import itertools
import random
import struct
from dataclasses import dataclass

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, FallingEdge, RisingEdge

from dfe.image.image import shell_sources
from dfe.protocol.bit_fields import BitField, WordLayout
from dfe.protocol.packet import DATA_HEADER, ROUTE, PacketKind, credit
from dfe.protocol.registers import SETTING, STATUS, StreamRegisterMap, stream_address
from tests.hdl.patterns import PERIOD_NS
from tests.hdl.simulate import simulate


def _bundle(name, **widths):
    """Fields are given as the struct declares them, highest first."""
    return WordLayout(name, *(BitField(field, width, "") for field, width in reversed(widths.items())))


BUS = _bundle("bus_t", read=1, write=1, unit=4, address=9, data=32)
_SLOT_FLAGS = "flush is_primed in_run_reset running feeding stopped paused held was_held sof sending"
SLOT = _bundle("slot_t", **dict.fromkeys(_SLOT_FLAGS.split(), 1))
ARRIVAL = _bundle("arrival_t", is_sideband=1, is_data=1, is_credit=1, stream=4, last=1, pad=3, word=32)


def simulate_module(name, test_module, test_filter=None, **parameters):
    simulate(f"dfe_{name}", shell_sources(), test_module, parameters=parameters, test_filter=test_filter)


def suited_to(has_ready):
    """A filter that leaves out the benches whose names say that they are for the other kind of stream."""
    return r"^(?!.*\.without_ready_)" if has_ready else r"^(?!.*\.with_ready_)"


def fields(layout, word):
    return {field.name: layout.get(int(word), field.name) for field in layout.fields}


def random_words(count):
    return [random.getrandbits(32) for _ in range(count)]


def data_packet(route, words, **flags):
    return [DATA_HEADER.pack(kind=PacketKind.DATA, route=route, length=len(words) - 1, **flags), *words]


def credit_packet(route, words):
    return words_of(credit(route, words))


def words_of(data):
    return [word for (word,) in struct.iter_unpack("<I", data)]


def packet_length(header):
    has_words = DATA_HEADER.get(header, "kind") & PacketKind.DATA
    return DATA_HEADER.get(header, "length") + 2 if has_words else 1


def packets_in(words):
    """Cuts a stream of words into packets, and leaves out a final one that is not whole."""
    packets, start = [], 0
    while start < len(words) and (end := start + packet_length(words[start])) <= len(words):
        packets.append(words[start:end])
        start = end
    return packets


def toss(dut, signal, pattern):
    """Drives a one-bit input from a pattern of pauses."""

    async def run():
        for value in pattern() or ():
            signal.value = value
            await RisingEdge(dut.clk)

    cocotb.start_soon(run())


@dataclass(frozen=True)
class Shape:
    """How beats of one width lie in words."""

    width: int

    @property
    def keep_bits(self):
        return -(-self.width // 8)

    @property
    def beat_bytes(self):
        return next(size for size in (1, 2, 4, 8, 16, 32, 64) if size >= self.keep_bits)

    @property
    def line_bytes(self):
        return max(self.beat_bytes, 4)

    def beats_in(self, words):
        return 4 * words // self.beat_bytes

    def frame(self, beats, *, kept=None, last=1):
        """Random `(tdata, tkeep, tlast)` beats, of which the final one has `kept` bytes."""
        keeps = [self.keep_bits] * (beats - 1) + [self.keep_bits if kept is None else kept]
        return [
            (random.getrandbits(self.width), 2**count - 1, last * (index == beats - 1))
            for index, count in enumerate(keeps)
        ]

    def ragged_frames(self, *lengths):
        return [self.frame(length, kept=random.randint(1, self.keep_bits)) for length in lengths]

    def to_bytes(self, beats):
        """What the wire carries of these beats, without padding."""
        return b"".join(
            data.to_bytes(self.beat_bytes, "little")[
                : None if keep >> self.keep_bits - 1 else keep.bit_count()
            ]
            for data, keep, _ in beats
        )


class Registers:
    """The control unit's end of the register bus."""

    def __init__(self, dut, base=0):
        self._dut, self._base = dut, base
        self._unit = int(dut.UNIT.value)
        dut.bus.value = 0

    async def write(self, offset, value, unit=None):
        await self._cycle(offset, unit, write=1, data=value)

    async def read(self, offset, unit=None):
        await self._cycle(offset, unit, read=1)
        await RisingEdge(self._dut.clk)
        return int(self._dut.bus_answer.value)

    async def _cycle(self, offset, unit, **access):
        unit = self._unit if unit is None else unit
        self._dut.bus.value = BUS.pack(unit=unit, address=self._base + offset, **access)
        await RisingEdge(self._dut.clk)
        self._dut.bus.value = 0


class ChannelBench:
    """Plays the slot around an input or output channel."""

    def __init__(self, dut):
        self.dut = dut
        self.shape = Shape(int(dut.WIDTH.value))
        self.has_ready = bool(dut.HAS_READY.value)
        self.registers = Registers(dut, stream_address(int(dut.CHANNEL.value)))
        self.route = random.getrandbits(ROUTE.width)
        self.others_wait = itertools.repeat(False)
        """For each cycle, whether another channel stops the kernel."""

    async def start(self):
        self.dut.pause.value = 0
        self.dut.arrival.value = 0
        Clock(self.dut.clk, PERIOD_NS, "ns", impl="gpi").start(start_high=False)
        cocotb.start_soon(self._stop_while_any_waits())
        await self.set()
        await self.flush()

    async def _stop_while_any_waits(self):
        while True:
            self.dut.advancing.value = not (next(self.others_wait) or self.dut.waits.value)
            await FallingEdge(self.dut.clk)

    async def set(self, **setting):
        await self.registers.write(StreamRegisterMap.ROUTE, SETTING.pack(route=self.route, **setting))
        await self.wait(1)

    def tell(self, **flags):
        self.dut.slot.value = SLOT.pack(**{"running": 1, "feeding": 1, **flags})

    async def flush(self):
        self.tell(flush=1)
        await self.wait(1)
        self.tell()

    async def arrive(self, **arrival):
        self.dut.arrival.value = ARRIVAL.pack(**arrival)
        await RisingEdge(self.dut.clk)
        self.dut.arrival.value = 0

    async def wait(self, cycles):
        await ClockCycles(self.dut.clk, cycles)

    async def flags(self):
        """The names of the status bits that are set, but for `last`, which has no value before a beat."""
        status = fields(STATUS, await self.registers.read(StreamRegisterMap.STATUS))
        return {name for name, bit in status.items() if bit} - {"last"}

    async def counts(self):
        await self.wait(2)
        counters = (StreamRegisterMap.BEATS, StreamRegisterMap.STARVED, StreamRegisterMap.BLOCKED)
        return [await self.registers.read(counter) for counter in counters]
