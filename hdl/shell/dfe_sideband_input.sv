// The sidebands of an input stream. A SIDEBAND packet sets them for all the data that follows it, and each line of
// the channel's FIFO keeps its own. They start at 0. A word whose tag is not in TAGS is dropped.
`default_nettype none

module dfe_sideband_input
  import dfe_protocol::*;
#(
    parameter int                 BITS   = 1,   // of all sidebands
    parameter int                 WORDS  = 1,   // that they take in a packet
    parameter logic [8*WORDS-1:0] TAGS   = '0,  // of each word
    parameter logic [8*WORDS-1:0] WIDTHS = 1,   // the bits of `sidebands` in each word, lowest first
    parameter int                 DEPTH  = 512  // lines in the channel's FIFO
) (
    input  wire             clk,
    input  wire             flush,
    input  wire             arrives,   // `word` is of a SIDEBAND packet for this stream
    /* verilator lint_off UNUSEDSIGNAL */
    input  wire  [    31:0] word,
    /* verilator lint_on UNUSEDSIGNAL */
    input  wire             write,     // the channel's FIFO is given a line
    input  wire             loads,     // its next line, if it has one, goes on offer
    output logic [BITS-1:0] sidebands  // of the line on offer, or 0 if there is none
);
  logic [BITS-1:0] latest, stored;
  logic has_stored;

  function automatic int low_bit(int index);
    int sum = 0;
    for (int i = 0; i < index; i++) sum += int'(WIDTHS[8*i+:8]);
    return sum;
  endfunction

  for (genvar i = 0; i < WORDS; i++) begin : g_word
    localparam int LOW = low_bit(i), WIDTH = int'(WIDTHS[8*i+:8]);
    logic [WIDTH-1:0] part;

    assign latest[LOW+:WIDTH] = part;

    always_ff @(posedge clk) begin
      if (arrives && word[31:SIDEBAND_BITS] == TAGS[8*i+:8]) part <= word[WIDTH-1:0];
      if (flush) part <= '0;
    end
  end

  /* verilator lint_off PINCONNECTEMPTY */
  dfe_fifo #(
      .WIDTH(BITS),
      .DEPTH(DEPTH)
  ) fifo (
      .clk,
      .rst          (flush),
      .s_axis_tdata (latest),
      .s_axis_tvalid(write),
      .s_axis_tready(),
      .m_axis_tdata (stored),
      .m_axis_tvalid(has_stored),
      .m_axis_tready(loads),
      .level        ()
  );
  /* verilator lint_on PINCONNECTEMPTY */

  always_ff @(posedge clk) begin
    if (loads || flush) sidebands <= has_stored && !flush ? stored : '0;
  end
endmodule

`default_nettype wire
