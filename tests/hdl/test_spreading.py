"""A large design is spread over its part, and nothing of the fillers stays in its layout."""

import json
import re
from collections import Counter

import pytest

from dfe.bitstream import placement, spreading
from dfe.bitstream.synthesis import NETLIST
from dfe.bitstream.workspace import BuildWorkspace
from dfe.errors import InputError, KernelError
from dfe.image.target import BOARDS
from tests.support.wires import image_of

pytestmark = pytest.mark.slow

TOP = """
    module dfe_top (input clk_pin, uart_rx, output uart_tx);
      wire clk;
      reg [63:0] a, sum;
      dfe_ecp5_clock clock (clk_pin, clk, );
      always @(posedge clk) {a, sum} <= {a[62:0], uart_rx, sum + a};
      assign uart_tx = ^sum;
    endmodule"""


def luts(count):
    return {"cells": {index: {"type": "LUT4"} for index in range(count)}}


@pytest.mark.parametrize(
    ("device", "count", "closed_share"),
    [
        ("85k", 6_000, 0),
        ("85k", 9_000, 2 / 3),
        ("um5g-85k", 26_000, 1 / 2),
        ("85k", 34_000, 1 / 3),
        ("85k", 50_000, 0),
        ("25k", 9_000, 1 / 3),
    ],
)
def test_a_large_design_is_spread_as_far_as_its_part_allows(device, count, closed_share):
    spread = spreading.spread_of(luts(count), device)
    part_luts = 24_288 if device == "25k" else 83_640
    assert (spread.fillers if spread else 0) / part_luts == pytest.approx(closed_share, abs=0.02)


@pytest.fixture
def work(tmp_path):
    image = image_of("ulx3s-25f", "loopback")
    work = BuildWorkspace(image, image.target.hardware, tmp_path, None)
    (tmp_path / "top.sv").write_text((BOARDS / "dfe_ecp5_clock.sv").read_text() + TOP)
    assert not work.run("yosys", "-p", f"read_verilog -sv top.sv; synth_ecp5 -top dfe_top -json {NETLIST}")
    return work


def test_a_spread_layout_sets_just_the_designs_own_luts_and_all_in_open_rows(work, monkeypatch):
    def placed():
        report, _ = placement.place_and_route(work)
        layout = (work.folder / "layout.txt").read_text()
        tiles = re.findall(r"(?m)^\.tile R(\d+)C(\d+):PLC2\n((?:.+\n)*)", layout)
        kinds = Counter(re.findall(r"(?m)^(?:word|enum): SLICE.\.(K|REG|CCU2\.INJECT1_)[01]", layout))
        return report.luts, kinds, {(int(row), int(column)) for row, column, text in tiles if ".INIT" in text}

    *dense, dense_tiles = placed()
    monkeypatch.setattr(spreading, "LARGE_LUTS", 0)
    *spread, spread_tiles = placed()
    module = json.loads((work.folder / NETLIST).read_text())["modules"]["dfe_top"]
    closed = spreading.spread_of(module, "25k").closed
    assert spread == dense
    assert dense_tiles & closed
    assert not spread_tiles & closed
    assert not work.run("ecppack", "layout.txt", "packed")


def test_nextpnr_is_stopped_at_its_time_limit_with_the_cure(work, monkeypatch):
    monkeypatch.setenv("DFE_ROUTE_TIMEOUT", "0.001")
    with pytest.raises(KernelError, match=r"not placed on ulx3s-25f within 0.001 s.* set DFE_ROUTE_TIMEOUT"):
        placement.place_and_route(work)


@pytest.mark.parametrize("given", ["soon", "0", "nan", "inf"])
def test_a_bad_time_limit_is_refused(monkeypatch, given):
    monkeypatch.setenv("DFE_ROUTE_TIMEOUT", given)
    with pytest.raises(InputError, match="a number of seconds"):
        placement.timeout_s()
