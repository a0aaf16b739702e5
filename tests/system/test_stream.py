"""FIFO channels for endless data."""

import tracemalloc

import numpy as np
import pytest

import dfe
from tests.system.conftest import KERNELS
from tests.system.test_board import IMAGES

X = np.arange(1000, dtype=np.uint32)


@pytest.fixture
def board(board_with):
    return board_with(*IMAGES[0])


@pytest.fixture
def small_backlog(monkeypatch):
    monkeypatch.setattr("dfe.board.stream_session.BACKLOG_BYTES", 1 << 16)


def test_reads_need_not_match_writes(board):
    with board.stream("add") as stream:
        stream.write(X, X)
        stream.write(X[:5], X[:5])
        pieces = [stream.read(count) for count in (1, 0, 1001, 3)]
    assert np.concatenate(pieces).tolist() == [*(2 * X), 0, 2, 4, 6, 8]


def test_the_kernel_keeps_its_state_within_a_frame_of_many_writes(board_with):
    x = np.arange(30, dtype=np.int16)
    with board_with(*IMAGES[1]).stream("fir") as stream:
        pieces = []
        for piece in np.split(x, [1, 4, 17]):
            stream.write(piece, last=False)
            pieces.append(stream.read(len(piece)))
    assert np.concatenate(pieces).tolist() == np.convolve(x, np.ones(8))[:30].tolist()


def test_finish_returns_what_is_unread_and_the_counters(board):
    stream = board.stream("loopback")
    stream.write(X)
    stream.read(990)
    result = stream.finish()
    assert (result.data.tolist(), result.streams["s_axis"].beats) == (X[990:].tolist(), 1000)
    with pytest.raises(dfe.InputError, match="closed"):
        stream.write(X)


def test_a_source_is_read_without_a_count(small_backlog):
    with dfe.Board() as board, board.stream("montecarlo", scalars={"seed": 3}) as stream:
        pieces = [stream.read(10), stream.read(20_000)]
    assert (
        np.concatenate(pieces).tolist()
        == dfe.run("montecarlo", count=20_010, scalars={"seed": 3}).data.tolist()
    )


def test_reading_too_much_says_so_and_loses_nothing(board):
    with board.stream("loopback") as stream:
        stream.write(X)
        with pytest.raises(dfe.RunError, match=r"(?s)1,001 elements.*1,000 of 1,000 beats taken"):
            stream.read(1001)
        stream.write([7])
        assert stream.read(1001).tolist() == [*X, 7]


def test_a_write_larger_than_every_buffer_can_be_read_back(small_backlog):
    x = np.arange(600_000, dtype=np.uint32)
    with dfe.Board() as board, board.stream("loopback") as stream:
        stream.write(x)
        np.testing.assert_array_equal(stream.read(len(x)), x)


def test_writing_without_reading_is_held_back(small_backlog):
    x = np.arange(100_000, dtype=np.uint32)
    with dfe.Board() as board, board.stream("loopback") as stream:
        written = []
        with pytest.raises(dfe.RunError, match="Read its outputs first"):
            written.extend(stream.write(x) for _ in range(10))
        np.testing.assert_array_equal(stream.read(len(written) * len(x)), np.tile(x, len(written)))


def test_memory_does_not_grow_with_the_stream():
    x = np.zeros((500, 100), np.uint32)
    with dfe.Board() as board, board.stream("loopback") as stream:
        tracemalloc.start()
        held = []
        for _ in range(30):
            stream.write(x)
            stream.read(x.size)
            held.append(tracemalloc.get_traced_memory()[0])
        tracemalloc.stop()
    assert held[-1] - held[5] < x.nbytes


@pytest.mark.parametrize("unused", [0, 7, 15])
def test_beats_of_a_closed_stream_never_reach_a_later_run(board, unused):
    loopback = dfe.Kernel("loopback")
    with board.stream(loopback) as stream:
        stream.write(np.arange(100_000, dtype=np.uint32))
        stream.read(10)
    for _ in range(unused):
        board.stream(loopback).close()
    assert board.run(loopback, [1, 2, 3]).data.tolist() == [1, 2, 3]


def test_a_stream_shares_the_board_but_keeps_its_slot(board):
    with board.stream("loopback") as stream:
        stream.write(X)
        assert board.run("scale", [2], scalars={"gain": 3}).data.tolist() == [6]
        for blocked in (lambda: board.run("loopback", X), lambda: board.load("loopback")):
            with pytest.raises(dfe.InputError, match="open stream"):
                blocked()
        assert stream.read(1000).tolist() == X.tolist()
    assert board.run("loopback", [1]).data.tolist() == [1]


def test_finish_keeps_the_frames_of_what_is_unread():
    with dfe.Board() as board, board.stream("loopback") as stream:
        for frame in [1, 2, 3], [4], [5, 6]:
            stream.write(frame)
        stream.write([7], last=False)
        assert stream.read(1).tolist() == [1]
        with pytest.warns(dfe.RunWarning, match="mid-frame"):
            assert [frame.tolist() for frame in stream.finish().frames()] == [[2, 3], [4], [5, 6], [7]]


def test_a_stream_that_is_only_closed_warns_of_saturation():
    with dfe.Board() as board:
        stream = board.stream("loopback", formats="q1.31")
        stream.write([2, 3, 0.5])
        with pytest.warns(dfe.RunWarning, match="2 values"):
            stream.close()


def test_a_stream_takes_one_kind_of_number():
    with dfe.Board() as board, board.stream(KERNELS / "framer.sv") as stream:
        stream.write(np.array([1.5], np.float32))
        with pytest.raises(dfe.InputError, match="first given float32"):
            stream.write([1, 2])
