// A flag that is high for the CYCLES cycles after each `event_in`.
`default_nettype none

module dfe_holdoff #(
    parameter int CYCLES = 1  // at least 1
) (
    input  wire  clk,
    input  wire  rst,
    input  wire  event_in,
    output logic flag
);
  localparam int BITS = $clog2(CYCLES + 1);

  logic [BITS-1:0] left;

  assign flag = left != 0;

  always_ff @(posedge clk) left <= rst ? '0 : event_in ? BITS'(CYCLES) : left - BITS'(flag);
endmodule

`default_nettype wire
