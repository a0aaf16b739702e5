// Holds a frame's words until it is known to be good and the next in order, and then gives them. A good frame
// that shows a gap, or finds no room, changes `wanted_attempt`. The rest of the old attempt is ignored.
`default_nettype none

module dfe_link_receiver
  import dfe_protocol::*;
#(
    parameter  int MAX_WORDS   = FRAME_WORDS,  // the most words of payload in a frame
    parameter  int CHECK_WORDS = 1,            // words of CRC at a frame's end
    localparam int BITS        = $clog2(2 * MAX_WORDS)
) (
    input  wire                      clk,
    input  wire                      up,
    input  wire  [             31:0] word,
    input  wire                      has_word,
    input  wire                      has_ended,
    input  wire                      is_good,
    output frame_header_t            header,
    output logic                     got_frame,  // a good frame, which had this header
    output logic                     needs_ack,
    output logic                     has_no_room,
    output logic [SEQUENCE_BITS-1:0] ack,
    output logic                     wanted_attempt,
    output logic [             31:0] m_axis_tdata,
    output logic                     m_axis_tvalid,
    input  wire                      m_axis_tready
);
  localparam logic [BITS-1:0] BEFORE_HEADER = BITS'(-1 - CHECK_WORDS);

  (* no_rw_check *) logic [31:0] ram[1<<BITS];
  logic [BITS:0] write_at, read_at;
  // Words after the header, less those of the check.
  logic [BITS-1:0] count;
  logic has_overflowed, is_next;

  wire is_header = count == BEFORE_HEADER;
  wire is_full = write_at == {!read_at[BITS], read_at[BITS-1:0]};
  wire write = has_word && !is_header && !is_full;
  wire read = read_at != ack[BITS:0] && (!m_axis_tvalid || m_axis_tready);
  wire is_data = header.signal == SIGNAL_DATA || header.signal == SIGNAL_PROBE;
  wire is_current = got_frame && is_data && header.attempt == wanted_attempt;

  assign got_frame = has_ended && is_good && !count[BITS-1];
  assign has_no_room = is_current && has_overflowed && count != 0;
  assign needs_ack = got_frame && (header.signal == SIGNAL_PROBE || (is_current && (count != 0 || !is_next)));

  always_ff @(posedge clk) begin
    if (write) ram[write_at[BITS-1:0]] <= word;
    if (read) m_axis_tdata <= ram[read_at[BITS-1:0]];
  end

  always_ff @(posedge clk) begin
    is_next <= header.first == ack && (!has_overflowed || count == 0);
    if (has_word) begin
      // A frame that is far too long stays so.
      if (count != {1'b1, (BITS - 1)'(0)}) count <= count + 1'b1;
      if (is_header) {header, write_at, has_overflowed} <= {word, ack[BITS:0], 1'b0};
      else if (is_full) has_overflowed <= 1'b1;
      else write_at <= write_at + 1'b1;
    end
    if (has_ended) count <= BEFORE_HEADER;
    if (is_current && is_next) ack <= ack + SEQUENCE_BITS'(count);
    if (is_current && !is_next) wanted_attempt <= !wanted_attempt;

    if (read) read_at <= read_at + 1'b1;
    m_axis_tvalid <= read || (m_axis_tvalid && !m_axis_tready);
    if (!up) {ack, wanted_attempt, read_at, m_axis_tvalid} <= '0;
  end
endmodule

`default_nettype wire
