// Finds a result that changes between the end of one call and the beginning of the next, and so was taken too early.
`default_nettype none

module dfe_late_result_detector #(
    parameter int WIDTH = 32,  // bits in the result
    parameter bit MAY_CLEAR = 0,  // whether the core clears it between calls, which is no fault
    parameter bit FOLLOWS_INPUTS = 0  // whether it depends on a call's inputs within a cycle
) (
    input  wire              clk,
    input  wire              rst,
    input  wire              begins,
    input  wire              ends,
    input  wire  [WIDTH-1:0] data,
    output logic             found
);
  logic [WIDTH-1:0] previous;
  logic is_watching, was_found;

  wire changes = data != previous;
  wire is_zero = data == '0;

  assign found = was_found || (is_watching && changes && !(MAY_CLEAR && is_zero) && !(FOLLOWS_INPUTS && begins));

  always_ff @(posedge clk) begin
    previous <= data;
    is_watching <= (is_watching || ends) && !begins && !rst;
    was_found <= found && !rst;
  end
endmodule

`default_nettype wire
