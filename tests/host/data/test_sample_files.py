"""Sounds, pictures, memory files and gzipped text, against what SciPy, Matplotlib and `wave` make of them."""

import gzip
import io
import os
import struct
import wave
import zlib
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from matplotlib.image import imread
from PIL import Image
from scipy.io import wavfile

from dfe.data import InputSource, file_kinds
from dfe.errors import Error, InputError
from dfe.kernel.port import KernelPort
from tests.host.data.test_beats import frames_of, loop_back, reading, stream
from tests.host.data.test_files import npy_bytes, saved

SAMPLES = stream(16, signed=True)
FRAMED = replace(SAMPLES, last=KernelPort("s_last", True, 1))
BYTES = stream(8)
GREY = np.array([[0, 10, 200], [255, 3, 4]], np.uint8)
COLOUR = np.stack([GREY, GREY // 2, GREY // 3], axis=2)


def wav(samples, size=2, channels=1, rate=8000):
    with wave.open(file := io.BytesIO(), "wb") as sound:
        sound.setparams((channels, size, rate, 0, "NONE", ""))
        sound.writeframes(b"".join(value.to_bytes(size, "little", signed=size > 1) for value in samples))
    return file.getvalue()


def rf64(samples, sizes=None):
    """A program that writes to a pipe cannot go back to fill in the `sizes`."""
    soundfile.write(file := io.BytesIO(), np.int16(samples), 8000, format="RF64")
    content = file.getvalue()
    return content if sizes is None else content[:20] + struct.pack("<Q", sizes) * 3 + content[44:]


def png(image, **options):
    image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
    image.save(file := io.BytesIO(), "PNG", **options)
    return file.getvalue()


def png_with_header(width, height, depth, colour):
    header = b"IHDR" + struct.pack(">IIBB3x", width, height, depth, colour)
    return png(GREY)[:12] + header + struct.pack(">I", zlib.crc32(header)) + png(GREY)[33:]


def float_wav(samples):
    wavfile.write(file := io.BytesIO(), 8000, np.float32(samples))
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("x.hex", "0010\n0020\n0100\nfff8\n"),
        ("x.HEX", "\ufeff// taps\r\n10 20 /* a\r\n b */ 1_00\r\n\r\n0xFFF8"),
        ("x.mem", "@2 100 fff8\n@0\n10\n20\n"),
        (
            "x.coe",
            "; taps\nmemory_initialization_radix=16; hex\nmemory_initialization_vector=\n10,\n20,100,\nfff8;",
        ),
        ("x.coe", "Radix = 10; CoefData = 16 32 256 -8;\n"),
        ("x.coe", "radix=2;\ncoefdata=10000,100000,100000000,1111111111111000;"),
        (
            "x.mif",
            "WIDTH=16;\nDEPTH=4; -- words\n% a\nb %\nCONTENT\nBEGIN\n0 : 10 20;\n2:100;\n3 : FFF8;\nEND;",
        ),
        ("x.mif", "DEPTH=4;ADDRESS_RADIX=UNS;DATA_RADIX=DEC;CONTENT BEGIN [0..3]:16 32; 2:256; 3:-8; END;"),
        ("x.mif", "10000\n100000\n100000000\n1111111111111000\n"),
        ("x.wav", wav([16, 32, 256, -8])),
        *(("x.wav", rf64([16, 32, 256, -8], sizes)) for sizes in (None, 0, 2**63 - 1, 2**64 - 1)),
        ("x.txt.gz", gzip.compress(b"value\n16\n32\n256\n-8\n")),
        ("x.gz", gzip.compress(b"16 32 256 -8")),
        ("x.hex.gz", gzip.compress(b"10 20 100 fff8")),
        ("x.npy.gz", gzip.compress(npy_bytes([16, 32, 256, -8]))),
    ],
    ids=lambda value: value if isinstance(value, str) and value.startswith("x.") else "",
)
def test_a_sample_file_gives_its_samples(tmp_path, name, content):
    assert loop_back(SAMPLES, saved(tmp_path, content, name)).tolist() == [16, 32, 256, -8]


def test_a_range_of_addresses_repeats_its_words_up_to_its_last(tmp_path):
    path = saved(tmp_path, "DEPTH=8; CONTENT BEGIN [1..5] : 1 2; [7..7] : 3; END;", "x.mif")
    assert loop_back(SAMPLES, path).tolist() == [0, 1, 2, 1, 2, 1, 0, 3]


