// One port of the collective unit. To the switch and the host it is a slot with a 32-bit stream each way.
// It counts no stalls, and only the local port has timers, since every collective ends at one. The others
// always say that they are quiet.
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
    output logic        running,
    output logic [31:0] in_data,
    output logic        in_valid,
    input  wire         in_ready,
    input  wire  [31:0] out_data,
    input  wire         out_last,
    input  wire         out_valid,
    output logic        out_ready
);
  /* verilator lint_off PINCONNECTEMPTY */
  localparam int IN = 0, OUT = 1;

  slot_t slot;
  arrival_t arrival;
  logic [31:0] cycle, slot_answer, in_answer, out_answer, channel_tdata[2];
  logic [1:0] pause, beat, channel_tlast, channel_tvalid, channel_tready;

  assign running = slot.running;
  assign bus_answer = slot_answer | in_answer | out_answer;
  assign channel_tlast[IN] = 1'b1;

  dfe_slot #(
      .UNIT  (UNIT),
      .STALLS(STALLS),
      .TIMED (UNIT == COLLECTIVE_UNIT),
      .HOLDS (0),
      .PROMPT(1)
  ) core (
      .*,
      .bus_answer(slot_answer),
      .activity  (),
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
      .credit_tdata (channel_tdata[IN]),
      .credit_tvalid(channel_tvalid[IN]),
      .credit_tready(channel_tready[IN]),
      .m_axis_tdata (in_data),
      .m_axis_tkeep (),
      .m_axis_sidebands(),
      .m_axis_tfirst(),
      .m_axis_tlast (),
      .m_axis_tvalid(in_valid),
      .m_axis_tready(in_ready)
  );

  dfe_output_channel #(
      .UNIT        (UNIT),
      .PACKET_WORDS(PACKET_WORDS),
      .DEPTH       (WINDOW_WORDS),
      .LEAN        (1)
  ) out (
      .*,
      .bus_answer   (out_answer),
      .pause        (pause[OUT]),
      .beat         (beat[OUT]),
      .advancing    (1'b1),
      .has_demand   (1'b0),
      .waits        (),
      .is_demanded  (),
      .spent        (),
      .s_axis_tdata (out_data),
      .s_axis_tkeep ('1),
      .s_axis_sidebands(1'b0),
      .s_axis_tlast (out_last),
      .s_axis_tvalid(out_valid),
      .s_axis_tready(out_ready),
      .m_axis_tdata (channel_tdata[OUT]),
      .m_axis_tlast (channel_tlast[OUT]),
      .m_axis_tvalid(channel_tvalid[OUT]),
      .m_axis_tready(channel_tready[OUT])
  );
  /* verilator lint_on PINCONNECTEMPTY */
endmodule

`default_nettype wire
