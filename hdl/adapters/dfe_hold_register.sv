// Passes a value on in the cycle of `load`, and holds it until the next. It is 0 before the first.
`default_nettype none

module dfe_hold_register #(
    parameter int WIDTH = 32  // bits in the value
) (
    input  wire              clk,
    input  wire              rst,
    input  wire              load,
    input  wire  [WIDTH-1:0] data_in,
    output logic [WIDTH-1:0] data_out
);
  logic [WIDTH-1:0] held;

  assign data_out = load ? data_in : held;

  always_ff @(posedge clk) held <= rst ? '0 : data_out;
endmodule

`default_nettype wire
