"""`Buffer`s as the inputs and outputs of streams."""

import gc
import warnings
from pathlib import Path

import numpy as np
import pytest

import dfe
from dfe.protocol.memory import TransferChannel
from dfe.runtime.memory.transfers import MemoryTransfer

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error::dfe.RunWarning")]

RNG = np.random.default_rng(19)
WIRE = """module wires #(parameter W = 8, parameter type T = logic [W-1:0]) (input clk,
  input s_valid, s_last, input T s_data, output s_ready,
  output m_valid, m_last, output T m_data, input m_ready);
  assign {m_valid, m_last, m_data, s_ready} = {s_valid, s_last, s_data, m_ready};
endmodule"""


@pytest.fixture(scope="module")
def wires(tmp_path_factory):
    (path := tmp_path_factory.mktemp("wires") / "wires.sv").write_text(WIRE)
    return lambda bits: dfe.Kernel(path, parameters={"W": bits})


@pytest.fixture
def board():
    with dfe.Board() as board:
        yield board


def test_a_stream_goes_from_memory_to_memory_with_its_own_cycles_and_no_data_on_the_link(board):
    samples = RNG.integers(-3000, 3000, 300_001, np.int16)
    expected = dfe.run("fir", samples)
    x, y = board.buffer(samples), board.buffer(len(samples), np.int32)
    board.run("fir", x, output=y)
    before = board._connection.link_bytes
    result = board.run("fir", x, output=y)
    assert board._connection.link_bytes - before < 10_000
    assert (result.cycles, result.streams, result.ended) == (expected.cycles, expected.streams, "frames")
    assert result.buffers == {"m_axis": y}
    assert np.array_equal(y.read(), expected.data)
    with pytest.raises(dfe.InputError, match="in its Buffer"):
        _ = result.data


@pytest.mark.parametrize("dtype", ["u1", "i2"])
def test_rows_of_any_length_are_frames(board, wires, dtype):
    kernel = wires(8 * np.dtype(dtype).itemsize)
    for shape in [(1, 1), (40, 1), (9, 2), (7, 3), (5, 5), (3, 1023), (3, 1025), (2, 2049)]:
        values = RNG.integers(0, 127, shape).astype(dtype)
        x, y = board.buffer(values), board.buffer(shape, dtype)
        assert np.array_equal(board.run(kernel, x).data, values)
        assert board.run(kernel, x, output=y, stall=0.3).ended == "frames"
        assert np.array_equal(y.read(), values)


@pytest.mark.parametrize(
    ("bits", "dtype", "lanes"), [(12, "i2", 1), (24, "i4", 1), (40, "i8", 1), (128, "i2", 8)]
)
def test_beats_of_other_widths_keep_their_signs(board, wires, bits, dtype, lanes):
    values = RNG.integers(-2048, 2048, 1000).astype(dtype)
    x, y, z = board.buffer(values), board.buffer(1000, dtype), board.buffer(1000, dtype)
    board.run(wires(bits), x, output=y, lanes=lanes)
    board.run(wires(bits), y, output=z, lanes=lanes)
    assert np.array_equal(z.read(), values)


def test_values_that_do_not_fit_a_stream_are_refused_as_an_arrays_are(board, wires):
    with pytest.raises(dfe.InputError, match="5000"):
        board.run(wires(12), board.buffer(np.array([1, 5000], np.int16)))
    with pytest.raises(dfe.InputError, match="40000"):
        board.run("fir", board.buffer(np.array([40000], np.uint16)))
    with pytest.raises(dfe.InputError, match="gives int32, and its buffer holds int16"):
        board.run("fir", [1], output=board.buffer(1, np.int16))


def test_a_buffer_of_another_layout_goes_over_the_link_and_says_so(board):
    x, y = board.buffer([1, 2, 3]), board.buffer(3, np.int64)
    with pytest.warns(dfe.RunWarning, match="went over the host's link") as caught:
        board.run("scale", x, output=y, scalars={"gain": -2})
    assert (y.read().tolist(), len(caught)) == ([-2, -4, -6], 2)


def test_an_output_must_fit_its_buffer_and_spares_the_next(board):
    y, after = board.buffer(16, np.uint32), board.buffer(np.arange(16, dtype=np.uint32))
    board.run("loopback", after)
    with pytest.raises(dfe.RunError, match="more than the 16 elements"):
        board.run("loopback", np.ones(17, np.uint32), output=y)
    assert board.run("loopback", after).data.tolist() == list(range(16))
    with pytest.warns(dfe.RunWarning, match="filled 2 of its buffer's 16"):
        board.run("loopback", np.array([7, 8], np.uint32), output=y)
    assert y.read()[:3].tolist() == [7, 8, 0]
    with pytest.raises(dfe.InputError, match="Give it its own"):
        board.run("loopback", y, output=y)


