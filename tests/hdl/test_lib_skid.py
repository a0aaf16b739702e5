import random

from cocotb.triggers import ClockCycles

from tests.hdl import patterns
from tests.hdl.patterns import bench, never, under_all_stalls
from tests.hdl.shell import simulate_module
from tests.hdl.streams import Sink, Source, is_gapless

WIDTH = 33


async def start(dut, idle=never, backpressure=never):
    """A source with 100 beats to give, a sink, and those beats."""
    source = Source(dut, idle=idle)
    await patterns.start(dut)
    beats = [(random.getrandbits(WIDTH),) for _ in range(100)]
    source.queue += beats
    return source, Sink(dut, stalls=backpressure), beats


@bench
@under_all_stalls
async def keeps_beats_in_order(dut, idle, backpressure):
    source, sink, beats = await start(dut, idle, backpressure)
    await source.drained()
    await ClockCycles(dut.clk, 50)
    assert sink.beats == beats


@bench
async def holds_two_beats_then_moves_one_a_cycle(dut):
    source, sink, beats = await start(dut)
    sink.is_paused = True
    await ClockCycles(dut.clk, 10)
    assert len(source.beat_cycles()) == 2
    sink.is_paused = False
    await sink.holding(len(beats))
    assert is_gapless(sink.beat_cycles())


def test_a_skid_buffer_passes_every_beat():
    simulate_module("skid", __name__, WIDTH=WIDTH)
