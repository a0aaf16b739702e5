"""A host for benches of whole images. It speaks raw packets, for kernels with one 32-bit stream each way."""

from collections import Counter, defaultdict

import cocotb
from cocotb.triggers import RisingEdge

from dfe.protocol import packet
from dfe.protocol.packet import CREDIT_HEADER, DATA_HEADER, ROUTE, PacketKind
from dfe.protocol.registers import CONTROL, STALL, SlotRegisterMap, StreamRegisterMap, stream_address
from tests.hdl import patterns
from tests.hdl.patterns import never
from tests.hdl.shell import credit_packet, data_packet, packet_length, words_of
from tests.hdl.streams import Sink, Source
from tests.support.images import PACKET_WORDS, WINDOW_WORDS

INPUT, OUTPUT = stream_address(0), stream_address(1)


class Host:
    @classmethod
    async def started(cls, dut, idle=never, backpressure=never):
        self = cls()
        self.edge = RisingEdge(dut.clk)
        self.source = Source(dut, idle=idle)
        await patterns.start(dut)
        self.sink = Sink(dut, stalls=backpressure)
        self.epochs = Counter()
        self.data = defaultdict(list)
        """The words that have come from each `(unit, epoch)`. `credit` has the same keys."""
        self.credit = Counter()
        self.credited_units = set()
        """Those whose credit is renewed as their data comes."""
        self._replies = []
        cocotb.start_soon(self._listen())
        return self

    def route(self, unit, host=0):
        return ROUTE.pack(unit=unit, epoch=self.epochs[unit], host=host)

    def output(self, unit):
        return self.data[unit, self.epochs[unit]]

    def put(self, words):
        self.source.queue += [(word,) for word in words]

    def write(self, unit, address, *values):
        self.put(words_of(packet.write(self.route(unit), address, values)))

    async def read(self, unit, address, count=1):
        self.put(words_of(packet.read(self.route(unit), address, count)))
        await self.until(lambda: self._replies)
        return self._replies.pop()

    def reset(self, unit):
        """Empties a slot, moves it to its next epoch, and routes both of its streams to the host."""
        self.epochs[unit] = (self.epochs[unit] + 1) % packet.EPOCHS
        self.credited_units.discard(unit)
        self.credit[unit, self.epochs[unit]] = WINDOW_WORDS
        self.write(unit, SlotRegisterMap.CONTROL, CONTROL.pack(epoch=self.epochs[unit]))
        for block in (INPUT, OUTPUT):
            self.write(unit, block + StreamRegisterMap.ROUTE, self.route(unit, host=1))

    def join(self, first, second):
        self.write(first, OUTPUT + StreamRegisterMap.ROUTE, self.route(second))
        self.write(second, INPUT + StreamRegisterMap.ROUTE, self.route(first))
        self.put(credit_packet(self.route(first), WINDOW_WORDS))

    def listen_to(self, unit):
        self.credited_units.add(unit)
        self.put(credit_packet(self.route(unit), WINDOW_WORDS))

    def stall(self, unit, **chances):
        self.write(unit, SlotRegisterMap.STALL, STALL.pack(**chances), 0x9E3779B9 + unit)

    def run(self, unit):
        self.write(unit, SlotRegisterMap.CONTROL, CONTROL.pack(epoch=self.epochs[unit], run=1))

    async def feed(self, unit, words):
        """Sends one frame, as fast as credit allows."""
        key = unit, self.epochs[unit]
        while words:
            part, words = words[:PACKET_WORDS], words[PACKET_WORDS:]
            while self.credit[key] < len(part):
                await self.edge
            self.credit[key] -= len(part)
            self.put(data_packet(self.route(unit), part, last=not words))

    async def expect(self, unit, words):
        await self.until(lambda: len(self.output(unit)) >= len(words))
        assert self.output(unit) == words

    async def until(self, condition):
        while not condition():
            await self.edge

    async def _listen(self):
        start = 0
        while True:
            await self.sink.holding(start + 1)
            end = start + packet_length(*self.sink.beats[start])
            await self.sink.holding(end)
            self._accept(*(word for (word,) in self.sink.beats[start:end]))
            start = end

    def _accept(self, header, *words):
        kind, route = DATA_HEADER.get(header, "kind"), DATA_HEADER.get(header, "route")
        unit, epoch = key = ROUTE.get(route, "unit"), ROUTE.get(route, "epoch")
        assert ROUTE.get(route, "host")
        if kind == PacketKind.WRITE:
            self._replies.append(list(words))
        elif kind == PacketKind.CREDIT:
            self.credit[key] += CREDIT_HEADER.get(header, "words")
        else:
            self.data[key] += words
            if unit in self.credited_units:
                self.put(credit_packet(ROUTE.pack(unit=unit, epoch=epoch), len(words)))
