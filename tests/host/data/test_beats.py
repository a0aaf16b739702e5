"""Arrays to beats and back, against Python's own integers."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dfe.data import BeatBlock, InputSource, OutputDecoder, OutputFormat, ReadOptions
from dfe.data.number_format import NumberFormat
from dfe.errors import InputError
from dfe.kernel.interface import StreamField, StreamPorts
from dfe.kernel.port import KernelPort

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)
widths = st.sampled_from([1, 7, 8, 12, 16, 24, 32, 63, 64, 65, 128]) | st.integers(1, 128)


def stream(width=None, *, keep=False, signed=False, **fields):
    widths = fields or {"data": width}
    ports = tuple(
        StreamField(name, KernelPort(f"s_{name}", True, bits, signed)) for name, bits in widths.items()
    )
    return StreamPorts("s", True, ports, keep=KernelPort("s_keep", True, -(-width // 8)) if keep else None)


def frames_of(source):
    """The bytes of each frame on the wire."""
    frames, begun = [], b""
    for piece in source.pieces():
        assert piece.rows.size
        assert piece.rows.dtype == np.uint8
        assert piece.rows[0].flags.c_contiguous
        for row in piece.rows:
            begun += row.tobytes()
            if piece.last:
                frames.append(begun)
                begun = b""
    assert not begun
    return frames


def reading(formats=None, **known):
    """A user's kernel, with formats by field."""
    return ReadOptions(
        {f"s_{name}": NumberFormat.of(text) for name, text in (formats or {}).items()}, **known
    )


def loop_back(port, data, *, lanes=1, out=None, path=None, formats=None, read_as=None, is_library=False):
    how = reading(formats, read_as=read_as, is_library=is_library)
    source = InputSource.of(port, data, lanes=lanes, reading=how)
    options = {"formats": how.formats, "has_negatives": source.has_negatives()}
    decoder = OutputDecoder(
        OutputFormat.of(out or port, source, lanes=lanes, **options), is_2d=source.is_2d, path=path
    )
    for piece in source.pieces():
        decoder.add(piece)
    assert (decoder.beats, decoder.frames) == (source.beats, source.frames)
    return decoder.finish()


def piece(*rows, last=True):
    return BeatBlock(np.array([list(row) for row in rows], np.uint8), last)


def packed(values, part_widths, size):
    beat = offset = 0
    for value, width in zip(values, part_widths, strict=False):
        beat += (value % 2**width) << offset
        offset += width
    return beat.to_bytes(size, "little")


def fitting(width, dtype=object, signed=False):
    low, high = -(2 ** (width - 1)), 2 ** (width - signed) - 1
    if dtype is not object:
        low, high = max(low, np.iinfo(dtype).min), min(high, np.iinfo(dtype).max)
    return st.integers(low, high) | st.sampled_from([low, high])


def integers_of(array, width):
    if width > 64:
        return [int.from_bytes(row.tobytes(), "little") for row in array.reshape(-1, array.shape[-1])]
    return array.reshape(-1).tolist()


def wrapped(value, width, signed):
    value %= 2**width
    return value - 2**width if signed and 1 < width <= 64 and value >= 2 ** (width - 1) else value


