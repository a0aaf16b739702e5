// Makes one call at a time of a core with `start` and `done`: a pulse of `start`, then a wait for `done` to rise.
// So `done` may be a pulse, or stay high until some cycles after the next start.
`default_nettype none

module dfe_call_sequencer #(
    parameter bit REGISTER_FREE = 0,  // whether `is_free` depends on `start` within a cycle
    parameter int LATENCY = 0  // cycles from the rise of `done` to the return
) (
    input  wire  clk,
    input  wire  rst,
    input  wire  request,
    input  wire  is_free,
    input  wire  done,
    output logic start,
    output logic returns
);
  logic is_calling, was_low, was_free;
  logic [$clog2(LATENCY + 2)-1:0] waited;

  wire has_risen = (is_calling && was_low && done) || (LATENCY != 0 && waited != 0);

  assign start   = request && !is_calling && (REGISTER_FREE ? was_free : is_free);
  assign returns = has_risen && (LATENCY == 0 || 32'(waited) == LATENCY);

  always_ff @(posedge clk) begin
    is_calling <= (start || is_calling) && !returns && !rst;
    was_low <= !done || (was_low && is_calling);
    was_free <= is_free && !rst;
    waited <= has_risen && !returns && !rst ? waited + 1'b1 : '0;
  end
endmodule

`default_nettype wire
