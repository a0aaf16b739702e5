"""`expect`, `dfe.check` from Python, and a kernel's inner signals."""

import hashlib
import pickle
import subprocess
from pathlib import Path

import numpy as np
import pytest
from scipy.io import wavfile

import dfe
from tests.support.daemons import DFE, Served

ONE_POLE = Path(__file__).with_name("kernels") / "one_pole.sv"
X = np.array([1000, 2000, 3000, 4000, -4000, 500, 600, 700], np.int16)
ALPHA = {"alpha": 9000}
TRIPLE = {"scalars": {"gain": 3}}


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def one_pole(x, alpha):
    y = [0]
    for value in x.tolist():
        y.append(y[-1] + ((value - y[-1]) * alpha >> 15))
    return np.array(y[1:], np.int16)


def mismatch(*arguments, **options):
    with pytest.raises(dfe.MismatchError) as raised:
        dfe.run(*arguments, **options)
    return raised.value


@pytest.mark.parametrize("stall", [0, 0.5])
def test_a_wrong_beat_comes_with_its_cycle_its_inputs_and_a_waveform(stall):
    error = mismatch(ONE_POLE, X, scalars=ALPHA, expect=one_pole(X, 9000), stall=stall)
    assert (error.output, error.index, error.beat, error.wrong) == ("out", 4, 4, 4)
    assert "1000 2000 3000 4000 -4000" in str(error)
    signals = dfe.Signals(error.wave)
    gives = signals.cycles[(signals["out_valid"] & signals["out_ready"]) == 1]
    assert gives[4] == error.cycle
    assert signals.signed("out_data")[signals.cycles == error.cycle] == error.result.data[4]
    assert pickle.loads(pickle.dumps(error)).cycle == error.cycle


def test_the_right_values_pass():
    wanted = one_pole(X, 9000)
    result = dfe.run(ONE_POLE, X, scalars=ALPHA, parameters={"FIXED": 1}, expect=wanted.tolist())
    assert (result.data == wanted).all()
    assert not Path("dfe-check").exists()


@pytest.mark.parametrize(
    ("expect", "options", "words"),
    [
        ([3, 6, 9], {}, "has 4 values, and expect has 3"),
        ([3, 6, 9, 12, 15], {}, "has 4 values, and expect has 5"),
        ([], {}, "has 4 values, and expect has 0"),
        (3, {}, "has 4 values, and expect has 1"),
        ([3, 6, 9.5, 12], {}, "is 9 at beat 2, and expect has 9.5"),
        ([3, 6, np.nan, 12], {"tolerance": 1e9}, "expect has nan"),
        ([3, 6, 11, 12], {"tolerance": 1.9}, "1 of 4 values differ, by up to 2"),
        (np.array([3, 6, 9, 12]) + 2**32, {}, "the low 32 bits agree"),
        ([3, 6, 9, 12 + 1j], {}, "at beat 3"),
    ],
)
def test_no_difference_passes(expect, options, words):
    x = np.arange(1, 5, dtype=np.int32)
    assert words in str(mismatch("scale", x, expect=expect, **TRIPLE, **options))


def test_a_tolerance_is_inclusive():
    assert dfe.run("scale", [1, 2], expect=[5, 4.0], tolerance=2, **TRIPLE).data.tolist() == [3, 6]


def test_64_bit_values_are_compared_exactly():
    x, wide = np.array([2**64 - 1, 2**60], np.uint64), {"parameters": {"WIDTH": 64}}
    dfe.run("loopback", x, expect=[2**64 - 1, 2**60], **wide)
    for wrong in ([2**64 - 1, 2**60 + 1], np.array([-1, 2**60]), [2**64 - 2, 2.0**60]):
        assert mismatch("loopback", x, expect=wrong, **wide).wrong == 1


def test_formats_allow_their_rounding_and_no_more():
    x = np.array([0.1, -0.7, np.nan])
    dfe.run("loopback", x, formats="float32", expect=x)
    dfe.run("loopback", x[:2], formats="q17.15", expect=x[:2])
    assert mismatch("loopback", x[:2], formats="q17.15", expect=np.add(x[:2], [0, 2**-15])).index == 1
    assert mismatch("loopback", x, formats="float32", expect=x * [1, 1 + 2e-7, 1]).index == 1


