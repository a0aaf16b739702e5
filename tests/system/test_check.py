"""`dfe check`. Each reported cycle is held against the waveform that comes with it."""

import json
import re
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

import dfe
from dfe.checking.lint import lint
from dfe.cli import app
from dfe.errors import InputError

pytestmark = pytest.mark.slow

FAULTY = Path(__file__).with_name("faulty")
STAGE = FAULTY / "stage.sv"
FAULTS = re.findall(r"[A-Z_]{4,}", re.search(r"typedef enum.*?fault_t", STAGE.read_text(), re.DOTALL)[0])


@pytest.fixture
def check(tmp_path, capsys):
    """Runs the command, and gives its JSON report, or with `text` what it prints."""

    def run(kernel, *arguments, text=False):
        flags = ["--waves", tmp_path / "waves", "--vcd", *([] if text else ["--json"])]
        status = app(["check", *map(str, [kernel, *arguments, *flags])], standalone_mode=False)
        printed = capsys.readouterr().out
        if text:
            return printed
        report = json.loads(printed)
        assert (status or 0) == (1 if report["findings"] else 0)
        return report

    return run


@pytest.fixture
def find(check):
    """The one finding for a fault of `stage`, and the cycles of its waveform's last run."""

    def run(fault, kind, *arguments):
        (finding,) = check(STAGE, "--set", f"fault={FAULTS.index(fault) + 1}", *arguments)["findings"]
        assert finding["kind"] == kind
        return finding, read_cycles(finding["wave"])

    return run


def read_cycles(vcd):
    """The values by name just before each rising edge, since the last reset."""
    header, _, body = Path(vcd).read_text().partition("$enddefinitions")
    names = {}
    for code, name in re.findall(r"\$var \w+ +\d+ (\S+) (\w+)", header[header.index("module slot0") :]):
        names.setdefault(code, []).append(name)
    cycles, now = [], {}
    for moment in body.split("\n#")[1:]:
        before = dict(now)
        for vector, bit, code in re.findall(r"^(?:b([01]+) |([01]))(\S+)$", moment.partition("\n")[2], re.M):
            now.update(dict.fromkeys(names.get(code, ()), int(vector or bit, 2)))
        if before and now["clk"] > before["clk"]:
            cycles.append(before)
            if before.get("rst"):
                cycles.clear()
    return cycles


def beats(cycles, stream):
    return [now for now in cycles if now[f"{stream}_tvalid"] and now[f"{stream}_tready"]]


def first_altered(cycles, role="tdata"):
    """The first beat that is not a copy of the input's, as its index and its cycle."""
    pairs = enumerate(zip(beats(cycles, "s"), beats(cycles, "m"), strict=False))
    return next((n, out["cycle"]) for n, (into, out) in pairs if into[f"s_{role}"] != out[f"m_{role}"])


def test_a_sound_kernel_passes_though_it_counts_cycles_and_leaves_no_files(check, tmp_path):
    report = check(STAGE, "--set", "fault=0")
    assert report["passed"]
    assert set(report["runs"].values()) == {"ok"}
    notes = [note for note in report["notes"] if "predicted" not in note]
    assert notes == ["may count cycles, so not compared under stalls: elapsed"]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["crc32", "montecarlo"])
def test_library_kernels_pass(check, name):
    report = check(name)
    assert (report["findings"], report["notes"], report["lint"]) == ([], [], [])


@pytest.mark.parametrize(("fault", "word"), [("DROPS", "withdraws"), ("CHANGES", "changes")])
def test_a_violation_is_one_finding_at_the_cycle_after_the_wait(find, fault, word):
    finding, cycles = find(fault, "handshake")
    broken = (
        now["cycle"]
        for then, now in pairwise(cycles)
        if then["m_tvalid"] and not then["m_tready"]
        if not now["m_tvalid"] or now["m_tdata"] != then["m_tdata"]
    )
    assert finding["cycle"] == next(broken)
    assert word in finding["text"]


