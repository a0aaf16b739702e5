import cocotb

from dfe.library import twins
from tests.hdl import patterns
from tests.hdl.kernels import interrupt, random_frames, simulate_kernel
from tests.hdl.patterns import PATTERNS, bench, cycles_to_receive, expect, never, send


async def start(dut, idle_a=never, idle_b=never, backpressure=never):
    a, b = patterns.source(dut, "a_axis", idle_a), patterns.source(dut, "b_axis", idle_b)
    sink = patterns.sink(dut, backpressure=backpressure)
    await patterns.start(dut)
    return a, b, sink


@bench
@cocotb.parametrize(idle_a=PATTERNS, idle_b=PATTERNS, backpressure=PATTERNS)
async def adds_beats_in_pairs(dut, idle_a, idle_b, backpressure):
    a, b, sink = await start(dut, idle_a, idle_b, backpressure)
    left, right = random_frames(32), random_frames(32)
    send(a, left)
    send(b, right)
    await expect(sink, map(twins.add, left, right))


@bench
async def moves_a_beat_a_cycle(dut):
    a, b, sink = await start(dut)
    send(a, random_frames(32, [10] * 5))
    send(b, random_frames(32, [50]))
    await sink.recv()
    assert await cycles_to_receive(sink, 4) == 40


@bench
async def reset_drops_a_waiting_beat(dut):
    a, b, sink = await start(dut)
    send(b, [[2]])
    await interrupt(dut, a, sink, [[1]], cycles=5)
    await expect(sink, [])


def test_add_matches_its_twin():
    simulate_kernel("add", __name__)
