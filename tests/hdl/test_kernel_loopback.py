import random

import pytest

from tests.hdl.kernels import interrupt, simulate_kernel, start
from tests.hdl.patterns import bench, cycles_to_receive, expect, send, under_all_stalls


@bench
@under_all_stalls
async def returns_frames_with_ragged_ends(dut, idle, backpressure):
    source, sink = await start(dut, idle, backpressure)
    frames = [random.randbytes(length) for length in (*range(1, 11), 64, 131)]
    send(source, frames)
    await expect(sink, frames)


@bench
async def moves_a_beat_a_cycle(dut):
    source, sink = await start(dut)
    send(source, [bytes(10 * source.byte_lanes)] * 5)
    await sink.recv()
    assert await cycles_to_receive(sink, 4) == 40


@bench
async def reset_drops_a_waiting_beat(dut):
    source, sink = await start(dut)
    await interrupt(dut, source, sink, [b"x"], cycles=5)
    await expect(sink, [])


@pytest.mark.parametrize("width", [8, 32, 72])
def test_loopback_returns_its_input(width):
    simulate_kernel("loopback", __name__, WIDTH=width)