def test_a_valid_that_waits_for_ready_is_a_violation(find):
    finding, cycles = find("WAITS_FOR_READY", "handshake")
    assert finding["cycle"] == beats(cycles, "m")[0]["cycle"]


@pytest.mark.parametrize(
    ("fault", "kind", "role", "first_run", "cause"),
    [
        ("COUNTS_GAPS", "timing", "tdata", "light starvation", "valid is low"),
        ("COUNTS_WAITS", "timing", "tdata", "light back-pressure", "waits for ready"),
        ("LOSES_LAST", "timing", "tlast", "starvation", "valid is low"),
        ("KEEPS_COUNT", "reset", "tdata", "the same run", "reset misses"),
        ("KEEPS_PLACE", "reset", "tdata", "mid-frame", "reset misses"),
        ("KEEPS_VALID", "reset", "tdata", "output blocked", "reset misses"),
        ("NEVER_WRITTEN", "power-up", "tdata", "power-up", "before it is reset or written"),
    ],
)
def test_a_wrong_beat_is_blamed_on_its_cause_at_its_cycle(find, fault, kind, role, first_run, cause):
    finding, cycles = find(fault, kind)
    beat, cycle = first_altered(cycles, role)
    assert finding["text"].startswith(f"m beat {beat} ")
    assert finding["cycle"] == cycle
    assert first_run in finding["runs"][0]
    assert cause in finding["cause"]


def test_a_hole_in_keep_is_found_at_its_beat(find):
    finding, cycles = find("HOLES", "keep")
    assert (77, finding["cycle"]) == first_altered(cycles, "tkeep")


@pytest.mark.parametrize(("fault", "result"), [("SUMS_TWICE", "sum"), ("TALLIES_TWICE", "beats")])
def test_a_result_that_depends_on_timing_is_not_taken_for_a_cycle_counter(find, fault, result):
    finding, cycles = find(fault, "timing")
    assert finding["text"].startswith(f"result {result} ends as {cycles[-1][result]},")


def test_an_ignored_result_is_not_compared(check):
    assert check(STAGE, "--set", f"fault={FAULTS.index('SUMS_TWICE') + 1}", "--ignore", "sum")["passed"]


@pytest.mark.parametrize(("fault", "run"), [("HANGS", "calm"), ("HANGS_IF_BLOCKED", "back-pressure")])
def test_a_hang_is_reported_at_the_last_beat_out(find, fault, run):
    finding, cycles = find(fault, "hang")
    assert finding["cycle"] == max(beats(cycles, stream)[-1]["cycle"] for stream in ("m", "tap"))
    assert f"takes {len(beats(cycles, 's'))} of" in finding["text"]
    assert run in finding["runs"][0]


def test_a_flood_is_reported_at_the_first_beat_too_many(find):
    finding, cycles = find("FLOODS", "flood")
    assert finding["cycle"] == beats(cycles, "m")[len(beats(cycles, "s"))]["cycle"]


def test_a_kernel_that_gives_nothing_does_not_pass(find):
    finding, _ = find("SILENT", "silent")
    assert "--set" in finding["cause"]


@pytest.mark.parametrize(
    ("fault", "kind", "cause"),
    [
        ("NEVER_READY", "hang", "held in reset: rst is taken to be active high"),
        ("KEEPS_NOTHING", "silent", "m_tkeep is always 0"),
    ],
)
def test_a_kernel_that_never_gets_going_is_told_where_to_look(find, fault, kind, cause):
    assert cause in find(fault, kind)[0]["cause"]


def test_a_last_that_is_lost_in_every_run_is_noted(check):
    report = check(STAGE, "--set", f"fault={FAULTS.index('JOINS_FRAMES') + 1}")
    assert "m ended 15 frames of the 16 that went in" in report["notes"]


def test_a_fatal_is_reported_with_its_message_and_cycle(find):
    finding, _ = find("FATAL", "crash")
    assert "fifty is enough" in finding["text"]
    assert finding["cycle"] == 51