@settings(seeded, max_examples=400)
@given(st.data(), widths, st.integers(1, 4), st.sampled_from([object, "u1", "i1", ">i2", "u4", "i8", ">u8"]))
def test_integers_in_lanes_match_python_integers(data, width, lanes, dtype):
    port = stream(width * lanes, keep=width >= 8)
    length = data.draw(st.integers(1, 9)) * (1 if port.keep else lanes)
    row = st.lists(fitting(width, dtype), min_size=length, max_size=length)
    rows = data.draw(st.lists(row, min_size=1, max_size=3))
    array = np.array(rows, dtype, order=data.draw(st.sampled_from("CF")))
    if width > 64 and (dtype == "u1" or length == -(-width // 8)):
        array, rows = array[0], rows[:1]

    expected = []
    for values in rows:
        beats = [values[start : start + lanes] for start in range(0, length, lanes)]
        sizes = [port.beat_bytes if len(beat) == lanes else -(-len(beat) * width // 8) for beat in beats]
        expected.append(b"".join(map(packed, beats, [[width] * lanes] * len(beats), sizes)))
    assert frames_of(InputSource.of(port, array, lanes=lanes)) == expected

    flat = [value for values in rows for value in values]
    signed = min(flat) < 0 or (array.dtype.kind == "i" and array.itemsize * 8 <= width)
    back = loop_back(port, array, lanes=lanes)
    assert back.shape[: array.ndim] == array.shape
    assert integers_of(back, width) == [wrapped(value, width, signed) for value in flat]


@seeded
@given(st.data(), st.lists(widths, min_size=2, max_size=4))
def test_fields_match_python_integers(data, field_widths):
    port = stream(signed=True, **{f"f{i}": width for i, width in enumerate(field_widths)})
    rows = data.draw(
        st.lists(st.tuples(*(fitting(width, signed=True) for width in field_widths)), min_size=1, max_size=5)
    )
    expected = [b"".join(packed(row, field_widths, port.beat_bytes) for row in rows)]
    assert frames_of(InputSource.of(port, rows)) == expected
    back = loop_back(port, rows)
    for i, width in enumerate(field_widths):
        assert integers_of(back[f"f{i}"], width) == [wrapped(row[i], width, True) for row in rows]
    assert frames_of(InputSource.of(port, back)) == expected


@seeded
@given(st.integers(1, 64), st.binary(max_size=200))
def test_bytes_come_back_exactly_through_keep(size, content):
    port = stream(8 * size, keep=True)
    beats = [content[start : start + size] for start in range(0, len(content), size)]
    wire = b"".join(beat.ljust(port.beat_bytes, b"\0") if len(beat) == size else beat for beat in beats)
    assert b"".join(frames_of(InputSource.of(port, content))) == wire
    assert loop_back(port, content).tobytes() == content


@seeded
@given(widths, st.booleans(), st.integers(0, 3))
def test_the_first_value_just_out_of_range_is_refused(width, above, index):
    values = [0] * index + [2**width if above else -(2 ** (width - 1)) - 1] * 2
    with pytest.raises(InputError, match=rf"stream 's', index {index}: .* does not fit {width} bits"):
        InputSource.of(stream(width), values)


@pytest.mark.parametrize(
    ("array", "width", "lanes"),
    [
        (np.arange(8, dtype=np.int32), 32, 1),
        (np.arange(8, dtype=np.float32), 32, 1),
        (np.arange(8, dtype=np.uint8), 32, 4),
        (np.zeros((4, 16), np.uint8), 128, 1),
        (np.zeros((4, 6), np.int16)[:, :4], 16, 1),
    ],
)
def test_a_dtype_that_fills_the_beat_is_sent_without_a_copy(array, width, lanes):
    (only,) = InputSource.of(stream(width), array, lanes=lanes).pieces()
    assert np.shares_memory(only.rows, array)


def test_copy_shields_the_source_from_later_changes():
    array, content = np.array([1, 2], np.uint8), bytearray([1, 2])
    sources = [InputSource.of(stream(8), data, copy=True) for data in (array, content, {"data": array})]
    array[0] = content[0] = 9
    assert [frames_of(source) for source in sources] == [[b"\1\2"]] * 3


@pytest.mark.parametrize("shape", [(700_001,), (2, 300_001), (300_000, 2)])
@pytest.mark.parametrize(("width", "lanes"), [(32, 1), (24, 1), (96, 4)])
def test_large_arrays_are_cut_into_bounded_pieces(shape, width, lanes):
    array = np.arange(np.prod(shape), dtype=np.int32).reshape(shape) - 1
    port = stream(width, keep=True)
    pieces = list(InputSource.of(port, array, lanes=lanes).pieces())
    assert 1 < len(pieces) < 10
    assert all(piece.rows.size <= 2**20 for piece in pieces)
    assert all(piece.last or piece.rows.shape[1] % 1024 == 0 for piece in pieces)
    np.testing.assert_array_equal(loop_back(port, array, lanes=lanes), array, strict=True)


@pytest.mark.parametrize(
    ("data", "width", "wire"),
    [
        (np.array(5), 8, b"\5"),
        (7, 8, b"\7"),
        (np.array([True, False]), 1, b"\1\0"),
        (range(3, 0, -1), 8, b"\3\2\1"),
        (np.arange(6, dtype=np.uint8)[::-2], 8, b"\5\3\1"),
        (memoryview(b"abcd")[::2], 8, b"ac"),
        ([-1, 2**63], 64, b"\xff" * 8 + bytes(7) + b"\x80"),
        (np.float16([1, 0.5]), 16, b"\0\x3c\0\x38"),
        (np.array([1], ">f4"), 32, b"\0\0\x80\x3f"),
        (np.array([(1, 2)], ">i2,i2"), 32, b"\1\0\2\0"),
        (b"\xff\xff\xff\x0f", 12, b"\xff\x0f\xff\x0f"),
        (b"\xff\x07", 4, b"\x0f\x07"),
        ([list(range(9))], 72, bytes(range(9)) + bytes(7)),
    ],
)
def test_every_kind_of_data_reaches_the_wire(data, width, wire):
    assert frames_of(InputSource.of(stream(width), data)) == [wire]


@pytest.mark.parametrize(
    "data",
    [
        [(1, -2), (3, 4)],
        np.array([[1, -2], [3, 4]]),
        {"IM": [-2, 4], "s_re": np.array([1, 3])},
        np.array([(-2, 1), (4, 3)], [("Im", ">i4"), ("re", "u1")]),
        np.array([(-2, 1), (4, 3)], [("im", object), ("re", "u1")]),
        b"\xe1\x43",
    ],
)
def test_fields_are_given_by_name_or_position(data):
    assert frames_of(InputSource.of(stream(re=4, im=4), data)) == [b"\xe1\x43"]


@pytest.mark.parametrize("data", [[], b"", np.zeros(0), np.zeros((0, 3), int), np.zeros((3, 0), int)])
def test_empty_data_has_no_frames(data):
    source = InputSource.of(stream(12), data)
    assert (source.beats, source.frames, list(source.pieces())) == (0, 0, [])
    assert loop_back(stream(12), data).shape == (0,)


@pytest.mark.parametrize(
    ("port", "data", "lanes", "message"),
    [
        (stream(8), np.r_[np.zeros(3_000_000, "i2"), 256], 1, "index 3000000: 256 does not fit 8 bits"),
        (stream(8), np.array([[0, 0], [0, -129]]), 1, r"index \[1, 1\]: -129"),
        (stream(12), b"\0\0\0\x10", 1, "beat 1: 16 in its highest byte"),
        (stream(68), np.full((1, 9), 16, np.uint8), 1, "index 0: 16 in its highest byte"),
        (stream(32), np.zeros(2), 1, "index 0: 0.0 is a float.* float32 if the kernel"),
        (stream(32), np.zeros(2, np.float16), 1, "goes as its 16 bits.*lanes=2"),
        (stream(12), [1, 2.5], 1, "index 1: 2.5 is a float.* q6.6"),
        (stream(64), np.zeros(2, np.complex64), 1, "lanes=2"),
        (stream(8), [1, "2"], 1, "index 1: '2' is not an integer"),
        (stream(8), [1, None], 1, "index 1: None is not an integer"),
        (stream(8), np.array(["a"]), 1, "cannot be sent"),
        (stream(8), [[1], [2, 3]], 1, "rows differ in length"),
        (stream(8), {1, 2}, 1, "cannot take a set"),
        (stream(8), np.zeros((2, 2, 2), int), 1, "too many axes"),
        (stream(128), np.zeros((2, 15), np.uint8), 1, "rows of 16 uint8, not 15"),
        (stream(32), b"abcde", 1, "no tkeep. Pad the data with 3 more"),
        (stream(32), [[1, 2, 3]], 2, "Pad each row with 1 more"),
        (stream(16, keep=True), [1, 2, 3], 4, "only whole bytes"),
        (stream(32), [1], 3, "do not divide"),
        (stream(32), [1], 0, "from 1 up"),
        (stream(8), range(10**30), 1, "at most"),
        (stream(8), np.broadcast_to(1, 2**40), 1, "at most"),
        (stream(a=4, b=4), [1, 2], 1, r"has fields \(a, b\)"),
        (stream(a=4, b=4), [(1, 2)], 2, "takes no lanes"),
        (stream(a=4, b=4), [(1, 2), (3, 16)], 1, "field 'b', index 1: 16"),
        (stream(a=4, b=4), np.array([(1, 16)], [("a", int), ("b", int)]), 1, "field 'b', index 0: 16"),
        (stream(a=4, b=4), {"a": [1]}, 1, "'b' is missing"),
        (stream(a=4, b=4), {"a": [1], "b": [1, 2]}, 1, "one shape"),
        (stream(real=4, imag=4), {"real": [1], "img": [1]}, 1, "Did you mean 'imag'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_data_is_refused_by_name(port, data, lanes, message):
    with pytest.raises(InputError, match=message):
        InputSource.of(port, data, lanes=lanes, reading=reading())


def test_cuts_follow_the_first_axis():
    port = stream(16, keep=True)
    assert frames_of(InputSource.of(port, [[1], [2], [3]]).cut(1, 9)) == [b"\2\0", b"\3\0"]
    raw = InputSource.of(port, b"abcde")
    assert (raw.length, frames_of(raw.cut(1, 3))) == (3, [b"cde"])
    lanes = InputSource.of(port, [1, 2, 3, 4, 5], lanes=2)
    assert (lanes.length, frames_of(lanes.cut(2, 5))) == (5, [b"\3\4\5"])
    with pytest.raises(InputError, match="element 3 would split a beat"):
        lanes.cut(0, 3)


@pytest.mark.parametrize(
    ("port", "data", "out", "expected"),
    [
        (stream(32), np.ones(1, ">f4"), stream(32, signed=True), "f4"),
        (stream(32), np.ones(1, "f4"), stream(16), "u2"),
        (stream(16), np.ones(1, "u2"), stream(16, signed=True), "i2"),
        (stream(8), np.ones(1, "i1"), stream(17), "i4"),
        (stream(8), [127], stream(8), "u1"),
        (stream(8), np.ones(1, "i2"), stream(8), "u1"),
        (stream(8), [128], stream(64), "u8"),
        (stream(32), np.float32([0.5]), stream(32), "f4"),
        (stream(1), np.ones(1, bool), stream(1), "?"),
        (stream(1), np.ones(1, bool), stream(8), "u1"),
        (stream(8), b"a", stream(32), "u4"),
        (stream(8), b"a", stream(32, keep=True), "u1"),
        (stream(a=32, b=32), np.float32([(0.5, 0.5)]), stream(32), "f4"),
        (
            stream(a=32, b=8),
            {"a": np.float32([0.5]), "b": [255]},
            stream(b=9, a=32),
            [("b", "u2"), ("a", "f4")],
        ),
    ],
)
def test_output_dtype_follows_the_first_input(port, data, out, expected):
    result = OutputDecoder(OutputFormat.of(out, InputSource.of(port, data)), is_2d=False).finish()
    assert result.dtype == np.dtype(expected)


@pytest.mark.parametrize(
    ("out", "dtype", "wire", "expected"),
    [
        (stream(12), "i8", b"\xff\x0f", -1),
        (stream(12, signed=True), ">u4", b"\xff\x0f", 4095),
        (stream(64), "c8", np.complex64(1 + 2j).tobytes(), 1 + 2j),
        (stream(24), "u1,>i2", b"\1\xfe\xff\0", (1, -2)),
        (stream(a=16, b=4), [("B", "i1"), ("a", "f2")], b"\0\x3c\x0f\0", (1.0, -1)),
    ],
)
def test_a_given_dtype_wins(out, dtype, wire, expected):
    decoder = OutputDecoder(OutputFormat.of(out, None, dtype=dtype), is_2d=False)
    decoder.add(piece(wire))
    assert decoder.finish().tolist() == [expected]


@pytest.mark.parametrize(
    ("dtype", "message"),
    [("i1", "lanes=4"), ("f8", "has 64 bits"), ("U1", "cannot be received"), ("word", "not a dtype")],
)
def test_a_dtype_that_cannot_hold_the_output_is_refused(dtype, message):
    with pytest.raises(InputError, match=message):
        OutputFormat.of(stream(32), None, dtype=dtype)


@pytest.mark.parametrize(("lanes", "expected"), [(1, [0x030201, 4]), (2, [0x0201, 3, 4]), (4, [1, 2, 3, 4])])
def test_partial_beats_are_filled_or_trimmed(lanes, expected):
    decoder = OutputDecoder(OutputFormat.of(stream(32, keep=True), None, lanes=lanes), is_2d=False)
    decoder.add(piece(b"\1\2\3", last=False))
    decoder.add(piece(b"\4", last=False))
    assert decoder.mid_frame
    decoder.add(piece(b""))
    assert (decoder.beats, decoder.frames, decoder.mid_frame) == (2, 1, False)
    assert decoder.finish().tolist() == expected


@pytest.mark.parametrize(
    ("more", "lengths", "shape"),
    [
        (piece(b"gh"), [2, 2, 2, 2], (4, 2)),
        (piece(b"g"), [2, 2, 2, 1], (7,)),
        (piece(b"gh", last=False), [2, 2, 2], (8,)),
    ],
)
def test_output_is_2d_only_if_all_frames_are_equal(more, lengths, shape):
    decoder = OutputDecoder(OutputFormat.of(stream(8), None), is_2d=True)
    for part in piece(b"a", last=False), piece(b"b"), piece(b"cd", b"ef"), more:
        decoder.add(part)
    result = decoder.finish()
    assert (np.repeat(*decoder.frame_runs().T).tolist(), result.shape) == (lengths, shape)
    assert result.flags.writeable
    assert result.tobytes() == b"abcdefgh"[: result.size]


def test_an_endless_stream_keeps_only_what_is_not_taken():
    decoder = OutputDecoder(OutputFormat.of(stream(8), None), is_2d=False)
    decoder.add(piece(b"abc"))
    first = decoder.take(2)
    decoder.add(piece(b"de"))
    assert (first.tobytes(), decoder.available) == (b"ab", 3)
    assert decoder.take(9).tobytes() == b"cde"
    assert (decoder.take(1).size, decoder.frames, decoder.frame_runs().size) == (0, 2, 0)


@pytest.mark.parametrize("first", range(12))
@pytest.mark.parametrize("second", [0, 1, 3])
def test_what_is_not_taken_keeps_its_frames(first, second):
    decoder, frames = (
        OutputDecoder(OutputFormat.of(stream(8), None), is_2d=False),
        [b"ab", b"cd", b"ef", b"g", b"hijk"],
    )
    for frame in frames:
        decoder.add(piece(frame))
    taken = decoder.take(first).tobytes() + decoder.take(second).tobytes()
    left = [rest for frame in frames if (rest := bytes(byte for byte in frame if byte not in taken))]
    assert np.repeat(*decoder.frame_runs().T).tolist() == list(map(len, left))


@pytest.mark.parametrize(
    ("port", "wire", "expected"),
    [(stream(12), b"\xff\x0f\5\0", [-1, 5]), (stream(a=4, b=12), b"\x2f\x80", [(-1, -2046)])],
)
def test_what_is_not_yet_taken_can_be_made_signed(port, wire, expected):
    decoder = OutputDecoder(OutputFormat.of(port, None), is_2d=False)
    decoder.add(piece(wire))
    decoder.make_signed(OutputFormat.of(port, None, has_negatives=True))
    decoder.add(piece(wire))
    assert decoder.take(9).tolist() == expected * 2


def test_a_flag_is_never_minus_one():
    assert loop_back(stream(8), np.array([0, 1], np.int8), out=stream(1)).tolist() == [0, 1]


def test_masked_values_are_not_sent_as_data():
    assert loop_back(stream(8), np.ma.array([1, 2])).tolist() == [1, 2]
    with pytest.raises(InputError, match="masked"):
        InputSource.of(stream(8), np.ma.array([1, 2], mask=[0, 1]))
