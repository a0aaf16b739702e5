"""Formats, floats, signs and warnings: every route gives what one run does."""

import json
import threading
import warnings
import zlib

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.io import wavfile

import dfe
from dfe.cli import app
from tests.support.daemons import Served

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::dfe.errors.RunWarning")]

HANDSHAKE = (
    """input clk, input in_valid, in_last, output in_ready, output out_valid, out_last, input out_ready"""
)
SOURCES = {
    "invert": ("input [7:0] in_data, output [7:0] out_data", "assign out_data = ~in_data;"),
    "fneg": ("input [31:0] in_data, output [31:0] out_data", "assign out_data = in_data ^ 32'h8000_0000;"),
    "offset": (
        "input [15:0] in_data, output [15:0] out_data, input [15:0] k, output [15:0] echo",
        "assign out_data = in_data + k; assign echo = k;",
    ),
    "pair": (
        "input signed [7:0] in_re, input [11:0] in_im, input signed [7:0] k, "
        "output [7:0] out_re, output [11:0] out_im",
        "assign out_re = in_re + k; assign out_im = in_im;",
    ),
    "difference": (
        "input signed [7:0] in_im, input signed [7:0] in_re, output signed [15:0] out_data",
        "assign out_data = in_re - in_im;",
    ),
    "copy": (
        "input [7:0] in_re, in_im, output [7:0] out_re, out_im",
        "assign out_re = in_re; assign out_im = in_im;",
    ),
}
Q15 = {"in": "q1.15", "out": "q1.15", "k": "q1.15", "echo": "q1.15"}
GAIN = {"scalars": {"gain": 3}}

CASES = {
    "a list is unsigned": ("invert", [0, 100, 127, 1], {}, np.uint8([255, 155, 128, 254])),
    "so is a wide array": ("invert", np.array([0, 100, 127, 1]), {}, np.uint8([255, 155, 128, 254])),
    "a narrow signed array": ("invert", np.int8([0, 100, 127, 1]), {}, np.int8([-1, -101, -128, -2])),
    "one negative value": ("invert", [0, 100, 127, -1], {}, np.int8([-1, -101, -128, 0])),
    "in a wide array": ("invert", np.array([0, 100, 127, -1]), {}, np.int8([-1, -101, -128, 0])),
    "a negative scalar": ("offset", [0, 1, 2, 3], {"scalars": {"k": -2}}, np.int16([-2, -1, 0, 1])),
    "float32 bits": ("fneg", np.float32([1, 2, 3, -4]), {}, np.float32([-1, -2, -3, 4])),
    "a float format": ("fneg", [1, 2.0, 3, 0.5], {"formats": "float32"}, np.float32([-1, -2, -3, -0.5])),
    "an integer format": ("invert", [0.0, 1.0, 2.0, 3.0], {"formats": "int8"}, np.int8([-1, -2, -3, -4])),
    "whole floats": ("scale", [1.0, 2.0, 3.0, 4.0], {"scalars": {"gain": 3.0}}, np.uint32([3, 6, 9, 12])),
    "whole float32": ("fir", np.float32([1, 2, 3, -4]), {}, np.int32([1, 3, 6, 2])),
    "fixed point": (
        "offset",
        np.array([0.5, -0.25, 2.5 / 2**15, -1.0]),
        {"formats": Q15, "scalars": {"k": 0.25}},
        np.array([0.75, 0.0, 0.25 + 2 / 2**15, -0.75]),
    ),
    "only the input's format": (
        "offset",
        [0.5, 0.25, 1.0, 7.0],
        {"formats": {"in": "q1.15"}, "scalars": {"k": 0}},
        np.int16([16384, 8192, 32767, 32767]),
    ),
    "a wider output": ("fir", [0.5, 0.5, 0.5, -0.25], {"formats": "q1.15"}, np.array([0.5, 1, 1.5, 1.25])),
    "fields": (
        "pair",
        {"re": [1.0, 2.0, -3.0, 4.0], "im": np.array([0.5, 1.5, 2.5, 15.75])},
        {"formats": {"im": "uq4.8"}, "scalars": {"k": 1}},
        np.array([(2, 0.5), (3, 1.5), (-2, 2.5), (5, 15.75)], [("re", "i1"), ("im", "f8")]),
    ),
}
TWINS = {
    "invert": lambda x: (255 - x.astype(np.int64)) % 256,
    "fneg": lambda x: -x,
}


