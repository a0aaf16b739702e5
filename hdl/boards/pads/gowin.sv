// A Gowin's pads for SDRAM. The registers are ordinary ones, since nextpnr can time those.
`default_nettype none

// `clk` inverted.
module dfe_clock_pad (
    input  wire clk,
    output wire pin
);
  assign pin = !clk;
endmodule

// `level`, a cycle later. It starts high.
module dfe_output_pad (
    input  wire clk,
    input  wire level,
    output wire pin
);
  /* verilator lint_off PROCASSINIT */
  logic held = 1'b1;
  /* verilator lint_on PROCASSINIT */

  assign pin = held;

  always_ff @(posedge clk) held <= level;
endmodule

// The same unless it `floats`. The pin is `captured` at the falling edge.
module dfe_data_pad (
    input  wire  clk,
    input  wire  level,
    input  wire  floats,
    output logic captured,
    inout  wire  pin
);
  wire sent, is_floating, received;

  dfe_output_pad data (.clk(clk), .level(level), .pin(sent));
  dfe_output_pad enable (.clk(clk), .level(floats), .pin(is_floating));
  IOBUF buffer (.I(sent), .OEN(is_floating), .O(received), .IO(pin));

  always_ff @(negedge clk) captured <= received;
endmodule

`default_nettype wire
