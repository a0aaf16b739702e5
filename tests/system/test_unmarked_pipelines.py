"""Pipelines whose ports do not mark a result, and whose logic shows when it comes."""

import numpy as np
import pytest
from scipy.signal import lfilter

import dfe
from tests.system.test_command import command

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::dfe.RunWarning")]

A, B = np.random.default_rng(1).integers(0, 256, (2, 100))
PORTS = "input clk, rst, input [7:0] a, b, output reg [15:0] y"
PRODUCT = "reg [15:0] p; always @(posedge clk) begin p <= a * b; y <= p + 1; end"
FILTER_PORTS = "input clk, rst, ce, input [7:0] x, input [2:0] taps, output reg [15:0] y"


@pytest.fixture
def core(tmp_path):
    def written(ports, body):
        (tmp_path / "k.sv").write_text(f"module k({ports});\n{body}\nendmodule\n")
        return tmp_path / "k.sv"

    return written


def test_a_pipeline_with_no_handshake_gives_a_result_for_each_sample(core):
    kernel = dfe.Kernel(core(PORTS, PRODUCT))
    result = dfe.run(kernel, A, B, stall=0.4)
    assert np.array_equal(result.data, A * B + 1)
    assert "whose results take 2 cycles" in result.warnings[0]
    assert np.array_equal(dfe.run(kernel, A, scalars={"b": 3}).data, A * 3 + 1)
    with dfe.Manager(1) as manager:
        assert np.array_equal(manager.submit(kernel, A, B, chunk=30).result().data, A * B + 1)


def test_given_no_data_it_stays_a_kernel_with_no_stream(core):
    result = dfe.run(core(PORTS, PRODUCT), scalars={"a": 3, "b": 4}, cycles=5)
    assert (result.scalars, result.outputs, result.warnings) == ({"y": 13}, {}, [])


def test_the_command_checks_and_runs_it(core, tmp_path):
    np.save(tmp_path / "a.npy", A)
    line = [core(PORTS, PRODUCT), tmp_path / "a.npy", "--set", "b=3"]
    assert command("check", *line).returncode == 0
    assert command("run", *line, "-o", tmp_path / "y.npy").returncode == 0
    assert np.array_equal(np.load(tmp_path / "y.npy"), A * 3 + 1)


def test_a_core_with_no_clock_is_a_pipeline_with_no_register(core):
    path = core("input [7:0] a, b, output [8:0] y", "assign y = a + b;")
    assert np.array_equal(dfe.run(path, A, B).data, A + B)


@pytest.mark.parametrize(
    "body",
    [
        "always @(posedge clk) y <= y + a + b;",
        "reg [7:0] p; always @(posedge clk) begin p <= a; y <= p + b; end",
        "always @(posedge clk) if (a > b) y <= a;",
        "reg [8:0] p; always @(negedge clk) p <= a + b; always @(posedge clk) y <= p;",
        "reg half = 0; always @(posedge clk) half <= !half; always @(posedge half) y <= a + b;",
        "reg late; always @(posedge clk) begin late <= rst; y <= late ? 0 : a + b; end",
    ],
    ids=["loop", "uneven", "held", "falling edge", "divided clock", "late reset"],
)
def test_a_core_whose_logic_shows_no_one_latency_is_refused(core, body):
    with pytest.raises(dfe.KernelError, match="Check this guess"):
        dfe.run(core(PORTS, body), A, B)


def test_a_moving_sum_in_a_memory_is_aligned_by_its_direct_path(core):
    body = """
        reg [7:0] line [8], newest, oldest; reg [2:0] at; reg [3:0] seen; reg [15:0] sum;
        always @(posedge clk) if (rst) {newest, oldest, at, seen, sum, y} <= 0; else if (ce) begin
          line[at] <= x; at <= at + 1; seen <= seen + (seen < taps);
          newest <= x; oldest <= seen < taps ? 0 : line[3'(at - taps)];
          sum <= sum + newest - oldest; y <= sum;
        end"""
    result = dfe.run(core(FILTER_PORTS, body), A, scalars={"taps": 5}, stall=0.4)
    assert np.array_equal(result.data, lfilter(np.ones(5), 1, A))


@pytest.mark.parametrize(
    "body",
    [
        "if (ce) begin p <= p + x; y <= taps ? p : y + x; end",
        "if (ce) begin p <= p + x; y <= p + x * taps; end",
        "if (ce) begin p <= p + 1; if (p[1:0] == 3) y <= y + x; end",
        "begin p <= p + 1; if (ce) y <= y + p + x; end",
    ],
    ids=["chosen", "scaled by a setting", "decimated", "runs on"],
)
def test_a_filter_whose_shortest_path_may_be_cut_is_refused(core, body):
    with pytest.raises(dfe.KernelError, match="Check this guess"):
        dfe.run(core(FILTER_PORTS, f"reg [15:0] p; always @(posedge clk) {body}"), A, scalars={"taps": 1})
