// Captures a kernel's scalar results for the host to read, and watches for the one that ends the run.
// They are captured after each beat, when one of them stops changing, and when the awaited one rises. So a
// result that counts for ever is read as it was in the run's last cycle, whenever the host looks.
// The word of a result that COUNTS has, above its one bit, the cycles since reset in which that was high.
// Nothing is captured while the slot is held, or between that rise and the next beat in.
`default_nettype none

module dfe_results
  import dfe_protocol::*;
  import dfe_types::*;
#(
    parameter int               UNIT       = 0,  // the slot's number
    parameter int               WORDS      = 1,  // words of results; each result starts a new one
    parameter logic [WORDS-1:0] IS_ONE_BIT = 0,  // the words whose result can be awaited
    parameter logic [WORDS-1:0] COUNTS     = 0,  // those of them whose pulses are counted
    parameter bit               HAS_OUTPUT = 1   // without an output stream, the results time the run
) (
    input  wire                 clk,
    /* verilator lint_off UNUSEDSIGNAL */
    input  wire bus_t           bus,
    input  wire slot_t          slot,
    /* verilator lint_on UNUSEDSIGNAL */
    output logic [        31:0] bus_answer,
    input  wire                 advancing,
    input  wire activity_t      activity,
    input  wire  [        31:0] cycle,
    input  wire  [32*WORDS-1:0] results,
    output logic                is_awaiting,  // a result is awaited, and has not risen
    output logic                rose          // it rose two cycles ago
);
  // What the slot did at a clock edge, delayed by one cycle and by two. The second meets that edge's results.
  activity_t newer, step;
  capture_t capture;
  logic [32*WORDS-1:0] previous, captured;
  logic [WORDS-1:0] changed, had_changed, rising;
  logic [32*WORDS-1:0] settled_results;
  logic [31:0] result_cycle, settled_cycle;
  logic has_risen, has_risen_again, was_counting, has_settled;

  wire flush = slot.flush;
  wire read = bus.read;
  wire is_own = bus.unit == 4'(UNIT);
  wire selected = is_own && bus.block == 0;
  wire [2:0] offset = bus.offset;
  wire [8:0] address = {bus.block, offset};
  wire sets_capture = bus.write && selected && offset == SLOT_CAPTURE;
  wire capture_t given = bus.data[$bits(capture_t)-1:0];
  wire [WORDS-1:0] stopped = had_changed & ~changed;
  wire is_open = !step.held && (!has_risen || step.beat_in);
  wire is_due = !step.running || step.beat_in || step.beat_out;
  wire is_live = capture.live && !slot.was_held;
  wire shows_history = has_settled && is_open && !capture.follows;

  assign is_awaiting = IS_ONE_BIT != 0 && capture.awaits && !has_risen;
  assign rose = |rising && is_open;

`ifdef DFE_OBSERVED
  // A look reads other registers of the slot before these.
  dfe_result_history #(
      .UNIT (UNIT),
      .WORDS(WORDS)
  ) history (
      .clk,
      .results     (previous),
      .marks       (advancing ? {is_due, stopped} : '0),
      .cycle       (!HAS_OUTPUT && was_counting ? cycle - 3 : 0),
      .refresh     (read && selected),
      .is_known    (has_settled),
      .last_results(settled_results),
      .last_cycle  (settled_cycle)
  );
`else
  assign has_settled = 1'b0;
  assign settled_results = '0;
  assign settled_cycle = '0;
`endif

  always_ff @(posedge clk) begin
    if (advancing) begin
      newer <= activity;
      step <= newer;
      was_counting <= step.counting;
      had_changed <= changed;
      for (int i = 0; i < WORDS; i++) begin
        if (COUNTS[i]) begin
          previous[32*i] <= results[32*i];
          if (newer.running && results[32*i] && !previous[32*i+31]) previous[32*i+1+:31] <= previous[32*i+1+:31] + 1'b1;
          changed[i] <= newer.running && results[32*i] != previous[32*i];
        end else begin
          previous[32*i+:32] <= results[32*i+:32];
          changed[i] <= newer.running && results[32*i+:32] != previous[32*i+:32];
        end
        rising[i] <= IS_ONE_BIT[i] && capture.awaits && capture.word == 7'(i) &&
            newer.running && results[32*i] && !previous[32*i];
      end

      if (is_open && (is_due || rose || |stopped || capture.follows)) captured <= previous;
      if (rose || step.beat_in) has_risen <= rose;
      if (|rising && !step.held) has_risen_again <= has_risen;
      if (step.beat_in) has_risen_again <= 1'b0;
      if (rose && step.counting) result_cycle <= cycle - 2;
      else if (!HAS_OUTPUT && is_open && |stopped && was_counting) result_cycle <= cycle - 3;
    end

    if (sets_capture) capture <= given;
    if (flush) begin
      for (int i = 0; i < WORDS; i++) if (COUNTS[i]) previous[32*i+1+:31] <= '0;
      newer <= '0;
      step <= '0;
      rising <= '0;
      capture <= '0;
      has_risen <= 1'b0;
      has_risen_again <= 1'b0;
      result_cycle <= '0;
    end

    if (read) begin
      bus_answer <= '0;
      if (selected && offset == SLOT_CAPTURE) bus_answer <= shows_history ? settled_cycle : result_cycle;
      if (selected && offset == SLOT_STATE) begin
        bus_answer <= 32'(state_t'{risen: has_risen, again: has_risen_again, changing: |changed, default: 1'b0});
      end
      for (int i = 0; i < WORDS; i++) begin
        if (is_own && address == 9'(RESULTS_ADDRESS + i)) begin
          bus_answer <= shows_history ? settled_results[32*i+:32] : captured[32*i+:32];
          if (is_live && COUNTS[i]) bus_answer[0] <= results[32*i];
          else if (is_live) bus_answer <= results[32*i+:32];
        end
      end
    end
  end
endmodule

`default_nettype wire
