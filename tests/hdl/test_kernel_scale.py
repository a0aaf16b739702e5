import random

from dfe.library import twins
from tests.hdl.kernels import interrupt, random_frames, simulate_kernel, start
from tests.hdl.patterns import bench, cycles_to_receive, expect, send, under_all_stalls


@bench
@under_all_stalls
async def multiplies_modulo_2_to_the_32(dut, idle, backpressure):
    source, sink = await start(dut, idle, backpressure)
    for gain in (-1, random.getrandbits(32)):
        dut.gain.value = gain
        frames = random_frames(32)
        send(source, frames)
        await expect(sink, [twins.scale(frame, gain=gain) for frame in frames])


@bench
async def moves_a_beat_a_cycle(dut):
    source, sink = await start(dut)
    send(source, random_frames(32, [10] * 5))
    await sink.recv()
    assert await cycles_to_receive(sink, 4) == 40


@bench
async def reset_drops_a_waiting_beat(dut):
    source, sink = await start(dut)
    await interrupt(dut, source, sink, [[1]], cycles=5)
    await expect(sink, [])


def test_scale_matches_its_twin():
    simulate_kernel("scale", __name__)