@pytest.mark.parametrize(("kind", "second"), [("signed", -8), ("0", -8), ("unsigned", 248), ("1", 248)])
def test_a_coefficient_has_the_sign_that_its_file_says(tmp_path, kind, second):
    text = f"radix=16; coefficient_width=8; coefficient_type={kind};\ncoefdata=7f,f8;"
    assert loop_back(SAMPLES, saved(tmp_path, text, "x.coe")).tolist() == [127, second]


def test_a_word_of_a_memory_file_is_bits(tmp_path):
    path = saved(tmp_path, "c000 3c00", "x.hex")
    assert loop_back(stream(16), path).tolist() == [0xC000, 0x3C00]
    assert loop_back(stream(16), path, formats={"data": "q1.15"}).tolist() == [-0.5, 0x3C00 / 2**15]
    assert loop_back(stream(16), path, formats={"data": "float16"}).tolist() == [-2.0, 1.0]
    assert loop_back(stream(re=8, im=8, signed=True), path).tolist() == [(0, -64), (0, 60)]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("x.hex", "10\n2g\n", "line 2: '2g' is not a hexadecimal word"),
        ("x.hex", "10\nxxxx\n", "line 2: .* unknown bits"),
        ("x.hex", "10\n####\n", "line 2"),
        ("x.hex", "10 /* 20\n", "never ends"),
        ("x.hex", "12345\n", "index 0: .* does not fit 16 bits"),
        ("x.hex", ":0200000012345A\n:00000001FF\n", "Intel HEX"),
        ("x.hex", "// nothing\n", "no words"),
        ("x.hex", "00000001\n00000010\n", "binary or hexadecimal"),
        ("x.mem", "0001\n0010\n", "binary or hexadecimal"),
        ("x.mem", "12 @ffffffffffff 13", "no word for the address @1"),
        ("x.coe", "memory_initialization_vector=1,2;", "needs memory_initialization_radix"),
        ("x.coe", "radix=10;\ncoefdata=1,2;\n3,4;", "is not KEYWORD"),
        ("x.coe", "radix=10;\ncoefdata=1,40000;", "index 1: 40000 does not fit 16 signed bits"),
        ("x.mif", "DEPTH=2;\nCONTENT BEGIN\n0 : 1;\n2 : 1;\nEND;", "line 4: .* beyond the DEPTH"),
        ("x.mif", "DEPTH=2;\nCONTENT BEGIN\n0 : 1;\n", "between CONTENT BEGIN and END"),
        ("x.mif", "DEPTH=999999999999; CONTENT BEGIN END;", "DEPTH above"),
        ("x.wav", wav([1, 2, 3, 4])[:-4], "truncated"),
        ("x.wav", rf64([1, 2, 3, 4])[:-2], "truncated"),
        ("x.wav", wav([]), "no samples"),
        ("x.wav", rf64([]), "no samples"),
        ("x.wav", rf64([], sizes=0), "no samples"),
        ("x.wav", b"1\n2\n", "cannot be read as WAV"),
        ("x.wav", wav([1 << 20], size=3), "1048576 does not fit"),
        ("x.wav", wav([1, 2, 3, 4], channels=2), "2 channels.* no tlast"),
        ("x.wav", float_wav([0, 1]), "Add the format q1.15"),
        ("x.png", png(COLOUR), "3 channels"),
        ("x.png", png(np.stack([GREY, GREY], axis=2)), "2 channels"),
        ("x.png", png(GREY)[:50], "damaged"),
        ("x.png", b"1\n2\n", "not a PNG"),
        ("x.png", png_with_header(100_000, 100_000, 8, 0), "more than .* pixels"),
        ("x.png", png_with_header(3, 2, 16, 2), "16-bit colour"),
        ("x.txt.gz", gzip.compress(b"1\n2\n")[:-6], "damaged gzip"),
        ("x.flac", b"fLaC\0\0", "not decoded"),
        ("x.dat", "time\n1\n2\n", "looks like numbers in text.*read_as"),
        ("x", "00ff\n0100\n", "looks like numbers in text.*read_as"),
        ("x.dat", "1\n2\n".encode("utf-16"), "looks like numbers in text"),
        ("x.dat", wav([1, 2]), "holds wav data.*read_as"),
        ("x.bin", b"", "is empty"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_a_doubtful_or_damaged_file_is_refused_by_name(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        loop_back(SAMPLES, saved(tmp_path, content, name))


def test_unpacking_has_a_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(file_kinds, "MAX_UNPACKED_BYTES", 2 << 20)
    with pytest.raises(InputError, match="unpacks to over 2 MiB"):
        loop_back(SAMPLES, saved(tmp_path, gzip.compress(bytes(4 << 20)), "x.txt.gz"))


@pytest.mark.parametrize(
    ("name", "content"),
    [("x.png", png(GREY[:1])), ("x.hex", b"00 0a c8"), ("x.csv.gz", gzip.compress(b"0,10,200"))],
    ids=["png", "hex", "gzip"],
)
def test_a_byte_wide_input_of_a_users_kernel_must_be_told_which(tmp_path, name, content):
    path = saved(tmp_path, content, name)
    with pytest.raises(InputError, match=r"byte-wide.*read_as='samples'.*read_as='raw'"):
        loop_back(BYTES, path)
    assert loop_back(BYTES, path, read_as="raw").tobytes() == content
    assert loop_back(BYTES, path, read_as="samples").ravel().tolist() == [0, 10, 200]
    assert loop_back(BYTES, path, is_library=True).ravel().tolist() == [0, 10, 200]
    assert frames_of(InputSource.of(BYTES, path, reading=reading(hashes_bytes=True))) == [content]


@pytest.mark.parametrize(
    ("name", "content"), [("x.bin", b"1\n2\n"), ("x.md", b"Some prose.\n"), ("x", b"\0\1")]
)
def test_other_files_are_raw(tmp_path, name, content):
    assert loop_back(BYTES, saved(tmp_path, content, name)).tobytes() == content


def test_lines_of_numbers_from_a_pipe_are_text_unless_the_input_is_bytes():
    def piped(port):
        reader, writer = os.pipe()
        os.write(writer, b"5\n-6\n")
        os.close(writer)
        with os.fdopen(reader):
            return loop_back(port, f"/dev/fd/{reader}").tolist()

    assert piped(SAMPLES) == [5, -6]
    with pytest.raises(InputError, match="read_as"):
        piped(BYTES)


@pytest.mark.parametrize(
    ("port", "size", "stored", "samples"),
    [
        (stream(8), 1, [0, 128, 255], [0, 128, 255]),
        (stream(8, signed=True), 1, [0, 128, 255], [-128, 0, 127]),
        (stream(16), 2, [-32768, 1, 32767], None),
        (stream(24), 3, [-(2**23), 1, 2**23 - 1], None),
        (stream(32), 4, [-(2**31), 1, 2**31 - 1], None),
    ],
)
def test_a_sound_of_any_depth_comes_back_as_it_was(tmp_path, port, size, stored, samples):
    path = saved(tmp_path, wav(stored, size, rate=11025), "x.wav")
    assert loop_back(port, path, path=tmp_path / "y.wav", is_library=True).tolist() == (samples or stored)
    with wave.open(str(path)) as given, wave.open(str(tmp_path / "y.wav")) as written:
        assert written.getparams() == given.getparams()
        assert written.readframes(9) == given.readframes(9)


@pytest.mark.parametrize(
    ("port", "lanes", "expected"),
    [
        (FRAMED, 1, [[1, 3, 5], [-2, -4, -6]]),
        (stream(32), 2, [1, -2, 3, -4, 5, -6]),
        (stream(main=16, aux=16), 1, [(1, -2), (3, -4), (5, -6)]),
        (stream(left=16, right=16), 1, [(1, -2), (3, -4), (5, -6)]),
    ],
)
def test_channels_are_frames_lanes_or_fields(tmp_path, port, lanes, expected):
    path = saved(tmp_path, wav([1, -2, 3, -4, 5, -6], channels=2), "x.wav")
    assert loop_back(port, path, lanes=lanes, path=tmp_path / "y.wav").tolist() == expected
    rate, written = wavfile.read(tmp_path / "y.wav")
    assert (rate, written.tolist()) == (8000, [[1, -2], [3, -4], [5, -6]])


@pytest.mark.parametrize("content", [wav([16384, -8192]), float_wav([0.5, -0.25])], ids=["pcm", "float"])
@pytest.mark.parametrize(
    ("width", "format", "stored"), [(16, "q1.15", [16384, -8192]), (32, "float32", [0.5, -0.25])]
)
def test_with_a_format_a_sound_is_fractions_of_full_scale(tmp_path, content, width, format, stored):
    path = saved(tmp_path, content, "x.wav")
    result = loop_back(stream(width), path, formats={"data": format}, path=tmp_path / "y.wav")
    assert result.tolist() == [0.5, -0.25]
    assert wavfile.read(tmp_path / "y.wav")[1].tolist() == stored


@pytest.mark.parametrize("size", [2, 3, 4])
def test_full_scale_is_a_power_of_two(tmp_path, size):
    scale = 2 ** (8 * size - 1)
    path = saved(tmp_path, wav([-scale, 1, scale - 1], size), "x.wav")
    assert loop_back(stream(64), path, formats={"data": "float64"}).tolist() == [-1, 1 / scale, 1 - 1 / scale]


def test_a_long_sound_is_read_and_written_in_blocks(tmp_path):
    samples = np.random.default_rng(1).integers(-30_000, 30_000, (300_000, 2), np.int16)
    wavfile.write(tmp_path / "x.wav", 44100, samples)
    np.testing.assert_array_equal(loop_back(FRAMED, tmp_path / "x.wav", path=tmp_path / "y.wav"), samples.T)
    np.testing.assert_array_equal(wavfile.read(tmp_path / "y.wav")[1], samples, strict=True)


def with_palette():
    image = Image.fromarray(np.uint8([[5, 4, 3], [2, 1, 0]]))
    image.putpalette(np.repeat(GREY.ravel()[::-1], 3).tolist())
    return image


@pytest.mark.parametrize(
    ("image", "width", "expected"),
    [
        (GREY, 8, GREY),
        (with_palette(), 8, GREY),
        (Image.fromarray(GREY).convert("RGBA"), 8, GREY),
        (GREY > 5, 8, (GREY > 5) * 255),
        (GREY > 5, 1, GREY > 5),
        (GREY.astype(np.uint16) * 251, 16, GREY.astype(np.uint16) * 251),
    ],
    ids=["grey", "palette", "grey in colour", "1 bit to 8", "1 bit", "16 bits"],
)
def test_a_picture_gives_a_frame_for_each_row(tmp_path, image, width, expected):
    path = saved(tmp_path, png(image), "x.png")
    result = loop_back(stream(width), path, path=tmp_path / "y.png", is_library=True)
    np.testing.assert_array_equal(result, expected)
    np.testing.assert_allclose(imread(tmp_path / "y.png") * (2**width - 1), expected, atol=0.01)


@pytest.mark.parametrize("channel", range(3))
def test_one_tinted_pixel_makes_a_picture_colour(tmp_path, channel):
    pixels = np.stack([GREY] * 3, axis=2)
    pixels[1, 2, channel] += 1
    with pytest.raises(InputError, match="3 channels"):
        loop_back(SAMPLES, saved(tmp_path, png(pixels), "x.png"))


def test_colours_are_lanes_or_fields(tmp_path):
    path = saved(tmp_path, png(COLOUR), "x.png")
    lanes = loop_back(stream(24), path, lanes=3, read_as="png", path=tmp_path / "lanes.png")
    assert lanes.tolist() == COLOUR.reshape(2, 9).tolist()
    fields = loop_back(stream(blue=8, green=8, red=8), path, path=tmp_path / "fields.png")
    assert fields["red"].tolist() == GREY.tolist()
    for name in ("lanes.png", "fields.png"):
        np.testing.assert_allclose(imread(tmp_path / name) * 255, COLOUR, atol=0.01)


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("y.wav", [40_000], "from -32768 to 32767"),
        ("y.png", [1, 2], "not frames of one length"),
        ("y.png", [[1, -2]], "from 0 to 65535"),
        ("y.png", np.float16([[1]]), "holds integers"),
        ("y.hex", [1], "not written"),
    ],
)
def test_a_result_that_a_file_cannot_hold_is_refused(tmp_path, name, data, message):
    with pytest.raises(Error, match=message):
        loop_back(stream(16), data, path=tmp_path / name)
    assert not (tmp_path / name).exists()
