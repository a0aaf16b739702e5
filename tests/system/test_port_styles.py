"""Kernels run as their authors wrote them."""

import numpy as np
import pytest

import dfe
from tests.system.conftest import KERNELS

STROBED = {
    name: {"data": [port], "valid": f"{port}_stb", "ready": f"{port}_ack"}
    for name, port in {"a": "input_a", "b": "input_b", "z": "output_z"}.items()
}
PORTS = {"strobed": STROBED, "pipeline": {"x": {"data": ["a", "b"]}, "p": {"data": ["p"], "latency": 3}}}
IMAGES = [("vivado", "stemless", "chisel", "hls"), ("valid_only", "strobed", "pipeline", "spinal")]

under_stalls = pytest.mark.parametrize("stall", [0, 0.4])


@pytest.fixture(scope="module")
def run():
    with dfe.Board() as first, dfe.Board() as second:
        homes = {}
        for board, names in zip((first, second), IMAGES, strict=True):
            kernels = [dfe.Kernel(KERNELS / "styles.sv", top=name, ports=PORTS.get(name)) for name in names]
            board.load(*kernels)
            homes |= {kernel.name: (board, kernel) for kernel in kernels}
        yield lambda name, *inputs, **options: homes[name][0].run(homes[name][1], *inputs, **options)


@under_stalls
def test_axi_in_capitals_with_sidebands(run, stall):
    x = np.arange(999, dtype=np.uint16).reshape(3, 333)
    result = run("vivado", x, stall=stall)
    np.testing.assert_array_equal(result.data, x + 1, strict=True)
    assert result.ended == "frames"


def test_fields_passed_as_streams_get_a_hint(run):
    with pytest.raises(dfe.InputError, match=r"fields of io_in \(re, im\) go together"):
        run("chisel", [1], [2], [3])


def test_sof_marks_the_first_beat_of_each_image(run):
    x = np.zeros((2, 3), np.uint16)
    assert run("vivado", x, sof=True).data.tolist() == [[101, 1, 1], [1, 1, 1]]
    assert run("vivado", x[:, None], sof=True).data.tolist() == [[[101, 1, 1]]] * 2


@under_stalls
def test_an_empty_stem_with_an_enable_and_signed_bits(run, stall):
    x = np.arange(-2048, 2047)
    result = run("stemless", x, stall=stall)
    np.testing.assert_array_equal(result.data, (x + 1).astype(np.int16), strict=True)
    assert result.ended == "idle"


@under_stalls
def test_chisel_bundles_are_structured_arrays(run, stall):
    x = np.array([(n, -2 * n) for n in range(500)], [("re", "i2"), ("im", "i2")])
    y = run("chisel", x, stall=stall).data
    assert (y["re"] + 1j * y["im"]).tolist() == ((x["re"] + 1j * x["im"]) * 1j).tolist()


@under_stalls
def test_an_hls_block_is_started(run, stall):
    result = run("hls", [1, 2, 3], stall=stall)
    assert (result.data.tolist(), result.scalars) == ([2, 3, 4], {"ap_idle": 0})


@under_stalls
def test_strobe_and_acknowledge_through_ports(run, stall):
    a, b = np.arange(700), np.arange(700) * 5
    assert run("strobed", a, b, stall=stall).data.tolist() == (a + b).tolist()


@under_stalls
def test_an_output_without_valid_follows_its_latency(run, stall, rng):
    a, b = rng.integers(0, 256, (2, 300), np.uint8)
    result = run("pipeline", {"a": a, "b": b}, stall=stall)
    assert (result.data.tolist(), result.ended) == ((a.astype(int) * b).tolist(), "frames")
    assert stall or result.cycles == 303


@under_stalls
def test_a_spinal_payload_of_one_bit(run, stall, rng):
    x = rng.integers(0, 2, 1001).astype(bool)
    assert run("spinal", x, stall=stall).data.tolist() == (~x).tolist()


@pytest.mark.parametrize("shape", [(1, 1), (700, 3), (40, 5000), (5, 65536)])
def test_frames_reach_an_input_without_ready_with_no_gaps(run, shape, rng):
    x = rng.integers(0, 1 << 16, shape, np.uint16)
    result = run("valid_only", x)
    assert result.scalars == {"gaps": 0, "starts": shape[0]}
    np.testing.assert_array_equal(result.data, x.astype(np.uint64) ** 2, strict=True)


def test_a_frame_longer_than_the_fifos_has_no_gap_and_overflows_no_wider_output(run, rng):
    x = rng.integers(0, 1 << 16, 700_000, np.uint16)
    result = run("valid_only", x)
    assert result.scalars["gaps"] == 0
    np.testing.assert_array_equal(result.data, x.astype(np.uint64) ** 2)
