// An ECP5's pads for SDRAM. Each register is in its pin's IO cell, so its timing does not depend on placement.
`default_nettype none

// `clk` inverted.
module dfe_clock_pad (
    input  wire clk,
    output wire pin
);
  ODDRX1F ddr (.SCLK(clk), .RST(1'b0), .D0(1'b0), .D1(1'b1), .Q(pin));
endmodule

// `level`, a cycle later. It starts high.
module dfe_output_pad (
    input  wire clk,
    input  wire level,
    output wire pin
);
  (* keep, syn_useioff, ioff_dir = "output" *)
  TRELLIS_FF #(.GSR("DISABLED"), .CEMUX("1"), .REGSET("SET")) register (.CLK(clk), .LSR(1'b0), .DI(level), .Q(pin));
endmodule

// The same unless it `floats`. The pin is `captured` at the falling edge.
module dfe_data_pad (
    input  wire clk,
    input  wire level,
    input  wire floats,
    output wire captured,
    inout  wire pin
);
  wire sent, is_floating, received;

  dfe_output_pad data (.clk(clk), .level(level), .pin(sent));
  dfe_output_pad enable (.clk(clk), .level(floats), .pin(is_floating));
  BB buffer (.I(sent), .T(is_floating), .O(received), .B(pin));

  (* keep, syn_useioff, ioff_dir = "input" *)
  TRELLIS_FF #(.GSR("DISABLED"), .CEMUX("1"), .CLKMUX("INV")) register (.CLK(clk), .LSR(1'b0), .DI(received), .Q(captured));
endmodule

`default_nettype wire
