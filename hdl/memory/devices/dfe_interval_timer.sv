// A pulse at least once in every 1024 * `length` / STEP + 2 cycles. If `length` is the cycles in some fixed time,
// such as a UART's symbol, the interval does not depend on the clock's rate.
`default_nettype none

module dfe_interval_timer #(
    parameter int BITS = 5,    // of `length`
    parameter int STEP = 1024  // the 1,024ths of `length` that a cycle counts for
) (
    input  wire             clk,
    input  wire             rst,
    input  wire  [BITS-1:0] length,
    output logic            tick
);
  localparam int FRACTION_BITS = 10;

  // Its top bit is its sign.
  logic [BITS+FRACTION_BITS:0] left;

  assign tick = left[BITS+FRACTION_BITS];

  always_ff @(posedge clk) left <= rst || tick ? {1'b0, length, FRACTION_BITS'(0)} : left - $bits(left)'(STEP);
endmodule

`default_nettype wire
