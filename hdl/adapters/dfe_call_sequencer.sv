// Makes one call at a time of a core with `start` and `done`: it raises `start`, then waits for `done` to rise.
// So `done` may be a pulse, or stay high until some cycles after the next start.
`default_nettype none

module dfe_call_sequencer #(
    parameter bit REGISTER_FREE = 0,  // whether `is_free` depends on a call's inputs within a cycle
    parameter bit HOLD_START = 0,  // whether `start` stays high during a call, and is not a pulse
    parameter bit HOLD_TO_END = 0,  // whether it is also high in the cycle of `ends`
    parameter int LATENCY = 0,  // cycles from the rise of `done` to the end of the call
    parameter int GAP = 0  // idle cycles between a call's end and the next
) (
    input  wire  clk,
    input  wire  rst,
    input  wire  request,
    input  wire  is_free,
    input  wire  done,
    output logic can_begin,
    output logic begins,
    output logic start,
    output logic is_calling,
    output logic ends
);
  localparam int GAP_BITS = $clog2(GAP + 2);

  logic was_low, was_free;
  logic [$clog2(LATENCY + 2)-1:0] waited;
  logic [GAP_BITS-1:0] gap_left;

  wire has_risen = (is_calling && was_low && done) || (LATENCY != 0 && waited != 0);
  wire is_in_gap = GAP != 0 && gap_left != 0;

  assign can_begin = !is_calling && !is_in_gap && (REGISTER_FREE ? was_free : is_free);
  assign begins = request && can_begin;
  assign ends = has_risen && (LATENCY == 0 || 32'(waited) == LATENCY);

  if (HOLD_START && !HOLD_TO_END) begin : g_until_end
    assign start = begins || (is_calling && !ends);
  end else begin : g_without_done
    assign start = begins || (is_calling && HOLD_START);
  end

  always_ff @(posedge clk) begin
    is_calling <= (begins || is_calling) && !ends && !rst;
    was_low <= !done || (was_low && is_calling);
    was_free <= is_free && !rst;
    waited <= has_risen && !ends && !rst ? waited + 1'b1 : '0;
    gap_left <= rst ? '0 : ends ? GAP_BITS'(GAP) : gap_left - GAP_BITS'(is_in_gap);
  end
endmodule

`default_nettype wire