@pytest.mark.parametrize("sign", [1, -1])
def test_fixed_point_may_be_off_by_half_a_step(sign):
    x, step = np.array([0.25, -0.5]), sign * 2.0**-15
    error = mismatch("loopback", x, formats="q17.15", expect=x + step * np.array([0.5, 0.51]))
    assert (error.index, error.wrong) == (1, 1)


def test_rows_must_have_the_same_shape():
    x = np.arange(6, dtype=np.int32).reshape(2, 3)
    dfe.run("loopback", x, expect=x.ravel())
    assert "shape (2, 3) and not (3, 2)" in str(mismatch("loopback", x, expect=x.reshape(3, 2)))


def test_each_frame_begins_a_new_beat():
    x = np.arange(15, dtype=np.uint8).reshape(3, 5)
    error = mismatch("loopback", x, lanes=4, expect=np.where(x == 11, 0, x))
    assert (error.index, error.beat) == (11, 4)


def test_a_late_output_is_pointed_out():
    x = np.arange(1, 40, dtype=np.int32) ** 2
    assert "the output is 2 late" in str(mismatch("loopback", x, expect=np.roll(x, -2)))


def test_a_digest_is_compared_as_bytes():
    dfe.run("sha256", b"abc", expect=hashlib.sha256(b"abc").digest())
    assert mismatch("sha256", b"abc", expect=hashlib.sha256(b"abd").digest()).beat == 0


def test_scalar_results_and_fields_are_named():
    Path("k.sv").write_text(
        "module k(input clk, input rst, input [7:0] in_data, input in_valid, output reg [15:0] total,"
        "output [7:0] out_a, output [7:0] out_b, output out_valid);"
        "assign {out_a, out_b, out_valid} = {in_data, in_data + 8'd1, in_valid};"
        "always @(posedge clk) total <= rst ? 0 : total + (in_valid ? 16'(in_data) : 0); endmodule"
    )
    for right in (
        {"b": [2, 3], "a": [1, 2]},
        [[1, 2], [2, 3]],
        {"total": 3, "out": {"a": [1, 2], "b": [2, 3]}},
    ):
        dfe.run("k.sv", [1, 2], expect=right)
    assert "total is 3, and expect has 4" in str(mismatch("k.sv", [1, 2], expect={"total": 4}))
    assert "(2, 3) at beat 1" in str(mismatch("k.sv", [1, 2], expect={"a": [1, 9], "b": [2, 3]}))
    assert "(2, 3) at beat 1" in str(mismatch("k.sv", [1, 2], expect={"a": [1, 2], "b": [2, 4]}))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"expect": {"m_axs": [1]}}, "Did you mean 'm_axis'"),
        ({"expect": {}}, "empty"),
        ({"expect": "none.txt"}, "no file"),
        ({"expect": "none.npy"}, "cannot read"),
        ({"expect": [None]}, "not an array of numbers"),
        ({"expect": np.copy}, "not an array of numbers"),
        ({"tolerance": 1}, "Give those too"),
        ({"expect": [3], "tolerance": float("nan")}, "at least 0"),
    ],
)
def test_bad_values_are_refused_before_the_run(options, words):
    with pytest.raises(dfe.InputError, match=words):
        dfe.run("scale", [1], **TRIPLE, **options)


def test_no_route_ignores_it(tmp_path):
    right, wrong = ({"expect": values, **TRIPLE} for values in ([3, 6, 9], [3, 6, 8]))
    with dfe.Board() as board, dfe.Manager(1) as manager, Served(tmp_path, "--boards", 1) as served:
        routes = [(board, {}), (manager, {}), (manager, {"chunk": 2}), (served.connect(), {"chunk": 2})]
        for route, options in routes:
            assert route.submit("scale", [1, 2, 3], **right, **options).result().data.tolist() == [3, 6, 9]
            with pytest.raises(dfe.MismatchError, match="is 9 at beat 2"):
                route.submit("scale", [1, 2, 3], **wrong, **options).result()
        with pytest.raises(dfe.InputError, match="for run and submit"):
            board.stream("scale", **wrong)
    with pytest.raises(dfe.InputError, match="for run and submit"):
        dfe.Graph().task("scale", [1], **wrong)


