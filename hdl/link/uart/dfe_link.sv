// The reliable link: a stream of words each way, in order and exactly once, over bytes that may be lost,
// damaged or added but not reordered. The initiator says HELLO until it is WELCOME. The other end
// starts afresh at every HELLO, whatever state an earlier peer left it in: `up` falls for a few cycles, and
// all words are dropped. Words are also dropped for as long as `up` is low.
`default_nettype none

module dfe_link
  import dfe_protocol::*;
#(
    parameter bit IS_INITIATOR = 0,    // whether this end sends HELLO
    parameter int WORDS        = 256,  // words that are kept until they are acknowledged
    parameter int PROBE_CYCLES = 4096  // how long to wait for an acknowledgement before asking
) (
    input  wire         clk,
    input  wire         rst,
    output logic        up,
    input  wire  [31:0] s_axis_tdata,
    input  wire         s_axis_tvalid,
    output logic        s_axis_tready,
    output logic [31:0] m_axis_tdata,
    output logic        m_axis_tvalid,
    input  wire         m_axis_tready,
    input  wire  [ 7:0] rx_tdata,
    input  wire         rx_tvalid,
    output logic [ 7:0] tx_tdata,
    output logic        tx_tvalid,
    input  wire         tx_tready
);
  frame_header_t header;
  logic [31:0] word, frame_data;
  logic [SEQUENCE_BITS-1:0] ack;
  logic has_word, has_ended, is_good, got_frame, needs_ack, wanted_attempt, is_overdue;
  logic frame_last, frame_valid, frame_ready;
  // A HELLO or WELCOME passes down this in the cycles after it arrives.
  logic [2:0] got_hello;

  wire sends_hello = !up && (IS_INITIATOR ? is_overdue : got_hello[2]);

  always_ff @(posedge clk) begin
    got_hello <= {got_hello[1:0], got_frame && header.signal == (IS_INITIATOR ? SIGNAL_WELCOME : SIGNAL_HELLO)};
    if (got_hello[0] && !IS_INITIATOR) up <= 1'b0;
    if (got_hello[2]) up <= 1'b1;
    if (rst) {up, got_hello} <= '0;
  end

  dfe_frame_decoder decoder (
      .*,
      .s_axis_tdata (rx_tdata),
      .s_axis_tvalid(rx_tvalid)
  );

  /* verilator lint_off PINCONNECTEMPTY */
  dfe_link_receiver receiver (.*, .has_no_room());
  /* verilator lint_on PINCONNECTEMPTY */

  dfe_link_sender #(
      .WORDS       (WORDS),
      .PROBE_CYCLES(PROBE_CYCLES)
  ) sender (
      .*,
      .force_probe  (1'b0),
      .gives_up     (1'b0),
      .m_axis_tdata (frame_data),
      .m_axis_tlast (frame_last),
      .m_axis_tvalid(frame_valid),
      .m_axis_tready(frame_ready && up)
  );

  // While the link is down the sender's header is all zeros, which leaves room for the greeting.
  wire frame_header_t hello = '{
      signal: IS_INITIATOR ? SIGNAL_HELLO : SIGNAL_WELCOME,
      first: IS_INITIATOR ? '0 : header.first,
      default: '0
  };

  dfe_frame_encoder encoder (
      .clk,
      .rst          (rst || (!IS_INITIATOR && got_hello[1])),
      .s_axis_tdata (frame_data | (up ? '0 : hello)),
      .s_axis_tlast (frame_last),
      .s_axis_tvalid(up ? frame_valid : sends_hello),
      .s_axis_tready(frame_ready),
      .m_axis_tdata (tx_tdata),
      .m_axis_tvalid(tx_tvalid),
      .m_axis_tready(tx_tready)
  );
endmodule

`default_nettype wire
