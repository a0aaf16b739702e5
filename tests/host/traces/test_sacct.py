"""The forms of `sacct`'s output. tests/interop reads a real one's."""

import gzip

import pytest

import dfe
from dfe.traces.formats import read_trace

DAY = "2027-03-01T"
HEADER = ["JobID", "JobName", "Submit", "Start", "End", "Elapsed", "Timelimit", "State", "AllocTRES"]
ROWS = [
    row.replace("@", DAY).split("|")
    for row in """\
7|a b|@09:00:00|@09:00:10|@09:01:10|00:01:00|1-00:00:00|COMPLETED|cpu=1,gres/fpga:emu=2,gres/fpga=2,node=1
7.batch|batch|@09:00:10|@09:00:10|@09:01:10|00:01:00||COMPLETED|cpu=1,gres/fpga=2
7.0|step|@09:00:10|@09:00:10|@09:01:10|00:01:00||COMPLETED|cpu=1,gres/fpga=2
8_1|killed|@09:00:30|@09:00:30|@10:00:31|01:00:01|UNLIMITED|CANCELLED by 1000|cpu=4,gres/fpga=1
8_[2-9]|waits|@09:00:30|Unknown|Unknown|00:00:00|05:00|PENDING|
9|dropped|@09:00:40|None|@09:00:50|00:00:00|05:00|CANCELLED by 0|
10|dropped|@09:00:40|@09:00:50|@09:00:50|00:00:00|05:00|CANCELLED by 0|cpu=1,gres/fpga=1
11|runs|@09:00:40|@09:00:50|Unknown|00:10:00|Partition_Limit|RUNNING|cpu=1,gres/fpga=1
12|no board|@09:00:40|@09:00:50|@09:00:55|00:00:05|05:00|COMPLETED|cpu=8,gres/fpgamem=3,gres/gpu=1
13+1|typed|@09:02:00|@09:02:00|@09:07:00|00:05:00|05:00|TIMEOUT|gres/fpga:a=1,gres/fpga:b=2""".splitlines()
]
START_S = 1_803_891_600
JOBS = [("7", 0, 60, 2, 86_400), ("8_1", 30, 3601, 1, None), ("13+1", 120, 300, 3, 300)]


def parsable(rows=ROWS, header=HEADER, separator="|", end=""):
    return "".join(f"{separator.join(row)}{end}\n" for row in [header, *rows])


def fixed(tres_width=50):
    widths = [12, 10, 19, 19, 19, 10, 16, 10, tres_width]

    def line(row):
        cut = (text if len(text) <= n else f"{text[: n - 1]}+" for text, n in zip(row, widths, strict=True))
        return "".join(f"{text:>{n}} " for text, n in zip(cut, widths, strict=True)) + "\n"

    return "".join(map(line, [HEADER, ["-" * n for n in widths], *ROWS]))


def without(*names):
    kept = [column for column, name in enumerate(HEADER) if name not in names]
    header, *rows = ([row[column] for column in kept] for row in [HEADER, *ROWS])
    return parsable(rows, header)


def read(path, text):
    path.write_bytes(gzip.compress(text.encode()) if path.suffix == ".gz" else text.encode())
    jobs, skipped = read_trace(path, None)
    return [(j.name, j.arrival_s - START_S, j.size, j.boards_asked, j.estimate_s) for j in jobs], skipped


@pytest.mark.parametrize(
    "text",
    [
        parsable(),
        parsable(end="|"),
        parsable(separator=";"),
        parsable(separator="\t"),
        "\ufeff$ sacct -P -o JobID,Submit,End\n" + parsable().replace("\n", "\r\n"),
        parsable(ROWS[:4]) + parsable(ROWS[3:]),
        "".join(f'"{line}"\n' for line in parsable(separator='"|"').splitlines()) + "||||||||\n",
        parsable().replace("a b", '"a'),
        fixed(),
        "".join(f"{line.rstrip()}\n" for line in fixed().splitlines()),
        without("Elapsed"),
        without("Start", "End"),
    ],
    ids=range(12),
)
@pytest.mark.parametrize("name", ["jobs.txt", "jobs.csv.gz"])
def test_each_form_gives_the_jobs_that_had_boards_and_ended(tmp_path, text, name):
    assert read(tmp_path / name, text) == (JOBS, 5)


def test_raw_columns_and_processors_are_read(tmp_path):
    text = f"JobIDRaw|Submit|ElapsedRaw|TimelimitRaw|State|NCPUS\n5|{START_S + 3}|70|2|FAILED|4\n"
    assert read(tmp_path / "jobs", text) == ([("5", 3, 70, 4, 120)], 0)


def test_each_run_of_a_requeued_job_is_a_job(tmp_path):
    again = [text.replace("09:0", "11:0") for text in ROWS[0]]
    jobs, _ = read(tmp_path / "jobs", parsable([ROWS[0], again]))
    assert [job[:2] for job in jobs] == [("7", 0), ("7 (2)", 7200)]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (fixed(10), r"jobs:3: sacct has cut 'cpu=1,gre\+' short"),
        (parsable().partition("\n")[2], "leave out --noheader"),
        (without("Submit"), "needs the columns Submit"),
        (without("AllocTRES"), "needs the columns AllocTRES"),
        (without("State", "End"), "needs the columns End or State"),
        (parsable().replace("a b", "a|b"), "jobs:2: there are 10 fields under a header of 9"),
        (parsable(separator=","), "fields under a header"),
        (parsable().replace(DAY, "03/01 "), "SLURM_TIME_FORMAT"),
        (parsable().replace("fpga=2", "fpga=2K"), "--noconvert"),
        (parsable().replace("|00:01:00|", "|1 min|"), "not a duration"),
        (parsable(ROWS[8:9]), "AccountingStorageTRES"),
        (fixed().replace("a b", "a long name"), "not under their headings"),
        (fixed().replace("-" * 10, "=" * 10), "no line of dashes"),
    ],
    ids=range(13),
)
def test_what_cannot_be_told_is_refused(tmp_path, text, words):
    with pytest.raises(dfe.InputError, match=words):
        read(tmp_path / "jobs", text)
