"""Sidebands and pulses reach the user on every route, or the run says why not."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import dfe
from dfe.cli import app
from tests.support.daemons import Served

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::dfe.errors.RunWarning")]

CORES = Path(__file__).with_name("cores")
RNG = np.random.default_rng(1)
X = RNG.integers(0, 255, (6, 50), np.uint8)
DEST, USER = RNG.integers(0, 8, X.shape), RNG.integers(0, 2, X.shape)
GIVEN = {"s_tdest": DEST, "s_tuser": USER}
VIDEO = np.zeros((3, 4, 5), np.uint8)
ROWS = np.broadcast_to(np.arange(4)[:, None], VIDEO.shape)


def tagged(**parameters):
    return dfe.Kernel(CORES / "tagged_stage.sv", parameters=parameters)


@pytest.fixture(scope="module")
def kernels():
    names = ("bad_frame.v", "nulls.sv", "video_row.v")
    return {"tagged": tagged()} | {Path(name).stem: dfe.Kernel(CORES / name) for name in names}


@pytest.fixture(scope="module")
def board(kernels):
    with dfe.Board() as board:
        board.load(*kernels.values())
        yield board


@pytest.fixture
def run(board, kernels):
    return lambda name, *inputs, **options: board.run(kernels[name], *inputs, **options)


def assert_carried(result):
    assert_array_equal(result.data, X, strict=True)
    assert_array_equal(result.sidebands["m_tdest"], DEST.astype(np.uint8), strict=True)
    assert_array_equal(result.sidebands["m_tuser"], USER)


@pytest.mark.parametrize("stall", [None, 0.6])
def test_a_bad_frame_shows_on_tuser_in_the_pulses_and_in_warnings(run, stall):
    result = run("bad_frame", [[2, 3], [1, 2], [4, 5]], stall=stall)
    assert result.sidebands["m_axis_tuser"].tolist() == [[0, 1], [0, 0], [0, 1]]
    assert result.pulses == {"error_bad_frame": 2}
    assert result.scalars == {"error_bad_frame": 0}
    assert [text.split()[0] for text in result.warnings] == ["m_axis_tuser", "error_bad_frame"]


def test_good_frames_and_status_flags_give_no_warning(run):
    assert not run("bad_frame", [[1, 2], [3, 4]]).warnings
    result = run("tagged", X, sidebands=GIVEN)
    assert (result.warnings, result.pulses) == ([], {"overflow": 0, "busy": X.size})


@pytest.mark.parametrize("stall", [None, 0.5])
def test_each_beat_keeps_its_own_values_and_they_cost_no_cycle(run, stall):
    result = run("tagged", X, sidebands=GIVEN, stall=stall)
    assert_carried(pickle.loads(pickle.dumps(result)))
    assert result.cycles == run("tagged", X, stall=stall).cycles


@pytest.mark.parametrize("value", [5, np.arange(6), np.arange(6)[:, None], "0,1,2,3,4,0x5"])
def test_a_value_may_be_for_the_run_or_for_a_frame(run, value):
    expected = np.broadcast_to(5 if isinstance(value, int) else np.arange(6)[:, None], X.shape)
    assert_array_equal(run("tagged", X, sidebands={"s_tdest": value}).sidebands["m_tdest"], expected)
    assert not run("tagged", X).sidebands["m_tdest"].any()


def test_values_follow_an_input_of_many_pieces(run):
    x = RNG.integers(0, 255, 1_200_000, np.uint8)
    dest = np.arange(len(x)) // 70_001 % 8
    dest[1_048_000:1_049_000] = np.arange(1000) % 8
    result = run("tagged", x, sidebands={"s_tdest": dest})
    assert_array_equal(result.data, x)
    assert_array_equal(result.sidebands["m_tdest"], dest)


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"s_tdst": 1}, "s_tdest"),
        ({"m_tdest": 1}, "sideband of an input"),
        ({"s_tdest": 8}, "sideband 's_tdest'.*8"),
        ({"s_tdest": [1, 2]}, "2 values, and its stream has 300 beats in 6 frames"),
        ({"s_tdest": DEST.T}, "in 50 rows"),
        ({"s_tdest": []}, "0 values"),
        ({"s_tdest": 1.5}, "s_tdest"),
        (3, "must map ports"),
    ],
)
def test_values_that_do_not_suit_are_refused(run, given, words):
    with pytest.raises(dfe.InputError, match=words):
        run("tagged", X, sidebands=given)


def test_wide_values_and_strobes_go_with_beats_that_are_partly_kept():
    x, user = RNG.integers(0, 255, (3, 35), np.uint8), RNG.integers(0, 256, (9, 12), np.uint8)
    strb = np.array([[0xFFFF, 0x00F0, 0x0005]] * 3)
    with dfe.Board() as board:
        kernel = tagged(WIDTH=128, USER=96)
        result = board.run(kernel, x, lanes=16, sidebands={"s_tuser": user, "s_tstrb": strb})
        plain = board.run(kernel, x, lanes=16)
    assert_array_equal(result.data, x)
    assert_array_equal(result.sidebands["m_tuser"], user.reshape(3, 3, 12))
    assert_array_equal(result.sidebands["m_tstrb"], strb)
    assert plain.sidebands["m_tstrb"].tolist() == [[0xFFFF, 0xFFFF, 7]] * 3
    assert not plain.warnings


def test_sidebands_that_change_at_empty_beats_keep_their_places(tmp_path):
    text = (CORES / "tagged_stage.sv").read_text().replace("{s_tdata, s_tkeep,", "{s_tdata, s_tdata[0],")
    (path := tmp_path / "odd_only.sv").write_text(text)
    with dfe.Board() as board:
        result = board.run(path, X, sidebands=GIVEN)
        with board.stream(path) as stream:
            stream.write(X[0], sidebands={"s_tdest": DEST[0]})
            stream.read(5)
            first, rest = stream.sidebands["m_tdest"], stream.finish().sidebands["m_tdest"]
    assert [frame.tolist() for frame in result.frames()] == [row[row % 2 == 1].tolist() for row in X]
    assert_array_equal(result.sidebands["m_tdest"], DEST.ravel())
    assert_array_equal(result.sidebands["m_tstrb"], X.ravel() % 2)
    assert len(first) == np.flatnonzero(X[0] % 2)[4] + 1
    assert_array_equal([*first, *rest], DEST[0])


def test_null_and_position_bytes_are_shown_or_refused(run):
    x = [0x01020304, 0x01000305, 0, 0x0A0B0C0D]
    with pytest.raises(dfe.RunError, match="hole in the tkeep"):
        run("nulls", x, scalars={"mode": 0})
    placed, emptied, routed = (run("nulls", x, scalars={"mode": mode}) for mode in (1, 2, 3))
    assert (placed.data.tolist(), placed.sidebands["m_axis_tstrb"].tolist()) == (x, [15, 11, 0, 15])
    assert "m_axis_tstrb was low" in placed.warnings[0]
    assert emptied.data.tolist() == [0x01020304, 0x01000305, 0x0A0B0C0D]
    assert (emptied.sidebands["m_axis_tstrb"].tolist(), emptied.warnings) == ([15, 15, 0, 15], [])
    assert routed.sidebands["m_axis_tdest"].tolist() == [0, 1, 0, 1]


def test_a_keep_that_is_set_only_on_last_beats_is_refused(run):
    with pytest.raises(dfe.RunError, match="tkeep of 0 on output m_axis, except in the last"):
        run("nulls", [[0, 0, 5], [0, 0, 6]], scalars={"mode": 2})
    for x, kept in (([0, 5, 0], [5]), ([[5], [6]], [[5], [6]]), ([0, 5, 6], [5, 6])):
        assert run("nulls", x, scalars={"mode": 2}).data.tolist() == kept


def test_video_has_tuser_once_an_image(run, tmp_path):
    assert_array_equal(run("video_row", VIDEO[0], sof=True).data, ROWS[0])
    np.save(tmp_path / "video.npy", VIDEO)
    for video in (VIDEO, VIDEO.tolist(), list(VIDEO), tmp_path / "video.npy"):
        result = run("video_row", video, sof=True, output=tmp_path / "rows.npy")
        assert_array_equal(np.load(tmp_path / "rows.npy"), ROWS)
        assert_array_equal(result.frames(), ROWS.reshape(12, 5))
    with pytest.raises(dfe.Error, match="the output is 3 images"):
        run("video_row", VIDEO, sof=True, output=tmp_path / "rows.png")
    marked = run("tagged", VIDEO, sof=True)
    assert np.argwhere(marked.sidebands["m_tuser"]).tolist() == [[n, 0, 0] for n in range(3)]
    assert not marked.warnings


@pytest.mark.parametrize("dtype", [np.uint8, int])
def test_colours_are_not_taken_for_images(dtype):
    with pytest.raises(dfe.InputError, match="4 images, or one of 3 colours"):
        dfe.run(tagged(WIDTH=24), np.zeros((4, 5, 3), dtype), sof=True)


def test_a_stream_gives_the_values_of_what_each_read_takes(board, kernels):
    with board.stream(kernels["tagged"], sidebands={"s_tdest": 7}) as stream:
        stream.write([1, 2, 3], sidebands={"s_tdest": [4, 5, 6]})
        stream.write([4, 5])
        assert (stream.read(2).tolist(), stream.sidebands["m_tdest"].tolist()) == ([1, 2], [4, 5])
        result = stream.finish()
    assert (result.data.tolist(), result.sidebands["m_tdest"].tolist()) == ([3, 4, 5], [6, 7, 7])
    assert not result.warnings


def test_a_stream_starts_an_image_with_each_write_that_starts_a_line(board, kernels):
    with board.stream(kernels["tagged"], sof=True) as stream:
        stream.write([1, 2], last=False)
        stream.write([3])
        stream.write([[4], [5]])
        assert stream.finish().sidebands["m_tuser"].tolist() == [1, 0, 0, 1, 0]


def test_a_stream_that_is_only_closed_still_warns(board, kernels):
    stream = board.stream(kernels["bad_frame"])
    stream.write([2, 3])
    stream.write([0] * 8)
    stream.read(10)
    with pytest.warns(dfe.RunWarning) as issued:
        stream.close()
    assert [str(one.message).split()[0] for one in issued] == ["m_axis_tuser", "error_bad_frame"]


def test_chunks_are_joined_without_their_overlap(kernels):
    flat = {name: values.ravel() for name, values in GIVEN.items()}
    with dfe.Manager(boards=2) as manager:
        assert_carried(manager.submit(kernels["tagged"], X, sidebands=GIVEN, chunk=2, overlap=1).result())
        result = manager.submit(kernels["tagged"], X.ravel(), sidebands=flat, chunk=70, overlap=9).result()
        video = manager.submit(kernels["tagged"], VIDEO, sof=True, chunk=2).result()
        strobed = manager.submit(kernels["tagged"], [255, 1, 255], sidebands={"s_tstrb": 0}, chunk=1).result()
    assert_array_equal(result.sidebands["m_tdest"], DEST.ravel())
    assert np.argwhere(video.sidebands["m_tuser"]).tolist() == [[n, 0, 0] for n in range(3)]
    assert strobed.pulses["overflow"] == 2
    assert [text.split()[0] for text in strobed.warnings] == ["m_tstrb", "overflow"]


def test_a_ring_carries_what_both_stages_have_and_reports_the_rest(kernels):
    kernel = kernels["tagged"]
    with dfe.Ring("emu", size=2) as ring:
        last = ring.stage(1, kernel, ring.stage(0, kernel, X, sidebands=GIVEN))
        assert_carried(ring.run(last)[last])
        last = ring.stage(1, kernels["bad_frame"], ring.stage(0, kernel, X & 254, sidebands={"s_tdest": 1}))
        result = ring.run(last)
        assert_array_equal(result.data, X & 254)
        (warning,) = result.warnings
        assert "m_tdest was set on some beats, and the next stage has no such port" in warning
        first = ring.stage(0, kernels["bad_frame"], [2, 3])
        last = ring.stage(1, kernel, first, sidebands={"s_tdest": 6})
        sidebands = ring.run(last)[last].sidebands
        assert (sidebands["m_tuser"].tolist(), sidebands["m_tdest"].tolist()) == ([0, 1], [6, 6])
        rows = ring.run(ring.stage(1, kernels["video_row"], ring.stage(0, kernel, VIDEO, sof=True)))
        assert_array_equal(rows.data, ROWS)
        with pytest.raises(dfe.InputError, match="s_tuser gets m_axis_tuser"):
            ring.stage(1, kernel, first, sidebands={"s_tuser": 1})
        with pytest.raises(dfe.InputError, match="no tuser to separate them"):
            ring.stage(1, kernel, ring.stage(0, kernels["video_row"], VIDEO, sof=True), sof=True)
        with pytest.raises(dfe.RunError, match="m_tdest was set, and has 3 bits"):
            ring.run(ring.stage(1, tagged(DEST=2), ring.stage(0, kernel, X, sidebands=GIVEN)))


def chain(kernel):
    graph = dfe.Graph()
    graph.task(kernel, graph.task(kernel, X, sidebands=GIVEN, keep=False), name="last")
    return graph


def test_a_graph_carries_them(kernels):
    with dfe.Manager(boards=2) as manager:
        assert_carried(manager.submit(chain(kernels["tagged"])).result()["last"])


def test_a_daemon_keeps_them_across_a_restart(kernels, tmp_path):
    kernel = kernels["tagged"]
    with Served(tmp_path, "--boards", 1) as served:
        client = served.connect()
        jobs = [client.submit(kernel, X, sidebands=GIVEN, chunk=chunk) for chunk in (None, 2)]
        graph, video = client.submit(chain(kernel)), client.submit(kernel, VIDEO + 255, sof=True, chunk=2)
        for job in (*jobs, graph, video):
            job.result()
        served.restart()
        client = served.connect()
        for job in jobs:
            assert_carried(client.job(job.id).result())
        assert_carried(client.job(graph.id).result()["last"])
        result = client.job(video.id).result()
    assert np.argwhere(result.sidebands["m_tuser"]).tolist() == [[n, 0, 0] for n in range(3)]
    assert result.pulses["overflow"] == VIDEO.size


@pytest.mark.parametrize("address", ["netlist", "emu:icebreaker"])
def test_other_boards_give_the_same(kernels, run, address):
    x = np.where(X > 200, 255, X)
    with dfe.Board(address) as board:
        result, emulated = board.run(kernels["tagged"], x, sidebands=GIVEN), run("tagged", x, sidebands=GIVEN)
    assert_array_equal(result.sidebands["m_tdest"], DEST)
    assert result.pulses == emulated.pulses == {"overflow": np.count_nonzero(x == 255), "busy": X.size}
    assert result.cycles == emulated.cycles


def test_the_command_takes_and_shows_them(tmp_path, capsys):
    np.save(x := tmp_path / "x.npy", np.array([1, 255, 3], np.uint8))
    np.save(dest := tmp_path / "dest.npy", [4, 4, 6])
    words = ["run", CORES / "tagged_stage.sv", x, "--json", "--sideband", f"s_tdest={dest}"]
    app.main([*map(str, words), "--sideband", "s_tuser=1"], standalone_mode=False)
    report = json.loads(capsys.readouterr().out)
    assert report["sidebands"] == {"m_tuser": [1, 1, 1], "m_tdest": [4, 4, 6], "m_tstrb": [1, 1, 1]}
    assert report["pulses"] == {"overflow": 1, "busy": 3}
    app.main(list(map(str, [*words, "-o", tmp_path / "y.npy"])), standalone_mode=False)
    assert json.loads(capsys.readouterr().out)["sidebands"]["m_tdest"] == {"values": [4, 6], "beats": [2, 1]}


def test_a_check_finds_a_sideband_that_does_not_wait_with_its_beat(tmp_path, capsys):
    text = (
        (CORES / "tagged_stage.sv").read_text().replace("    overflow <=", "m_tuser <= ^s_tdata;overflow <=")
    )
    (path := tmp_path / "hasty.sv").write_text(text)
    assert app.main(["check", str(path), "--waves", str(tmp_path)], standalone_mode=False) == 1
    assert "m changes a beat" in capsys.readouterr().out


def test_avalon_has_them_too(tmp_path):
    (path := tmp_path / "avalon.v").write_text("""
        module avalon (input clk, input [15:0] asi_data, input asi_valid, asi_eop, input [1:0] asi_channel,
                       output [15:0] aso_data, output aso_valid, aso_eop, aso_error, aso_empty,
                       output [1:0] aso_channel);
          assign {aso_data, aso_valid, aso_eop, aso_channel} = {asi_data, asi_valid, asi_eop, asi_channel};
          assign aso_error = asi_data[0], aso_empty = asi_eop;
        endmodule""")
    result = dfe.run(path, [1, 2], sidebands={"asi_channel": [3, 2]})
    found = {name: values.tolist() for name, values in result.sidebands.items()}
    assert found == {"aso_error": [1, 0], "aso_channel": [3, 2], "aso_empty": [0, 1]}
    assert [text.split()[0] for text in result.warnings] == ["aso_error", "aso_empty"]
