// Counts the words that an input holds or that a header has announced, less those that have been `claimed`.
// The rest of a packet waits only for links, so all of them are certain to come.
`default_nettype none

module dfe_announced_words
  import dfe_protocol::*;
#(
    parameter int PACKET_WORDS = 64,  // the most words of payload in a packet
    parameter int WINDOW_WORDS = 512  // words that the input can hold
) (
    input  wire         clk,
    input  wire         rst,
    input  wire         flush,
    /* verilator lint_off UNUSEDSIGNAL */
    input  wire  [31:0] s_axis_tdata,
    /* verilator lint_on UNUSEDSIGNAL */
    input  wire         s_axis_tlast,
    input  wire         s_axis_tvalid,
    input  wire         is_accepted,    // the word of the cycle before is data for this input
    input  wire         claimed,
    input  wire  [ 8:0] claimed_words,
    output logic [ 8:0] available       // up to a packet
);
  localparam int BITS = WINDOW_WORDS > MAX_PACKET_WORDS ? $clog2(WINDOW_WORDS) + 1 : 9;

  /* verilator lint_off UNUSEDSIGNAL */
  wire data_header_t header = s_axis_tdata;
  /* verilator lint_on UNUSEDSIGNAL */

  logic [BITS-1:0] count;
  logic [8:0] packet_words;
  logic in_payload, follows_header, was_first;

  wire announces = was_first && is_accepted;

  assign available = count >> $clog2(PACKET_WORDS) != 0 ? 9'(PACKET_WORDS) : 9'(count) & 9'(PACKET_WORDS - 1);

  always_ff @(posedge clk) begin
    if (s_axis_tvalid) begin
      in_payload <= !s_axis_tlast;
      follows_header <= !in_payload && !s_axis_tlast;
      if (!in_payload) packet_words <= 9'(header.length) + 1'b1;
    end
    was_first <= follows_header;
    if (announces || claimed) count <= count + (announces ? BITS'(packet_words) : '0) - (claimed ? BITS'(claimed_words) : '0);
    if (flush) count <= '0;
    if (rst) in_payload <= 1'b0;
  end
endmodule

`default_nettype wire
