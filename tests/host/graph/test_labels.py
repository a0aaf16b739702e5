"""A label is stale when its kernel or twin may act differently, and only then."""

import inspect
from dataclasses import replace

import pytest

from dfe import Kernel
from dfe.library import threefry, twins
from training import families, labels, specimen
from training.digest import digest
from training.specimen import Sources

VERILOG = """(input clk, input [7:0] s_axis_tdata, input s_axis_tvalid, output s_axis_tready,
  output [7:0] m_axis_tdata, output m_axis_tvalid, input m_axis_tready);
  parameter STEP = 1;
  assign {m_axis_tvalid, s_axis_tready} = {s_axis_tvalid, m_axis_tready};
  assign m_axis_tdata = s_axis_tdata + 8'(STEP);"""
PYTHON = """
STEP = 1
SPARE = 2

def twin(x):
    if x is None:
        raise ValueError("no input")
    return stepped(x)

def stepped(x):
    return x + STEP

def unused(x):
    return x * SPARE
"""


def edited(folder, old="", new=""):
    assert old in VERILOG + PYTHON
    folder.mkdir()
    return Sources(VERILOG.replace(old, new), PYTHON.replace(old, new)).written("step", "test", folder)


def test_every_kernel_has_a_label_that_is_up_to_date(tmp_path):
    specimens, known = families.generated(tmp_path) + specimen.library(), labels.read()
    assert [one.name for one in labels.missing(specimens, known)] == [], "run `make train`"
    assert set(known) == {one.name for one in specimens}


@pytest.mark.parametrize(
    ("old", "new", "is_stale"),
    [
        ("STEP = 1;", "STEP=1; // what is added\n\n/* to each beat */", False),
        ("def twin(x):", 'def twin(x: np.ndarray) -> np.ndarray:\n    """Adds."""  # one', False),
        ("no input", "give an array", False),
        ("x * SPARE", "x", False),
        ("SPARE = 2", "SPARE = 3", False),
        ("STEP = 1;", "STEP = 2;", True),
        ("tdata + 8", "tdata - 8", True),
        ("return stepped(x)", "return stepped(x.copy())", True),
        ("x + STEP", "x - STEP", True),
        ("STEP = 1\n", "STEP = 0\n", True),
        ("SPARE = 2", "STEP += 1", True),
    ],
)
def test_only_an_edit_that_can_change_a_label_makes_it_stale(tmp_path, old, new, is_stale):
    assert (digest(edited(tmp_path / "a")) != digest(edited(tmp_path / "b", old, new))) == is_stale


def test_settings_count(tmp_path):
    one = edited(tmp_path / "a")
    kernel = Kernel(one.kernel.spec.files[0], parameters={"STEP": 2})
    others = [replace(one, lanes=2), replace(one, scalars={"gain": 1}), replace(one, kernel=kernel)]
    assert len({digest(each) for each in (one, *others)}) == 4


def test_a_function_that_a_twin_imports_counts(tmp_path, monkeypatch):
    montecarlo = next(one for one in specimen.library() if one.name == "montecarlo")
    source, path = inspect.getsource(threefry), tmp_path / "threefry.py"

    def digest_with(text):
        path.write_text(text)
        names = {"__name__": threefry.__name__}
        exec(compile(text, path, "exec"), names)
        monkeypatch.setattr(twins, "threefry", names["threefry"])
        return digest(montecarlo)

    before = digest(montecarlo)
    assert digest_with(source) == before
    assert digest_with(source.replace("_ROUNDS = 13", "_ROUNDS = 20")) != before
