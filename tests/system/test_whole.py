"""Inputs that go first, and whole to every chunk; overlaps that reach both ways."""

import json
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import dfe
from dfe.graph.costs import TaskCosts, TaskMeasurements
from dfe.image import find_target
from dfe.manager.work import board_worker
from dfe.transport.emulated import EmulatedTransport
from tests.support.daemons import DFE

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error::dfe.RunWarning")]

WEIGH = Path(__file__).parent / "kernels/weigh.sv"
RNG = np.random.default_rng(5)
W, X = RNG.integers(-128, 128, 16, np.int8), RNG.integers(-128, 128, (50, 16), np.int8)
Y = X.astype(int) @ W[:, None]
MANY_W = np.concatenate([RNG.integers(-128, 128, 20_000, np.int8), W])
"""The kernel keeps the last 16."""
CENTRED = """module centred (input clk, rst, input s_valid, s_last, input signed [31:0] s_data,
  output s_ready, input [3:0] s_tuser, output logic [3:0] m_tuser,
  output logic m_valid, m_last, output logic signed [31:0] m_data);
  // Each element plus its two neighbours, with zeros beyond the frame.
  logic signed [31:0] older, newer;
  logic [3:0] user;
  logic has_newer, ends;
  assign s_ready = !ends;
  always_ff @(posedge clk) begin
    {m_valid, m_last, m_tuser} <= {ends || s_valid && has_newer, ends, user};
    m_data <= older + newer + (ends ? 0 : s_data);
    if (s_valid && !ends) {older, newer, user, has_newer, ends} <= {newer, s_data, s_tuser, 1'b1, s_last};
    if (ends || rst) {older, newer, has_newer, ends} <= '0;
    if (rst) m_valid <= 1'b0;
  end
endmodule"""


@pytest.fixture(scope="module")
def manager():
    with dfe.Manager(2) as manager:
        yield manager


@pytest.mark.parametrize("address", ["emu", "emu:ulx3s-25f"])
def test_a_whole_input_goes_first_in_the_same_cycles_on_every_board(address):
    weights = MANY_W[-3008:]
    result = dfe.run(WEIGH, dfe.Whole(weights), X, board=address)
    assert np.array_equal(result.data, Y)
    assert result.cycles == len(weights) + X.size + 1
    assert result.streams["x"].starved == result.streams["w"].starved == 0


def test_a_whole_input_may_be_a_buffer_or_named_and_may_stall():
    with dfe.Board() as board:
        for inputs, options in [
            ((dfe.Whole(W.reshape(4, 4)), X), {"stall": 0.5}),
            ((W, X), {"whole": "w"}),
            ((dfe.Whole(board.buffer(W)), board.buffer(X)), {}),
        ]:
            assert np.array_equal(board.run(WEIGH, *inputs, **options).data, Y)


def test_stages_and_tasks_take_a_whole_input(manager):
    with dfe.Ring("emu", 2) as ring:
        fed = ring.stage(0, "loopback", X, parameters={"WIDTH": 8})
        assert np.array_equal(ring.run(ring.stage(1, WEIGH, dfe.Whole(MANY_W), fed)).data, Y)
        with pytest.raises(dfe.InputError, match="another kernel"):
            ring.stage(1, WEIGH, fed, X, whole="w")
    graph = dfe.Graph()
    task = graph.task(WEIGH, dfe.Whole(W), X)
    assert np.array_equal(manager.submit(graph).result()[task].data, Y)


def test_a_whole_input_crosses_each_link_once_if_the_board_has_memory(manager):
    before = [worker.connection.link_bytes for worker in manager._workers]
    result = manager.submit(WEIGH, dfe.Whole(MANY_W), X, chunk=4).result()
    assert np.array_equal(result.data, Y)
    assert result.cycles == 13 * (len(MANY_W) + 1) + X.size
    with dfe.Manager(1) as small:
        transport = small._workers[0].transport
        transport.target = replace(transport.target, memory_bytes=0)
        plain = small.submit(WEIGH, dfe.Whole(MANY_W), X, chunk=4).result()
        assert (plain.cycles, plain.data.tolist()) == (result.cycles, Y.tolist())
        assert small._workers[0].connection.link_bytes > 13 * len(MANY_W)
    for worker, earlier in zip(manager._workers, before, strict=True):
        assert worker.connection.link_bytes - earlier < 4 * len(MANY_W)


