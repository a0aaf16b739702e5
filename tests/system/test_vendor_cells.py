"""Vendors' cells: emulated from Yosys's models, and kept as cells on their own family."""

import json

import numpy as np
import pytest

import dfe
from dfe.bitstream import kept_cells, tools
from dfe.bitstream.clock_gates import convert_clock_gates
from dfe.bitstream.comparison import compare
from dfe.bitstream.kernel_netlist import netlist_with_cells
from dfe.bitstream.sources import write_sources
from dfe.bitstream.synthesis import LOWER, NETLIST, synthesize
from dfe.bitstream.workspace import BuildWorkspace
from dfe.errors import KernelError
from dfe.image import Image, find_target
from dfe.image.image import BOARD_TOP, TOP
from dfe.kernel import unseal
from dfe_emu.build import VerilogDesign
from dfe_emu.cache import digest
from tests.hdl.place import yosys
from tests.system.conftest import KERNELS
from tests.system.test_clock_gates import streamed

pytestmark = pytest.mark.slow

PORTS = {"x": {"data": "x"}, "y": {"data": "y", "latency": 1}}
X = np.arange(900)
SUMS = np.cumsum(X) % 2**16
OWN = {
    "ice40_cells": ("icebreaker", {"SB_MAC16", "SB_RAM40_4K"}, np.pad(X, (1, 0))[:900] << 16 | SUMS),
    "xilinx_cells": ("acorn", {"DSP48E1", "SRL16E", "FDRE"}, (np.pad(X, (4, 0))[:900] & 1) << 16 | SUMS),
}


def cells_kernel(top):
    return dfe.Kernel(KERNELS / "vendor_cells.sv", top=top, ports=PORTS)


def vendor_cells(kernel, target):
    path = netlist_with_cells(kernel, find_target(target).hardware, None)
    (module,) = json.loads(path.read_text())["modules"].values()
    return {cell["type"]: cell for cell in module["cells"].values() if not cell["type"].startswith("$")}


@pytest.fixture
def kernel_with(tmp_path):
    def make(body, **more):
        ports = "input clk, input s_valid, input [15:0] s_data, output m_valid, output [15:0] m_data"
        for name, text in {
            "k": f"module k({ports}); assign m_valid = s_valid;\n{body}\nendmodule",
            **more,
        }.items():
            (tmp_path / f"{name}.v").write_text(text)
        return dfe.Kernel(tmp_path / "k.v")

    return make


@pytest.mark.parametrize("top", OWN)
def test_cells_are_emulated_and_agree_with_their_netlist(top):
    kernel = unseal(cells_kernel(top).sealed)
    assert dfe.run(kernel, X.astype(np.uint16)).data.tolist() == OWN[top][2].tolist()
    assert compare(kernel) is None


@pytest.mark.parametrize("top", OWN)
def test_cells_are_kept_only_on_their_own_family(top):
    target, names, _ = OWN[top]
    assert vendor_cells(cells_kernel(top), target).keys() == names
    assert vendor_cells(cells_kernel(top), "ulx3s-25f") == {}


@pytest.mark.parametrize("top", OWN)
def test_kept_cells_stand_still_with_their_slot(top, tmp_path, monkeypatch):
    kernel, (_, names, right) = cells_kernel(top), OWN[top]
    text = kernel.spec.code.for_synthesis()[0]
    files = Image(find_target("emu"), (kernel,)).files(lambda *_: kept_cells.with_black_boxes(text, names))
    design = json.loads(yosys(files, TOP, f"{LOWER}; write_json result.json").read_text())
    convert_clock_gates(design)
    (tmp_path / "design.json").write_text(json.dumps(design))
    script = (
        "read_json design.json; techmap t:$shiftx t:$bwmux; opt_clean -purge; write_verilog -noattr design.v"
    )
    assert not tools.find("yosys").run(tmp_path, "-p", script)
    models = {path.name: path.read_text() for path in kernel.spec.files[1:]}
    chip = {**models, "design.v": (tmp_path / "design.v").read_text()}
    converted = VerilogDesign(digest(*chip.values()), "the enables", TOP, lambda: chip)
    monkeypatch.setattr("dfe.transport.emulated.design_of", lambda _: converted)
    assert streamed(kernel) == right.tolist()


def test_a_kept_multiplier_has_its_own_settings_after_synthesis(tmp_path):
    image = Image(find_target("icebreaker"), (cells_kernel("ice40_cells"),))
    synthesize(BuildWorkspace(image, image.target.hardware, tmp_path, None))
    top = json.loads((tmp_path / NETLIST).read_text())["modules"][BOARD_TOP]
    (cell,) = (cell for cell in top["cells"].values() if cell["type"] == "SB_MAC16")
    assert {name: value for name, value in cell["parameters"].items() if "1" in value} == {
        "BOTOUTPUT_SELECT": "01"
    }
    assert all(isinstance(cell["connections"][pin][0], int) for pin in ("CLK", "CE"))


