// Says which host holds the board, and gives a STATUS to any that asks, claims, or sends frames without
// holding it. A claim must quote the count of heartbeats, so a late copy takes nothing. Whether a holder
// has gone is for the claimant to judge, from that count: the board has no timer that emulation would slow.
`default_nettype none

module dfe_host_lock
  import dfe_protocol::*;
  import dfe_net::*;
(
    input  wire            clk,
    input  wire            rst,
    input  wire address_t  own,
    /* verilator lint_off UNUSEDSIGNAL */
    input  wire datagram_t datagram,
    /* verilator lint_on UNUSEDSIGNAL */
    input  wire            is_holders,
    input  wire  [    2:0] drops,          // to be counted: damaged, overflowed, refused
    output address_t       holder,
    output logic [   15:0] session,
    output logic           has_host,       // falls for a few cycles at each claim
    output logic           has_no_room,
    output tx_datagram_t        m_axis_tdata,
    output logic           m_axis_tlast,
    output logic           m_axis_tvalid,
    input  wire            m_axis_tready
);
  localparam int WORDS = 11;

  address_t requester;
  logic [31:0] serial, heartbeats, counts[3];
  logic [15:0] requester_session;
  logic [3:0] index, held;
  logic [2:0] asked;
  logic quotes_heartbeats, is_yours, was_held;

  wire [2:0] purpose = datagram.envelope.purpose;
  wire claims = datagram.is_good && purpose == PURPOSE_CLAIM && quotes_heartbeats;
  wire is_heartbeat = datagram.is_good && is_holders && purpose != PURPOSE_ASK;
  wire is_asked = datagram.is_good ?
      purpose == PURPOSE_ASK || purpose == PURPOSE_CLAIM || (purpose == PURPOSE_HOST && !is_holders) :
      datagram.is_ours && purpose != PURPOSE_STATUS;
  wire lock_state_t lock_state = '{was_held: was_held, is_yours: is_yours, is_held: held[0], asked: asked, port: holder.port};
  wire [32*WORDS-1:0] status = {
    counts[2], counts[1], counts[0], own, heartbeats, holder.ip, 32'(lock_state), serial,
    envelope_for(PURPOSE_STATUS, requester_session)
  };

  assign has_host = held[3];
  assign has_no_room = is_asked && m_axis_tvalid;
  assign m_axis_tlast = index == 4'(WORDS - 1);
  assign m_axis_tdata = '{to: requester, word: status[32*index+:32], default: '0};

  always_ff @(posedge clk) begin
    quotes_heartbeats <= datagram.serial == heartbeats;
    held <= {held[2:0], held[0]};
    if (is_heartbeat && purpose == PURPOSE_LEAVE) held <= '0;
    if (claims) {held, was_held, holder, session} <= {4'd1, 1'b1, datagram.from, datagram.envelope.session};
    if (claims || is_heartbeat) heartbeats <= heartbeats + 1'b1;
    for (int i = 0; i < 3; i++) counts[i] <= rst ? '0 : counts[i] + 32'(drops[i]);

    if (!m_axis_tvalid) begin
      {requester, requester_session} <= {datagram.from, datagram.envelope.session};
      {serial, asked} <= {datagram.serial, purpose};
      {m_axis_tvalid, is_yours, index} <= {is_asked, claims || is_holders, 4'd0};
    end else if (m_axis_tready) begin
      {m_axis_tvalid, index} <= {!m_axis_tlast, index + 1'b1};
    end
    if (rst) {held, was_held, heartbeats, m_axis_tvalid} <= '0;
  end
endmodule

`default_nettype wire