def written(folder, name, **options):
    ports, body = SOURCES[name]
    wires = "assign {out_valid, out_last, in_ready} = {in_valid, in_last, out_ready};"
    (folder / f"{name}.sv").write_text(f"module {name} ({HANDSHAKE}, {ports});\n{wires} {body}\nendmodule\n")
    return dfe.Kernel(folder / f"{name}.sv", **options)


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    folder, library = (
        tmp_path_factory.mktemp("kernels"),
        {name: dfe.Kernel(name) for name in ("scale", "fir")},
    )
    return library | {name: written(folder, name) for name in SOURCES}


@pytest.fixture(scope="module")
def manager():
    with dfe.Manager(2) as manager:
        yield manager


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with Served(tmp_path_factory.mktemp("daemon"), "--boards", 1) as served:
        yield served


@pytest.mark.parametrize("case", CASES)
def test_every_route_gives_the_values_and_dtype_of_one_run(kernels, manager, served, case):
    name, data, options, expected = CASES[case]
    kernel, graph = kernels[name], dfe.Graph()
    tasks = [graph.task(kernel, data, device="board", **options)]
    if name in (*TWINS, "scale", "fir"):
        tasks.append(graph.task(kernel, data, device="cpu", twin=TWINS.get(name), **options))
    run = dfe.run(kernel, data, **options)
    results = [manager.submit(kernel, data, chunk=2, **options).result()]
    results += map(manager.submit(graph).result().__getitem__, tasks)
    if name in ("scale", "fir") or served.json("GET", "/v1/pool")["has_sandbox"]:
        with served.connect() as client:
            results.append(client.submit(kernel, data, chunk=2, **options).result())
    for result in (run, *results):
        assert_array_equal(result.data, expected, strict=True)
        assert result.warnings == run.warnings
    with dfe.Board() as board, board.stream(kernel, **options) as stream:
        stream.write(data)
        assert_array_equal(stream.read(4), expected, strict=True)


