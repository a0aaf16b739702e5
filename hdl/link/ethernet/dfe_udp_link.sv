// The reliable link with one `peer`, in datagrams. Serial numbers turn those that are repeated or late into
// lost ones, which the link recovers. Both ends start from reset, with a new `session`, and need no HELLO.
// It is `up` once a frame has come from the peer. A neighbour is probed until then, but not a host that has gone.
// Words for a neighbour wait until then. It is sent a frame when the link opens, and again when it comes up,
// so both ends are up within a round trip of the later opening.
`default_nettype none

module dfe_udp_link
  import dfe_protocol::*;
  import dfe_net::*;
#(
    parameter logic [2:0] RX_PURPOSE   = PURPOSE_HOST,  // in the envelopes that it takes
    parameter logic [2:0] TX_PURPOSE   = PURPOSE_HOST,  // in those that it sends
    parameter int         WORDS        = 1024,          // words that are kept until they are acknowledged
    parameter int         PROBE_CYCLES = 8192           // how long to wait for an acknowledgement before asking
) (
    input  wire            clk,
    input  wire            rst,
    input  wire            open,
    input  wire address_t  peer,
    input  wire  [   15:0] session,
    output logic           up,
    /* verilator lint_off UNUSEDSIGNAL */
    input  wire datagram_t datagram,
    /* verilator lint_on UNUSEDSIGNAL */
    output logic           is_peers,       // the datagram, whatever its purpose
    output logic           is_refused,
    output logic           has_no_room,
    input  wire  [   31:0] s_axis_tdata,
    input  wire            s_axis_tvalid,
    output logic           s_axis_tready,
    output logic [   31:0] m_axis_tdata,
    output logic           m_axis_tvalid,
    input  wire            m_axis_tready,
    output tx_datagram_t        tx_datagram,
    output logic           tx_datagram_last,
    output logic           tx_datagram_valid,
    input  wire            tx_datagram_ready
);
  localparam bit IS_HOSTS = RX_PURPOSE == PURPOSE_HOST;

  typedef enum logic [1:0] {
    IDLE,
    ENVELOPE,
    SERIAL,
    FRAME
  } state_t;

  state_t state;
  frame_header_t header;
  logic [31:0] latest, sent, frame_data;
  logic [SEQUENCE_BITS-1:0] ack;
  logic [7:0] unanswered;
  logic is_for_link, is_fresh, got_frame, needs_ack, wanted_attempt, is_overdue, frame_last, frame_valid, is_cut;
  logic was_open, was_up, greets, has_room;

  wire is_void = is_cut || !frame_valid;
  wire takes_words = IS_HOSTS || up;

  assign s_axis_tready = has_room && takes_words;
  assign is_refused = datagram.is_good && is_for_link && !is_peers;
  assign tx_datagram_valid = state != IDLE;
  assign tx_datagram_last = state == FRAME && (frame_last || is_void);
  assign tx_datagram = '{
          to: peer,
          is_void: is_void,
          word: state == FRAME ? frame_data : state == SERIAL ? sent : envelope_for(TX_PURPOSE, session),
          default: '0
      };

  always_ff @(posedge clk) begin
    is_peers <= open && {datagram.from.ip, datagram.from.port, datagram.envelope.session} == {peer.ip, peer.port, session};
    is_for_link <= datagram.envelope.purpose == RX_PURPOSE;
    is_fresh <= $signed(datagram.serial - latest) > 0;
    was_open <= open;
    was_up <= up;
    greets <= !IS_HOSTS && ((open && !was_open) || (up && !was_up));
    if (got_frame) {up, latest, unanswered} <= {1'b1, datagram.serial, 8'd0};

    if (state == IDLE) begin
      is_cut <= 1'b0;
      if (frame_valid) {state, sent} <= {ENVELOPE, sent + 1'b1};
      if (frame_valid && is_overdue && !(&unanswered)) unanswered <= unanswered + 1'b1;
    end else if (tx_datagram_ready) begin
      state <= state == ENVELOPE ? SERIAL : tx_datagram_last ? IDLE : FRAME;
    end
    if (!open) {is_cut, up, latest, sent, unanswered} <= {1'b1, 73'd0};
    if (rst) state <= IDLE;
  end

  dfe_link_receiver #(
      .MAX_WORDS (DATAGRAM_FRAME_WORDS),
      .CHECK_WORDS(0)
  ) receiver (
      .*,
      .up       (open),
      .word     (datagram.word),
      .has_word (datagram.has_word),
      .has_ended(datagram.has_ended),
      .is_good  (datagram.is_good && is_for_link && is_peers && is_fresh)
  );

  dfe_link_sender #(
      .WORDS       (WORDS),
      .MAX_WORDS  (DATAGRAM_FRAME_WORDS),
      .PROBE_CYCLES(PROBE_CYCLES),
      .FULL_RATE   (1)
  ) sender (
      .*,
      .up           (open),
      .s_axis_tvalid(s_axis_tvalid && takes_words),
      .s_axis_tready(has_room),
      .needs_ack    (needs_ack || greets),
      .force_probe  (!IS_HOSTS && !up),
      .gives_up     (IS_HOSTS && &unanswered),
      .m_axis_tdata (frame_data),
      .m_axis_tlast (frame_last),
      .m_axis_tvalid(frame_valid),
      .m_axis_tready(state == FRAME && tx_datagram_ready && !is_cut)
  );
endmodule

`default_nettype wire
