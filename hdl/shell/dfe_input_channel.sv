// From a slot's arriving words to one input stream of its kernel. Holds WINDOW_WORDS, and returns credit
// for an eighth of that at a time. Whatever the kernel does, the stream obeys the AXI handshake.
// With no beat to offer, it `waits` if its setting says so. Otherwise it lowers `valid`, and its data is 0.
// While another input `is_leading`, one that does not lead keeps its words in the FIFO, and does not wait.
// Block RAM answers late in the cycle, so a register follows it, except in a LEAN channel.
`default_nettype none

module dfe_input_channel
  import dfe_protocol::*;
  import dfe_types::*;
#(
    parameter  int UNIT         = 0,    // the unit's number in a packet's route
    parameter  int CHANNEL      = 0,    // the stream's number in its slot, inputs first
    parameter  int WIDTH        = 32,   // bits in a beat
    parameter  bit HAS_READY    = 1,    // whether the kernel's stream has `ready`
    parameter  int WINDOW_WORDS = 512,  // words that an input can hold, and so gives credit for
    parameter  bit LEAN         = 0,    // whether it counts only beats, and takes no limit or demand
    parameter  bit [WIDTH-1:0] SIGN_BITS = '0,  // the top bit of each signed port
    parameter  int SIDE_BITS    = 0,    // of its sidebands
    parameter  int SIDE_WORDS   = 1,    // this and the next two are as dfe_sideband_input has them
    parameter  logic [8*SIDE_WORDS-1:0] SIDE_TAGS   = '0,  // of each word
    parameter  logic [8*SIDE_WORDS-1:0] SIDE_WIDTHS = '0,  // of each word
    localparam int SIDE_PINS    = SIDE_BITS > 0 ? SIDE_BITS : 1,
    localparam int KEEP_BITS    = (WIDTH + 7) / 8
) (
    input  wire                  clk,
    input  wire bus_t            bus,
    output logic [         31:0] bus_answer,
    /* verilator lint_off UNUSEDSIGNAL */
    input  wire slot_t           slot,
    input  wire arrival_t        arrival,
    /* verilator lint_on UNUSEDSIGNAL */
    input  wire                  pause,
    input  wire                  advancing,
    input  wire                  has_demand,  // an output of the slot is short of its demand
    input  wire                  other_is_leading,
    output logic                 is_leading,  // it goes before other inputs, and has not ended
    output logic                 waits,
    output logic                 is_drained,  // it has no beat, not even one that `pause` holds back
    output logic                 beat,
    output logic [         31:0] credit_tdata,
    output logic                 credit_tvalid,
    input  wire                  credit_tready,
    output logic [    WIDTH-1:0] m_axis_tdata,
    output logic [KEEP_BITS-1:0] m_axis_tkeep,
    output logic [SIDE_PINS-1:0] m_axis_sidebands,
    output logic                 m_axis_tfirst,
    output logic                 m_axis_tlast,
    output logic                 m_axis_tvalid,
    input  wire                  m_axis_tready
);
  localparam int BEATS = line_beats(WIDTH);
  localparam int WORDS = line_words(WIDTH);
  localparam int DEPTH = WINDOW_WORDS / WORDS;
  localparam int BITS = $clog2(DEPTH);
  localparam int PAD_BITS = $clog2(4 * WORDS) + 1;
  localparam logic [BITS:0] BATCH_LINES = (BITS + 1)'(DEPTH < 8 ? 1 : DEPTH / 8);

  typedef struct packed {
    logic last;
    logic [PAD_BITS-1:0] pad;
    logic [BEATS*WIDTH-1:0] beats;
  } line_t;

  wire flush = slot.flush;
  wire held = slot.held;
  wire arrives = arrival.is_data && arrival.stream == 4'(CHANNEL);

  // Words become lines.
  /* verilator lint_off UNUSEDSIGNAL */
  logic [32*WORDS-1:0] words;
  /* verilator lint_on UNUSEDSIGNAL */
  logic [PAD_BITS-1:0] pad;
  logic write, has_room, overflow;
  line_t written;

  if (WORDS == 1) begin : g_narrow
    assign words = arrival.word;
    assign pad   = arrival.pad;
    assign write = arrives;
  end else begin : g_wide
    logic [32*WORDS-33:0] earlier;
    logic [$clog2(WORDS)-1:0] index;

    // The word that holds a long pad is no data, and the kernel gets zeros for it.
    wire is_long = arrival.pad == 3'(LONG_PAD);
    wire [PAD_BITS-1:0] low = arrival.word[PAD_BITS-1:0];

    assign words = {arrival.word[31:PAD_BITS], is_long ? PAD_BITS'(0) : low, earlier};
    assign pad   = is_long ? low : PAD_BITS'(arrival.pad);
    assign write = arrives && &index;

    always_ff @(posedge clk) begin
      if (arrives) begin
        earlier <= words[32*WORDS-1:32];
        index   <= index + 1'b1;
      end
      if (flush) index <= '0;
    end
  end

  always_comb begin
    written.last = arrival.last;
    written.pad  = pad;
    for (int i = 0; i < BEATS; i++) written.beats[WIDTH*i+:WIDTH] = words[8*beat_bytes(WIDTH)*i+:WIDTH];
  end

  // Lines become beats.
  /* verilator lint_off UNUSEDSIGNAL */
  line_t line, stored;
  logic [BITS:0] level;
  /* verilator lint_on UNUSEDSIGNAL */
  logic has_stored, has_line, is_final, offering, stops, is_paced, leads, was_negative;
  // Outlasts `stops` until the FIFO is empty, so the words that came before that setting still count.
  logic expects_more;

  wire ready = m_axis_tready || !HAS_READY;
  wire read = (beat && is_final) || (slot.was_held && has_line);
  wire has_turn = slot.feeding && (leads || !other_is_leading);
  wire loads = (read || !has_line) && (has_turn || slot.was_held);
  wire status_t status = '{
      valid: m_axis_tvalid && !held,
      ready: ready,
      overflow: overflow,
      waits: waits,
      negative: was_negative,
      default: '0
  };

  assign m_axis_tvalid = has_line && (offering || (slot.feeding && !pause));
  assign m_axis_tlast = line.last && is_final;
  assign beat = m_axis_tvalid && ready && advancing;
  assign is_drained = !has_line;
  assign is_leading = leads && (has_line || expects_more);
  assign waits = has_turn && !has_line && (expects_more || (is_paced && !has_demand));

  dfe_fifo #(
      .WIDTH($bits(line_t)),
      .DEPTH(DEPTH)
  ) fifo (
      .clk,
      .rst          (flush),
      .s_axis_tdata (written),
      .s_axis_tvalid(write),
      .s_axis_tready(has_room),
      .m_axis_tdata (stored),
      .m_axis_tvalid(has_stored),
      .m_axis_tready(LEAN ? read : loads),
      .level
  );

  if (LEAN) begin : g_direct
    assign {line, has_line} = {stored, has_stored};
  end else begin : g_registered
    always_ff @(posedge clk) begin
      if (loads || flush) {line, has_line} <= has_stored && !flush ? {stored, 1'b1} : '0;
    end
  end

  if (SIDE_BITS > 0) begin : g_sidebands
    dfe_sideband_input #(
        .BITS  (SIDE_BITS),
        .WORDS (SIDE_WORDS),
        .TAGS  (SIDE_TAGS),
        .WIDTHS(SIDE_WIDTHS),
        .DEPTH (DEPTH)
    ) sideband_input (
        .clk,
        .flush,
        .arrives  (arrival.is_sideband && arrival.stream == 4'(CHANNEL)),
        .word     (arrival.word),
        .write,
        .loads,
        .sidebands(m_axis_sidebands)
    );
  end else begin : g_no_sidebands
    assign m_axis_sidebands = '0;
  end

  dfe_unpacker #(
      .WIDTH(WIDTH)
  ) unpacker (
      .clk,
      .rst (flush),
      .line(line.beats),
      .pad (line.pad),
      .beat,
      .data(m_axis_tdata),
      .keep(m_axis_tkeep),
      .is_final
  );

  // Lines that have been read become credit.
  logic [BITS:0] freed_lines;
  route_t route;

  assign credit_tvalid = freed_lines >> $clog2(BATCH_LINES) != 0;
  assign credit_tdata  = credit_header_t'{kind: KIND_CREDIT, route: route, words: 13'(BATCH_LINES * WORDS)};

  always_ff @(posedge clk) begin
    if (advancing) offering <= m_axis_tvalid && !ready && !held;
    expects_more <= !LEAN && (stops || (expects_more && (level != 0 || has_stored)));
    if (beat) m_axis_tfirst <= m_axis_tlast;
    if (beat && |(m_axis_tdata & SIGN_BITS)) was_negative <= 1'b1;
    if (write && !has_room) overflow <= 1'b1;
    freed_lines <= freed_lines + (BITS + 1)'(read) - (credit_tvalid && credit_tready ? BATCH_LINES : '0);
    if (flush) begin
      offering <= 1'b0;
      m_axis_tfirst <= 1'b1;
      overflow <= 1'b0;
      was_negative <= 1'b0;
      freed_lines <= '0;
    end
  end

  dfe_stream_registers #(
      .UNIT   (UNIT),
      .CHANNEL(CHANNEL),
      .LEAN   (LEAN),
      .DEMANDS(1'b0)
  ) registers (
      .clk,
      .rst            (flush),
      .bus,
      .bus_answer,
      .status,
      .violation_cycle(32'd0),
      .latest_cycle   (32'd0),
      .advancing,
      .route,
      .stops,
      .is_paced,
      .leads,
      /* verilator lint_off PINCONNECTEMPTY */
      .extends_sign   (),
      .is_demanded    (),
      .set_limit      ()
      /* verilator lint_on PINCONNECTEMPTY */
  );
endmodule

`default_nettype wire
