import random

import numpy as np
import pytest

from dfe.library import twins
from tests.hdl.kernels import interrupt, random_frames, simulate_kernel, start
from tests.hdl.patterns import bench, cycles_to_receive, expect, receive, reset, send, under_all_stalls


def faint_image(rows, columns):
    """Gradients of full-range noise nearly all saturate, which would hide mistakes."""
    return np.random.default_rng(random.getrandbits(32)).integers(0, 50, (rows, columns), np.uint8)


@bench
@under_all_stalls
async def finds_the_edges_of_the_rows_since_reset(dut, idle, backpressure):
    source, sink = await start(dut, idle, backpressure)
    harsh_image = np.array(random_frames(8, [7] * 6))
    for image in (faint_image(5, 12), harsh_image, faint_image(6, 1), faint_image(4, 2)):
        send(source, image)
        await expect(sink, twins.sobel(image))
        assert not dut.error.value
        await reset(dut)


@bench
async def rows_of_unequal_length_have_zeros_beyond_their_ends(dut):
    source, sink = await start(dut)
    lengths = np.array([3, 12, 1, 9, 12, 2, 2, 11])
    image = faint_image(len(lengths), 12) * (np.arange(12) < lengths[:, None])
    send(source, [row[:length] for row, length in zip(image, lengths, strict=True)])
    await expect(sink, [row[:length] for row, length in zip(twins.sobel(image), lengths, strict=True)])


@bench
async def only_a_row_beyond_max_width_is_an_error(dut):
    source, sink = await start(dut)
    image = faint_image(3, int(dut.MAX_WIDTH.value))
    send(source, image)
    await expect(sink, twins.sobel(image))
    assert not dut.error.value
    send(source, [bytes(image.shape[1] + 1), bytes(1)])
    await receive(sink, 2)
    assert dut.error.value
    await reset(dut)
    assert not dut.error.value


@bench
async def moves_a_pixel_a_cycle(dut):
    source, sink = await start(dut)
    send(source, faint_image(5, 10))
    await sink.recv()
    assert await cycles_to_receive(sink, 4) == 40


@bench
async def reset_forgets_half_a_row(dut):
    source, sink = await start(dut)
    await interrupt(dut, source, sink, faint_image(2, 3), cycles=10)
    image = faint_image(3, 5)
    send(source, image)
    await expect(sink, twins.sobel(image))


@pytest.mark.parametrize("max_width", [12, 2048])
def test_sobel_matches_its_twin(max_width):
    simulate_kernel("sobel", __name__, MAX_WIDTH=max_width)
