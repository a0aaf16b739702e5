// dfe_slot stops its kernel exactly while a channel waits or the run is paused, and time stands still with it.
// The channels may do anything but move a beat in a cycle that is not advancing, as their own proofs show.
module slot_proof
  import dfe_protocol::*;
  import dfe_types::*;
#(
    localparam int CHANNELS = 2
) (
    input wire                clk,
    input wire                rst,
    input wire bus_t          bus,
    input wire [CHANNELS-1:0] would_move,
    input wire [CHANNELS-1:0] waits,
    input wire                spent,
    input wire                rose
);
  slot_t slot;
  logic advancing, clock_enable;
  logic [31:0] cycle;
  logic [CHANNELS-1:0] pause;

  dfe_slot #(.CHANNELS(CHANNELS), .STALLS(1), .PROMPT(1)) dut (
      .*,
      .beat(advancing ? would_move : '0),
      .access('0), .memory_activity('0),
      .s_axis_tdata('0), .s_axis_tlast('0), .s_axis_tvalid('0),
      .m_axis_tdata(), .m_axis_tlast(), .m_axis_tvalid(), .m_axis_tready('1),
      .channel_tdata('{default: '0}), .channel_tlast('0), .channel_tvalid('0), .channel_tready(),
      .bus_answer(), .activity(), .arrival(), .quiet()
  );

  logic was_reset = 1'b0, stood = 1'b0, stood_unwritten = 1'b0;
  logic [1:0] old_phase;
  logic [CHANNELS+31:0] old_stalls;
  logic [63:0] old_counts;
  logic [32:0] old_limit;

  wire [1:0] phase = {slot.running, slot.feeding};
  wire [CHANNELS+31:0] stalls = {pause, dut.g_stalls.stall_injector.state};
  wire [63:0] counts = {cycle, dut.cycles};
  wire [32:0] limit = {dut.g_limit.run_limit.restart, dut.g_limit.run_limit.left};
  wire is_at_work = slot.running && !slot.held;
  wire stands = was_reset && !advancing && !slot.flush && !rst;

  always_ff @(posedge clk) begin
    if (rst) was_reset <= 1'b1;
    // The host may set a new limit or new stalls at any time.
    {stood, stood_unwritten} <= {stands, stands && !bus.write};
    {old_phase, old_stalls, old_counts, old_limit} <= {phase, stalls, counts, limit};
  end

`ifdef SEARCH
  // A run takes 32 cycles to start. One way through them is enough to find a trace.
  logic [5:0] age = '0;

  always_ff @(posedge clk) age <= age + 1'b1;

  always_comb begin
    if (age < 33) begin
      assume (rst == (age == 0) && {would_move, waits, spent, rose} == 0);
      assume (bus == bus_t'{write: age == 2, offset: SLOT_CONTROL, data: 32'(control_t'{run: 1'b1, default: '0}), default: '0});
    end
  end
`endif

  always_comb begin
    if (was_reset) begin
      no_clock_while_a_channel_waits : assert (!(slot.running && clock_enable && waits != 0));
      stopped_only_for_a_reason : assert (!is_at_work || clock_enable || waits != 0 || slot.paused);
      counts_the_cycles_that_the_kernel_has : assert (!is_at_work || advancing == clock_enable);
      no_clock_past_the_limit : assert (!(slot.running && slot.held && clock_enable));
      phase_stands : assert (!stood || phase == old_phase);
      counts_stand : assert (!stood || counts == old_counts);
      stalls_stand : assert (!stood_unwritten || stalls == old_stalls);
      limit_stands : assert (!stood_unwritten || limit == old_limit);

      // For the induction.
      assert (slot.is_primed || phase == 0);
      assert (slot.running || !slot.feeding);

      goes_on_after_a_wait : cover (stood && slot.feeding && clock_enable && cycle == 2);
      pauses_after_a_silence : cover (stood && slot.paused && slot.running);
    end
  end
endmodule
