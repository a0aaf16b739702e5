// A flag that is high from the cycle after `event_in` until a reset.
`default_nettype none

module dfe_sticky_flag (
    input  wire  clk,
    input  wire  rst,
    input  wire  event_in,
    output logic flag
);
  always_ff @(posedge clk) flag <= (flag || event_in) && !rst;
endmodule

`default_nettype wire
