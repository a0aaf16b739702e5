// The sidebands of an output stream. The beats of a DATA packet all have the same, so a beat with others `differs`
// and must open a new packet. A SIDEBAND packet goes ahead of that one, and needs no credit. They start at 0.
// A packet cut by `flush` is finished with zeros.
`default_nettype none

module dfe_sideband_output
  import dfe_protocol::*;
#(
    parameter int                 BITS   = 1,   // of all sidebands
    parameter int                 WORDS  = 1,   // that they take in a packet
    parameter logic [8*WORDS-1:0] TAGS   = '0,  // of each word
    parameter logic [8*WORDS-1:0] WIDTHS = 1,   // the bits of `sidebands` in each word, lowest first
    parameter int                 DEPTH  = 512  // packets that the channel can hold
) (
    input  wire                       clk,
    input  wire                       rst,
    input  wire                       flush,
    input  wire route_t               route,
    input  wire                       beat,
    input  wire  [          BITS-1:0] sidebands,
    output logic                      differs,
    output logic [SIDEBAND_ROLES-1:0] were_set,      // for each role, whether a beat has had other than 0
    input  wire                       closes,        // a DATA packet is closed, without this cycle's beat
    input  wire                       is_due,        // the oldest has credit, and the one before it has left
    output logic                      lets_go,       // the oldest may start
    input  wire                       header_taken,  // it starts
    output logic [              31:0] m_axis_tdata,
    output logic                      m_axis_tlast,
    output logic                      m_axis_tvalid,
    input  wire                       m_axis_tready
);
  logic [BITS-1:0] latest, oldest;
  logic [32*WORDS-1:0] words;
  logic [WORDS-1:0] is_set;
  logic [dfe_types::index_bits(WORDS)-1:0] index;
  logic has_changed, is_change, is_sent, in_payload, is_cut;

  wire data_header_t header = '{kind: KIND_SIDEBAND, route: route, length: 8'(WORDS - 1), default: '0};

  function automatic int low_bit(int word);
    int sum = 0;
    for (int i = 0; i < word; i++) sum += int'(WIDTHS[8*i+:8]);
    return sum;
  endfunction

  for (genvar i = 0; i < WORDS; i++) begin : g_word
    localparam int LOW = low_bit(i), WIDTH = int'(WIDTHS[8*i+:8]);
    assign words[32*i+:32] = {TAGS[8*i+:8], SIDEBAND_BITS'(oldest[LOW+:WIDTH])};
    assign is_set[i] = latest[LOW+:WIDTH] != 0;
  end

  assign differs = sidebands != latest;
  assign lets_go = !in_payload && (is_sent || !is_change);
  assign m_axis_tvalid = in_payload || (is_due && !lets_go);
  assign m_axis_tlast = in_payload && int'(index) == WORDS - 1;
  assign m_axis_tdata = !in_payload ? header : is_cut ? '0 : words[32*index+:32];

  /* verilator lint_off PINCONNECTEMPTY */
  dfe_fifo #(
      .WIDTH(BITS + 1),
      .DEPTH(DEPTH)
  ) fifo (
      .clk,
      .rst          (flush),
      .s_axis_tdata ({has_changed, latest}),
      .s_axis_tvalid(closes),
      .s_axis_tready(),
      .m_axis_tdata ({is_change, oldest}),
      .m_axis_tvalid(),
      .m_axis_tready(header_taken),
      .level        ()
  );
  /* verilator lint_on PINCONNECTEMPTY */

  always_ff @(posedge clk) begin
    if (closes) has_changed <= 1'b0;
    if (beat && differs) has_changed <= 1'b1;
    if (beat) latest <= sidebands;
    for (int i = 0; i < WORDS; i++) if (is_set[i]) were_set[TAGS[8*i+5+:3]] <= 1'b1;

    if (m_axis_tvalid && m_axis_tready) begin
      in_payload <= !m_axis_tlast;
      index <= in_payload ? index + 1'b1 : '0;
      if (!in_payload) begin
        is_sent <= 1'b1;
        is_cut  <= 1'b0;
      end
    end
    if (header_taken) is_sent <= 1'b0;
    if (flush) begin
      latest <= '0;
      were_set <= '0;
      has_changed <= 1'b0;
      is_sent <= 1'b0;
      is_cut <= 1'b1;
    end
    if (rst) in_payload <= 1'b0;
  end
endmodule

`default_nettype wire
