"""Traces as people save them."""

import gzip
import json

import pytest

import dfe
from dfe.traces.export import draw, write_schedule
from dfe.traces.formats import read_trace
from tests.host.traces.test_replay import EXAMPLE

CLEAN = EXAMPLE.read_text()
CURVES = EXAMPLE.with_name("curves")
SWF = """; Version: 2.2
  2  50 -1  30 -1 -1 -1  4  60 -1 1 1 1 -1 -1 -1 -1 -1
  1   0 -1 100  2 -1 -1 -1  -1 -1 1 1 1 -1 -1 -1 -1 -1

  3  60 -1  -1  2 -1 -1 -1  -1 -1 5 1 1 -1 -1 -1 -1 -1
  4  70 -1   0  1 -1 -1 -1  -1 -1 1 1 1 -1 -1 -1 -1 -1
"""


def replay(folder, text, name="t.csv", **options):
    content = text.encode()
    (folder / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    return dfe.replay(folder / name, **{"boards": 4, "curves": CURVES} | options)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        "Last week's jobs\n\n" + CLEAN.replace("\n", ",,\n,,,\n# a remark\n"),
        CLEAN.replace("job_id", "Job ID").replace("filter", "Filter"),
        "\n".join([CLEAN.splitlines()[0], *reversed(CLEAN.splitlines()[1:])]),
    ],
    ids=["windows", "semicolons", "tabs", "spaces", "title and empty rows", "case", "unsorted"],
)
@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz"])
def test_another_spelling_gives_the_same_replay(tmp_path, text, name):
    assert replay(tmp_path, text, name) == dfe.replay(EXAMPLE, boards=4)


def test_swf_takes_unknown_values_and_leaves_out_jobs_that_never_ran(tmp_path):
    replayed = replay(tmp_path, SWF, "t.swf.gz", policy="backfill")
    assert (replayed.jobs, replayed.skipped, replayed.schedule) == (
        3,
        1,
        [("1", 0, 100, 2), ("2", 100, 130, 4)],
    )
    assert [job.estimate_s for job in read_trace(tmp_path / "t.swf.gz", None)[0]] == [60, None, None]


@pytest.mark.parametrize(
    ("rows", "skipped"),
    [
        ([(0, 100, 1), (0, 60, 2), (0, 40, 3)], 2),
        ([(0, 60, 2), (-1, 40, 4), (0, 100, 0)], 2),
        ([(0, 60, 2), (-1, 30, 2), (-1, 10, 3)], 0),
        ([(0, -1, 1), (0, 60, 2), (0, 40, 3)], 1),
    ],
    ids=["summary first", "summary last", "no summary", "summary without a time"],
)
def test_a_preempted_job_of_swf_runs_once_for_its_whole_time(tmp_path, rows, skipped):
    text = "".join(
        f"1 {at} 0 {run} 1 -1 -1 1 -1 -1 {status} 1 1 -1 -1 -1 -1 -1\n" for at, run, status in rows
    )
    replayed = replay(tmp_path, text, "t.swf")
    assert (replayed.schedule, replayed.skipped) == ([("1", 0, 100, 1)], skipped)


@pytest.mark.parametrize(
    ("version", "key", "message"),
    [("1.4", "tasks", "in WfFormat 1.4,"), (1.2, "jobs", "in WfFormat 1.2,"), (None, "jobs", "1.4 or older"),
     ("2.0", "steps", "in WfFormat 2.0,")],
)  # fmt: skip
def test_a_workflow_of_another_version_is_refused_by_that_name(tmp_path, version, key, message):
    document = {"schemaVersion": version, "workflow": {key: [{"name": "a", "runtime": 4}]}}
    with pytest.raises(dfe.InputError, match=message):
        replay(tmp_path, json.dumps(document), "w.json", curves=None)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (CLEAN.replace(",4000,", ",many,"), {}, r"t.csv:2: num_iteration is 'many'"),
        (CLEAN.replace(",4000,", ",4,000,"), {}, "t.csv:2: there are 8 cells"),
        (CLEAN.replace(",", ";").replace("4000", "4.000"), {}, "t.csv:2: .*could separate thousands"),
        (CLEAN.replace(",4000,", ",-4,"), {}, "t.csv:2: .* at least 0"),
        (CLEAN.replace(",600,", ",1e308,"), {}, "t.csv:2: deadline .* within"),
        (CLEAN.replace(",4000,", ",1e20,"), {}, "job 'survey' could run beyond"),
        (CLEAN, {"pause": 1e308}, "from 0 up to"),
        (CLEAN.replace("filter", "fliter"), {}, "t.csv:2: .*Did you mean 'filter'"),
        (CLEAN.replace(",64,", ",65,"), {}, "no rates for batch_size 65"),
        (CLEAN.replace("deadline", "due"), {}, "t.csv:1: the header lacks deadline"),
        (CLEAN.replace("num_gpu", "deadline"), {}, "t.csv:1: the header has deadline twice"),
        (CLEAN + "cut,5\n", {}, "t.csv:7: num_iteration is empty"),
        (CLEAN + CLEAN.splitlines()[1], {}, "2 jobs have the id 'survey'"),
        (CLEAN.splitlines()[0], {}, "no jobs"),
        ("1,2,3\n", {}, "no header with a column job_id"),
        ("x" * 20_000, {}, "10,000 characters"),
        (CLEAN, {"curves": "absent"}, "no scaling curves"),
        (CLEAN, {"boards": 0}, "from 1 to"),
        (CLEAN, {"pause": -1}, "from 0 up"),
        (CLEAN, {"policy": "gaol"}, "Did you mean 'goal'"),
        (SWF, {"name": "t.swf", "boards": 3}, "job '2' needs 4 boards"),
        (SWF + "5 80 -1\n", {"name": "t.swf"}, "t.swf:7: .*18 fields, not 3"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "",
)
def test_a_fault_is_named_with_its_line(tmp_path, text, options, message):
    with pytest.raises(dfe.InputError, match=message):
        replay(tmp_path, text, **options)


def test_a_distant_deadline_does_not_squeeze_the_plot(tmp_path):
    from matplotlib.image import imread

    draw(replay(tmp_path, CLEAN.replace(",600,", ",1e12,")), tmp_path / "p.png")
    pixels = imread(tmp_path / "p.png")
    assert (pixels[..., 2] - pixels[..., 0] > 0.1).mean() > 0.2


def test_a_jobs_id_stays_text_in_a_spreadsheet(tmp_path):
    write_schedule(replay(tmp_path, CLEAN.replace("survey", "=1+1")), tmp_path / "s.csv")
    assert (tmp_path / "s.csv").read_text().splitlines()[1].startswith("'=1+1,")
