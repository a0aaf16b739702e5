"""Outputs with several readers, and stages that feed each other."""

import numpy as np
import pytest

import dfe
from examples.seismic import seismic
from tests.system.conftest import KERNELS

pytestmark = pytest.mark.slow

X = np.arange(-3000, 3000, dtype=np.int32).reshape(6, -1)
CORES = KERNELS.with_name("cores")
RELAY = """module relay (input clk, rst, starts, input [31:0] laps, output logic [31:0] latest,
  input in_valid, output in_ready, input [31:0] in_data,
  output logic out_valid, input out_ready, output logic [31:0] out_data);
  assign in_ready = !out_valid;
  always @(posedge clk) begin
    if (out_ready) out_valid <= 0;
    if (in_valid && in_ready) {out_valid, out_data, latest} <= {in_data != laps, in_data + 1'b1, in_data};
    if (rst) {out_valid, out_data, latest} <= {starts, 64'd0};
  end
endmodule"""


@pytest.fixture(scope="module")
def ring():
    with dfe.Ring("emu", size=3) as ring:
        yield ring


@pytest.fixture(scope="module")
def relay(tmp_path_factory):
    (path := tmp_path_factory.mktemp("relay") / "relay.sv").write_text(RELAY)
    return dfe.Kernel(path)


def test_each_reader_of_an_output_gets_all_of_it(ring):
    source = ring.stage(0, "scale", X, scalars={"gain": 3})
    doubled = ring.stage(1, "add", source, source)
    slow = ring.stage(2, "loopback", source, stall=0.7)
    for _ in range(2):
        result = ring.run(doubled, slow)
        assert np.array_equal(result[doubled].data, 6 * X)
        assert np.array_equal(result[slow].data, 3 * X)
        assert list(result.stages) == [source, doubled, slow]
    assert np.array_equal(ring.run(slow).data, 3 * X)


def test_a_fork_keeps_ragged_frames_and_sidebands(ring):
    kernel = dfe.Kernel(CORES / "tagged_stage.sv", parameters={"WIDTH": 32})
    source = ring.stage(0, kernel, b"eleven byte", sidebands={"s_tdest": [5, 0, 3]})
    readers = [ring.stage(rank, kernel, source) for rank in (1, 2)]
    result = ring.run(*readers)
    found = [(result[one].data.tobytes(), result[one].sidebands["m_tdest"].tolist()) for one in readers]
    assert found == [(b"eleven byte", [5, 0, 3])] * 2


def loop(ring, relay, laps):
    back = ring.feedback()
    first = ring.stage(0, relay, back, scalars={"starts": 1, "laps": laps})
    second = ring.stage(2, relay, first, scalars={"starts": 0, "laps": laps})
    back.connect(second)
    return first, second


def test_a_beat_goes_round_a_loop_until_its_stages_stop_it(ring, relay):
    first, second = loop(ring, relay, 101)
    result = ring.run(first)
    assert (result[first].scalars["latest"], result[second].scalars["latest"]) == (101, 100)
    assert result.cycles > 102 * 2 * 64


def test_an_endless_loop_is_an_error(ring, relay, monkeypatch):
    monkeypatch.setattr("dfe.runtime.session.MAX_SILENCE_CYCLES", 300_000)
    with pytest.raises(dfe.RunError, match="loop of stages that has gone on for 300,000 cycles"):
        ring.run(*loop(ring, relay, -1))


def test_a_feedback_needs_one_writer_that_fits(ring):
    back = ring.feedback()
    stage = ring.stage(0, "fir", back)
    with pytest.raises(dfe.InputError, match="s_axis of fir on rank 0 is a feedback that has no writer"):
        ring.run(stage)
    with pytest.raises(dfe.InputError, match="has 16 bits"):
        back.connect(stage)
    with pytest.raises(dfe.InputError, match="not a ndarray"):
        back.connect(X)
    with pytest.raises(dfe.InputError, match="another ring"):
        ring.split([1, 2])[0].stage(0, "fir", back)


def test_a_feedback_cannot_change_the_dtype_of_its_readers_output(ring):
    writer, back = ring.stage(0, "loopback", np.int32([-15, 3])), ring.feedback()
    ring.stage(1, "loopback", back)
    with pytest.raises(dfe.InputError, match=r"taken to be uint32, .* would make it int32"):
        back.connect(writer)
    back = ring.feedback()
    reader = ring.stage(1, "loopback", back, dtype=np.int32)
    back.connect(writer)
    assert ring.run(reader).data.tolist() == [-15, 3]


def test_a_feedback_keeps_rows_and_sidebands(ring):
    kernel, back = dfe.Kernel(CORES / "tagged_stage.sv", parameters={"WIDTH": 32}), ring.feedback()
    reader = ring.stage(1, kernel, back)
    back.connect(ring.stage(0, kernel, np.uint32([[1], [2]]), sidebands={"s_tdest": [[5], [3]]}))
    result = ring.run(reader)[reader]
    assert (result.data.tolist(), result.sidebands["m_tdest"].tolist()) == ([[1], [2]], [[5], [3]])


def test_a_feedback_is_checked_for_sign_as_any_link_is(ring):
    back = ring.feedback()
    stage = ring.stage(0, "fir", back)
    back.connect(ring.stage(1, CORES / "tagged_stage.sv", [1 << 15], parameters={"WIDTH": 16}))
    with pytest.raises(dfe.RunError, match="is signed"):
        ring.run(stage)


@pytest.mark.parametrize("size", [1, 3])
def test_the_wave_equation_is_its_reference(ring, size):
    grid = np.random.default_rng(3).integers(-9000, 9000, (26, 32, 2), np.int16)
    boards = ring.split([size, 3 - size])[0] if size < 3 else ring
    field, _ = seismic.on_boards(boards, grid, 24)
    assert np.array_equal(field, seismic.on_the_cpu(grid, 24))
