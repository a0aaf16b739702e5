"""Cores that a wrapper calls or moves on an enable: when results are taken, and how runs end."""

import ast
import re

import numpy as np
import pytest

import dfe
from tests.support.wires import QUICK, image_of, virtual
from tests.system.test_adapters import X, core, written

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::dfe.errors.RunWarning")]

LATE = "changed a result after done rises"
FILTERS = {"pair_sum.v": 2 * X - 1, "running_sum.v": np.cumsum(X + 1)}


def printed_ports(error):
    return ast.literal_eval(re.search(r"ports=(\{\n.*?\n\}|\{[^\n]*\})", str(error.value), re.DOTALL)[1])


@pytest.mark.parametrize("parameters", [{"LATE": 2}, {"LATE": 9, "CLEAR": 1}, {"LATE": 1, "SUM": 1}])
def test_a_late_result_fails_the_run_whatever_the_data_and_the_ending(parameters):
    kernel = dfe.Kernel(core("delayed_result.v"), parameters=parameters)
    with dfe.Board() as board:
        # In the second, neither the first call nor the last changes the result.
        for x, options in ((X, {}), ([255, 255, 3, 3], {}), ([7], {"count": 1})):
            with pytest.raises(dfe.RunError, match=LATE):
                board.run(kernel, x, **options)


def test_a_done_latency_is_checked_too_and_may_be_longer_than_needed():
    def run(cycles):
        return dfe.run(core("delayed_result.v"), X, parameters={"LATE": 3}, ports={"done_latency": cycles})

    with pytest.raises(dfe.RunError, match="after its done_latency of 2"):
        run(2)
    assert run(5).data.tolist() == (X + 1).tolist()


def test_a_result_that_a_state_machine_stores_long_after_done_fails_the_run(tmp_path):
    ports = "input clk, rst, start, input [7:0] x, output done, output reg [7:0] y"
    body = """reg [5:0] n; assign done = n == 2;
    always @(posedge clk) begin n <= rst ? 0 : start ? 1 : n + 6'(n != 0); if (n == 40) y <= x; end"""
    for inputs, scalars in (([X], {}), ([], {"x": 7})):
        with pytest.raises(dfe.RunError, match=LATE):
            dfe.run(written(tmp_path, ports, body), *inputs, scalars=scalars)


def test_watching_a_result_that_is_on_time_adds_no_cycles():
    def cycles(*inputs, **options):
        source = core("delayed_result.v")
        return [
            dfe.run(source, *inputs, ports=ports, **options).cycles for ports in ({}, {"done_latency": 0})
        ]

    assert cycles([255, 1, 1]) == [9, 9]
    watched, unwatched = cycles(scalars={"x": 7})
    assert watched == unwatched


def test_a_start_that_done_needs_is_held():
    with dfe.Board() as board:
        for stall in (0, 0.7):
            assert board.run(core("level_start.v"), X, stall=stall).data.tolist() == (3 * X).tolist()


def test_a_core_that_misses_a_start_is_told_two_cures_and_both_work():
    with pytest.raises(dfe.RunError, match=r'"hold_start": True.*"call_gap": N'):
        dfe.run(core("cool_down.v"), X)
    for ports in ({"hold_start": True}, {"call_gap": 2}):
        result = dfe.run(core("cool_down.v"), X, ports=ports)
        assert (result.data.tolist(), result.cycles) == (np.cumsum(X).tolist(), 38)
    with pytest.raises(dfe.KernelError, match="hold_start must be true or false"):
        dfe.Kernel(core("cool_down.v"), ports={"hold_start": "yes"})


def test_a_core_with_init_and_next_runs_with_the_printed_cure():
    with pytest.raises(dfe.RunError, match="If init only prepares it") as failure:
        dfe.run(core("keyed.v"), 10 * X, X)
    result = dfe.run(core("keyed.v"), 10 * X, X, ports=printed_ports(failure), stall=0.5)
    assert result.data.tolist() == (11 * X).tolist()


def test_an_enable_that_begins_a_call_runs_with_the_printed_guess(tmp_path):
    ports = "input clk, rst, enable, input [7:0] x, output ready, output reg [7:0] y"
    body = """reg [1:0] n; assign ready = n == 3;
    always @(posedge clk) begin n <= rst ? 0 : enable ? 1 : n + 2'(n[0] != n[1]); if (n == 2) y <= ~x; end"""
    with pytest.raises(dfe.KernelError, match="from a pulse of enable until ready rises") as refusal:
        dfe.run(source := written(tmp_path, ports, body), X)
    assert dfe.run(source, X, ports=printed_ports(refusal)).data.tolist() == (255 - X).tolist()


