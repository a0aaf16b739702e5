// Finds that a `valid` which was taken for the end of a call marks more results than that one.
`default_nettype none

module dfe_burst_detector #(
    parameter int WIDTH = 32  // bits in a result
) (
    input  wire              clk,
    input  wire              rst,
    input  wire              start,
    input  wire              returns,
    input  wire              valid,
    input  wire  [WIDTH-1:0] data,
    output logic             found
);
  logic [WIDTH-1:0] returned;
  logic has_returned, was_valid;

  always_ff @(posedge clk) begin
    if (returns) returned <= data;
    has_returned <= (has_returned || returns) && !start && !rst;
    was_valid <= valid;
    if (has_returned && !start && valid && (!was_valid || data != returned)) found <= 1'b1;
    if (rst) found <= 1'b0;
  end
endmodule

`default_nettype wire
