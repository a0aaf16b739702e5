"""Runs, slots and futures."""

import asyncio
import concurrent.futures
import gc
import os
import threading
import time
import weakref

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dfe
from dfe.board import StreamStats
from dfe.library import LIBRARY

X = np.arange(1000, dtype=np.uint32)
IMAGES = [("loopback", "scale", "add", "crc32"), ("fir", "histogram", "sha256", "sobel"), ("montecarlo",)]
LOOPBACKS = {bits: dfe.Kernel("loopback", parameters={"WIDTH": bits}) for bits in (8, 24, 64, 512)}


@pytest.fixture
def board(board_with):
    return board_with(*IMAGES[0])


@pytest.fixture(scope="module")
def loopbacks():
    with dfe.Board() as board:
        board.load(*LOOPBACKS.values())
        yield board


@pytest.mark.parametrize("stall", [0, 0.3])
@pytest.mark.parametrize("name", LIBRARY)
def test_a_library_kernel_equals_its_twin(board_with, rng, name, stall):
    board = board_with(*next(image for image in IMAGES if name in image))
    inputs = [rng.integers(0, 256, (6, 211), np.uint8) for _ in dfe.Kernel(name).interface.inputs]
    scalars = {"scale": {"gain": 77}, "montecarlo": {"seed": 9}}.get(name, {})
    count = {} if inputs else {"count": 500}
    result = board.run(name, *inputs, scalars=scalars, stall=stall, **count)
    np.testing.assert_array_equal(result.data, LIBRARY[name].twin(*inputs, **scalars, **count), strict=True)


def test_a_library_kernels_error_fails_the_run(board_with):
    with pytest.raises(dfe.RunError, match="MAX_WIDTH"):
        board_with(*IMAGES[1]).run("sobel", np.zeros((2, 3000), np.uint8))


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.sampled_from(list(LOOPBACKS)), st.integers(0, 5000), st.sampled_from([0, 0.5]))
def test_bytes_of_any_length_come_back_through_any_width(loopbacks, bits, size, stall):
    data = np.random.default_rng(size).bytes(size)
    assert loopbacks.run(LOOPBACKS[bits], data, stall=stall).data.tobytes() == data


@pytest.mark.parametrize(
    "x",
    [X[:0], X[::-3], X.astype(">u4"), X.reshape(10, 100).T, X.reshape(-1, 1), X.astype(np.float32), [5, -6]],
    ids=["empty", "strided", "big-endian", "transposed", "one-beat frames", "float", "list"],
)
def test_arrays_come_back_as_they_went(board, x):
    assert board.run("loopback", x).data.tolist() == np.asarray(x).tolist()


@pytest.mark.parametrize(
    ("name", "shape"), [("loopback", (100_000,)), ("loopback", (9000, 2)), ("add", (60_000,))]
)
def test_cycles_are_the_kernels_own_when_the_link_can_be_hidden(board, name, shape):
    x = np.ones(shape, np.uint32)
    result = board.run(name, *[x] * (2 if name == "add" else 1))
    assert result.cycles == x.size + 1
    assert set(result.streams.values()) == {StreamStats(x.size, 0, 0)}


def test_a_long_stream_fills_the_link():
    x = np.arange(2_000_000, dtype=np.uint32)
    with dfe.Board() as board:
        result = board.submit("loopback", x).result()
        assert len(x) / board._connection.cycles >= 0.95
    np.testing.assert_array_equal(result.data, x)
    assert result.cycles == len(x) + 1 + result.streams["s_axis"].starved


def test_stalls_repeat_with_their_seed_and_are_counted(board):
    first, again, other = (board.run("loopback", X, stall=0.5, seed=seed) for seed in (1, 1, 2))
    assert (first.cycles, first.streams) == (again.cycles, again.streams)
    assert first.streams != other.streams
    output = first.streams["m_axis"]
    assert output.blocked == pytest.approx(len(X), rel=0.15)
    assert first.streams["s_axis"].starved > len(X) / 3


def test_slots_work_side_by_side(board):
    data = bytes(400_000)
    slow = board.submit("crc32", data)
    assert board.run("scale", X, scalars={"gain": 2}).data.tolist() == (2 * X).tolist()
    assert slow.running()
    assert slow.result().cycles == len(data) + 1


def test_one_kernel_in_two_slots_takes_half_the_time(board_with):
    board = board_with("montecarlo", "montecarlo")
    runs = [board.submit("montecarlo", count=10_000, scalars={"seed": seed}) for seed in (1, 2)]
    assert board._connection.cycles == 0
    assert all(future.result().cycles > 160_000 for future in runs)
    assert board._connection.cycles < 200_000


