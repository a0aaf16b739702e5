import itertools
import random

import cocotb
from cocotb.triggers import ClockCycles

from tests.hdl import patterns
from tests.hdl.patterns import bench, never, under_all_stalls
from tests.hdl.shell import simulate_module
from tests.hdl.streams import Sink, Source, framed, is_gapless, unframed

PORTS = 5
FIELDS = ("tdata", "tlast")


async def start(dut, idle=never, backpressure=never):
    sources = [Source(dut, fields=FIELDS, idle=idle, index=port) for port in range(PORTS)]
    await patterns.start(dut)
    return sources, Sink(dut, fields=FIELDS, stalls=backpressure)


def offer(sources, port, count):
    """Queues packets whose words carry the port in their upper byte."""
    packets = [[port << 8 | byte for byte in random.randbytes(random.randint(1, 6))] for _ in range(count)]
    sources[port].queue += itertools.chain(*map(framed, packets))
    return packets


async def merged(dut, sources, sink):
    for source in sources:
        await source.drained()
    await ClockCycles(dut.clk, 2)
    return unframed(sink.beats)


@bench
@under_all_stalls
async def keeps_packets_whole_and_in_order(dut, idle, backpressure):
    sources, sink = await start(dut, idle, backpressure)
    sent = [offer(sources, port, 6) for port in range(PORTS)]
    packets = await merged(dut, sources, sink)
    assert sorted(packets, key=lambda packet: packet[0] >> 8) == list(itertools.chain(*sent))


@bench
async def serves_waiting_ports_in_turn_without_an_idle_cycle(dut):
    sources, sink = await start(dut)
    for port in (1, 3, 4):
        offer(sources, port, 5)
    assert [packet[0] >> 8 for packet in await merged(dut, sources, sink)] == [1, 3, 4] * 5
    assert is_gapless(sink.beat_cycles())


@bench
async def moves_on_when_a_packet_is_withdrawn(dut):
    sources, sink = await start(dut)
    sink.is_paused, sink.is_strict = True, False
    offer(sources, 0, 1)
    kept = offer(sources, 2, 1)
    await ClockCycles(dut.clk, 5)
    sources[0].queue.clear()
    await ClockCycles(dut.clk, 2)
    sink.is_paused = False
    assert await merged(dut, sources, sink) == kept


@bench
@cocotb.parametrize(earlier=range(PORTS))
async def forgets_who_was_last_once_idle(dut, earlier):
    sources, sink = await start(dut)
    offer(sources, earlier, 1)
    await merged(dut, sources, sink)
    for port in (1, 3):
        offer(sources, port, 1)
    assert [packet[0] >> 8 for packet in await merged(dut, sources, sink)] == [earlier, 1, 3]


def test_an_arbiter_merges_packets_fairly():
    simulate_module("arbiter", __name__, PORTS=PORTS, WIDTH=12)