def test_a_buffer_keeps_its_values_through_loads_and_waveforms(board, tmp_path):
    x, y = board.buffer(np.arange(5, dtype=np.int32)), board.buffer(5, np.int32)
    board.run("scale", x, output=y, scalars={"gain": 3})
    board.run("add", y, y, output=x, wave=tmp_path / "w.vcd")
    board.run("crc32", b"other")
    assert board.run("add", x, y).data.tolist() == [0, 9, 18, 27, 36]


def test_runs_that_share_a_buffer_keep_their_order(board):
    a, b, c = (board.buffer(np.full(20_000, n, np.int32)) for n in (1, 0, 0))
    board.load("scale", "scale", "add")
    board.submit("scale", a, output=b, scalars={"gain": 2})
    board.submit("add", a, b, output=c)
    board.submit("scale", b, output=a, scalars={"gain": 5})
    assert set(c.read()) == {3}
    b.write(7)
    assert (set(a.read()), set(b.read())) == ({10}, {7})


def test_a_submitted_run_that_fails_is_not_hidden_by_its_buffer(board):
    x, y, z = board.buffer(np.arange(9, dtype=np.uint32)), *(board.buffer(4, np.uint32) for _ in "yz")
    board.submit("loopback", x, output=y)
    with pytest.raises(dfe.RunError, match=r"earlier run .* more than the 4 elements"):
        y.read()
    first, _ = board.submit("loopback", x, output=y), board.submit("loopback", y, output=z)
    with pytest.raises(dfe.RunError, match="more than the 4 elements"):
        first.result()
    with pytest.raises(dfe.RunError, match="earlier run"):
        z.read()
    assert board.run("loopback", y).data.tolist() == y.read().tolist()
    board.submit("loopback", x, output=y)
    board.run("loopback", [1])
    with pytest.raises(dfe.RunError, match="earlier run"):
        board.run("loopback", y)


def test_a_run_that_waits_through_the_host_fails_though_a_callback_takes_the_error(board):
    wide = board.buffer(4, np.uint64)
    board.load("loopback")
    # The lock keeps the board still until the second run waits.
    with board._lock:
        board.submit("loopback", range(9), output=wide).add_done_callback(lambda future: future.exception())
        with pytest.raises(dfe.RunError, match="earlier run"):
            board.run("loopback", wide)


def test_an_open_stream_does_not_compute_on_a_buffer_that_a_run_has_failed_to_write(board):
    tally, counts = Path(__file__).parents[2] / "examples/tally.sv", board.buffer(4, np.uint32)
    board.load("loopback", tally)
    with board.stream(tally, buffers={"counts": counts}) as stream:
        board.submit("loopback", range(9), output=counts)
        with pytest.raises(dfe.RunError, match=r"earlier run .* more than the 4 elements"):
            stream.write([1])
        counts.write(7)
        stream.write([1])
        assert stream.read(1).tolist() == [8]


def test_a_stream_does_not_take_the_slot_or_the_load_of_a_run_that_was_submitted_before_it(board):
    board.load("loopback")
    for kernel in ("loopback", "fir"):
        earlier = board.submit(kernel, [7])
        with board.stream("loopback") as stream:
            stream.write([1])
            assert stream.read(1).tolist() == [1]
        assert earlier.result().data.tolist() == [7]


@pytest.mark.parametrize(
    ("values", "expected"), [(np.array(5, np.uint32), [5]), (np.zeros(0, np.uint32), [])]
)
def test_a_buffer_of_one_value_or_none_is_like_any_other(board, values, expected):
    x = board.buffer(values)
    with pytest.raises(dfe.InputError, match="is full"):
        board.buffer(256 << 20, np.uint8)
    with warnings.catch_warnings(action="ignore"):
        assert board.run("loopback", x).data.tolist() == x.read().tolist() == expected
    x.free()
    with pytest.raises(dfe.InputError, match="freed"):
        board.run("loopback", x)


def test_a_full_memory_is_an_error_until_a_buffer_is_freed_or_dropped(board):
    first = board.buffer(200 << 20, np.uint8)
    with pytest.raises(dfe.InputError, match="is full: a buffer needs 104,857,600 bytes, and 58,720,256"):
        board.buffer(100 << 20, np.uint8)
    first.free()
    with pytest.raises(dfe.InputError, match="has been freed"):
        first.read()
    gc.disable()
    try:
        for _ in range(2):
            board.buffer(200 << 20, np.uint8)
    finally:
        gc.enable()


