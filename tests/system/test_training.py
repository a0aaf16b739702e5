"""The committed labels are what the emulator gives, and `dfe check` shows what was learned from them."""

import json
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

from dfe.cli.check import check
from training import families, labels, specimen

pytestmark = pytest.mark.slow


def test_kernels_equal_their_twins_and_their_labels(tmp_path):
    specimens = [families.member(name, 0, tmp_path) for name in ("rounds", "decimator", "expander", "source")]
    known = [labels.read()[one.name] for one in specimens]
    expected = [pytest.approx((one.cycles_per_beat, one.outputs_per_beat), rel=1e-3) for one in known]
    assert labels.emulate(specimens) == expected

    first, *others = specimens
    with pytest.raises(AssertionError, match="rounds_0 and its twin differ"):
        labels.emulate([replace(first, twin=lambda x: first.twin(x) + 1), *others])


def test_the_library_equals_its_twins_and_its_labels():
    library, known = specimen.library(), labels.read()
    for image in (library[start : start + 4] for start in range(0, len(library), 4)):
        rates = [(known[one.name].cycles_per_beat, known[one.name].outputs_per_beat) for one in image]
        assert labels.emulate(image) == [pytest.approx(pair, rel=1e-3) for pair in rates]


def test_check_shows_the_prediction(tmp_path):
    np.save(path := tmp_path / "x.npy", np.arange(1250, dtype=np.uint32))
    report = json.loads(CliRunner().invoke(check, ["scale", str(path), "--target", "acorn", "--json"]).stdout)
    prediction = report["prediction"]
    assert (prediction["beats"], list(prediction["targets"])) == (1250, ["acorn"])
    assert prediction["cycles_per_beat"] == pytest.approx(report["cycles"] / 1250, rel=0.1)
    assert prediction["targets"]["acorn"]["link_s"] == pytest.approx(5000 / 435e6, rel=0.05)

    text = CliRunner().invoke(check, ["scale"]).stdout
    assert "Predicted from the source, for 1,000,000 beats" in text
    assert "ulx3s-85f               14 s, bound by the link: use the CPU" in text
