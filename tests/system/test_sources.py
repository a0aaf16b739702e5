"""Verilog as people save it, and the cache of what is built from it."""

import os
import re
import shutil
import subprocess
import sys
import threading
import time

import pytest

import dfe
from dfe.image import Image, find_target
from dfe.resources import HDL
from dfe_emu.compiler import CppCompiler

LOOKUP = """`timescale 1ns / 1ps
`include "offset.vh"
// Caf\xe9 au lait, in Latin-1
package settings; localparam FILE = "table.hex"; endpackage
module helper(x, y); input [7:0] x; output [7:0] y; assign y = x + `OFFSET; endmodule
module lookup(clk, in_valid, in_data, out_valid, out_data);
  input clk, in_valid;
  input [1:0] in_data;
  output out_valid;
  output [7:0] out_data;
  reg out_valid;
  reg [7:0] rom [0:3];
  reg [15:0] wider_than_needed;
  initial $readmemh(settings::FILE, rom);
  always @(posedge clk) {out_valid, wider_than_needed} <= #1 {in_valid, 8'd0, rom[in_data]};
  helper h(wider_than_needed, out_data);
endmodule
"""


def lookup(folder, offset=0, table="0a 0b 0c 0d"):
    folder.mkdir(exist_ok=True)
    (folder / "lookup.sv").write_bytes(LOOKUP.replace("\n", "\r\n").encode("latin-1"))
    (folder / "offset.vh").write_text(f"`define OFFSET {offset}\n")
    (folder / "table.hex").write_text(table + "\n")
    return dfe.Kernel(folder / "lookup.sv")


def test_two_untidy_kernels_with_the_same_names_share_a_board(board_with, tmp_path):
    first, second = lookup(tmp_path / "my kernels"), lookup(tmp_path / "copy (2)", 100, "01 02 03 04")
    board = board_with(first, second)
    assert board.run(first, [3, 0]).data.tolist() == [13, 10]
    assert board.run(second, [3, 0]).data.tolist() == [104, 101]


def test_an_image_is_named_by_every_file_that_it_reads(tmp_path):
    def image_hash(**changes):
        return Image(find_target("emu"), (lookup(tmp_path, **changes),)).hash

    assert image_hash() == image_hash()
    assert len({image_hash(), image_hash(offset=1), image_hash(table="00 00 00 00")}) == 3


def test_a_comment_in_the_hosts_code_discards_no_bitstream(tmp_path):
    for folder in ("host", "hdl"):
        shutil.copytree(HDL.with_name(folder), tmp_path / folder, ignore=shutil.ignore_patterns("*.pyc"))
    program = """
from pathlib import Path
import dfe, dfe.digests, dfe.image as i
print(i.Image(i.find_target("ulx3s-25f"), (dfe.Kernel("fir"),)).hash)
print(dfe.digests.code_digest(Path(dfe.__file__).with_name("bitstream")))"""

    def names():
        paths = os.pathsep.join([str(tmp_path / "host"), *sys.path])
        return subprocess.check_output(
            [sys.executable, "-c", program], env=os.environ | {"PYTHONPATH": paths}
        )

    def append(pattern, text):
        for path in tmp_path.glob(pattern):
            path.write_text(path.read_text() + text)

    first = names()
    append("host/dfe/**/*.py", '# A comment.\n"""A docstring."""\n')
    append("hdl/link/pcie/*.sv", "// Another kind of port.\n")
    assert names() == first
    append("host/dfe/image/templates/slot.sv.j2", "module another; endmodule\n")
    append("host/dfe/bitstream/flow.py", "ANOTHER = 1\n")
    assert not set(names().split()) & set(first.split())


def test_a_kernel_may_use_the_shells_names(tmp_path):
    (tmp_path / "k.sv").write_text("""
        typedef logic [7:0] bus_t;
        module dfe_slot(input bus_t a, output bus_t b); assign b = ~a; endmodule
        module dfe_fifo(input in_valid, input bus_t in_data, output out_valid, output bus_t out_data,
                        input \\cycle+1 , output kernel);
          assign {out_valid, kernel} = {in_valid, \\cycle+1 };
          dfe_slot slot(in_data, out_data);
        endmodule""")
    result = dfe.run(tmp_path / "k.sv", b"\x01", scalars={"cycle+1": 1})
    assert (result.data.tolist(), result.scalars) == ([254], {"kernel": 1})


def test_what_only_verilator_refuses_names_the_users_line(board_with, tmp_path):
    (tmp_path / "k.v").write_text("""module k(input in_valid, input [7:0] in_data, output [7:0] y);
        // a comment, which must not shift the line
        cmos gate(y[0], in_data[0], in_valid, in_data[1]);
        endmodule""")
    board = board_with("loopback")
    with pytest.raises(dfe.KernelError, match=re.escape(f"{tmp_path / 'k.v'}:3: ")):
        board.run(tmp_path / "k.v", [1])
    assert board.run("loopback", [1]).data.tolist() == [1]


def test_a_waveform_holds_the_kernels_signals_and_none_of_the_shells(unruly, tmp_path):
    plain, recorded = dfe.run(unruly, [1, 2, 3]), dfe.run(unruly, [1, 2, 3], wave=tmp_path / "a run.vcd")
    text = (tmp_path / "a run.vcd").read_text()
    assert re.findall(r"\$scope module (\S+)", text) == ["dfe_image", "slot0", "kernel"]
    assert {"cycle", "struck", "s_tdata"} <= set(re.findall(r"\$var \w+ +\d+ \S+ (\w+)", text))
    assert recorded.cycles == plain.cycles


def test_both_halves_of_a_model_use_the_precompiled_header(monkeypatch, tmp_path):
    """The compiler says nothing when it does not, and each build then takes half as long again."""
    runtime, used, run = CppCompiler(threading.Event()).runtime(), [], CppCompiler._run

    def watched(self, folder, commands, sandbox=None):
        commands = list(commands)
        for command in commands if "-include" in commands[0] else ():
            listing = subprocess.run([*command, "-H"], cwd=folder, capture_output=True, text=True).stderr
            used.append(f"! {runtime}/common.h.gch/" in listing)
        run(self, folder, commands, sandbox)

    monkeypatch.setattr(CppCompiler, "_run", watched)
    text = (HDL / "kernels/dfe_loopback.sv").read_text()
    (tmp_path / "new.sv").write_text(
        text.replace("endmodule", f"wire [63:0] t = 64'd{time.time_ns()}; endmodule")
    )
    assert dfe.run(tmp_path / "new.sv", [7]).data == [7]
    assert used == [True, True]


def test_a_register_that_only_an_inout_argument_reads_keeps_its_value(tmp_path):
    (tmp_path / "sums.v").write_text("""
        module sums (input clk, rst, input s_valid, input [31:0] s_data,
                     output reg m_valid, output reg [31:0] m_data);
          reg [31:0] total, next;
          task add(inout [31:0] sum, input [31:0] term, output [31:0] copy);
            begin sum = sum + term; copy = sum; end
          endtask
          always @(posedge clk) begin
            if (rst) total = 0; else if (s_valid) add(total, s_data, next);
            m_valid <= s_valid;
            m_data <= next;
          end
        endmodule
    """)
    assert dfe.run(tmp_path / "sums.v", [1, 2, 3, 4]).data.tolist() == [1, 3, 6, 10]