def test_a_kernel_that_fits_only_without_the_memory_unit_still_runs(monkeypatch):
    build = EmulatedTransport.build

    def build_small(transport, image, wave=None):
        if image.memory:
            raise dfe.KernelError("it does not fit")
        return build(transport, image, wave)

    monkeypatch.setattr(EmulatedTransport, "build", build_small)
    monkeypatch.setattr(board_worker, "_TOO_LARGE", set())
    for clock in ("wall", "virtual"):
        with dfe.Manager(1, clock=clock) as manager:
            assert np.array_equal(manager.submit(WEIGH, dfe.Whole(W), X, chunk=20).result().data, Y)


def test_the_command_and_a_job_file_name_a_whole_stream(tmp_path):
    np.save(tmp_path / "w.npy", W)
    np.save(tmp_path / "x.npy", X)
    (tmp_path / "jobs.toml").write_text(
        f'[[job]]\nkernel = "{WEIGH}"\ninputs = ["w.npy", "x.npy"]\nwhole = "w"\nchunk = 20\n'
        'overlap = [1, 2]\noutput = "y.npy"\n'
    )
    subprocess.run([*DFE, "batch", "jobs.toml", "--boards", "1"], cwd=tmp_path, check=True)
    assert np.array_equal(np.load(tmp_path / "y.npy"), Y)
    words = ["run", WEIGH, "w.npy", "x.npy", "--whole", "w", "-o", "z.npy", "--json"]
    assert json.loads(subprocess.check_output([*DFE, *words], cwd=tmp_path))["cycles"] == 16 + X.size + 1
    assert np.array_equal(np.load(tmp_path / "z.npy"), Y)


@pytest.mark.parametrize(
    ("inputs", "options", "message"),
    [
        ((W, X), {"whole": "v"}, "whole: .*input stream"),
        ((W, X), {}, "dfe.Whole"),
        ((dfe.Whole(W), dfe.Whole(W)), {"chunk": 4}, "nothing to cut"),
        ((dfe.Whole(dfe.Whole(W)), X), {}, "cannot be Whole"),
        ((dfe.Whole(W), X), {"chunk": 4, "overlap": (1, 2, 3)}, "pair"),
        ((dfe.Whole(W), X), {"chunk": 4, "overlap": (1, -1)}, "overlap"),
        ((dfe.Whole(W), X), {"overlap": (0, 1)}, "give chunk too"),
    ],
)
def test_what_cannot_go_first_or_be_cut_is_refused(manager, inputs, options, message):
    with pytest.raises(dfe.InputError, match=message):
        manager.submit(WEIGH, *inputs, **options)


def test_an_input_without_a_valid_cannot_wait():
    ports = {"x": {"data": "x_data"}, "scalars": ["x_valid", "x_last"]}
    with pytest.raises(dfe.InputError, match="no valid"):
        dfe.run(WEIGH, W, W, whole="w", ports=ports)


@pytest.mark.parametrize(("chunk", "overlap"), [(10, (1, 1)), (7, (3, 9)), (22, (1, 5))])
def test_a_halo_makes_chunks_give_what_one_run_does(manager, tmp_path, chunk, overlap):
    (path := tmp_path / "centred.sv").write_text(CENTRED)
    x, user = RNG.integers(-999, 999, 23, np.int32), np.arange(23) // 2
    result = manager.submit(path, x, chunk=chunk, overlap=overlap, sidebands={"s_tuser": user}).result()
    assert result.data.tolist() == np.convolve(x, [1, 1, 1], "same").tolist()
    assert result.sidebands["m_tuser"].tolist() == user.tolist()
    assert [len(frame) for frame in result.frames()] == [chunk] * (23 // chunk) + [23 % chunk]


def test_the_prediction_counts_every_input(tmp_path):
    np.save(tmp_path / "w.npy", W)
    np.save(tmp_path / "x.npy", X)
    words = ["check", WEIGH, "w.npy", "x.npy", "--whole", "w", "--json"]
    ran = subprocess.run([*DFE, *words], cwd=tmp_path, capture_output=True)
    assert json.loads(ran.stdout)["prediction"]["beats"] == W.size + X.size

    graph = dfe.Graph()
    for rows in (5, 50):
        graph.task(WEIGH, dfe.Whole(W), X[:rows])
    costs = TaskCosts(graph._nodes, find_target("ulx3s-25f"), TaskMeasurements(), 0, None)
    few, many = map(costs.on_board, graph._nodes)
    assert many.kernel_s / few.kernel_s == pytest.approx((16 + 50 * 16) / (16 + 5 * 16))
