"""Clocks and resets that only the source gives away."""

import pytest

from dfe.kernel import Kernel

FLOP = "module flop(input c, r); reg q; always @(posedge c or negedge r) q <= r; endmodule"


@pytest.mark.parametrize(
    ("ports", "body", "clocks", "resets"),
    [
        ("clk, rst", "always @(posedge clk or negedge rst);", ["clk"], {"rst": True}),
        ("clk, rst", "always @(posedge clk or posedge rst);", ["clk"], {"rst": False}),
        ("clk, rst", "flop f(clk, rst);", ["clk"], {"rst": True}),
        ("clk, rst", "flop f(.c(clk), .r(!rst));", ["clk"], {"rst": False}),
        ("clk, rst", "if (0) flop f(clk, rst);", ["clk"], {"rst": False}),
        ("clk, rst", "flop f(clk, rst); always @(posedge rst);", ["clk"], {"rst": False}),
        ("clr_n, C", "flop f[2](.c(C), .r(clr_n));", ["C"], {"clr_n": True}),
        ("clk, clk_rd, clk_sel", "flop f(.c(clk_rd), .r());", ["clk", "clk_rd"], {}),
        ("clk, rst", "always @(negedge rst);", ["clk"], {"rst": False}),
        ("C", "always @(negedge C);", ["C"], {}),
        ("S, C", "always @(posedge C, posedge S);", ["C"], {}),
        ("clk, go", "always @(posedge go);", ["clk"], {}),
    ],
)
def test_edges_settle_what_names_do_not(tmp_path, ports, body, clocks, resets):
    source = tmp_path / "top.sv"
    source.write_text(f"{FLOP} module top(input {ports}, valid, input [7:0] data); {body} endmodule")
    interface = Kernel(source).interface
    assert [port.name for port in interface.clocks] == clocks
    assert {reset.port.name: reset.active_low for reset in interface.resets} == resets