def test_a_buffer_does_not_spill_from_a_gap_into_its_neighbour(board):
    small, neighbour = board.buffer(16, np.uint32), board.buffer(np.arange(100, dtype=np.uint32))
    board.run("loopback", neighbour)
    small.free()
    board.run("loopback", board.buffer(np.full(100, 9, np.uint32)))
    assert board.run("loopback", neighbour).data.tolist() == list(range(100))


def test_changing_what_was_read_does_not_change_the_buffer(board):
    buffer = board.buffer(np.uint32([1, 2]))
    buffer.read()[0] = 9
    assert buffer.read().tolist() == [1, 2]


def test_a_new_buffer_is_zeros_where_an_old_one_was(board):
    old = board.buffer(np.full(100, 9, np.uint32))
    board.run("loopback", old)
    old.free()
    assert not board.run("loopback", board.buffer(100, np.uint32)).data.any()


def test_memory_that_has_not_been_written_since_a_reset_cannot_be_reached(board):
    board.run("loopback", board.buffer(np.full(16, 5, np.uint32)))
    connection, secret, found = board._connection, np.full(64, 0xAB, np.uint8), np.zeros(64, np.uint8)
    connection.memory.transfers.add(MemoryTransfer(TransferChannel.WRITE, 128, 64, secret))
    connection.memory.transfers.add(MemoryTransfer(TransferChannel.READ, 128, 64, found))
    connection.save_buffers()
    assert found.view(np.uint32).tolist() == [5] * 16


def test_values_that_a_crash_took_are_not_replaced_by_older_ones(board):
    x, y = board.buffer(np.ones(4, np.uint32)), board.buffer(4, np.uint32)
    board.run("loopback", x, output=y)
    board._connection.unload(dfe.BoardError("unplugged"))
    for use in (y.read, lambda: board.run("loopback", y)):
        with pytest.raises(dfe.RunError, match="were lost"):
            use()
    y.write([1, 2, 3, 4])
    assert (x.read().tolist(), board.run("loopback", y).data.tolist()) == ([1] * 4, [1, 2, 3, 4])


@pytest.mark.parametrize("values", [[1.5, 2], [1, 300], [1, 2, 3], ["a", "b"]])
def test_a_write_that_would_change_a_value_or_the_shape_is_refused(board, values):
    x = board.buffer([4, 5], np.uint8)
    with pytest.raises(dfe.InputError):
        x.write(values)
    assert x.read().tolist() == [4, 5]


def test_another_boards_buffer_is_an_input_by_its_values_and_never_an_output(board):
    x = board.buffer(np.arange(3, dtype=np.uint32))
    assert dfe.run("loopback", x).data.tolist() == [0, 1, 2]
    with pytest.raises(dfe.InputError, match="own Board"):
        dfe.run("loopback", [1], output=x)


def test_a_target_without_memory_says_so():
    with dfe.Board("emu:acorn") as board, pytest.raises(dfe.InputError, match="acorn has no memory"):
        board.buffer([1])


@pytest.mark.parametrize(
    ("values", "dtype"),
    [([70_000], "f2"), ([1e300], "f4"), ([1e300j], "c8"), ([2**63, -1], "u8"), ([np.nan], "i4")],
)
def test_a_number_beyond_the_range_of_a_buffer_is_refused(board, values, dtype):
    with pytest.raises(dfe.InputError, match="not all of these values fit"):
        board.buffer(values, dtype)


def test_large_integers_in_a_list_and_infinities_keep_their_values(board):
    for values, dtype in [([[2**63 + 1, 1]], "u8"), ([2**53 + 1, 1.0], "i8"), ([np.inf, 0.5], "f2")]:
        assert board.buffer(values, dtype).read().tolist() == values


def test_an_output_may_not_have_the_buffer_of_a_memory_port(board):
    counts = board.buffer(4, np.uint32)
    with pytest.raises(dfe.InputError, match="Give it its own"):
        board.run("examples/tally.sv", [0, 0, 1, 1], buffers={"counts": counts}, output=counts)


def test_beats_that_lack_bytes_do_not_shift_the_elements_of_a_buffer(board):
    rows = np.arange(1, 13, dtype=np.uint8).reshape(4, 3)
    with pytest.raises(dfe.RunError, match="lack bytes"):
        board.run("loopback", rows, lanes={"s_axis": 4}, output=board.buffer(4, np.uint32))
    octets, halves = board.buffer((4, 3), np.uint8), board.buffer((4, 2), np.uint16)
    board.run("loopback", rows, lanes=4, output=octets)
    assert np.array_equal(octets.read(), rows)
    with pytest.warns(dfe.RunWarning, match="went over the host's link"):
        board.run("loopback", rows, lanes={"s_axis": 4, "m_axis": 2}, output=halves)
    assert np.array_equal(halves.read(), np.pad(rows, [(0, 0), (0, 1)]).view(np.uint16))
