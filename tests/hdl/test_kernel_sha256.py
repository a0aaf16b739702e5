import random

import cocotb
from cocotb.triggers import ClockCycles

from dfe.library import twins
from tests.hdl.kernels import interrupt, simulate_kernel, start
from tests.hdl.patterns import bench, cycles_to_receive, expect, send, under_all_stalls


def digests(messages):
    return [[int.from_bytes(twins.sha256(message).tobytes(), "little")] for message in messages]


@bench
@under_all_stalls
async def pads_and_hashes_each_frame(dut, idle, backpressure):
    source, sink = await start(dut, idle, backpressure)
    messages = [random.randbytes(length) for length in (1, 54, 55, 56, 63, 64, 65, 120)]
    send(source, messages)
    await expect(sink, digests(messages))


@bench
async def holds_digests_through_a_long_stall(dut):
    source, sink = await start(dut)
    messages = [random.randbytes(3) for _ in range(5)]
    sink.pause = True
    send(source, messages)
    await ClockCycles(dut.clk, 400)
    sink.pause = False
    await expect(sink, digests(messages))


@bench
async def hashes_a_block_in_65_cycles(dut):
    source, sink = await start(dut)
    send(source, [b"x", bytes(5 * 64 - 9)])
    await sink.recv()
    assert await cycles_to_receive(sink, 1) == 5 * 65


@bench
@cocotb.parametrize(cycles=[30, 100, 170, 250])
async def reset_forgets_a_message_at_any_stage(dut, cycles):
    source, sink = await start(dut)
    await interrupt(dut, source, sink, [random.randbytes(70)], cycles)
    send(source, [b"abc"])
    await expect(sink, digests([b"abc"]))


def test_sha256_matches_its_twin():
    simulate_kernel("sha256", __name__)