@pytest.mark.parametrize("name", FILTERS)
def test_a_filter_gets_no_zeros_between_frames(name):
    with dfe.Board() as board:
        for shape in ((1, 8), (4, 2), (8, 1)):
            calm, stalled = (board.run(core(name), X.reshape(shape), stall=stall) for stall in (0, 0.8))
            assert calm.data.tolist() == stalled.data.tolist() == FILTERS[name].reshape(shape).tolist()
            assert calm.cycles == {"pair_sum.v": 10, "running_sum.v": 11}[name]


def test_on_an_open_stream_only_a_pipeline_that_remembers_nothing_goes_on_after_a_flush():
    def halves(name, *, last):
        with board.stream(core(name)) as stream:
            stream.write(X[:4], last=last)
            first = stream.read(4 if last else 2)
            stream.write(X[4:])
            return [*first, *stream.read(8 - len(first))]

    with dfe.Board() as board:
        assert halves("ce_pipeline.v", last=True) == (X + 1).tolist()
        assert halves("pair_sum.v", last=False) == FILTERS["pair_sum.v"].tolist()
        with pytest.raises(dfe.RunError, match="more samples after zeros had flushed it"):
            halves("pair_sum.v", last=True)


@pytest.mark.parametrize(
    ("body", "latency", "remembers"),
    [
        ("a[0] <= x; a[1] <= a[0]; s <= {s[1:0], x[7]}; y <= s[1] ? -a[1] : a[1];", 3, False),
        ("s[0] <= x[0]; s[2:1] <= s[1:0]; y <= {7'd0, s[2]};", 4, False),
        ("a[0] <= x; y <= 0 ? x : a[0];", 2, False),
        ("case (x[0]) 0: y <= x; 1: y <= ~x; endcase", 1, False),
        ("if (x[0]) y <= x;", 1, True),
        ("s <= s + 1; y <= x + 8'(s);", 1, True),
        ("a[0] <= x; y <= a[0] + x;", 1, True),
        ("a[0] <= x; y <= mode ? a[0] : x;", None, None),
        ("a[0] <= x; s <= s + 1; y <= s[2] ? a[0] : x;", None, None),
        ("a[s[0]] <= x; s <= s + 1; y <= a[0];", None, None),
        ("y <= y + x;", None, None),
    ],
)
def test_the_logic_shows_a_pipelines_latency_and_whether_it_remembers(body, latency, remembers, tmp_path):
    ports = f"input clk, ce, {'mode, ' * ('mode' in body)}input [7:0] x, output reg [7:0] y"
    body = f"reg [7:0] a [2]; reg [2:0] s; always @(posedge clk) if (ce) begin {body} end"
    interface = dfe.Kernel(written(tmp_path, ports, body)).interface
    if latency is None:
        assert not interface.streams
    else:
        assert f"take {latency} of those" in interface.notes[0]
        assert any("zeros had flushed" in fault.problem for fault in interface.faults) == remembers


def test_a_ready_that_only_says_that_a_pipeline_has_filled_is_a_result(tmp_path):
    ports = "input clk, rst, enable, input [7:0] x, output reg ready, output reg [7:0] y"
    body = """reg [7:0] a; reg b;
    always @(posedge clk) if (enable) begin a <= ~x; y <= a; b <= 1; ready <= b; end"""
    assert dfe.run(written(tmp_path, ports, body), X).data.tolist() == (255 - X).tolist()


def test_an_hls_call_that_gives_output_before_it_has_input_fails_the_run_unless_there_is_a_count():
    with dfe.Board() as board:
        with pytest.raises(dfe.RunError, match="give a count"):
            board.run(core("hls_header.v"), X)
        result = board.run(core("hls_header.v"), X, count=10, stall=0.5)
    assert result.data.tolist() == [99, 1, 2, 3, 4, 99, 5, 6, 7, 8]


def test_a_real_board_ends_an_hls_run_when_the_last_call_returns():
    source = core("hls_fifo.v")
    with virtual(image_of(QUICK, source)) as (port,), dfe.Board(port.address, target=QUICK) as board:
        result = board.run(source, X, timeout=1)
    assert (result.data.tolist(), result.cycles, result.ended) == ((X + 1).tolist(), 10, "idle")


def test_a_read_enable_that_fetches_its_word_is_not_taken_for_a_ready(tmp_path):
    ports = "input clk, w_en, r_en, input [7:0] w_data, output w_rdy, r_rdy, output reg [7:0] r_data"
    with pytest.raises(dfe.KernelError, match="before r_en asks") as refusal:
        dfe.run(written(tmp_path, ports, "always @(posedge clk) if (r_en) r_data <= w_data;"), X)
    assert printed_ports(refusal)["out"] == {"data": ["r_data"], "valid": "r_rdy", "ready": "r_en"}