@pytest.mark.parametrize(("name", "text"), [("y.txt", "3\n-6\n%d\n"), ("y.hex", "3\nfffffffa\n%d\n")])
def test_the_command_and_job_files_take_a_file(name, text):
    Path("x.txt").write_text("1 -2 3")
    Path("jobs.toml").write_text(f'[[job]]\nkernel="scale"\ninput="x.txt"\nscalars.gain=3\nexpect="{name}"')
    for last, status in ((9, 0), (8, 1)):
        Path(name).write_text(text % last)
        for words in (["run", "scale", "x.txt", "--set", "gain=3", "--expect", name], ["batch", "jobs.toml"]):
            done = subprocess.run([*DFE, *words], capture_output=True, text=True, timeout=300)
            assert (done.returncode, "is 9 at beat 2" in done.stdout + done.stderr) == (status, bool(status))


@pytest.mark.parametrize("inputs", [[X], []], ids=["given", "random"])
def test_a_check_finds_where_kernel_and_twin_part_and_blames_neither(inputs):
    report = dfe.check(ONE_POLE, *inputs, twin=one_pole, scalars=ALPHA)
    (finding,) = report.findings
    assert (report.passed, bool(report), finding.kind) == (False, False, "twin")
    assert "the kernel or the twin" in finding.cause
    assert finding.cycle in dfe.Signals(finding.wave).cycles
    assert "input in, beats 0 to" in str(report)


DOUBLE = """module double(input signed [7:0] in_data, input in_valid, output signed [7:0] out_data,
  output out_valid); assign {out_data, out_valid} = {in_data << 1, in_valid}; endmodule"""


@pytest.mark.parametrize(
    ("twin", "options", "passes"),
    [
        (lambda x: 2 * x.astype(int), {}, False),
        (lambda x: 2 * x, {}, True),
        (lambda x: 2 * x + 0.4, {"tolerance": 0.5}, True),
        (lambda x: 2 * x + 0.6, {"tolerance": 0.5}, False),
        (lambda x: np.array([7.0, -0.5]), {"formats": "q1.7", "x": [0.495, -0.25], "tolerance": 0.01}, False),
    ],
)
def test_a_twin_is_compared_as_numbers_and_not_cut_to_the_stream(twin, options, passes):
    options = dict(options)
    report = dfe.check(DOUBLE, options.pop("x", np.array([10, 100, 70], np.int8)), twin=twin, **options)
    assert [finding.kind for finding in report.findings] == ["twin"] * (not passes)


def test_text_is_compared_as_the_numbers_that_it_holds():
    file, wide = Path("y.csv"), {"parameters": {"WIDTH": 8}}
    for text, tolerance in (("4\n-3\n", None), ("4\n-2\n", 1), ("4\n252.4\n", 0.5), ("4\n509\n", None)):
        file.write_text(text)
        assert mismatch("loopback", [4, 253], expect=file, tolerance=tolerance, **wide).index == 1
    file.write_text("time;m_axis\n0;4.25\n1;252.5\n")
    dfe.run("loopback", [4, 253], expect=file, tolerance=0.5, **wide)
    file.write_text("0010\n0011\n")
    with pytest.raises(dfe.InputError, match="Save plain numbers") as refused:
        dfe.run("loopback", [10, 11], expect=file, **wide)
    assert "read_as" not in str(refused.value)


def test_infinity_is_no_rounding_of_a_number():
    assert mismatch("loopback", [np.inf, 3], formats="float32", expect=[1e300, 3]).index == 0


