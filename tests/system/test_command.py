"""The `dfe` command, as a process."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
import zlib
from pathlib import Path

import numpy as np
import pytest

from tests.system.conftest import KERNELS

DFE = [sys.executable, "-m", "dfe.cli"]
ROOT = Path(__file__).parents[2]
FRESH = """module fresh(input in_valid, input [7:0] in_data, output out_valid, output [7:0] out_data);
  assign {out_valid, out_data} = {in_valid, in_data + 8'd1};
endmodule
"""


def command(*arguments, **options):
    return subprocess.run([*DFE, *map(str, arguments)], capture_output=True, text=True, **options)


@pytest.fixture
def x_csv(tmp_path):
    path = tmp_path / "my data.csv"
    path.write_text("sample\n1\n2\n13\n")
    return path


@pytest.fixture
def in_own_cache(own_cache):
    return {**os.environ, "DFE_CACHE": str(own_cache.parent)}


def test_data_goes_to_standard_output_and_the_report_to_standard_error(x_csv):
    done = command("run", "scale", x_csv, "--set", "gain=-0x2")
    assert (done.returncode, done.stdout) == (0, "-2\n-4\n-26\n")
    assert done.stderr.startswith("scale: 4 cycles, emulated")
    assert done.stderr.splitlines()[-1].split() == ["out", "m_axis", "3", "0", "0"]


def test_json_has_the_counters_and_the_data(x_csv):
    report = json.loads(command("run", "loopback", x_csv, "--json", "--count", "2").stdout)
    assert (report["cycles"], report["ended"], report["outputs"]["m_axis"]["data"]) == (3, "count", [1, 2])
    assert report["streams"]["s_axis"] == {"beats": 3, "starved": 0, "blocked": 0}


def test_a_raw_file_of_many_pieces_goes_to_npy(tmp_path, rng):
    data = rng.bytes(3_000_003)
    (tmp_path / "x.bin").write_bytes(data)
    assert command("run", "loopback", "x.bin", "-o", "y.npy", cwd=tmp_path).returncode == 0
    assert zlib.crc32(np.load(tmp_path / "y.npy")) == zlib.crc32(data)


def test_an_fst_waveform_is_written(x_csv, tmp_path):
    assert command("run", "loopback", x_csv, "--wave", tmp_path / "run.fst").returncode == 0
    header = (tmp_path / "run.fst").read_bytes()[:25]
    # A header block of 329 bytes, whose end time is filled in only when the file is closed.
    assert (header[0], int.from_bytes(header[1:9])) == (0, 329)
    assert int.from_bytes(header[17:25]) > 0


def test_kernels_lists_the_library():
    listing = {kernel["name"]: kernel for kernel in json.loads(command("kernels", "--json").stdout)}
    assert (len(listing), listing["add"]["inputs"]) == (9, {"a_axis": 32, "b_axis": 32})
    assert len(command("kernels").stdout.splitlines()) == 9


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["scael"], 2, "scale"),
        (["scale", "--set", "gain"], 2, "NAME=VALUE"),
        (["scale", "--set", "gain=many"], 2, "not a number"),
        (["scale", "--dtype", "integer32"], 2, "integer32"),
        (["scale", "--set", "gain=1", "-o", "absent/y.npy"], 2, "absent"),
        (["scale", "--no-such-flag"], 2, "No such option"),
        (["scale", "gain=3"], 2, "--set gain=3"),
        (["scale", "7"], 2, "in a .txt file"),
        (["scale", "-"], 2, "/dev/stdin"),
        (["scale", "y.npy"], 2, "named with -o"),
        (["scale"], 2, "--set gain=N"),
        (["add"], 2, "2 input streams"),
        ([KERNELS / "unruly.sv", "--top", "unruly", "--set", "fault=4"], 1, "thirteen is unlucky"),
    ],
)
def test_a_mistake_is_a_message_and_a_status(x_csv, arguments, status, message):
    done = command("run", arguments[0], x_csv, *arguments[1:])
    assert (done.returncode, done.stdout) == (status, "")
    assert message in done.stderr
    assert "Traceback" not in done.stderr


def test_verilog_after_the_kernel_is_source_and_never_data(tmp_path):
    (tmp_path / "fresh.v").write_text(FRESH)
    (tmp_path / "more.sv").write_text("module more; endmodule")
    assert "but was given 0" in command("run", "fresh.v", "more.sv", cwd=tmp_path).stderr


def test_output_never_replaces_the_kernel(x_csv, tmp_path):
    (tmp_path / "fresh.v").write_text(FRESH)
    assert command("run", "fresh.v", x_csv, "-o", "fresh.v", cwd=tmp_path).returncode == 2
    assert (tmp_path / "fresh.v").read_text() == FRESH


def test_a_full_disk_is_a_message(x_csv):
    with Path("/dev/full").open("w") as full:
        done = subprocess.run([*DFE, "run", "loopback", x_csv], stdout=full, stderr=subprocess.PIPE)
    assert b"No space left" in done.stderr
    assert b"Traceback" not in done.stderr


def test_help_loads_nothing_heavy():
    loaded = subprocess.check_output([sys.executable, "-c", "import sys, dfe.cli; print(*sys.modules)"])
    assert not {b"numpy", b"pyslang", b"rich", b"pydantic"} & set(loaded.split())


@pytest.mark.slow
def test_two_processes_can_build_the_same_kernel_at_once(in_own_cache, x_csv, tmp_path):
    (tmp_path / "fresh.v").write_text(FRESH)
    arguments = [*DFE, "run", tmp_path / "fresh.v", x_csv]
    both = [
        subprocess.Popen(arguments, env=in_own_cache, stdout=subprocess.PIPE, text=True) for _ in range(2)
    ]
    assert [process.communicate()[0] for process in both] == ["2\n3\n14\n"] * 2
    assert len(list(Path(in_own_cache["DFE_CACHE"]).glob("*/models/*/model"))) == 1


def descendants(pid):
    found = []
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        for child in listing.read_text().split():
            found += [int(child), *descendants(child)]
    return found


def state(pid, entry):
    try:
        return Path(f"/proc/{pid}/{entry}").read_text()
    except OSError:
        return ""


@pytest.mark.skipif(sys.platform != "linux", reason="finds processes through /proc")
@pytest.mark.parametrize("busy_with", ["cc1plus", "model"])
def test_ctrl_c_leaves_no_process_and_no_broken_cache(in_own_cache, busy_with):
    environment = in_own_cache if busy_with == "cc1plus" else None
    arguments = [*DFE, "run", "montecarlo", "--count", "1e9", "-o", os.devnull]
    with subprocess.Popen(arguments, env=environment, stderr=subprocess.PIPE, text=True) as process:
        children = []
        while not any(state(child, "comm").strip() == busy_with for child in children):
            assert process.poll() is None
            time.sleep(0.02)
            children = descendants(process.pid)
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate(timeout=30)[1]
    assert process.returncode == 130
    # A killed process takes a moment to go, and nobody may be there to reap it.
    deadline = time.monotonic() + 10
    while alive := [child for child in children if state(child, "cmdline")]:
        assert time.monotonic() < deadline, alive
        time.sleep(0.02)
    assert not [path for path in Path(in_own_cache["DFE_CACHE"]).glob("*/models/*") if path.is_dir()]


@pytest.mark.slow
def test_the_wheel_runs_a_kernel_outside_the_checkout(tmp_path, x_csv):
    python = [sys.executable, "-m"]
    subprocess.run([*python, "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    site = tmp_path / "site"
    install = ["pip", "install", "-q", "--no-deps", "--no-index", "--target", site, *tmp_path.glob("*.whl")]
    subprocess.run([*python, *install], check=True)
    environment = {**os.environ, "PYTHONPATH": str(site)}
    script = [sys.executable, shutil.which("dfe", path=site / "bin")]

    def installed(*arguments):
        return subprocess.check_output([*script, *arguments], cwd=tmp_path, env=environment, text=True)

    assert Path(json.loads(installed("kernels", "--json"))[0]["source"]).is_relative_to(site)
    assert installed("run", "scale", x_csv, "--set", "gain=2") == "2\n4\n26\n"


def test_help_cuts_no_commands_summary_short(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    done = subprocess.run([sys.executable, "-m", "dfe.cli", "--help"], capture_output=True, text=True)
    summaries = done.stdout.partition("Commands:\n")[2].splitlines()
    assert len(summaries) > 10
    assert [line for line in summaries if line.endswith("...")] == []
