"""Other people's port styles, which a generated wrapper adapts: each gives its right values or is refused."""

import pickle
from pathlib import Path

import numpy as np
import pytest

import dfe
from dfe.cli import app

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::dfe.errors.RunWarning")]

CORES = Path(__file__).with_name("cores")
X = np.arange(1, 9)

STYLES = {
    "hls_tail.v": ({}, X + 1, 11),
    "hls_interval.v": ({}, X + 1, 16),
    "hls_plain.v": ({}, 2 * X, 16),
    "hls_fifo.v": ({}, X + 1, 10),
    "hls_fifo.v with a slice": ({"parameters": {"SLICE": 1}}, X + 1, 18),
    "hls_loop.v": ({}, X, 10),
    "start_done.v": ({}, 2**32 - 1 - X, 40),
    "busy_core.v": ({}, X + 1, 32),
    "late_busy.v": ({}, X + 1, 40),
    "late_result.v": ({"ports": {"done_latency": 1}}, X + 1, 32),
    "brief_result.v": ({}, X // 2, 24),
    "unguarded.v": ({}, X, 32),
    "ce_pipeline.v": ({}, X + 1, 11),
    "enabled.v": ({"scalars": {"k": 5}}, X + 5, 11),
    "pair_sum.v": (
        {"ports": {"x": {"data": "x", "enable": "ce"}, "y": {"data": "y", "latency": 2}}},
        2 * X - 1,
        10,
    ),
    "interface_port.sv": ({}, 255 - X, 8),
    "enable_fifo.v": ({}, X, 16),
    "short_names.v": ({}, X, 8),
    "byte_enable.v": ({}, X, 8),
}


def core(name):
    return CORES / name.split()[0]


def written(tmp_path, ports, body=""):
    (path := tmp_path / "core.sv").write_text(f"module core ({ports});\n{body}\nendmodule")
    return path


@pytest.mark.parametrize("name", STYLES)
def test_a_style_gives_its_values_and_cycles_with_stalls_or_without(name):
    options, expected, cycles = STYLES[name]
    with dfe.Board() as board:
        result = board.run(core(name), X, **options)
        assert (result.data.tolist(), result.cycles) == (expected.tolist(), cycles)
        assert board.run(core(name), X, stall=0.6, **options).data.tolist() == expected.tolist()


@pytest.mark.parametrize("name", ["hls_tail.v", "hls_fifo.v", "interface_port.sv", "ce_pipeline.v"])
def test_a_wrapped_core_passes_a_check_and_runs_as_a_netlist_and_from_its_seal(name):
    kernel, expected = dfe.Kernel(core(name)), STYLES[name][1].tolist()
    assert kernel.top == kernel.name == Path(name).stem
    with pytest.raises(SystemExit, match="0"):
        app.main(["check", str(core(name))])
    assert dfe.run(kernel, X, board="netlist").data.tolist() == expected
    assert dfe.run(pickle.loads(pickle.dumps(kernel)), X).data.tolist() == expected


def test_arguments_go_as_arrays_files_or_columns_and_one_that_is_set_is_a_scalar(tmp_path):
    kernel = dfe.Kernel(core("hls_sum.v"))
    np.savetxt(tmp_path / "a.txt", 9 * X, "%d")
    for inputs in ([9 * X, X], [tmp_path / "a.txt", X], [{"b": X, "a": 9 * X}]):
        assert dfe.run(kernel, *inputs).data.tolist() == (8 * X).tolist()
    assert dfe.run(kernel, X, scalars={"b": 1}).data.tolist() == (X - 1).tolist()
    with pytest.raises(dfe.InputError, match="must have one shape"):
        dfe.run(kernel, X, X[1:])
    with dfe.Manager(2) as manager:
        job = manager.submit(kernel, X, chunk=4, scalars={"b": [0, 1]})
        assert job.result().data.tolist() == [1, 2, 3, 4, 4, 5, 6, 7]


@pytest.mark.parametrize(("name", "result", "value"), [("hls_sum.v", "ap_return", 5), ("divide.v", "q", 3)])
def test_a_core_with_only_scalars_is_called_once(name, result, value):
    done = dfe.run(core(name), scalars={"a": 7, "b": 2})
    assert (done.scalars[result], done.ended) == (value, "until")


def test_the_elements_of_an_array_make_one_row_or_the_run_fails():
    assert dfe.run(core("five_scores.v"), X).data.tolist() == [tuple(range(x, x + 5)) for x in X]
    assert dfe.run(core("hls_skewed.v"), X).data.tolist() == [(x, x + 1) for x in X]
    with pytest.raises(dfe.RunError, match="elements of y in whole rows"):
        dfe.run(core("hls_skewed.v"), X, parameters={"GAP": 0}, count=2)


def test_a_calls_flags_come_with_its_result():
    result = dfe.run(core("divide.v"), [200, 7, 9], [7, 0, 9])
    assert (result.data["q"].tolist(), result.data["valid"].tolist()) == ([28, 0, 1], [1, 0, 1])


def test_a_valid_that_marks_several_results_is_not_taken_for_done():
    with pytest.raises(dfe.RunError, match="more than one result on out_valid"):
        dfe.run(core("count_down.v"), [3])
    ports = {"out": {"data": "out_data", "valid": "out_valid"}}
    assert dfe.run(core("count_down.v"), [3, 2], ports=ports).data.tolist() == [3, 2, 1, 2, 1]
    assert dfe.run(core("count_down.v"), scalars={"start": 1, "n": 4}, count=2).data.tolist() == [4, 4]


def test_a_result_that_follows_its_done_fails_the_run_and_one_that_ends_with_it_does_not():
    for inputs, scalars in (([X], {}), ([[7]], {}), ([], {"x": 7})):
        with pytest.raises(dfe.RunError, match="changed a result after done rises"):
            dfe.run(core("late_result.v"), *inputs, scalars=scalars)
    assert dfe.run(core("brief_result.v"), scalars={"x": 7}).scalars["y"] == 3
    with pytest.raises(dfe.KernelError, match="done_latency must be 0 to 4096"):
        dfe.Kernel(core("late_result.v"), ports={"done_latency": -1})


def test_input_that_ends_within_an_hls_call_fails_the_run():
    with dfe.Board() as board:
        assert board.run(core("hls_reduce.v"), X, stall=0.5).data.tolist() == [10, 26]
        for length in (2, 6):
            with pytest.raises(dfe.RunError, match="may be waiting for more input"):
                board.run(core("hls_reduce.v"), X[:length])


def test_a_call_that_never_returns_fails_the_run(tmp_path):
    ports = "input clk, init, next, input [7:0] x, output reg done = 0, output reg [7:0] y"
    source = written(tmp_path, ports, "always @(posedge clk) {done, y} <= {next, x};")
    with pytest.raises(dfe.RunError, match="did not finish a call, which ends when done rises"):
        dfe.run(source, [7])
    assert dfe.run(source, [7, 8], ports={"start": "next"}).data.tolist() == [7, 8]


@pytest.mark.parametrize("name", ["ce_pipeline.v", "start_done.v"])
def test_frames_come_back_as_frames(name):
    result = dfe.run(core(name), X.reshape(2, 4))
    assert (result.data.tolist(), result.ended) == (STYLES[name][1].reshape(2, 4).tolist(), "frames")


def test_a_command_takes_an_argument_as_a_scalar(tmp_path, capsys):
    np.savetxt(tmp_path / "a.txt", X, "%d")
    app.main(["run", str(core("hls_sum.v")), str(tmp_path / "a.txt"), "--set", "b=1"], standalone_mode=False)
    assert capsys.readouterr().out.split() == [str(x - 1) for x in X]


def test_packed_streams_and_arrays_of_interfaces_are_taken_apart():
    outputs = dfe.run(core("packed_streams.v"), X).outputs
    assert {name: y.tolist() for name, y in outputs.items()} == {f"m_axis_{n}": X.tolist() for n in (0, 1)}
    parameters = {"N": 3, "W": 12, "out.W": 16}
    outputs = dfe.run(core("interface_array.sv"), [4095], parameters=parameters).outputs
    assert {name: y.tolist() for name, y in outputs.items()} == {f"out_{n}": [4095 + n] for n in range(3)}


def test_the_elements_of_an_unpacked_array_are_fields(tmp_path):
    ports = "input in_valid, input signed [7:0] in_x [2], output out_valid, output signed [7:0] out_y [2:1]"
    source = written(tmp_path, ports, "assign out_valid = in_valid, out_y[1] = -in_x[0], out_y[2] = in_x[1];")
    assert dfe.run(source, [[1, 2]]).data[["y_1", "y_2"]].tolist() == [(-1, 2)]


READINGS = {
    "input [7:0] a, input a_stb, output a_ack, output [7:0] z, output z_stb, input z_ack":
        "a_stb a_ack z_stb z_ack",
    "input [7:0] in_msg, input in_val, output in_rdy, output [7:0] out_msg, output out_val, input out_rdy":
        "in_val in_rdy out_val out_rdy",
    "input di_en, input [7:0] di_re, di_im, output do_en, output [7:0] do_re, do_im":
        "di_en do_en",
    "input v_i, input [7:0] data_i, output ready_and_o, v_o, output [7:0] data_o, input yumi_i":
        "v_i ready_and_o v_o yumi_i",
    "input v_i, input [7:0] data_i, output ready_param_o, v_o, output [7:0] data_o, input yumi_i":
        "v_i ready_param_o v_o yumi_i",
    "input valid_i, input [7:0] data_i, output ready_and_o, valid_o, output [7:0] data_o, input yumi_i":
        "valid_i ready_and_o valid_o yumi_i",
    "input valid_i, input [7:0] data_i, output ready_and_o, valid_o, output [7:0] data_o, input ready_and_i":
        "valid_i ready_and_o valid_o ready_and_i",
    "input s_valid, input [7:0] s_data, output not_full": "s_valid not_full",
    "input s_valid, input [7:0] s_data, output s_busy_n": "s_valid s_busy_n",
    "input s_valid, input [7:0] s_data, output ready_for_data": "s_valid ready_for_data",
    "input s_valid, input [7:0] s_data, output waitrequest": "s_valid !waitrequest",
    "input s_valid, input [7:0] s_data, output s_ready_n":
        "s_valid !s_ready_n",
    "input [7:0] ll_data_in, input ll_src_rdy_in_n, output ll_dst_rdy_out_n":
        "!ll_src_rdy_in_n !ll_dst_rdy_out_n",
    "input s_ip_hdr_valid, input [7:0] s_ip_ttl, input s_ip_payload_tvalid, input [7:0] s_ip_payload_tdata":
        "s_ip_hdr_valid s_ip_payload_tvalid",
}  # fmt: skip


@pytest.mark.parametrize("ports", READINGS)
def test_a_handshake_with_one_reading_is_taken(ports, tmp_path):
    interface = dfe.Kernel(written(tmp_path, f"input clk, {ports}")).interface
    found = [port.name for stream in interface.streams for port in (stream.valid, stream.ready) if port]
    assert (" ".join(found), interface.scalars) == (READINGS[ports], ())


@pytest.mark.parametrize(
    ("ports", "body", "message"),
    [
        ("input wr_en, rd_en, input [7:0] din, output [7:0] dout, output valid", "", "before rd_en asks"),
        (
            "input v_i, input [7:0] data_i, output ready_now_o, v_o, output [7:0] data_o",
            "",
            "Check this guess",
        ),
        ("input i_valid, input [7:0] i_data, output busy", "assign busy = i_valid;", '"!busy"'),
        ("input [1:0] in_valid, input [7:0] in_data, output [1:0] in_ready", "", "no stream found"),
    ],
)
def test_a_handshake_with_two_readings_is_refused(ports, body, message, tmp_path):
    with pytest.raises(dfe.KernelError, match=message):
        dfe.Kernel(written(tmp_path, f"input clk, {ports}", body))


def test_a_guess_reads_a_ready_that_points_with_its_data_and_names_what_it_cannot_place(tmp_path):
    ports = "input clk, in_ready, is_last, odd, input [7:0] in, output full, out_ready, output [7:0] out"
    with pytest.raises(dfe.KernelError, match="no role for odd,") as refusal:
        dfe.run(written(tmp_path, ports), X)
    assert '"in": {"data": ["in"], "valid": "in_ready", "last": "is_last", "ready": "!full"}' in str(
        refusal.value
    )
    assert '"out": {"data": ["out"], "valid": "out_ready"}' in str(refusal.value)
    assert "Whether out_ready is high for just one cycle" in str(refusal.value)


def test_a_graph_takes_an_array_for_each_argument():
    graph = dfe.Graph()
    last = graph.task(core("hls_plain.v"), graph.task(core("hls_sum.v"), 9 * X, X))
    with dfe.Manager(1) as manager:
        assert manager.submit(graph).result()[last].data.tolist() == (16 * X).tolist()


def test_constants_are_loaded_before_the_samples_or_the_run_is_refused():
    with dfe.Board() as board:
        with pytest.raises(dfe.InputError, match="k has 2 and x has 8"):
            board.run(core("load_then_run.v"), [10, 20], X)
        with board.stream(core("load_then_run.v")) as stream:
            stream.write(k=[10, 20])
            stream.write(x=X)
            assert stream.read(8).tolist() == (X + 30).tolist()


def test_arrays_behind_ram_ports_are_buffers():
    result = dfe.run(core("hls_array.v"), buffers={"a": [1, 2, 3, -4], "b": [0] * 4})
    assert (result.buffers["b"].tolist(), result.cycles) == ([2, 3, 4, -3], 5)


@pytest.mark.parametrize(
    ("body", "latency"),
    [
        ("reg [7:0] a; always @(posedge clk) begin a <= x; y <= a; end", "2"),
        ("reg [7:0] a; always @(posedge clk) begin a <= x; y <= a + x; end", '"?"'),
        ("reg [7:0] a [2]; reg n; always @(posedge clk) begin a[n] <= x; n <= !n; y <= a[n]; end", '"?"'),
        ("reg [1:0] n; always @(posedge clk) begin n <= n + 1; if (n == 3) y <= x; end", '"?"'),
        ("reg [7:0] a; always @(posedge clk) begin a = x; y <= a; end", '"?"'),
        ("reg [7:0] a [3]; always @(posedge clk) begin a[0] <= x; a[1] <= a[0]; y <= a[1]; end", "3"),
    ],
)
def test_a_guess_has_the_right_latency_or_none(body, latency, tmp_path):
    with pytest.raises(dfe.KernelError) as refusal:
        dfe.run(written(tmp_path, "input clk, input [7:0] x, output reg [7:0] y", body))
    assert f"latency = {latency}" in str(refusal.value)


@pytest.mark.parametrize(
    "body",
    [
        "if (en) begin a <= x; y <= a; end else a <= 0;",
        "if (rst || !en) a <= 0; else begin a <= x; y <= a; end",
    ],
)
def test_a_pipeline_that_a_low_enable_clears_is_refused(body, tmp_path):
    ports = "input clk, rst, en, input [7:0] x, output reg [7:0] y"
    with pytest.raises(dfe.KernelError, match="latency of out is not known"):
        dfe.run(written(tmp_path, ports, f"reg [7:0] a; always @(posedge clk) {body}"), X)


def test_an_open_stream_fails_on_a_result_that_was_taken_too_early():
    def read(count):
        with board.stream(core("late_result.v")) as stream:
            stream.write(X[:count])
            stream.read(count)

    with dfe.Board() as board:
        for count in (1, 8):
            with pytest.raises(dfe.RunError, match="changed a result after done rises"):
                read(count)
        with board.stream(core("start_done.v")) as stream:
            stream.write(X)
            assert [stream.read(1)[0] for _ in X] == STYLES["start_done.v"][1].tolist()


def test_an_input_waits_for_idle_unless_it_has_a_busy(tmp_path):
    ports = "input clk, i_valid, input [7:0] i_data, output o_idle"
    for more, ready in (("", "o_idle"), (", o_busy", "!o_busy")):
        assert dfe.Kernel(written(tmp_path, ports + more)).interface.inputs[0].ready.name == ready


def test_a_load_beside_a_start_is_not_left_at_zero(tmp_path):
    source = written(tmp_path, "input clk, load, start, input [7:0] x, output done, output [7:0] y")
    with pytest.raises(dfe.KernelError, match="no stream found"):
        dfe.run(source, X)
