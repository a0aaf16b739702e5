"""Every block of the manual runs as written or is listed here, and its links lead somewhere."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import dfe
from dfe import policies
from dfe.cli import app
from dfe.image import find_target
from dfe.manager.jobfile import read_jobs
from dfe.manager.pool import board_specs
from dfe.runtime.options import JobOptions
from tests.support.ghdl import needs_ghdl
from tests.support.manual import Reader, blocks, parse_flags

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]

NOT_RUN = {
    "README": {"make ": "make", "serial://": "real hardware"},
    "architecture": {"←": "a drawing"},
    "boards": {
        "sudo ": "sudo",
        "dfe doctor": "looks at USB",
        "dfe boards": "looks at USB",
        "serial://": "real hardware",
    },
    "class": {"sudo ": "sudo", "--host": "listens beyond loopback"},
    "clusters": {
        "dask": "a cluster",
        "spark": "a cluster",
        "mpi": "a cluster",
        "slurm": "a cluster",
        "srun": "a cluster",
    },
    "ethernet": {"sudo ": "sudo", "udp://192": "real hardware", "dfe emulate": "runs until it is stopped"},
    "in-network": {"examples.in_network": "slow at full size; test_applications runs it small"},
    "inference": {"examples.inference": "test_examples runs it small"},
    "library": {"yowasp-": "synthesis is slow", "tests.hdl.place": "synthesis is slow"},
    "operating": {"[Unit]": "systemd"},
    "pcie": {
        "dfe build": "synthesis is slow",
        "vivado ": "needs Vivado",
        "openFPGALoader": "real hardware",
        "sudo ": "sudo",
        "pcie://": "real hardware",
    },
    "pytest": {"serial://": "real hardware"},
    "real-board": {
        "-o fir.bin": "a bitstream takes a minute",
        "sudo ": "sudo",
        "dfe doctor": "looks at USB",
        "dfe boards": "looks at USB",
        "serial://": "real hardware",
    },
    "replay": {"sacct": "needs Slurm; tests/interop runs it"},
    "risk": {"examples.risk": "test_examples runs it small"},
    "seismic": {"seismic.py": "test_ring_loops runs it small"},
    "shell": {"⇄": "a drawing", "make ": "make", ".venv/bin/": "runs other tests"},
    "timing": {"always @": "one line of a kernel"},
    "tutorial": {"dfe build": "a bitstream takes a minute"},
}
"""For each page, text that marks a command or block that cannot run here, and the reason."""

NEED_A_DAEMON = {"api", "operating"}
SAVED_AS = {
    ("class", "csv"): ("class.csv", None),
    ("kernels", "toml"): ("ports.toml", lambda path: dfe.Kernel("divider.v", ports=path)),
    ("manager", "toml"): ("jobs.toml", lambda path: read_jobs(path, board_specs(1))),
    ("pools", "toml"): ("pool.toml", board_specs),
    ("sources", "vhdl"): ("halve.vhd", None),
    ("targets", "toml"): ("my_board.toml", find_target),
    ("targets", "verilog"): ("my_top.sv", None),
    ("tutorial", "systemverilog"): ("rle.sv", None),
    ("tutorial", "csv"): ("runs.csv", None),
}
"""Blocks that are files, and the product's reader of each."""

FILES = {
    "top.sv": "module top #(TAPS = 1) (input in_valid, in_data, output out_valid, out_data); endmodule",
    "util.sv": "module util; endmodule",
    "divider.v": "module divider(input clk, run, input_a_stb, input [31:0] input_a,"
    " output input_a_ack, output [31:0] output_z); endmodule",
    "rom.v": "module rom(input in_valid, in_data, output out_valid, output [7:0] out_data); reg [7:0] word;\n"
    "`ifndef SYNTHESIS\n initial word = 5;\n`endif\n"
    "assign {out_valid, out_data} = {in_valid, word}; endmodule",
    "mine.py": "import os\nassert len(os.environ['DFE_BOARDS'].split()) == 2",
    "my_top.sv": "",
    "my_board.lpf": "",
}
COPIES = {
    "my_kernel.v": "hdl/kernels/dfe_scale.sv",
    "subtract.v": "tests/system/cores/hls_sum.v",
    **{name: f"tests/system/cores/{name}" for name in ("bad_frame.v", "tagged_stage.sv", "video_row.v")},
    "pair_sum.v": "tests/system/cores/pair_sum.v",
    "lab.toml": "examples/lab.toml",
    "samples.txt": "examples/samples.txt",
}


@pytest.fixture
def reader(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples", "examples")
    Path("inc").mkdir()
    np.save("x.npy", np.arange(100, dtype=np.int16))
    for name, text in FILES.items():
        Path(name).write_text(f"{text}\n")
    for name, source in COPIES.items():
        shutil.copy(ROOT / source, name)
    with Reader(monkeypatch) as reader:
        yield reader


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if any(blocks(page))], ids=lambda page: page.stem)
def test_a_page_can_be_followed(page, reader, capsys):
    if page.stem == "sources" and needs_ghdl.args[0]:
        pytest.skip(needs_ghdl.kwargs["reason"])
    marks, seen = NOT_RUN.get(page.stem, {}), set()

    def is_listed(text):
        found = {mark for mark in marks if mark in text}
        seen.update(found)
        return bool(found)

    if page.stem in NEED_A_DAEMON:
        reader.serve()
    for language, text in blocks(page):
        if named := re.match(r"(?://|#) (\w+\.\w+)\n", text):
            Path(named[1]).write_text(text)
        elif language == "sh":
            for line in text.splitlines():
                (parse_flags if is_listed(line) else reader.command)(line)
        elif is_listed(text):
            if language == "python":
                compile(text, page.name, "exec")
        elif language == "python":
            capsys.readouterr()
            reader.python(text)
            if said := re.findall(r"(?m)^print\(.*\)  # (.*)", text):
                assert capsys.readouterr().out.splitlines() == said
        elif language == "console":
            reader.session(text)
        elif language == "diff":
            old, new = (f"{line[1:]}\n" for line in text.splitlines())
            source = Path(SAVED_AS[page.stem, "systemverilog"][0])
            assert old in source.read_text()
            source.write_text(source.read_text().replace(old, new))
        else:
            assert (page.stem, language) in SAVED_AS, f"neither run nor listed:\n{text}"
            name, read = SAVED_AS[page.stem, language]
            Path(name).write_text(text)
            if read:
                read(Path(name))
    assert seen == set(marks), "the page no longer has all that NOT_RUN lists"
    if page.stem == "tutorial":
        assert Path("rle.sv").read_text() == Path("examples/rle.sv").read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def anchors(page):
    titles = re.findall(r"(?m)^#+ (.*)", re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text()))
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_links_lead_to_headings():
    broken = [
        f"{page.name}: {target}#{anchor}"
        for page in [*PAGES, ROOT / "CHANGELOG.md"]
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)\)", page.read_text())
        if anchor not in anchors(page.parent / target if target else page)
    ]
    assert broken == []


def flags_of(command):
    yield from (parameter.opts for parameter in command.params if parameter.param_type_name == "option")
    for name in command.list_commands(None) if hasattr(command, "commands") else ():
        yield from flags_of(command.get_command(None, name))


def test_the_reference_has_every_public_name_keyword_and_flag():
    words = set(re.findall(r"-*\w[\w-]*", " ".join(page.read_text() for page in ROOT.glob("docs/*.md"))))
    assert {*dfe.__all__, *policies.__all__, *JobOptions.__annotations__} - words == set()
    assert [spellings for spellings in flags_of(app) if words.isdisjoint(spellings)] == []
