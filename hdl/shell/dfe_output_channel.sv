// From one output stream of a kernel to DATA packets. Holds DEPTH lines. A packet starts only when all of
// it is here and its destination has given credit for it, so the kernel can never hold up a link.
// With no room, it `waits` if its setting says so or the kernel has no `ready`. Otherwise it lowers `ready`.
`default_nettype none

module dfe_output_channel
  import dfe_protocol::*;
  import dfe_types::*;
#(
    parameter  int UNIT         = 0,    // the unit's number in a packet's route
    parameter  int CHANNEL      = 1,    // the stream's number in its slot, inputs first
    parameter  int STREAM       = 0,    // its number among the slot's outputs
    parameter  int WIDTH        = 32,   // bits in a beat
    parameter  bit HAS_READY    = 1,    // whether the kernel's stream has `ready`
    parameter  bit MONITOR      = 0,    // whether the handshake is checked
    parameter  int PACKET_WORDS = 64,   // the most words of payload in a packet
    parameter  int DEPTH        = 512,  // lines in the FIFO, for at least four packets
    parameter  bit CAN_PACE     = 0,    // whether it can stop a kernel that has no input, while no output has a demand
    parameter  bit HAS_MEMORY   = 0,    // whether it may be routed to the memory unit, which needs no credit
    parameter  int SIDE_BITS    = 0,    // of its sidebands
    parameter  int SIDE_WORDS   = 1,    // this and the next two are as dfe_sideband_output has them
    parameter  logic [8*SIDE_WORDS-1:0] SIDE_TAGS   = '0,  // of each word
    parameter  logic [8*SIDE_WORDS-1:0] SIDE_WIDTHS = '0,  // of each word
    localparam int SIDE_PINS    = SIDE_BITS > 0 ? SIDE_BITS : 1,
    localparam int KEEP_BITS    = (WIDTH + 7) / 8
) (
    input  wire                  clk,
    input  wire                  rst,
    input  wire bus_t            bus,
    output logic [         31:0] bus_answer,
    /* verilator lint_off UNUSEDSIGNAL */
    input  wire slot_t           slot,
    input  wire arrival_t        arrival,
    input  wire  [         31:0] cycle,
    /* verilator lint_on UNUSEDSIGNAL */
    input  wire                  pause,
    input  wire                  advancing,
    input  wire                  has_demand,
    output logic                 waits,
    output logic                 is_demanded,
    output logic                 beat,
    output logic                 spent,
    input  wire  [    WIDTH-1:0] s_axis_tdata,
    input  wire  [KEEP_BITS-1:0] s_axis_tkeep,
    /* verilator lint_off UNUSEDSIGNAL */
    input  wire  [SIDE_PINS-1:0] s_axis_sidebands,
    /* verilator lint_on UNUSEDSIGNAL */
    input  wire                  s_axis_tlast,
    input  wire                  s_axis_tvalid,
    output logic                 s_axis_tready,
    output logic [         31:0] m_axis_tdata,
    output logic                 m_axis_tlast,
    output logic                 m_axis_tvalid,
    input  wire                  m_axis_tready
);
  localparam int BEATS = line_beats(WIDTH);
  localparam int WORDS = line_words(WIDTH);
  localparam int BEAT_BITS = 8 * beat_bytes(WIDTH);
  localparam int PAD_BITS = $clog2(4 * WORDS) + 1;

  if (DEPTH * WORDS < 4 * PACKET_WORDS) begin : g_bad_depth
    $error("DEPTH must hold four packets");
  end

  typedef struct packed {
    logic last;
    logic [PAD_BITS-1:0] pad;
    logic [7:0] length;
  } packet_t;

  wire flush = slot.flush;

  route_t route;
  packet_t closed, packet;
  logic [BEATS*WIDTH-1:0] written, line;
  logic [32*WORDS-1:0] words;
  logic [31:0] violation_cycle, latest_cycle;
  logic [$clog2(DEPTH):0] level;
  logic offered, stops, is_paced, extends_sign, lacks_room, holes, dropped, changed, set_limit;
  logic has_room, holding, write, close, has_line, has_packet, has_credit, affordable, header_taken, line_taken;
  logic [SIDEBAND_ROLES-1:0] were_set;
  logic [31:0] data_word;
  logic opens, lets_go, data_last, data_valid;

  wire data_header_t header = '{
      kind: KIND_DATA,
      route: route,
      last: packet.last,
      pad: WORDS > 1 && packet.pad >= PAD_BITS'(LONG_PAD) ? 3'(LONG_PAD) : packet.pad[2:0],
      length: packet.length,
      spare: 1'b0
  };
  wire status_t status = '{
      sidebands: were_set,
      negative: 1'b0,
      valid: offered && !slot.paused,
      ready: s_axis_tready,
      busy: holding || level != 0 || has_line || slot.sending,
      overflow: 1'b0,
      waits: waits,
      holes: holes,
      dropped: dropped,
      changed: changed,
      last: closed.last
  };

  assign waits = lacks_room || (CAN_PACE && is_paced && slot.feeding && !has_demand);

  always_comb begin
    words = '0;
    for (int i = 0; i < BEATS; i++) begin
      if (HAS_MEMORY && extends_sign && line[WIDTH*i+WIDTH-1]) words[BEAT_BITS*i+:BEAT_BITS] = '1;
      words[BEAT_BITS*i+:WIDTH] = line[WIDTH*i+:WIDTH];
    end
  end

  dfe_firewall #(
      .HAS_READY(HAS_READY)
  ) firewall (
      .clk,
      .rst         (flush),
      .running     (slot.running && !slot.stopped),
      .advancing,
      .has_room,
      .stops,
      .pause,
      .set_limit,
      .limit       (bus.data),
      .kernel_valid(s_axis_tvalid),
      .kernel_ready(s_axis_tready),
      .offered,
      .beat,
      .spent,
      .waits       (lacks_room)
  );

  dfe_packer #(
      .WIDTH       (WIDTH),
      .PACKET_WORDS(PACKET_WORDS)
  ) packer (
      .clk,
      .rst         (flush),
      .beat,
      .beat_data   (s_axis_tdata),
      .beat_keep   (s_axis_tkeep),
      .beat_last   (s_axis_tlast),
      .opens,
      .has_room,
      .close_now   (spent || slot.was_held),
      .link_is_idle(!has_packet),
      .holding,
      .holes,
      .write,
      .line        (written),
      .close,
      .length      (closed.length),
      .pad         (closed.pad),
      .last        (closed.last)
  );

  dfe_fifo #(
      .WIDTH(BEATS * WIDTH),
      .DEPTH(DEPTH)
  ) line_fifo (
      .clk,
      .rst          (flush),
      .s_axis_tdata (written),
      .s_axis_tvalid(write),
      .s_axis_tready(has_room),
      .m_axis_tdata (line),
      .m_axis_tvalid(has_line),
      .m_axis_tready(line_taken),
      .level
  );

  // Every packet has a line, so this FIFO has room whenever the other has.
  /* verilator lint_off PINCONNECTEMPTY */
  dfe_fifo #(
      .WIDTH($bits(packet_t)),
      .DEPTH(DEPTH)
  ) packet_fifo (
      .clk,
      .rst          (flush),
      .s_axis_tdata (closed),
      .s_axis_tvalid(write && close),
      .s_axis_tready(),
      .m_axis_tdata (packet),
      .m_axis_tvalid(has_packet),
      .m_axis_tready(header_taken),
      .level        ()
  );
  /* verilator lint_on PINCONNECTEMPTY */

  dfe_credit_counter credits (
      .clk,
      .rst        (flush),
      .grant      (arrival.is_credit && arrival.stream == 4'(STREAM)),
      .grant_words(17'({arrival.word[12:0] == 0, arrival.word[12:0]})),
      .want       (has_packet),
      .length     (packet.length),
      .enough     (has_credit),
      .spend      (header_taken)
  );

  if (HAS_MEMORY) begin : g_memory
    logic is_free;

    always_ff @(posedge clk) is_free <= has_packet && !header_taken && !flush;
    assign affordable = !route.host && route.unit >= 4'(MEMORY_UNIT) ? is_free : has_credit;
  end else begin : g_no_memory
    assign affordable = has_credit;
  end

  dfe_sender #(
      .LINE_WORDS(WORDS)
  ) sender (
      .clk,
      .rst,
      .flush,
      .header,
      .pad         (packet.pad),
      .header_valid(affordable && lets_go),
      .header_taken,
      .line        (words),
      .line_taken,
      .m_axis_tdata (data_word),
      .m_axis_tlast (data_last),
      .m_axis_tvalid(data_valid),
      .m_axis_tready
  );

  if (SIDE_BITS > 0) begin : g_sidebands
    logic [31:0] word;
    logic differs, last, valid, is_sending;

    // An empty beat has a packet to itself, so that the host can count it.
    assign opens = differs || !s_axis_tkeep[0];
    assign {m_axis_tdata, m_axis_tlast} = valid ? {word, last} : {data_word, data_last};
    assign m_axis_tvalid = valid || data_valid;

    always_ff @(posedge clk) begin
      if (data_valid && m_axis_tready) is_sending <= !data_last;
      if (rst) is_sending <= 1'b0;
    end

    dfe_sideband_output #(
        .BITS  (SIDE_BITS),
        .WORDS (SIDE_WORDS),
        .TAGS  (SIDE_TAGS),
        .WIDTHS(SIDE_WIDTHS),
        .DEPTH (DEPTH)
    ) sideband_output (
        .*,
        .sidebands    (s_axis_sidebands),
        .closes       (write && close),
        .is_due       (affordable && !is_sending),
        .m_axis_tdata (word),
        .m_axis_tlast (last),
        .m_axis_tvalid(valid)
    );
  end else begin : g_no_sidebands
    assign {m_axis_tdata, m_axis_tlast, m_axis_tvalid} = {data_word, data_last, data_valid};
    assign {opens, were_set} = '0;
    assign lets_go = 1'b1;
  end

  if (MONITOR && HAS_READY) begin : g_monitor
    dfe_monitor #(
        .WIDTH(WIDTH + KEEP_BITS + SIDE_PINS + 1)
    ) monitor (
        .clk,
        .rst    (flush),
        .advancing,
        .cycle,
        .payload({s_axis_sidebands, s_axis_tlast, s_axis_tkeep, s_axis_tdata}),
        .valid  (offered),
        .ready  (s_axis_tready),
        .dropped,
        .changed,
        .violation_cycle
    );
  end else begin : g_no_monitor
    assign {dropped, changed, violation_cycle} = '0;
  end

  if (MONITOR) begin : g_latest
    always_ff @(posedge clk) begin
      if (beat) latest_cycle <= cycle;
      if (flush) latest_cycle <= '0;
    end
  end else begin : g_no_latest
    assign latest_cycle = '0;
  end

  dfe_stream_registers #(
      .UNIT   (UNIT),
      .CHANNEL(CHANNEL)
  ) registers (
      .clk,
      .rst(flush),
      .bus,
      .bus_answer,
      .status,
      .violation_cycle,
      .latest_cycle,
      .advancing,
      .route,
      .stops,
      .is_paced,
      .extends_sign,
      /* verilator lint_off PINCONNECTEMPTY */
      .leads(),
      /* verilator lint_on PINCONNECTEMPTY */
      .is_demanded,
      .set_limit
  );
endmodule

`default_nettype wire
