// The output of one port of the collective unit. A packet is `claimed` with its length before its words are
// here, and leaves as they come. Claim one only while `is_free`, and only for words that are certain to
// follow. There is then room for all of them. A packet cut by a flush is finished with zeros.
`default_nettype none

module dfe_collective_output
  import dfe_protocol::*;
  import dfe_types::*;
#(
    parameter int PACKET_WORDS = 64  // the most words of payload in a packet
) (
    input  wire           clk,
    input  wire           rst,
    input  wire           flush,
    /* verilator lint_off UNUSEDSIGNAL */
    input  wire arrival_t arrival,
    /* verilator lint_on UNUSEDSIGNAL */
    input  wire route_t   route,
    output logic          is_free,
    output logic          is_busy,       // a packet has been claimed, and has not all left
    input  wire           claimed,
    input  wire  [ 7:0]   claim_length,  // words, less one
    input  wire           claim_last,    // the packet ends a frame
    input  wire  [31:0]   word,
    input  wire           has_word,
    output logic [31:0]   m_axis_tdata,
    output logic          m_axis_tlast,
    output logic          m_axis_tvalid,
    input  wire           m_axis_tready
);
  logic [31:0] stored;
  logic [7:0] length, left;
  logic is_waiting, last, has_credit, has_stored, in_payload, is_cut;

  wire data_header_t header = '{kind: KIND_DATA, route: route, last: last, length: length, default: '0};
  wire taken = m_axis_tvalid && m_axis_tready;
  wire header_taken = taken && !in_payload;

  assign is_free = !is_waiting;
  assign is_busy = is_waiting || in_payload;
  assign m_axis_tvalid = in_payload ? has_stored || is_cut : has_credit;
  assign m_axis_tlast = in_payload && left == 0;
  assign m_axis_tdata = !in_payload ? header : is_cut ? '0 : stored;

  always_ff @(posedge clk) begin
    if (is_free) begin
      length <= claim_length;
      last   <= claim_last;
    end
    if (claimed) is_waiting <= 1'b1;
    if (taken) begin
      in_payload <= !m_axis_tlast;
      left <= in_payload ? left - 1'b1 : length;
    end
    if (header_taken) begin
      is_waiting <= 1'b0;
      is_cut <= 1'b0;
    end
    if (flush) begin
      is_waiting <= 1'b0;
      is_cut <= 1'b1;
    end
    if (rst) in_payload <= 1'b0;
  end

  // It holds the packet that is leaving, and the one that is waiting.
  /* verilator lint_off PINCONNECTEMPTY */
  dfe_fifo #(
      .DEPTH(2 * PACKET_WORDS)
  ) fifo (
      .clk,
      .rst          (flush),
      .s_axis_tdata (word),
      .s_axis_tvalid(has_word),
      .s_axis_tready(),
      .m_axis_tdata (stored),
      .m_axis_tvalid(has_stored),
      .m_axis_tready(in_payload && !is_cut && m_axis_tready),
      .level        ()
  );
  /* verilator lint_on PINCONNECTEMPTY */

  dfe_credit_counter credits (
      .clk,
      .rst        (flush),
      .grant      (arrival.is_credit && arrival.stream == 0),
      .grant_words(17'({arrival.word[12:0] == 0, arrival.word[12:0]})),
      .want       (is_waiting),
      .length,
      .enough     (has_credit),
      .spend      (header_taken)
  );
endmodule

`default_nettype wire