def test_a_board_loads_only_what_it_lacks(board):
    process = board._connection.transport.pid
    board.run("scale", X, scalars={"gain": 1})
    board.load(*IMAGES[0])
    assert board._connection.transport.pid == process
    runs = [board.submit("montecarlo", count=1), board.submit("loopback", X)]
    assert [len(future.result().data) for future in runs] == [1, 1000]
    assert board._connection.transport.pid != process


def test_many_runs_outlast_the_epochs(board):
    runs = [board.submit("scale", [n], scalars={"gain": n}) for n in range(40)]
    assert [future.result().data[0] for future in reversed(runs)] == [n * n for n in reversed(range(40))]


def test_submit_copies_its_input(board):
    x = X.copy()
    future = board.submit("loopback", x)
    x[:] = 0
    assert future.result().data.tolist() == X.tolist()


def test_futures_work_with_the_standard_ways_to_wait(board):
    async def awaited():
        return await asyncio.wrap_future(board.submit("loopback", X))

    runs = [board.submit("loopback", X) for _ in range(3)]
    assert set(concurrent.futures.as_completed(runs, timeout=60)) == set(runs)
    assert asyncio.run(awaited()).cycles == 1001
    polled = board.submit("loopback", X)
    while not polled.done():
        time.sleep(0.001)
    assert polled.result(0).cycles == 1001


def test_a_future_does_not_wait_for_a_build_unless_it_is_told_to(monkeypatch):
    may_build, builders, build = threading.Event(), [], dfe.transport.emulated.build

    def held_build(*arguments, **keywords):
        builders.append(threading.current_thread())
        assert may_build.wait(60)
        return build(*arguments, **keywords)

    monkeypatch.setattr("dfe.transport.emulated.build", held_build)
    with dfe.Board() as board:
        future = board.submit("loopback", X)
        assert not future.done()
        for wait in (future.result, future.exception):
            with pytest.raises(TimeoutError):
                wait(timeout=0.01)
        may_build.set()
        assert future.result(60).cycles == 1001
    assert builders
    assert threading.current_thread() not in builders


def test_a_callback_may_use_the_board(board):
    first, second = board.submit("loopback", X), board.submit("scale", X, scalars={"gain": 1})
    chained = concurrent.futures.Future()
    first.add_done_callback(lambda done: chained.set_result(board.run("loopback", done.result().data)))
    assert chained.result(60).data.tolist() == X.tolist()
    assert second.result().cycles > 1000


def test_callbacks_share_one_thread(board):
    threads = threading.active_count()
    runs = [board.submit("crc32", bytes(100_000)) for _ in range(20)]
    for future in runs:
        future.add_done_callback(id)
    assert threading.active_count() <= threads + 1


def test_a_board_that_is_dropped_ends_its_process_at_once():
    board = dfe.Board()
    gc.disable()
    try:
        board.run("loopback", X)
        process = board._connection.transport.pid
        del board
        with pytest.raises(ProcessLookupError):
            os.kill(process, 0)
    finally:
        gc.enable()


def test_a_run_lets_go_of_its_result_with_no_garbage_collection(board):
    gc.disable()
    try:
        result = weakref.ref(board.run("loopback", X))
        board.run("loopback", X)
        assert result() is None
    finally:
        gc.enable()


def test_a_future_can_time_out_or_be_cancelled(board):
    first, second = board.submit("loopback", X), board.submit("loopback", X)
    with board._lock:  # which keeps the background thread from starting either
        with pytest.raises(TimeoutError):
            first.result(timeout=0)
        assert second.cancel()
    assert first.result().cycles == 1001


def test_threads_can_share_a_board(board):
    results = {}

    def work(gain):
        results[gain] = [board.run("scale", X, scalars={"gain": gain}).data[1] for _ in range(5)]

    threads = [threading.Thread(target=work, args=[gain]) for gain in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == {gain: [gain] * 5 for gain in range(4)}


def test_closing_settles_every_future(board):
    started, waiting = board.submit("crc32", bytes(400_000)), board.submit("crc32", b"x")
    board.run("loopback", X)
    assert started.running()
    board.close()
    assert isinstance(started.exception(), dfe.BoardError)
    assert waiting.cancelled()
    with pytest.raises(dfe.InputError, match="closed"):
        board.run("loopback", X)


@pytest.mark.parametrize("count", [0, 5])
def test_a_board_has_one_to_four_slots(board, count):
    with pytest.raises(dfe.InputError, match="1 to 4 kernels"):
        board.load(*["loopback"] * count)
