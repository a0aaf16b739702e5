// dfe_input_channel hides a late link from a kernel that it stops. Words and settings may come at any time.
// The slot may stop the kernel whenever it likes, and does while the channel waits, as its own proof shows.
module input_channel_proof
  import dfe_types::*;
#(
    localparam int WIDTH = 16
) (
    input wire           clk,
    input wire bus_t     bus,
    input wire slot_t    slot,
    input wire arrival_t arrival,
    input wire           pause,
    input wire           others_wait,
    input wire           has_demand,
    input wire           other_is_leading,
    input wire           m_axis_tready
);
  logic is_leading, waits, beat, m_axis_tfirst, m_axis_tlast, m_axis_tvalid;
  logic [WIDTH-1:0] m_axis_tdata;
  logic [WIDTH/8-1:0] m_axis_tkeep;

  wire advancing = !waits && !others_wait;

  dfe_input_channel #(.WIDTH(WIDTH), .WINDOW_WORDS(4)) dut (
      .*, .bus_answer(), .is_drained(), .m_axis_sidebands(), .credit_tdata(), .credit_tvalid(), .credit_tready(1'b1)
  );

  logic was_flushed = 1'b0, stood = 1'b0, had_turn;
  logic was_set_to_stop, was_paused, was_valid;
  logic [1:0] waited_with_words;
  logic [WIDTH+WIDTH/8+1:0] old_payload;

  wire [WIDTH+WIDTH/8+1:0] payload = {m_axis_tfirst, m_axis_tlast, m_axis_tkeep, m_axis_tdata};
  wire has_turn = dut.leads || !other_is_leading;
  wire is_fed = slot.feeding && has_turn && !slot.was_held && !slot.flush;
  wire has_words = dut.level != 0 || dut.has_stored;

  always_ff @(posedge clk) begin
    if (slot.flush) was_flushed <= 1'b1;
    had_turn <= !slot.flush && (had_turn || has_turn || slot.was_held);
    stood <= was_flushed && is_fed && !advancing;
    {was_set_to_stop, was_paused, was_valid, old_payload} <= {dut.stops, pause, m_axis_tvalid, payload};
    waited_with_words <= is_fed && waits && has_words ? waited_with_words + 1'b1 : '0;
  end

  always_comb begin
    if (was_flushed) begin
      leaves_no_gap : assert (!(was_set_to_stop && is_fed && advancing && !pause) || m_axis_tvalid);
      moves_no_beat_while_stopped : assert (beat == (m_axis_tvalid && m_axis_tready && advancing));
      offer_stands : assert (!(stood && was_valid && is_fed && pause == was_paused) || (m_axis_tvalid && payload == old_payload));
      waits_only_without_a_beat : assert (!(waits && m_axis_tvalid));
      offers_nothing_before_its_turn : assert (had_turn || !dut.has_line);
      goes_on_once_words_have_come : assert (waited_with_words <= 2);

      // For the induction.
      assert (dut.level <= 4);

      is_fed_after_a_wait : cover (was_set_to_stop && waited_with_words == 2 && beat);
      is_stopped_by_another : cover (stood && was_valid && beat);
    end
  end
endmodule
