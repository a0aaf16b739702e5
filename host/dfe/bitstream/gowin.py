"""Synthesis for Gowin parts, into just those cells that can be timed and have no known fault on silicon.

LUT RAM is left out, since nextpnr does not time its write data.
"""

from pathlib import Path

from dfe.image.target import TargetHardware

_RAM = """
ram block $__GOWIN_SDP_ {
    abits 14; widths 1 2 4 9 18 36 per_port; byte 9; cost 128; init no_undef;
    port sw "W" { clock posedge; clken; wrbe_separate; }
    port sr "R" { clock posedge; clken; }
}
"""
"""One port writes and one reads. nextpnr does not time port B of the true dual-port mode (its issue 1803),
and the output's reset has given wrong data (Yosys issue 6163)."""

_ADDER = """
(* techmap_celltype = "$alu" *)
module _80_closed_chain (A, B, CI, BI, X, Y, CO);
  parameter A_SIGNED = 0, B_SIGNED = 0, A_WIDTH = 1, B_WIDTH = 1, Y_WIDTH = 1, _TECHMAP_CONSTMSK_CI_ = 0;
  (* force_downto *) input [A_WIDTH-1:0] A;
  (* force_downto *) input [B_WIDTH-1:0] B;
  input CI, BI;
  (* force_downto *) output [Y_WIDTH-1:0] X, Y, CO;
  wire _TECHMAP_FAIL_ = Y_WIDTH < 3 || A_WIDTH < 1 || B_WIDTH < 1;

  wire [Y_WIDTH-1:0] whole_a = {{Y_WIDTH{A_SIGNED && A[A_WIDTH-1]}}, A};
  wire [Y_WIDTH-1:0] whole_b = {{Y_WIDTH{B_SIGNED && B[B_WIDTH-1]}}, B};
  // A bit below the others adds CI to itself, and one above them adds nothing to the last carry.
  wire [Y_WIDTH+1:0] a = {1'b0, whole_a, CI}, b = {BI, whole_b, CI ^ BI}, sum;
  wire [Y_WIDTH+2:0] carry;
  localparam FIRST = _TECHMAP_CONSTMSK_CI_ ? 1 : 0;
  assign carry[FIRST] = FIRST ? CI : 1'b0;
  genvar i;
  for (i = FIRST; i < Y_WIDTH + 2; i = i + 1) begin : chain
    ALU #(.ALU_MODE(2)) alu (.I0(a[i]), .I1(b[i]), .I3(!BI), .CIN(carry[i]), .COUT(carry[i+1]), .SUM(sum[i]));
  end
  assign X = whole_a ^ whole_b ^ {Y_WIDTH{BI}};
  assign Y = sum[Y_WIDTH:1];
  assign CO = sum[Y_WIDTH+1:2] ^ X >> 1;
endmodule
"""
"""A carry chain that starts from a constant, and that logic reads only through its sums. nextpnr would split
any other, and a chain whose carry comes from logic adds wrongly on silicon (its issue 1799)."""

_WIDER_LUT = """
module LUT{n} (output F, input {inputs});
  parameter [{bits} - 1:0] INIT = 0;
  LUT4 #(.INIT({{16 / {bits}{{INIT}}}})) _TECHMAP_REPLACE_ (.F(F), {connections});
endmodule
"""
"""nextpnr has delays only for a LUT4, and takes a path through a smaller one for no path at all."""

_MULTIPLIERS = (
    "opt -nodffe -nosdff; wreduce; peepopt; opt_clean; share; "
    "techmap -map +/mul2dsp.v -D DSP_NAME=$__MUL18X18 "
    "-D DSP_A_MAXWIDTH=18 -D DSP_B_MAXWIDTH=18 -D DSP_A_MINWIDTH=4 -D DSP_B_MINWIDTH=4; "
    "chtype -set $mul t:$__soft_mul; techmap -map +/gowin/dsp_map.v; "
)
"""All of 18 by 18 bits, so that they can be counted against the part's."""


def commands(command: str, hardware: TargetHardware, folder: Path, top: str) -> str:
    """The steps of `command`, with ours between them. Writes the files that they read into `folder`."""
    (folder / "gowin_ram.txt").write_text(_RAM)
    (folder / "gowin_adder.v").write_text(_ADDER)
    (folder / "gowin_luts.v").write_text("".join(map(_wider_lut, (1, 2, 3))))
    command += " -nodsp -noalu" + " -family gw2a" * hardware.device.upper().startswith("GW2A")
    steps = f"{command} -top {top} -run"
    return (
        f"{steps} :coarse; {_MULTIPLIERS * bool(hardware.multipliers)}{steps} coarse:map_ram; "
        "memory_libmap -lib gowin_ram.txt; techmap -map +/gowin/brams_map.v; setundef -undriven -zero; "
        f"{steps} map_ffram:map_gates; techmap -map +/techmap.v -map gowin_adder.v; "
        f"{steps} map_gates:check; techmap -map gowin_luts.v; {command} -run check:"
    )


def _wider_lut(n: int) -> str:
    inputs = [f"I{index}" for index in range(n)]
    connections = ", ".join(f".{name}({name})" for name in inputs)
    return _WIDER_LUT.format(n=n, bits=1 << n, inputs=", ".join(inputs), connections=connections)
