import random

import pytest
from cocotb.triggers import ClockCycles

from tests.hdl.kernels import interrupt, start
from tests.hdl.patterns import bench, cycles_to_receive, expect, send, under_all_stalls
from tests.hdl.shell import simulate_module


def random_beats(dut, count):
    return [[random.getrandbits(int(dut.WIDTH.value))] for _ in range(count)]


@bench
@under_all_stalls
async def keeps_beats_in_order(dut, idle, backpressure):
    source, sink = await start(dut, idle, backpressure)
    beats = random_beats(dut, 100)
    send(source, beats)
    await expect(sink, beats)


@bench
async def moves_a_beat_a_cycle(dut):
    source, sink = await start(dut)
    send(source, random_beats(dut, 41))
    await sink.recv()
    assert await cycles_to_receive(sink, 40) == 40


@bench
async def holds_its_depth_and_one_more(dut):
    source, sink = await start(dut)
    depth = int(dut.DEPTH.value)
    sink.pause = True
    await ClockCycles(dut.clk, 2)
    beats = random_beats(dut, depth + 1)
    send(source, beats)
    await source.wait()
    await ClockCycles(dut.clk, 2)
    assert dut.level.value == depth
    assert not dut.s_axis_tready.value
    sink.pause = False
    await expect(sink, beats)
    assert dut.level.value == 0


@bench
async def reset_empties_it(dut):
    source, sink = await start(dut)
    await interrupt(dut, source, sink, random_beats(dut, 30), cycles=25)
    await expect(sink, [])


@pytest.mark.parametrize(("width", "depth"), [(1, 2), (100, 16)])
def test_a_fifo_passes_every_beat(width, depth):
    simulate_module("fifo", __name__, WIDTH=width, DEPTH=depth)
