import pytest

from dfe.library import twins
from tests.hdl.kernels import interrupt, random_frames, simulate_kernel, start
from tests.hdl.patterns import bench, cycles_to_receive, expect, send, under_all_stalls


def filtered(dut, frames):
    taps, coeffs = int(dut.TAPS.value), dut.COEFFS.value.to_unsigned()
    return [twins.fir(frame, TAPS=taps, COEFFS=coeffs).view("uint32") for frame in frames]


@bench
@under_all_stalls
async def filters_each_frame_from_silence(dut, idle, backpressure):
    source, sink = await start(dut, idle, backpressure)
    frames = [*random_frames(16), [0x8000] * 12]
    send(source, frames)
    await expect(sink, filtered(dut, frames))


@bench
async def moves_a_beat_a_cycle(dut):
    source, sink = await start(dut)
    send(source, random_frames(16, [10] * 5))
    await sink.recv()
    assert await cycles_to_receive(sink, 4) == 40


@bench
async def reset_forgets_earlier_samples(dut):
    source, sink = await start(dut)
    await interrupt(dut, source, sink, [[1234] * 9], cycles=5)
    frames = random_frames(16, [20])
    send(source, frames)
    await expect(sink, filtered(dut, frames))


@pytest.mark.parametrize(
    "parameters",
    [{"TAPS": 1, "COEFFS": 0xFFFD}, {"TAPS": 11}, {"COEFFS": 0x8000_8000_8000_7FFF_0000_FFFF_1234_0003}],
    ids=["one tap", "default coefficients", "sums that overflow"],
)
def test_fir_matches_its_twin(parameters):
    simulate_kernel("fir", __name__, **parameters)
