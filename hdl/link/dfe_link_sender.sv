// Keeps up to WORDS until the peer has them, and offers them as frames. It goes back when the peer wants
// another attempt. With words outstanding and nothing to say for PROBE_CYCLES, it asks what has arrived.
// Without FULL_RATE, its words are to be taken at most once in four cycles.
`default_nettype none

module dfe_link_sender
  import dfe_protocol::*;
#(
    parameter int WORDS        = 256,          // words that are kept until they are acknowledged
    parameter int MAX_WORDS    = FRAME_WORDS,  // the most words of payload in a frame
    parameter int PROBE_CYCLES = 4096,         // how long to wait for an acknowledgement before asking
    parameter bit FULL_RATE    = 0             // whether a word can be taken in every cycle
) (
    input  wire                      clk,
    input  wire                      up,
    input  wire  [             31:0] s_axis_tdata,
    input  wire                      s_axis_tvalid,
    output logic                     s_axis_tready,
    /* verilator lint_off UNUSEDSIGNAL */
    input  wire frame_header_t       header,  // of the frame that was received
    /* verilator lint_on UNUSEDSIGNAL */
    input  wire                      got_frame,
    input  wire                      needs_ack,
    input  wire  [SEQUENCE_BITS-1:0] ack,
    input  wire                      wanted_attempt,
    input  wire                      force_probe,  // probes even with nothing outstanding
    input  wire                      gives_up,     // stops probing
    output logic                     is_overdue,   // nothing has been taken for PROBE_CYCLES
    output logic [             31:0] m_axis_tdata,
    output logic                     m_axis_tlast,
    output logic                     m_axis_tvalid,
    input  wire                      m_axis_tready
);
  localparam int BITS = $clog2(WORDS);
  localparam int TIMER_BITS = $clog2(PROBE_CYCLES);

  if (WORDS != 1 << BITS || WORDS < 2 * MAX_WORDS || BITS >= SEQUENCE_BITS) begin : g_bad_words
    $error("WORDS must be a power of two from two frames to 8192");
  end

  (* no_rw_check *) logic [31:0] ram[WORDS];
  logic [31:0] word;
  logic [BITS:0] write_at;
  logic [SEQUENCE_BITS-1:0] next, acked;
  logic [$clog2(MAX_WORDS)-1:0] count;
  logic [TIMER_BITS:0] timer;
  logic attempt, peers_attempt, in_frame, must_answer, has_word, has_two, is_outstanding;

  wire write = s_axis_tvalid && s_axis_tready;
  wire taken = m_axis_tvalid && m_axis_tready;
  wire goes_back = !in_frame && attempt != peers_attempt;
  wire runs_ahead = FULL_RATE && taken && in_frame;
  wire [BITS:0] unsent = write_at - next[BITS:0];
  wire frame_header_t own = '{
      signal: is_overdue && up ? SIGNAL_PROBE : SIGNAL_DATA,
      wanted_attempt: wanted_attempt,
      attempt: attempt,
      ack: ack,
      first: next
  };
  // After a jump, `has_word` takes a cycle to follow.
  logic has_jumped;

  assign is_overdue = timer[TIMER_BITS];
  assign s_axis_tready = write_at != {!acked[BITS], acked[BITS-1:0]};
  assign m_axis_tdata = in_frame ? word : own;
  assign m_axis_tlast = in_frame ? !has_two || int'(count) == MAX_WORDS - 1 || attempt != peers_attempt : !has_word;
  assign m_axis_tvalid = in_frame || (!goes_back && !has_jumped && (has_word || must_answer || (is_overdue && is_outstanding)));

  always_ff @(posedge clk) begin
    if (write) ram[write_at[BITS-1:0]] <= s_axis_tdata;
    word <= ram[runs_ahead ? next[BITS-1:0] + 1'b1 : next[BITS-1:0]];
  end

  always_ff @(posedge clk) begin
    has_word <= runs_ahead ? unsent > 1 : unsent != 0;
    has_two <= runs_ahead ? unsent > 2 : unsent > 1;
    is_outstanding <= force_probe || (!gives_up && next[BITS:0] != acked[BITS:0]);
    has_jumped <= goes_back;
    if (write) write_at <= write_at + 1'b1;
    if (got_frame && !header.signal[1]) {acked, peers_attempt} <= {header.ack, header.wanted_attempt};
    if (goes_back) {next, attempt} <= {acked, peers_attempt};

    if (taken) begin
      in_frame <= !m_axis_tlast;
      count <= in_frame ? count + 1'b1 : '0;
      if (in_frame) next <= next + 1'b1;
      else must_answer <= 1'b0;
    end
    if (needs_ack) must_answer <= 1'b1;
    timer <= taken || (up ? !is_outstanding : is_overdue) ? '0 : timer + (TIMER_BITS + 1)'(!is_overdue);
    if (!up) {write_at, next, acked, attempt, peers_attempt, in_frame, must_answer, has_word, is_outstanding} <= '0;
  end
endmodule

`default_nettype wire