def test_a_busy_core_sees_last_only_with_its_beat(tmp_path):
    ports = "input clk, rst, i_valid, i_last, input [7:0] i_data, output reg o_busy, output reg [7:0] lasts"
    body = "always @(posedge clk) {o_busy, lasts} <= rst ? 0 : {i_valid, lasts + 8'(i_last)};"
    assert dfe.run(written(tmp_path, ports, body), X.reshape(4, 2), stall=0.5).scalars["lasts"] == 4


def test_a_load_beside_a_done_is_the_start(tmp_path):
    ports = "input clk, ld, input [7:0] x, output reg done, output reg [7:0] y"
    body = "reg was; always @(posedge clk) begin {done, was} <= {was, ld}; if (was) y <= ~x; end"
    assert dfe.run(written(tmp_path, ports, body), X).data.tolist() == (255 - X).tolist()


def test_an_ena_beside_an_output_with_a_valid_is_guessed_to_mark_the_input(tmp_path):
    ports = "input clk, ena, input [7:0] din, output reg vld, output reg [7:0] dout"
    source = written(tmp_path, ports, "always @(posedge clk) {vld, dout} <= {ena, ~din};")
    with pytest.raises(dfe.KernelError) as refusal:
        dfe.run(source, X)
    assert dfe.run(source, X, ports=printed_ports(refusal), stall=0.5).data.tolist() == (255 - X).tolist()


def test_an_ap_done_that_outlasts_its_call_gives_no_second_result(tmp_path):
    ports = """input ap_clk, ap_rst, ap_start, ap_continue, input [7:0] x,
    output ap_ready, ap_done, output reg [7:0] ap_return"""
    body = """reg [1:0] state; assign ap_ready = state == 1, ap_done = state != 0;
    always @(posedge ap_clk) begin
      state <= ap_rst ? 0 : state == 0 ? {1'b0, ap_start} : state == 2 && ap_continue ? 0 : 2;
      if (state == 0) ap_return <= ~x;
    end"""
    assert dfe.run(written(tmp_path, ports, body), X).data.tolist() == (255 - X).tolist()


@pytest.mark.parametrize(("flag", "more"), [("busy", ", output full"), ("core_busy", "")])
def test_a_beat_that_meets_a_busy_for_which_it_does_not_wait_fails_the_run(flag, more, tmp_path):
    ports = f"input clk, in_valid, input [7:0] in_data, output reg {flag}, out_valid"
    ports += f", output reg [7:0] out_data{more}"
    body = f"""wire takes = in_valid && !{flag};
    always @(posedge clk) begin {flag} <= takes; out_valid <= takes; out_data <= in_data; end"""
    with pytest.raises(dfe.RunError, match=f'while {flag} was high.*the ready "!{flag}"'):
        dfe.run(source := written(tmp_path, ports, body), X)
    cure = {"in": {"data": "in_data", "valid": "in_valid", "ready": f"!{flag}"}}
    assert dfe.run(source, X, ports=cure).data.tolist() == X.tolist()


def test_a_guess_tells_of_the_samples_that_a_delayed_reset_spoils(tmp_path):
    body = "reg a, b; always @(posedge clk) begin a <= rst; b <= a; y <= b ? 0 : x; end"
    source = written(tmp_path, "input clk, rst, input [7:0] x, output reg [7:0] y", body)
    with pytest.raises(dfe.KernelError, match="may spoil the first 2 of those beats") as refusal:
        dfe.run(source, X)
    assert dfe.run(source, [0, 0, *X], ports=printed_ports(refusal)).data[2:].tolist() == X.tolist()


def test_a_full_counter_of_pulses_gives_no_count(monkeypatch):
    monkeypatch.setattr("dfe.runtime.session_result.MAX_PULSES", 2)
    result = dfe.run(core("bad_frame.v"), [[2, 3], [1, 3]])
    assert "error_bad_frame" not in result.pulses
    assert any("more cycles than a board counts" in warning for warning in result.warnings)


def test_the_one_valid_of_a_direction_marks_the_wide_ports_that_lack_its_stem(tmp_path):
    ports = "input input_valid, input [7:0] a, b, output output_valid, is_zero, output [7:0] sum"
    source = written(tmp_path, ports, "assign output_valid = input_valid, sum = a + b, is_zero = sum == 0;")
    assert dfe.run(source, X, 2 * X, stall=0.5).data.tolist() == (3 * X).tolist()
    assert dfe.run(source, X, scalars={"b": 9}).data.tolist() == (X + 9).tolist()
    with pytest.raises(dfe.KernelError, match="cannot tell which ports are the data"):
        dfe.Kernel(written(tmp_path, f"{ports}, output ack"))
