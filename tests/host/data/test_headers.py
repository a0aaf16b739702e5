"""Which lines of a text file are titles, headers, comments and samples."""

import pytest

from dfe.data import InputSource
from dfe.errors import InputError
from tests.host.data.test_beats import loop_back, stream
from tests.host.data.test_files import saved

WORD = stream(16, signed=True)
PAIR = stream(re=16, im=16, signed=True)
MODELSIM = "// memory data file\n// instance=/t/m\n// format=mti addressradix={} dataradix={} version=1.0\n"


@pytest.mark.parametrize(
    "top",
    ["x", "U", "error", "My test run\nx", "x\nmV", "value\n-----", "=====\nvalue\n=====", "fs = 48000",
     "*****\nGain test\n*****", "Missing samples removed", "-- A title", "Run (2 of 3)", "##\n## Gain\n##",
     "## Gain\n##\n## test", "% made in MATLAB"],
)  # fmt: skip
def test_titles_and_headers_are_skipped(tmp_path, top):
    assert loop_back(WORD, saved(tmp_path, f"{top}\n1\n2\n")).tolist() == [1, 2]


@pytest.mark.parametrize(
    ("top", "line"),
    [("    x", 1), ("X\nX", 1), ("x\nz", 2), ("UUUU", 1), ("value\nU", 2), ("# value\nx", 2),
     ("x\nreset is over", 1), ("value\n*****", 2), ("*****\n*****", 1), ("value\n<NA>", 2), ("value\n--", 2),
     ("missing", 1), ("Err:502", 1), ("x = [1", 1), ("value\nerror", 2), ("wait\nwait", 1), ("##", 1),
     ("16#FF#", 1), ("0\n##", 2), ("0\n2#101#", 2)],
)  # fmt: skip
def test_a_line_that_could_be_a_sample_is_not_skipped(tmp_path, top, line):
    with pytest.raises(InputError, match=f"line {line}: "):
        InputSource.of(WORD, saved(tmp_path, f"{top}\n1\n2\n"))


@pytest.mark.parametrize(
    "text",
    [
        "x,z\n1,2\n3,4\n",
        "real,imag\n1,2\n3,4\n",
        "I,Q\n1,2\n3,4\n",
        "# im re\n# volts\n2 1\n4 3\n",
        "# im,re\n# in volts\n\n2,1\n4,3\n",
        "# im re # volts\n2 1\n4 3\n",
        "Sample #,im,re\n0,2,1\n1,4,3\n",
        "% im re\n2 1\n4 3\n",
        "# columns: im, re\n2,1\n4,3\n",
        "# im re\nrecorded on Monday\n2 1\n4 3\n",
        "out_im,out_re\n2,1\n4,3\n",
        "# outIm outRe\n# V V\n2 1\n4 3\n",
        "url,re,im\nhttp://a,1,2\nhttp://b,3,4 # last, late\n",
        "re,note,im\n1,ok,2\n3,item #3,4\n",
        "re,im,url\n1,2,http://a\n3,4,#5\n",
        'id,re,im\n"#1",1,2\n# 2,8,9\n"#3",3,4\n',
        "t,re,im\n0.1,1,2\n#0.2,8,9\n0.3,3,4\n",
        "re,im,t\n1,2,0\n#8,9,1\n3,4,2\n",
        "when,re,im\nday,V,V\nMon,1,2\nTue,3,4\n",
    ],
)
def test_each_field_gets_its_own_column(tmp_path, text):
    assert loop_back(PAIR, saved(tmp_path, text)).tolist() == [(1, 2), (3, 4)]


def test_a_name_with_two_fields_in_it_picks_neither(tmp_path):
    with pytest.raises(InputError, match="another order"):
        InputSource.of(PAIR, saved(tmp_path, "out_im,im_times_re\n1,2\n"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("re im\n x x\n 3 4\n", "line 2: 'x' .* unknown value"),
        ("x = [1 2\n3 4\n", "line 1: .* begins a list"),
        ("x,x\n3,4\n", "line 1: 'x'"),
        ("name,re,im\nfoo,x,x\nbar,3,4\n", "line 2: 'x'"),
        ("name,re,im\nfoo,n/a,n/a\nbar,3,4\n", "line 2: 'n/a'"),
        ("name,re,im\nfoo,,\nbar,3,4\n", "line 2: column 2 is empty"),
        ("imag,real\n1,2\n", "another order"),
        ("% Q I\n% volts\n1 2\n", "another order"),
        ("id,re,im\n#1,1,2\n3,5,6\n", "line 2: .* a row or a comment"),
        ("# id,re,im\n#1,1,2\n3,5,6\n", "line 2: .* a row or a comment"),
        ("color,re,im\nred,5,6\n#ff0000,1,2\n", "line 3: .* a row or a comment"),
        ('url,re,im\na,1,2\nhttp://a,"1,5",\n', "line 3: .*decimal comma"),
    ],
)
def test_doubtful_rows_and_headers_are_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        InputSource.of(PAIR, saved(tmp_path, text))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("x.mem", MODELSIM.format("d", "d") + "10\n25\n-8\n"),
        ("x.mem", MODELSIM.format("d", "u") + " 9: 10\n10: 25 65528\n"),
        ("x.mem", MODELSIM.format("h", "h") + "a: fff8 19\n8: a\n"),
        ("x.mem", MODELSIM.format("h", "s") + "1010 11001 1111111111111000\n"),
        ("x.coe", "radix=16; coefficient_width=8;\ncoefdata=0a,19,f8;"),
    ],
)
def test_a_memory_files_header_says_what_its_words_mean(tmp_path, name, content):
    assert loop_back(WORD, saved(tmp_path, content, name)).tolist() == [10, 25, -8]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("x.coe", "radix=10;\ncoefdata=1,2,", "cut off"),
        ("x.coe", "radix=16;\ncoefficient_width=8;\ncoefdata=1f8;", "coefficient_width of 8"),
        ("x.txt", MODELSIM.format("h", "h") + "10\n", "Name it .mem"),
        ("x.dat", "Some words\n", "looks like text.*read_as"),
    ],
)
def test_a_file_that_is_not_what_its_name_says_is_refused(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        InputSource.of(WORD, saved(tmp_path, content, name))


@pytest.mark.parametrize("port", [WORD, stream(8)])
@pytest.mark.parametrize("content", ["[1, 2, 3]\n", '{"x": [[1.5, -2], [3, 4]]}'])
def test_a_json_list_is_not_sent_as_bytes(tmp_path, port, content):
    with pytest.raises(InputError, match=r"numbers in text.*read_as"):
        InputSource.of(port, saved(tmp_path, content, "x.json"))


@pytest.mark.parametrize("name", ["y.mat", "y.JSON", "y.xlsx", "y.jpg"])
def test_raw_bytes_are_not_written_under_the_name_of_a_format(tmp_path, name):
    with pytest.raises(InputError, match="not written"):
        loop_back(WORD, [1], path=tmp_path / name)


def test_the_first_bad_cut_is_named():
    with pytest.raises(InputError, match="element 1 would split"):
        InputSource.of(WORD, range(6), lanes=2).cut(5, 1)
