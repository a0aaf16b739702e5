// Repeats a pulse CYCLES cycles later. No other may come while `is_waiting`.
`default_nettype none

module dfe_pulse_delay #(
    parameter int CYCLES = 1  // at least 1
) (
    input  wire  clk,
    input  wire  rst,
    input  wire  early,
    output logic is_waiting,  // from the cycle after `early` to that of `late`
    output logic late
);
  localparam int BITS = $clog2(CYCLES + 1);

  logic [BITS-1:0] left;

  assign is_waiting = left != 0;
  assign late = left == 1;

  always_ff @(posedge clk) left <= rst ? '0 : early ? BITS'(CYCLES) : left - BITS'(is_waiting);
endmodule

`default_nettype wire
