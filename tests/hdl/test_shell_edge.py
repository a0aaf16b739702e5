"""`dfe_edge`, with the bench as both the switch and the neighbour."""

import random

import cocotb
from cocotb.triggers import ClockCycles

from tests.hdl import patterns
from tests.hdl.patterns import bench, bursts, never, under_all_stalls
from tests.hdl.shell import credit_packet, data_packet, packets_in, random_words, simulate_module, toss
from tests.hdl.streams import Sink, Source, framed, is_gapless, unframed

FIELDS = ("tdata", "tlast")


class Bench:
    @classmethod
    async def started(cls, dut, idle=never, backpressure=never):
        self = cls()
        self.dut = dut
        dut.open.value = dut.up.value = 1
        self.neighbour, self.switch = Source(dut, "rx", idle=idle), Source(dut, fields=FIELDS, idle=idle)
        await patterns.start(dut)
        self.arrived, self.left = (
            Sink(dut, fields=FIELDS, stalls=backpressure),
            Sink(dut, "tx", stalls=backpressure),
        )
        return self

    def send(self, packets):
        for words in packets:
            self.neighbour.queue += [(word,) for word in words]
            self.switch.queue += framed(words)

    async def received(self):
        await self.neighbour.drained()
        await self.switch.drained()
        await ClockCycles(self.dut.clk, 60)
        return unframed(self.arrived.beats), packets_in([word for (word,) in self.left.beats])


def numbered(count):
    """Each packet's route is its number."""
    lengths = random.choices((0, 1, 2, 9), k=count)
    return [data_packet(n, random_words(k)) if k else credit_packet(n, 1) for n, k in enumerate(lengths)]


@bench
@under_all_stalls
async def passes_packets_both_ways(dut, idle, backpressure):
    edge, packets = await Bench.started(dut, idle, backpressure), numbered(30)
    edge.send(packets)
    assert await edge.received() == (packets, packets)
    if idle is backpressure is never:
        assert is_gapless(edge.arrived.beat_cycles())
        assert is_gapless(edge.left.beat_cycles())


@bench
async def passes_nothing_while_closed(dut):
    edge = await Bench.started(dut)
    dut.open.value = 0
    edge.send(numbered(30))
    await edge.received()
    assert edge.arrived.beats == edge.left.beats == []


@bench
@under_all_stalls
async def opens_and_closes_between_packets_only(dut, idle, backpressure):
    edge, packets = await Bench.started(dut, idle, backpressure), numbered(100)
    edge.arrived.is_strict = False
    toss(dut, dut.open, bursts)
    edge.send(packets)
    for passed in await edge.received():
        assert 10 < len(passed) < 90
        assert passed == [words for words in packets if words in passed]


@bench
@cocotb.parametrize(down_cycles=[2, 80])
async def ends_the_packets_that_a_dead_link_cuts(dut, down_cycles):
    edge, cut, later = await Bench.started(dut), data_packet(1, [7] * 40), numbered(5)
    edge.send([cut])
    await ClockCycles(dut.clk, 10)
    dut.up.value = 0
    edge.neighbour.queue.clear()
    await ClockCycles(dut.clk, down_cycles)
    edge.left.beats.clear()
    dut.up.value = 1
    edge.send(later)
    (padded, *arrived), left = await edge.received()
    assert arrived == left == later
    assert padded == [cut[0], *[7] * padded.count(7), *[0] * (40 - padded.count(7))]
    assert 0 < padded.count(7) < 10


def test_an_edge_keeps_packets_whole():
    simulate_module("edge", __name__)
