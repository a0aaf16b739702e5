import random

import cocotb

from dfe.library import twins
from tests.hdl.kernels import interrupt, random_frames, simulate_kernel, start
from tests.hdl.patterns import bench, cycles_to_receive, expect, send, under_all_stalls


@bench
@under_all_stalls
async def counts_each_frame_alone(dut, idle, backpressure):
    source, sink = await start(dut, idle, backpressure)
    # Bins 0 and 255 are where counting meets the sweep, and a small alphabet gives repeats at every distance.
    frames = [[255, *random.choices([0, 1, 255], k=60), 0, 0], [255], *random_frames(8, [50])]
    send(source, frames)
    await expect(sink, map(twins.histogram, frames))


@bench
async def takes_equal_samples_one_a_cycle(dut):
    source, sink = await start(dut)
    send(source, [[0], [7] * 300])
    await sink.recv()
    assert await cycles_to_receive(sink, 1) == 300 + 256


@bench
@cocotb.parametrize(cycles=[100, 280, 320])
async def reset_empties_the_bins_in_any_phase(dut, cycles):
    source, sink = await start(dut)
    await interrupt(dut, source, sink, random_frames(8, [50]), cycles)
    send(source, [[3]])
    await expect(sink, [twins.histogram([3])])


def test_histogram_matches_its_twin():
    simulate_kernel("histogram", __name__)