def test_a_nan_in_one_part_of_a_complex_value_does_not_hide_the_other():
    x, options = np.array([complex(np.nan, 1)], np.complex64), {"parameters": {"WIDTH": 64}}
    dfe.run("loopback", x, formats="complex64", expect=x, **options)
    assert mismatch("loopback", x, formats="complex64", expect=[complex(np.nan, 5)], **options).wrong == 1


def test_samples_beyond_the_outputs_format_are_refused_and_not_saturated():
    wavfile.write("y.wav", 48_000, np.array([0.5, 1.5], np.float32))
    with pytest.raises(dfe.InputError, match="1 values are beyond the format"):
        dfe.run("loopback", [0.5, 0.99], formats="q1.31", expect="y.wav", tolerance=0.1)


WIDE = {"parameters": {"WIDTH": 72}}


@pytest.mark.parametrize(
    ("x", "wrong"),
    [
        ([5, 2**72 - 1], [5, -1]),
        ([5, -1], [5, 2**72 - 1]),
        ([5, 7], [5, 2**72 + 7]),
        ([5, 2**70], [5, 2**70 + 1]),
        ([5, 2**70 + 1], [5, 2.0**70]),
        ([5, 7], [5, np.nan]),
    ],
)
def test_values_over_64_bits_are_compared_as_numbers(x, wrong):
    rows = dfe.run("loopback", x, expect=x, **WIDE).data
    np.savetxt("rows.csv", rows, "%d", ",")
    for same in (rows, rows.tolist(), rows.tobytes(), "rows.csv"):
        dfe.run("loopback", x, expect=same, **WIDE)
    Path("y.txt").write_text("\n".join(map(str, wrong)))
    for other in (wrong, "y.txt"):
        error = mismatch("loopback", x, expect=other, **WIDE)
        assert (error.index, error.wrong) == (1, 1)
        assert "the board differs" not in str(error)


def test_values_over_64_bits_take_a_tolerance_and_get_hints():
    dfe.run("loopback", [2**71, 3], expect=[2**71 + 2, 1.5], tolerance=2, **WIDE)
    assert "by up to 3" in str(mismatch("loopback", [2**71, 3], expect=[2**71 + 3, 3], tolerance=2, **WIDE))
    assert mismatch("loopback", [0], expect=[2**70 + 1], tolerance=2**70, **WIDE).wrong == 1
    assert "by up to inf" in str(mismatch("loopback", [5, 7], expect=[5, 2**2000], **WIDE))
    assert "the low 72 bits agree" in str(mismatch("loopback", [2**72 - 1], expect=[-1], **WIDE))


def test_a_wide_field_has_the_sign_of_its_port():
    source = """module k(input [7:0] in_data, input in_valid, output signed [69:0] out_a, output [69:0] out_b,
      output out_valid); assign {out_a, out_b, out_valid} = {{2{-70'(in_data)}}, in_valid}; endmodule"""
    data = dfe.run(source, [1, 0], expect=[(-1, 2**70 - 1), (0, 0)], output="own.csv").data
    for same in (data, "own.csv"):
        dfe.run(source, [1, 0], expect=same)
    assert mismatch(source, [1, 0], expect={"a": [-1, 0], "b": [-1, 0]}).wrong == 1
    assert mismatch(source, [1, 0], expect={"a": [2**70 - 1, 0], "b": [2**70 - 1, 0]}).wrong == 1


def test_a_field_that_is_an_array_is_compared_by_its_numbers():
    x = np.array([([1, 200], 3)], [("pair", "u1", 2), ("rest", "u2")])
    dfe.run("loopback", x, expect={"pair": [[1, 201]], "rest": [3]}, tolerance=1)
    assert mismatch("loopback", x, expect={"pair": [[1, -56]], "rest": [3]}).wrong == 1


ENDS_AT_ODD = """module ends(input [7:0] in_data, input in_valid, output [7:0] out_data, output out_valid,
  output out_last); assign {out_data, out_valid, out_last} = {in_data, in_valid, in_data[0]}; endmodule"""


