"""Kernels whose files are found for them, run and checked."""

import numpy as np
import pytest

import dfe
from dfe.checking.lint import lint
from dfe.errors import RunWarning

pytestmark = pytest.mark.slow

FILES = {
    "top/outer.sv": """`include "cells/width.svh"
module outer (input s_valid, input [`WIDTH-1:0] s_data, output m_valid, output [`WIDTH-1:0] m_data);
  flip one (s_data ^ masks::LOW, m_data);
  assign m_valid = s_valid;
endmodule""",
    "include/cells/width.svh": "`define WIDTH 8",
    "lib/cells.v": "module flip (input [7:0] a, output [7:0] b); assign b = ~a; endmodule",
    "lib/all.sv": "package masks; localparam [7:0] LOW = 15; endpackage",
    "lib/draft.v": "module draft (input a",
}


@pytest.fixture
def project(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    return tmp_path


def test_a_top_file_alone_runs_and_lints(project):
    kernel, x = dfe.Kernel(project / "top/outer.sv"), np.arange(256, dtype=np.uint8)
    assert np.array_equal(dfe.run(kernel, x).data, x ^ 0xF0)
    assert [message for message in lint(kernel) if message.code == "ERROR"] == []


def test_a_run_warns_of_a_declaration_that_was_passed_over(project):
    (project / "top/flip.v").write_text(FILES["lib/cells.v"].replace("~a", "a"))
    with pytest.warns(RunWarning, match="lib/cells.v declares it differently"):
        assert dfe.run(project, np.uint8([1]), top="outer").data.tolist() == [14]


@pytest.mark.parametrize("board", ["emu", "netlist"])
@pytest.mark.parametrize(
    "body", ["RAMB36E1 ram ();", "assign b = undeclared;", "import absent::*;", 'if (1) $error("no");']
)
def test_what_is_found_for_a_dead_branch_cannot_fail_the_run(project, body, board):
    text = FILES["top/outer.sv"].replace("  assign m_valid", "  if (0) spare two ();\n  assign m_valid")
    (project / "top/outer.sv").write_text(text)
    (project / "lib/other.sv").write_text(f"module spare (output b); {body} endmodule")
    kernel = dfe.Kernel(project / "top/outer.sv")
    assert dfe.run(kernel, np.uint8([1]), board=board).data.tolist() == [0xF1]
    assert [message for message in lint(kernel) if message.code == "ERROR"] == []


def test_a_guarded_header_is_read_in_each_files_module(tmp_path):
    function = "function [7:0] twice(input [7:0] a); twice = 2 * a; endfunction"
    guarded = f"`ifndef TWICE\n`define TWICE\n{function}\n`endif"
    (tmp_path / "twice.vh").write_text(f'// `include "twice.vh" in a module.\n{guarded}\n')
    body = '\n`include "twice.vh"\nassign {}; endmodule\n'
    (tmp_path / "inner.v").write_text(
        "module inner (input [7:0] a, output [7:0] b);" + body.format("b = twice(a)")
    )
    (tmp_path / "outer.v").write_text(
        "module outer (input s_valid, input [7:0] s_data, output m_valid, output [7:0] m_data);\n"
        "inner one (twice(s_data), m_data);" + body.format("m_valid = s_valid")
    )
    kernel = dfe.Kernel(tmp_path / "outer.v")
    assert dfe.run(kernel, [1, 2]).data.tolist() == [4, 8]
    assert [message for message in lint(kernel) if message.code == "ERROR"] == []