@pytest.mark.parametrize(
    ("name", "data", "options", "message"),
    [
        ("fir", [1, 32768], {}, "index 1: 32768 does not fit 16 signed bits"),
        ("fir", np.uint16([32768]), {}, "32768 does not fit 16 signed bits"),
        ("fir", [32768], {"formats": {"s_axis": "uint16"}}, "32768 does not fit"),
        ("fir", [0.5], {"formats": {"s_axis": "uq0.16"}}, "declared signed"),
        ("fir", np.float16([1.5]), {}, r"1.5 is not a whole number.*formats=\{'s_axis'"),
        ("fir", [1, np.nan], {}, "nan is among integers"),
        ("fir", [np.nan], {"formats": "q1.15"}, "nan has no value in q1.15"),
        ("scale", [1], {}, "scale needs its gain"),
        ("scale", [1], {"scalars": {"gain": 0.5}}, "scalar 'gain': 0.5 is not a whole number"),
        ("scale", [1], {"scalars": {"gain": np.float32(0.5)}}, "0.5 is not a whole number"),
        ("scale", [1], {"formats": "q1.15", **GAIN}, "has 16 bits, but this has 32.*q17.15.*lanes=2"),
        ("fneg", [1.0, 2.0], {}, "1.0 is a float.*float32 if the kernel"),
        ("fneg", np.ones(2), {"dtype": "float32"}, "1.0 is a float"),
        ("fneg", [1e39], {"formats": "float32"}, "too large for float32"),
        ("fneg", [10**400], {"formats": "float32"}, "too large for float32"),
        ("offset", [1], {"scalars": {"k": 2.0}}, "scalar 'k': 2.0 is a float.*--format k=F"),
        ("offset", [1], {"formats": {"inn": "q1.15"}}, "Did you mean 'in'"),
        ("offset", [1], {"formats": "q15"}, "'q15' is not a format"),
        ("offset", [1], {"formats": {"out": "q1.15"}, "dtype": "float16"}, "both a dtype and the format"),
        ("offset", [1], {"read_as": "bytes"}, "unknown reading"),
        ("invert", [200], {"formats": "int8"}, "200 does not fit 8 bits as int8"),
        ("invert", [1.5], {"formats": "int8"}, "1.5 is not a whole number"),
        ("pair", [(1, 2)], {"scalars": {"k": 128}}, "scalar 'k': 128 does not fit its 8 signed bits"),
        ("pair", [(128, 2)], {}, "field 're', index 0: 128 does not fit 8 signed bits"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_number_that_could_be_misread_is_refused(kernels, manager, name, data, options, message):
    for route in (dfe.run, manager.submit, dfe.Graph().task):
        with pytest.raises(dfe.InputError, match=message):
            route(kernels[name], data, **options)


def test_scalars_go_in_and_come_out_in_their_formats(kernels, manager):
    offset = kernels["offset"]
    assert dfe.run(offset, [0], scalars={"k": np.float16(1.5)}).scalars == {"echo": 0x3E00}
    halves = dict.fromkeys(["k", "echo"], "float16")
    assert dfe.run(offset, [0], scalars={"k": -1.5}, formats=halves).scalars == {"echo": -1.5}
    result = manager.submit(offset, [0, 0, 0], chunk=1, scalars={"k": [0.5, -3, 1]}, formats=Q15).result()
    assert result.scalars["echo"].tolist() == result.data.tolist() == [0.5, -1, 1 - 2**-15]
    assert result.warnings == ["scalar 'k': 2 values were outside the range of q1.15, and saturated"]


def test_a_negative_scalar_of_one_chunk_makes_every_chunk_signed(kernels, manager):
    job = manager.submit(kernels["offset"], [40_000, 1], chunk=1, scalars={"k": [0, -2]})
    assert_array_equal(job.result().data, np.int16([40_000 - 2**16, -1]), strict=True)


def test_a_negative_value_in_the_second_input_makes_the_output_signed():
    assert_array_equal(dfe.run("add", np.uint8([1]), np.int8([-3])).data, np.int32([-2]), strict=True)
    assert_array_equal(dfe.run("add", np.uint8([1]), np.int8([3])).data, np.uint32([4]), strict=True)


@pytest.mark.parametrize("device", ["board", "cpu"])
def test_fixed_point_passes_from_task_to_task(manager, device):
    graph, options = dfe.Graph(), {"formats": "q16.16", "device": device, **GAIN}
    first = graph.task("scale", [0.5, -1.25], **options)
    second = graph.task("scale", first, twin=lambda x, gain: x * gain, **options)
    result = manager.submit(graph).result()
    assert (result[first].data.tolist(), result[second].data.tolist()) == ([1.5, -3.75], [4.5, -11.25])
    with pytest.raises(dfe.InputError, match=r"gives q16\.16.* read those bits as q8\.24"):
        graph.task("scale", first, formats="q8.24", **GAIN)


def test_floats_do_not_pass_to_a_library_kernel_as_bits(kernels):
    graph = dfe.Graph()
    with pytest.raises(dfe.InputError, match=r"gives float32.* as integers"):
        graph.task("scale", graph.task(kernels["fneg"], np.float32([1])), **GAIN)


def joined(route, writer, x, options, reader="fir"):
    if route == "ring":
        with dfe.Ring(size=2) as ring:
            return ring.pipeline([(writer, options), reader], x).data
    graph = dfe.Graph()
    last = graph.task(reader, graph.task(writer, x, **options), device=route)
    with dfe.Manager(1) as manager:
        return manager.submit(graph).result()[last].data


@pytest.mark.parametrize("route", ["ring", "cpu", "board"])
def test_a_signed_input_takes_only_its_range_from_another_kernel(kernels, route):
    assert joined(route, kernels["offset"], [1, 32_767], {}).tolist() == [1, 32_768]
    with pytest.raises(dfe.Error, match="is signed, and the unsigned output that feeds it"):
        joined(route, kernels["offset"], [1, 40_000, 2], {})
    assert joined(route, kernels["offset"], [0, 40_000], {"dtype": "int16"}).tolist() == [0, -25_536]


@pytest.mark.parametrize("formats", [{}, {"s_axis": "int16"}])
def test_a_daemon_checks_the_sign_of_an_output_that_it_has_stored(served, formats):
    def filtered(x):
        graph = dfe.Graph()
        first = graph.task(dfe.Kernel("loopback", parameters={"WIDTH": 16}), x)
        last = graph.task("fir", first, formats=formats)
        with served.connect() as client:
            return client.submit(graph, policy="rank").result()[last].data

    x = np.zeros(140_000, np.uint16)
    x[-2:] = 1, 32_767
    assert filtered(x)[-3:].tolist() == [0, 1, 32_768]
    with pytest.raises(dfe.RunError, match="feeds it gives 32768, a value beyond its range"):
        filtered(x + 1)


@pytest.mark.parametrize("route", ["ring", "board"])
def test_signed_fields_take_only_their_range_from_lanes(kernels, route):
    def difference(x, **options):
        return joined(route, kernels["offset"], x, {"lanes": 2, **options}, kernels["difference"]).tolist()

    assert difference([1, 127, 5, 2]) == [126, -3]
    assert difference([1, -100]) == [-101]
    for x in ([1, 2, 3, 200], [200, 2, 3, 4]):
        with pytest.raises(dfe.Error, match="is signed, and the unsigned output that feeds it"):
            difference(x)
    with pytest.raises(dfe.InputError, match=r"gives uq4\.4, and input in is signed"):
        difference([1.0, 2.0], formats="uq4.4")


@pytest.mark.parametrize("route", ["ring", "board"])
def test_fields_are_not_swapped_between_kernels(kernels, route, tmp_path):
    x = {"re": [10, 20], "im": [3, 4]}
    with pytest.raises(dfe.InputError, match="fields re, im, and input in has them in the order im, re"):
        joined(route, kernels["copy"], x, {}, kernels["difference"])
    ports = {"in": {"data": ["in_re", "in_im"], "valid": "in_valid", "ready": "in_ready", "last": "in_last"}}
    reordered = written(tmp_path, "difference", ports=ports)
    assert joined(route, kernels["copy"], x, {}, reordered).tolist() == [7, 16]


@pytest.mark.parametrize("route", ["ring", "board"])
def test_records_keep_their_fields_through_one_port(kernels, route):
    def through(names, values):
        x = np.array([values], [(name, np.uint8) for name in names])
        return joined(route, kernels["offset"], x, {}, kernels["difference"]).tolist()

    assert through(["im", "re"], (2, 9)) == [7]
    with pytest.raises(dfe.InputError, match="would be swapped"):
        through(["re", "im"], (9, 2))
    with pytest.raises(dfe.Error, match="is signed, and the unsigned output"):
        through(["im", "re"], (2, 200))


def test_a_pipelines_formats_are_for_its_ends():
    with dfe.Ring(size=2) as ring, pytest.warns(dfe.RunWarning, match="1 value was outside"):
        result = ring.pipeline(["scale", "scale"], [0.5, -40_000], formats="q16.16", **GAIN)
    assert result.data[0] == 4.5
    assert len(result.warnings) == 1


def test_a_jobs_warning_is_issued_once_where_its_result_is_taken(kernels):
    threads = []
    with warnings.catch_warnings(), dfe.Manager(1, clock="wall") as manager:
        warnings.simplefilter("always")
        warnings.showwarning = lambda text, _, file, *__: threads.append((threading.get_ident(), file))
        job = manager.submit(kernels["offset"], [1, 2], chunk=1)
        assert job.result() is job.result()
    assert job.warnings == ["not set, so 0: k (--set NAME=V)"]
    assert threads == [(threading.get_ident(), __file__)]


def test_a_runs_warning_points_at_its_caller(kernels):
    with pytest.warns(dfe.RunWarning, match="not set, so 0: k") as issued:
        result = dfe.run(kernels["offset"], [1])
    assert [(str(one.message), one.filename) for one in issued] == [(result.warnings[0], __file__)]


def test_a_stream_of_scale_needs_its_gain():
    with dfe.Board() as board, pytest.raises(dfe.InputError, match="needs its gain"):
        board.stream("scale")


def test_the_commands_take_formats_and_report_warnings(kernels, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "x.dat").write_text("1.0\n40000\n")
    flags = ["--read-as", "text", "--format", "q16.16", "--format", "gain=int32", "--set", "gain=-1.0"]
    warning = "stream 's_axis': 1 value was outside the range of q16.16, and saturated"
    app(["run", "scale", "x.dat", *flags, "--json"], standalone_mode=False)
    report = json.loads(capsys.readouterr().out)
    assert (report["outputs"]["m_axis"]["data"][0], report["warnings"]) == (-1.0, [warning])

    keys = 'kernel = "scale"\ninput = "x.dat"\nread_as = "text"\nformats = "q16.16"\nscalars = { gain = 1 }'
    (tmp_path / "jobs.toml").write_text(f"[[job]]\n{keys}\n")
    app(["batch", "jobs.toml", "--json"], standalone_mode=False)
    assert json.loads(capsys.readouterr().out)["jobs"][0]["warnings"] == [warning]
    app(["batch", "jobs.toml"], standalone_mode=False)
    assert capsys.readouterr().err == f"  scale: {warning}\n"


def test_a_sound_keeps_its_rate_and_channels_through_chunks(tmp_path, manager):
    samples = np.int16([[1, -10], [2, -20], [3, -30]])
    wavfile.write(tmp_path / "x.wav", 22050, samples)
    assert not manager.submit("fir", tmp_path / "x.wav", chunk=1, output=tmp_path / "y.wav").result().warnings
    rate, written = wavfile.read(tmp_path / "y.wav")
    assert (rate, written.tolist()) == (22050, samples.cumsum(axis=0).tolist())
    assert "48,000 samples a second" in dfe.run("fir", [1], output=tmp_path / "y.wav").warnings[0]
    assert dfe.run("crc32", tmp_path / "x.wav").data == [zlib.crc32((tmp_path / "x.wav").read_bytes())]


def test_an_input_that_changes_after_submit_is_a_copy_or_fails_that_job(tmp_path, manager):
    mapped = np.lib.format.open_memmap(path := tmp_path / "x.npy", "w+", np.int32, (300_000,))
    mapped[:] = 1
    graph = dfe.Graph()
    graph.task("scale", path, name="on the board", device="board", **GAIN)
    graph.task("scale", path, name="on a core", device="cpu", **GAIN)
    with dfe.Board() as board, dfe.Ring(size=1) as ring:
        of_the_array = [pool.submit("scale", mapped, **GAIN) for pool in (board, manager)]
        of_the_file = [pool.submit("scale", path, **GAIN) for pool in (board, manager)]
        of_the_file.append(manager.submit("scale", path, chunk=100_000, **GAIN))
        stage, tasks = ring.stage(0, "scale", path, **GAIN), manager.submit(graph)
        mapped[-1] = 2
        for finish in (*(job.result for job in of_the_file), lambda: ring.run(stage)):
            with pytest.raises(dfe.InputError, match=r"x\.npy changed while in use"):
                finish()
        assert ["changed while in use" in str(error) for error in tasks.result().errors.values()] == [
            True
        ] * 2
        assert all((job.result().data == 3).all() for job in of_the_array)


def test_a_manager_warns_of_a_written_file_whose_result_nobody_took(tmp_path):
    with pytest.warns(dfe.RunWarning, match="saturated"), dfe.Manager(1) as manager:
        manager.submit("loopback", [2, 3], formats="q1.31", output=tmp_path / "y.npy")


@pytest.mark.parametrize(
    ("bits", "x", "options", "is_doubtful"),
    [
        (15, np.int16([30000, -1]), {}, True),
        (15, np.int16([30000, -1]), {"dtype": np.uint16}, False),
        (15, np.int16([3]), {}, False),
        (16, np.int16([-1]), {}, False),
        (16, [40000], {"scalars": {"offset": -1}}, True),
    ],
)
def test_a_sign_that_an_output_may_not_have_is_a_warning(tmp_path, bits, x, options, is_doubtful):
    (path := tmp_path / "cut.v").write_text(
        f"module cut(input in_valid, input [15:0] in_data, offset, output out_valid, "
        f"output [{bits - 1}:0] out_data); assign out_valid = in_valid, out_data = in_data + offset;"
        " endmodule"
    )
    warnings = dfe.run(path, x, **options).warnings
    assert any("out_data is not declared signed" in text for text in warnings) == is_doubtful
