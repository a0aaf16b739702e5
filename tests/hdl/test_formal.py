"""Proofs by induction of the properties in `formal/`, with SymbiYosys and Z3."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from dfe.image.image import shell_sources
from tests.hdl.yowasp import SCRIPTS, prepared
from tests.support.images import write_files

pytestmark = pytest.mark.slow

SBY = ("yowasp-sby", "--yosys", "yowasp-yosys", "--smtbmc", "yowasp-yosys-smtbmc")
SBY += ("--witness", "yowasp-yosys-witness")
SOURCES = shell_sources(collective=False, port=None)
DEPTHS = {"prove": 3, "cover": 10, "bmc": 10}
START_CYCLES = {"slot": 29, "bus_master": 22}
"""Added to the depth of a search for a trace."""

# For each module, a fault to plant and the property that must catch it.
FAULTS = {
    "fifo": ("<= ram[read_address]", "<= ram[write_address]", "in_order"),
    "skid": ("s_axis_tready ? s_axis_tdata : spare", "s_axis_tdata", "in_order"),
    "credit_counter": ("credit > BITS'(length)", "credit >= BITS'(length)", "never_overspends"),
    "firewall": ("(stops || !HAS_READY)", "stops", "loses_no_beat"),
    "input_channel": ("ready && advancing;", "ready;", "moves_no_beat_while_stopped"),
    "slot": ("(running && advancing)", "(running)", "stalls_stand"),
    "axil_bridge": ("bready && !has_data;", "bready;", "gives_each_once"),
    "apb_bridge": ("request && has_set_up;", "request;", "sets_up_first"),
    "wishbone_bridge": ("!(PIPELINED && was_taken)", "!was_taken", "classic_holds_stb"),
    "bus_master": ("(state == FETCH && is_due) ||", "", "hides_the_link"),
    "memory_windows": ("word < size[ADDRESS_BITS:2] ||", "word <= size[ADDRESS_BITS:2] ||", "touches_only"),
    "memory_arbiter": ("if (!client_valid[chosen] || (", "if ((", "moves_on_at_once"),
    "memory_watermark": ("request.write && &request.strobe &&", "request.write &&", "hides_old_words"),
    "arbiter": ("m_axis_tlast : !in_packet", "m_axis_tlast : 1'b1", "keeps_packets_whole"),
}


def source(name):
    (path,) = (path for path in SOURCES if path.stem == f"dfe_{name}")
    return path.read_text()


def check(name, design, mode, folder):
    """SymbiYosys's log."""
    prepared("yowasp-yosys")
    properties = (Path(__file__).parent / f"formal/{name}_proof.sv").read_text()
    if mode == "bmc":
        # Assertions without a name only help the induction, and would catch a fault before its property does.
        properties = re.sub(r"(?m)^ *assert .*$", "", properties)
    design = "".join(design if path.stem == f"dfe_{name}" else path.read_text() for path in SOURCES)
    depth, define = DEPTHS[mode], ""
    if mode != "prove":
        depth, define = depth + START_CYCLES.get(name, 0), "-D SEARCH"
    job = f"""
[options]
mode {mode}
depth {depth}
[engines]
smtbmc --unroll z3
[script]
read_slang -j 1 {define} --top {name}_proof design.sv proof.sv
prep
[files]
design.sv
proof.sv
"""
    write_files({"design.sv": design, "proof.sv": properties, "job.sby": job}, folder)
    environment = {**os.environ, "PATH": f"{SCRIPTS}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run([*SBY, "job.sby"], cwd=folder, env=environment, capture_output=True, text=True)
    return done.stdout + done.stderr


@pytest.mark.parametrize("name", FAULTS)
def test_the_properties_hold_for_ever(name, tmp_path):
    log = check(name, source(name), "prove", tmp_path)
    assert "successful proof by k-induction" in log, log


@pytest.mark.parametrize("name", FAULTS)
def test_the_cases_that_matter_can_be_reached(name, tmp_path):
    log = check(name, source(name), "cover", tmp_path)
    assert "DONE (PASS" in log, log
    assert "reached cover statement" in log, log


@pytest.mark.parametrize("name", FAULTS)
def test_a_planted_fault_is_caught(name, tmp_path):
    right, wrong, catcher = FAULTS[name]
    assert source(name).count(right) == 1
    log = check(name, source(name).replace(right, wrong), "bmc", tmp_path)
    assert any("failed assertion" in line and catcher in line for line in log.splitlines()), log