def test_an_open_input_has_the_same_value_on_the_cell_as_in_its_model():
    pins = vendor_cells(cells_kernel("ice40_cells"), "icebreaker")["SB_MAC16"]["connections"]
    assert (pins["CE"], pins["OHOLDBOT"], pins["A"]) == (["1"], ["0"], ["0"] * 16)


def test_a_flip_flop_of_the_ecp5_starts_set_beside_systemverilog(kernel_with):
    kernel = kernel_with("wire q; FD1S3AY u(.D(1'b1), .CK(1'b0), .Q(q)); assign m_data = {>>{15'd0, q}};")
    assert dfe.run(kernel, np.uint16([0]), board="netlist").data.tolist() == [1]


def test_a_cell_on_the_falling_edge_is_built_from_its_model(kernel_with):
    kernel = kernel_with(
        "SB_MAC16 #(.NEG_TRIGGER(1'b1), .BOTOUTPUT_SELECT(2'b01)) u(.CLK(clk), .B(s_data), .O(m_data));"
    )
    assert vendor_cells(kernel, "icebreaker") == {}


def test_a_project_for_vivado_has_the_cells_without_their_models(tmp_path):
    image = Image(find_target("acorn"), tuple(map(cells_kernel, OWN)))
    text = "".join((tmp_path / name).read_text() for name in write_sources(image, tmp_path))
    assert "DSP48E1 #" in text
    assert "module DSP48E1" not in text
    assert "module SB_MAC16_of_" in text


def test_a_ram_that_no_load_clears_is_not_built_for_a_daemons_user(kernel_with):
    kernel = kernel_with(
        "SB_SPRAM256KA u(.CLOCK(clk), .POWEROFF(1'b1), .CHIPSELECT(s_valid),"
        " .ADDRESS(s_data[13:0]), .DATAOUT(m_data));"
    )
    assert vendor_cells(kernel, "icebreaker").keys() == {"SB_SPRAM256KA"}
    with pytest.raises(KernelError, match="what another user left"):
        vendor_cells(unseal(kernel.sealed), "icebreaker")


@pytest.mark.parametrize(
    ("pins", "target"),
    [(".A(s_data[0]), .Z(m_data[0])", "ulx3s-25f"), (".I0(s_data[0]), .F(m_data[0])", "tang-nano-9k")],
)
def test_ports_tell_whose_cell_it_is(kernel_with, pins, target):
    assert vendor_cells(kernel_with(f"LUT4 #(.INIT(16'h5555)) u({pins});"), target).keys() == {"LUT4"}


def test_a_module_of_the_project_wins_over_a_cell_and_a_stub_does_not(kernel_with):
    body = "DFF u(.CLK(clk), .D(s_data[0]), .Q(m_data[0]));"
    own = kernel_with(body, cells="module DFF(input CLK, D, output Q); assign Q = D; endmodule")
    assert own.spec.files[-1].name == "cells.v"
    stub = kernel_with(body, cells="module DFF(input CLK, D, output Q); endmodule")
    assert stub.spec.files[-1].name == "gowin_DFF.sv"
    forced = "module DFF(input CLK, D, output reg Q); initial begin assign Q = 0; deassign Q; end endmodule"
    assert kernel_with(body, cells=forced).spec.files[-1].name == "gowin_DFF.sv"


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("SB_PLL40_CORE u(.REFERENCECLK(clk));", "an iCE40 vendor cell.*one clock"),
        ("DP16KD u(.CLKA(clk));", "an ECP5 vendor cell.*as an array"),
        ("RAMB36E1 u(.CLKARDCLK(clk));", "a Xilinx vendor cell.*as an array"),
        ("DSP48E2 u(.CLK(clk));", r"a Xilinx vendor cell.*with \* and \+"),
        ("SDPB u(.CLKA(clk));", "a Gowin vendor cell.*as an array"),
        ("SB_IO u(.INPUT_CLK(clk));", "an iCE40 vendor cell.*no pins"),
        ("xpm_fifo_sync u(.wr_clk(clk));", "a Xilinx vendor cell"),
        ("altsyncram u(.clock0(clk));", "an Intel vendor cell"),
        ("ALU u(.opcode(s_data));", "has no port opcode. If it is your own, list its file"),
        ("DFF u(m_data[0], clk, s_data[0]);", "connect its ports by name"),
    ],
)
def test_any_other_cell_is_named_with_its_cure(kernel_with, body, message):
    with pytest.raises(KernelError, match=rf"k\.v:2:1: unknown module.*{message}"):
        kernel_with(body)
