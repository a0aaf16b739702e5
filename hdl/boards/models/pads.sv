// The vendors' primitives in an SDRAM's pads, for emulation only.
/* verilator lint_off DECLFILENAME */
/* verilator lint_off UNUSEDPARAM */
/* verilator lint_off UNUSEDSIGNAL */
module TRELLIS_FF #(
    parameter GSR = "ENABLED", CEMUX = "1", CLKMUX = "CLK", REGSET = "RESET"  // global reset, enable, clock edge and first value
) (
    input  wire CLK, LSR, DI,
    output wire Q
);
  /* verilator lint_off PROCASSINIT */
  logic held = 40'(REGSET) == 40'("SET");
  /* verilator lint_on PROCASSINIT */

  assign Q = held;

  if (CLKMUX == "INV") begin : g_falling
    always_ff @(negedge CLK) held <= DI;
  end else begin : g_rising
    always_ff @(posedge CLK) held <= DI;
  end
endmodule

module BB (
    input  wire I, T,
    output wire O,
    inout  wire B
);
  assign B = T ? 1'bz : I;
  assign O = B;
endmodule

module IOBUF (
    input  wire I, OEN,
    output wire O,
    inout  wire IO
);
  assign IO = OEN ? 1'bz : I;
  assign O  = IO;
endmodule
/* verilator lint_on UNUSEDSIGNAL */
/* verilator lint_on UNUSEDPARAM */
/* verilator lint_on DECLFILENAME */
