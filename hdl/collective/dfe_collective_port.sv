// One port of the collective unit. To the switch and the host it is a slot with a 32-bit stream each way.
// It counts no stalls, and only the local port has timers, since every collective ends at one. The others
// always say that they are quiet. With `is_direct`, the local output counts what reaches the host under its route.
`default_nettype none

module dfe_collective_port
  import dfe_protocol::*;
  import dfe_types::*;
#(
    parameter int UNIT         = COLLECTIVE_UNIT,  // the unit's number in a packet's route
    parameter int PACKET_WORDS = 64,               // the most words of payload in a packet
    parameter int WINDOW_WORDS = 512,              // words that an input can hold, and so gives credit for
    parameter bit STALLS       = 0                 // whether random stalls can be injected
) (
    input  wire         clk,
    input  wire         rst,
    input  wire bus_t   bus,
    output logic [31:0] bus_answer,
    input  wire  [31:0] s_axis_tdata,
    input  wire         s_axis_tlast,
    input  wire         s_axis_tvalid,
    output logic [31:0] m_axis_tdata,
    output logic        m_axis_tlast,
    output logic        m_axis_tvalid,
    input  wire         m_axis_tready,
    /* verilator lint_off UNUSEDSIGNAL */
    input  wire  [31:0] host_word,
    input  wire         host_word_taken,
    /* verilator lint_on UNUSEDSIGNAL */
    input  wire         is_direct,
    output logic        running,
    output logic [ 8:0] in_available,  // this and the next two are as dfe_announced_words has them
    input  wire         in_claimed,
    input  wire  [ 8:0] in_claimed_words,
    output logic [31:0] in_data,
    output logic        in_valid,
    input  wire         in_ready,
    output logic        out_is_free,  // this and the next three are as dfe_collective_output has them
    input  wire         out_claimed,
    input  wire  [ 7:0] out_length,
    input  wire         out_last,
    output logic        out_is_paused,
    input  wire  [31:0] out_data,
    input  wire         out_valid
);
  /* verilator lint_off PINCONNECTEMPTY */
  localparam int IN = 0, OUT = 1;
  // The slot's arbiter rests on its first port, which so saves a cycle.
  localparam int DATA = 0, CREDIT = 1;
  localparam bit IS_LOCAL = UNIT == COLLECTIVE_UNIT;

  slot_t slot;
  route_t route;
  arrival_t arrival;
  logic [31:0] slot_answer, in_answer, out_answer, channel_tdata[2];
  logic [1:0] pause, beat, channel_tlast, channel_tvalid, channel_tready;
  logic is_busy, passes;

  wire flush = slot.flush;
  wire status_t status = '{valid: beat[OUT], ready: 1'b1, busy: is_busy || slot.sending, default: '0};

  assign running = slot.running;
  assign bus_answer = slot_answer | in_answer | out_answer;
  assign channel_tlast[CREDIT] = 1'b1;
  assign out_is_paused = pause[OUT];
  assign beat[OUT] = out_valid || (is_direct && passes);

  dfe_slot #(
      .UNIT  (UNIT),
      .STALLS(STALLS),
      .TIMED (IS_LOCAL),
      .HOLDS (0),
      .PROMPT(1),
      .AT_ONCE(1)
  ) core (
      .*,
      .bus_answer(slot_answer),
      .activity  (),
      .cycle     (),
      .quiet     (),
      .waits     ('0),
      .advancing (),
      .clock_enable(),
      .spent     (1'b0),
      .rose      (1'b0),
      .access    ('0),
      .memory_activity('0)
  );

  dfe_input_channel #(
      .UNIT        (UNIT),
      .WINDOW_WORDS(WINDOW_WORDS),
      .LEAN        (1)
  ) in (
      .*,
      .bus_answer   (in_answer),
      .pause        (pause[IN]),
      .advancing    (1'b1),
      .has_demand   (1'b0),
      .waits        (),
      .is_drained   (),
      .other_is_leading(1'b0),
      .is_leading   (),
      .beat         (beat[IN]),
      .credit_tdata (channel_tdata[CREDIT]),
      .credit_tvalid(channel_tvalid[CREDIT]),
      .credit_tready(channel_tready[CREDIT]),
      .m_axis_tdata (in_data),
      .m_axis_tkeep (),
      .m_axis_sidebands(),
      .m_axis_tfirst(),
      .m_axis_tlast (),
      .m_axis_tvalid(in_valid),
      .m_axis_tready(in_ready)
  );

  dfe_announced_words #(
      .PACKET_WORDS(PACKET_WORDS),
      .WINDOW_WORDS(WINDOW_WORDS)
  ) announced (
      .*,
      .is_accepted  (arrival.is_data && arrival.stream == 0),
      .claimed      (in_claimed),
      .claimed_words(in_claimed_words),
      .available    (in_available)
  );

  dfe_collective_output #(
      .PACKET_WORDS(PACKET_WORDS)
  ) out (
      .*,
      .is_free      (out_is_free),
      .claimed      (out_claimed),
      .claim_length (out_length),
      .claim_last   (out_last),
      .word         (out_data),
      .has_word     (out_valid),
      .m_axis_tdata (channel_tdata[DATA]),
      .m_axis_tlast (channel_tlast[DATA]),
      .m_axis_tvalid(channel_tvalid[DATA]),
      .m_axis_tready(channel_tready[DATA])
  );

  dfe_stream_registers #(
      .UNIT   (UNIT),
      .CHANNEL(OUT),
      .LEAN   (1)
  ) out_registers (
      .*,
      .rst            (flush),
      .bus_answer     (out_answer),
      .violation_cycle(32'd0),
      .latest_cycle   (32'd0),
      .advancing      (1'b1),
      .stops          (),
      .is_paced       (),
      .extends_sign   (),
      .leads          (),
      .is_demanded    (),
      .set_limit      ()
  );

  if (IS_LOCAL) begin : g_direct
    dfe_direct_monitor monitor (
        .*,
        .word (host_word),
        .taken(host_word_taken),
        .beat (passes)
    );
  end else begin : g_no_direct
    assign passes = 1'b0;
  end
  /* verilator lint_on PINCONNECTEMPTY */
endmodule

`default_nettype wire
