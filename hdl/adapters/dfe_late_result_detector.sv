// Finds a result that comes a cycle after its `done`: it stands still through a whole call, and changes right after it.
// A result that is valid only with `done` has changed during the call, and so is not found.
`default_nettype none

module dfe_late_result_detector #(
    parameter int WIDTH = 32  // bits in the result
) (
    input  wire              clk,
    input  wire              rst,
    input  wire              start,
    input  wire              returns,
    input  wire  [WIDTH-1:0] data,
    output logic             found
);
  logic [WIDTH-1:0] previous;
  logic has_changed, returned_unchanged;

  wire changes = data != previous;

  always_ff @(posedge clk) begin
    previous <= data;
    has_changed <= (has_changed || changes) && !start;
    returned_unchanged <= returns && !has_changed && !changes && !rst;
    found <= (found || (returned_unchanged && changes)) && !rst;
  end
endmodule

`default_nettype wire