def test_a_late_fault_in_a_big_input_gets_a_short_waveform(find, tmp_path):
    np.save(tmp_path / "x.npy", np.zeros(300_000, np.uint32))
    finding, cycles = find("FAILS_LATE", "timing", tmp_path / "x.npy")
    assert finding["text"].startswith("m beat 290,000 ")
    assert [now["cycle"] for now in beats(cycles, "m") if now["m_tdata"]] == [finding["cycle"]]
    assert len(cycles) < 150_000


def test_a_pipeline_without_handshakes_passes_and_says_what_was_tried(check, tmp_path):
    (tmp_path / "ports.toml").write_text('[x]\ndata = ["a", "b"]\n[y]\ndata = "y"\nlatency = 2\n')
    pipe = [FAULTY / "pipe.v", "--ports", tmp_path / "ports.toml"]
    printed = check(*pipe, "--set", "limit=1", text=True)
    assert printed.endswith("pipe: passed\n")
    assert "could not lint" not in printed
    assert "stream y: data, with latency 2" in printed
    assert "gain = 3, picked" in printed
    assert "no starvation was tried" in printed
    assert "little was tested" not in printed

    printed = check(*pipe, text=True)
    assert printed.endswith("pipe: passed\n")
    assert "scalars were left at 0, as with gain = 3, limit = 5" in printed
    assert "little was tested" in printed


def test_lint_finds_each_hazard_once_and_honours_waivers():
    path = FAULTY / "hazards.sv"
    lines = enumerate(path.read_text().splitlines(), 1)
    marked = [(number, found[1]) for number, line in lines if (found := re.search(r"// ([A-Z]+)$", line))]
    remarks = lint(dfe.Kernel(path))
    assert [(remark.line, remark.code) for remark in remarks if remark.hazard] == marked
    assert "WIDTHTRUNC" in [remark.code for remark in remarks if not remark.hazard]
    assert {remark.file for remark in remarks} == {str(path.resolve())}


def test_a_lint_hazard_fails_the_check_with_its_file_and_line(check):
    printed = check(FAULTY / "hazards.sv", text=True)
    assert re.search(r"^lint: .*hazards.sv:15: Latch .*'held'", printed, re.MULTILINE)
    assert "passed" not in printed


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([STAGE, "--ignore", "summ"], "Did you mean 'sum'"),
        ([STAGE, "--set", "fault=300"], "does not fit"),
        ([STAGE, "/dev/null"], "input is empty"),
        (["montecarlo", "--count", "1e9"], "at most 16,777,216 beats"),
    ],
)
def test_bad_input_is_refused(check, arguments, message):
    with pytest.raises(InputError, match=message):
        check(*arguments)


@pytest.mark.parametrize(
    ("top", "x", "flags", "beats", "min_cycles"),
    [
        ("heat", None, ["--set", "steps=12"], {"out": 1024}, 12 * 1024),
        ("slow_tail", [1, 2, 3, 4, 5], ["--set", "pause=30000"], {"out": 5}, 90_000),
        ("sum_regs", None, [], {}, 1024),
        ("sum_regs", [100_000], [], {}, 100_000),
        ("sum_regs", [100_000], ["--until", "done"], {}, 100_000),
        ("tally", None, ["--count", "1000"], {"out": 1000}, 1000),
        ("mc_regs", None, ["--until", "done", "--set", "n=50000"], {}, 50_000),
    ],
)
def test_a_kernel_that_works_in_silence_is_waited_for(check, tmp_path, top, x, flags, beats, min_cycles):
    np.save(tmp_path / "x.npy", x or [])
    inputs = [tmp_path / "x.npy"] if x else []
    report = check(FAULTY.with_name("kernels") / "silent.sv", *inputs, "--top", top, *flags)
    assert (report["findings"], report["beats"]) == ([], beats)
    assert report["cycles"] >= min_cycles
