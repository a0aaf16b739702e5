from dfe.library import twins
from tests.hdl.kernels import interrupt, random_frames, simulate_kernel, start
from tests.hdl.patterns import bench, cycles_to_receive, expect, send, under_all_stalls


@bench
@under_all_stalls
async def gives_the_crc_of_each_frame(dut, idle, backpressure):
    source, sink = await start(dut, idle, backpressure)
    frames = random_frames(8)
    send(source, frames)
    await expect(sink, map(twins.crc32, frames))


@bench
async def takes_a_byte_a_cycle(dut):
    source, sink = await start(dut)
    send(source, random_frames(8, [10] * 5))
    await sink.recv()
    assert await cycles_to_receive(sink, 4) == 40


@bench
async def reset_forgets_half_a_frame(dut):
    source, sink = await start(dut)
    await interrupt(dut, source, sink, random_frames(8, [20]), cycles=10)
    send(source, [b"123456789"])
    await expect(sink, [[0xCBF43926]])


def test_crc32_matches_its_twin():
    simulate_kernel("crc32", __name__)