def test_frames_must_end_where_those_of_the_reference_do():
    x = [1, 2, 4, 5]
    for right in (x, [[1], [2, 4, 5]], [np.array([1]), np.array([2, 4, 5])]):
        dfe.run(ENDS_AT_ODD, x, expect=right)
    for wrong in ([[1, 2], [4, 5]], [[1, 2, 4], [5]]):
        assert f"frame 0 has 1 elements and not {len(wrong[0])}" in str(
            mismatch(ENDS_AT_ODD, x, expect=wrong)
        )
    assert "frame 0 has 4 elements" in str(mismatch(ENDS_AT_ODD, [0, 2, 4, 5], expect=[[0, 2], [4, 5]]))
    assert "last frame has no tlast" in str(mismatch(ENDS_AT_ODD, [1, 2, 4], expect=[[1], [2, 4]]))
    dfe.run(ENDS_AT_ODD, x, count=3, expect=[[1], [2, 4]])
    dfe.run("loopback", x, lanes=2, expect=[[1, 2], [4, 5]])
    assert dfe.check(ENDS_AT_ODD, x, twin=lambda x: [x[:1], x[1:]]).passed
    assert dfe.check(ENDS_AT_ODD, [2, 4], twin=np.copy).passed
    (finding,) = dfe.check(ENDS_AT_ODD, x, twin=lambda x: x + 0.25, tolerance=0.5).findings
    assert "where frames end" in finding.cause


def test_every_element_of_an_array_is_a_signal_under_its_own_name():
    source = """module grid(input clk, input [7:0] in_data, input in_valid, output [7:0] out_data,
      output reg out_valid); reg [7:0] cube[2][2][2], ram[256]; assign out_data = cube[1][1][0] + ram[3];
      always @(posedge clk) begin
        {out_valid, ram[in_data]} <= {in_valid, in_data};
        for (int i = 0; i < 8; i++) cube[i / 4][i / 2 % 2][i % 2] <= 8'(i);
      end endmodule"""
    signals = dfe.run(source, [200, 1], wave="run.fst").signals
    assert [signals[f"cube[{a}][{b}][{c}]"][-1] for a, b, c in np.ndindex(2, 2, 2)] == list(range(8))
    assert signals["ram[200]"][-1] == 200


def test_a_check_passes_a_kernel_that_equals_its_twin():
    assert dfe.check(ONE_POLE, twin=one_pole, parameters={"FIXED": 1}).passed


def test_a_check_takes_expected_values():
    (finding,) = dfe.check(ONE_POLE, X, scalars=ALPHA, expect=one_pole(X, 9000)).findings
    assert (finding.kind, finding.cycle) == ("expect", 6)


@pytest.mark.parametrize("wave", ["run.fst", "run.vcd"])
def test_inner_signals_have_a_value_for_each_cycle(wave):
    result = dfe.run(ONE_POLE, X, scalars=ALPHA, parameters={"FIXED": 1}, wave=wave)
    before = np.r_[0, one_pole(X, 9000)]
    assert result.signals.cycles.tolist() == list(range(1, result.cycles + 1))
    assert result.signals.signed("error").tolist() == (np.r_[X, 0] - before).tolist()
    assert "eror" not in result.signals
    with pytest.raises(dfe.InputError, match="Did you mean 'error'"):
        result.signals["eror"]
    dfe.run(ONE_POLE, -X, scalars=ALPHA, parameters={"FIXED": 1}, wave=wave)
    with pytest.raises(dfe.InputError, match="overwritten"):
        result.signals["error"]


def test_a_signal_wider_than_a_word_has_its_sign():
    x = [5, -1, -(2**71), 2**71 - 1]
    signals = dfe.run("loopback", x, parameters={"WIDTH": 72}, wave="run.fst").signals
    taken = (signals["s_axis_tvalid"] & signals["s_axis_tready"]) == 1
    assert signals.signed("s_axis_tdata")[taken].tolist() == x


@pytest.mark.parametrize("name", ["bad.fst", "bad.vcd"])
def test_what_is_no_waveform_is_refused(name):
    Path(name).write_text("hello")
    with pytest.raises(dfe.InputError, match="waveform"):
        dfe.Signals(name)
