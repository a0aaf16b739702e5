// Gathers beats into lines, and lines into packets. A packet closes when it is full, at the end of a frame
// and at a beat with bytes missing. It also closes in a pause, so that nothing waits for ever: at once if
// `close_now`, else if `link_is_idle` and none has closed for a while, which keeps a slow kernel's packets long.
// The latest line is held back until it is known whether it closes its packet. No `beat` without `has_room`.
`default_nettype none

module dfe_packer
  import dfe_types::*;
#(
    parameter  int WIDTH        = 32,  // bits in a beat
    parameter  int PACKET_WORDS = 64,  // the most words of payload in a packet
    parameter  int TIMEOUT_BITS = 10,  // the logarithm of the cycles before a pause closes a packet
    localparam int BEATS        = line_beats(WIDTH),
    localparam int PAD_BITS     = $clog2(4 * line_words(WIDTH)) + 1,
    localparam int KEEP_BITS    = (WIDTH + 7) / 8
) (
    input  wire                    clk,
    input  wire                    rst,
    input  wire                    beat,
    input  wire  [      WIDTH-1:0] beat_data,
    input  wire  [  KEEP_BITS-1:0] beat_keep,
    input  wire                    beat_last,
    input  wire                    opens,   // the beat must be the first of its packet
    input  wire                    has_room,
    input  wire                    close_now,
    input  wire                    link_is_idle,
    output logic                   holding,
    output logic                   holes,   // since reset, a `beat_keep` had a 0 below a 1
    output logic                   write,
    output logic [BEATS*WIDTH-1:0] line,
    output logic                   close,   // with `write`: the next three describe the packet
    output logic [            7:0] length,  // words, less one
    output logic [   PAD_BITS-1:0] pad,
    output logic                   last
);
  localparam int WORDS = line_words(WIDTH);
  localparam int BEAT_BYTES = beat_bytes(WIDTH);
  localparam int LINES = PACKET_WORDS / WORDS;

  logic [index_bits(BEATS)-1:0] index;
  logic [index_bits(LINES)-1:0] lines;
  logic [TIMEOUT_BITS:0] waited;
  logic must_close;

  wire [index_bits(BEATS)-1:0] lane = BEATS > 1 && !opens ? index : '0;
  wire is_partial = !beat_keep[KEEP_BITS-1];
  wire gives_up = close_now || (link_is_idle && waited[TIMEOUT_BITS]);

  // The bytes that a beat lacks are encoded from where its `beat_keep` falls. With no hole that is one place,
  // so each bit is one wide OR. A priority encoder would be a chain through every byte.
  logic [PAD_BITS-1:0] missing;
  wire [KEEP_BITS-1:0] falls = ~beat_keep & beat_keep << 1;

  function automatic logic [KEEP_BITS-1:0] places_with_bit(int position);
    for (int i = 0; i < KEEP_BITS; i++) places_with_bit[i] = 1'((BEAT_BYTES - i) >> position);
  endfunction

  for (genvar i = 0; i < PAD_BITS; i++) begin : g_missing
    localparam logic [KEEP_BITS-1:0] PLACES = places_with_bit(i);
    assign missing[i] = beat_keep[0] ? |(falls & PLACES) : PLACES[0];
  end

  assign write  = holding && has_room && (must_close || (beat ? lane == 0 : gives_up));
  assign close  = must_close || !beat || opens || int'(lines) == LINES - 1;
  assign length = 8'(WORDS * int'(lines) + WORDS - 1);

  always_ff @(posedge clk) begin
    if (!waited[TIMEOUT_BITS]) waited <= waited + 1'b1;
    if (write) begin
      holding <= 1'b0;
      lines <= close ? '0 : lines + 1'b1;
      if (close) begin
        index  <= '0;
        waited <= '0;
      end
    end
    if (beat) begin
      holding <= 1'b1;
      line[WIDTH*lane+:WIDTH] <= beat_data;
      pad <= missing + PAD_BITS'(BEAT_BYTES * (BEATS - 1 - int'(lane)));
      last <= beat_last;
      must_close <= beat_last || is_partial;
      index <= beat_last || is_partial ? '0 : (opens ? '0 : index) + 1'b1;
      if ((beat_keep >> 1 & ~beat_keep) != 0) holes <= 1'b1;
    end
    if (rst) begin
      {holding, holes, index, lines} <= '0;
      waited <= 1 << TIMEOUT_BITS;
      // Lanes that a short line leaves unwritten must not carry one job's data into the next.
      if (BEATS > 1) line <= '0;
    end
  end
endmodule

`default_nettype wire
