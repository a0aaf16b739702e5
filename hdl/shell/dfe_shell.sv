// What every image has, whatever its kernels: the host's port, the switch, the control unit and the
// identity block. The host's port is a stream of words each way, registered on every pin.
// With EDGES there are two more such ports, west and then east; `edge_up` says that a neighbour is there.
// With COLLECTIVE, the unit's three ports follow the slots, and SLOTS may be 0.
// With MEMORY, its unit comes last. Any other must take every word that it is sent. Hold `rst` for at least two cycles.
`default_nettype none

module dfe_shell
  import dfe_protocol::*;
  import dfe_types::*;
#(
    parameter  int           SLOTS        = 1,    // slots for kernels
    parameter  int           PACKET_WORDS = 64,   // the most words of payload in a packet
    parameter  int           WINDOW_WORDS = 512,  // words that an input can hold, and so gives credit for
    parameter  bit           STALLS       = 0,    // whether random stalls can be injected
    parameter  bit           MONITORS     = 0,    // whether handshakes are checked, as the identity block reports
    parameter  bit           EDGES        = 0,    // whether there are ports to the west and east neighbours
    parameter  bit           EDGES_WAIT   = 0,    // whether packets wait at an open edge until its link is up
    parameter  bit           COLLECTIVE   = 0,    // whether there is a collective unit
    parameter  bit           MEMORY       = 0,    // whether there is a memory unit
    parameter  bit           FLOATS       = 0,    // whether floats can be combined
    parameter  logic [ 14:0] TARGET       = '0,   // the target's code, as the identity block reports
    parameter  logic [127:0] HASH         = '0,   // the image's hash
    localparam int           UNITS        = SLOTS + 3 * COLLECTIVE + int'(MEMORY)
) (
    input  wire              clk,
    input  wire              rst,
    input  wire  [     31:0] s_axis_tdata,
    input  wire              s_axis_tvalid,
    output logic             s_axis_tready,
    output logic [     31:0] m_axis_tdata,
    output logic             m_axis_tvalid,
    input  wire              m_axis_tready,
    /* verilator lint_off UNUSEDSIGNAL */
    output logic [      1:0] edge_open,
    input  wire  [      1:0] edge_up,
    input  wire  [     63:0] edge_rx_tdata,
    input  wire  [      1:0] edge_rx_tvalid,
    output logic [      1:0] edge_rx_tready,
    output logic [     63:0] edge_tx_tdata,
    output logic [      1:0] edge_tx_tvalid,
    input  wire  [      1:0] edge_tx_tready,
    input  wire              to_memory_tready,
    /* verilator lint_on UNUSEDSIGNAL */
    output logic [     31:0] to_slot_tdata   [UNITS],
    output logic [UNITS-1:0] to_slot_tlast,
    output logic [UNITS-1:0] to_slot_tvalid,
    input  wire  [     31:0] from_slot_tdata [UNITS],
    input  wire  [UNITS-1:0] from_slot_tlast,
    input  wire  [UNITS-1:0] from_slot_tvalid,
    output logic [UNITS-1:0] from_slot_tready,
    output bus_t             bus,
    input  wire  [     31:0] bus_answer
);
  localparam int PORTS = UNITS + 2 * EDGES + 2;
  localparam int HOST = 0;
  localparam int CONTROL = PORTS - 1;
  localparam shape_t SHAPE = '{
      packet_log2: 4'($clog2(PACKET_WORDS)),
      window_log2: 5'($clog2(WINDOW_WORDS)),
      stalls: STALLS,
      monitors: MONITORS,
      edges: EDGES,
      floats: FLOATS,
      target: TARGET
  };

  if (UNITS < 1 || SLOTS > MAX_SLOTS) begin : g_bad_slots
    $error("SLOTS must be 1 to 4");
  end
  if (COLLECTIVE && !EDGES) begin : g_bad_collective
    $error("COLLECTIVE must have EDGES");
  end
  if (PACKET_WORDS < 16 || PACKET_WORDS > MAX_PACKET_WORDS || $countones(PACKET_WORDS) != 1)
  begin : g_bad_packet
    $error("PACKET_WORDS must be a power of two from 16, which is the widest beat, to 256");
  end
  if (WINDOW_WORDS < 4 * PACKET_WORDS || WINDOW_WORDS > 65536 || $countones(WINDOW_WORDS) != 1)
  begin : g_bad_window
    $error("WINDOW_WORDS must be a power of two from four packets to 65536");
  end

  // Into the switch, and out of it.
  logic [31:0] in_data[PORTS], out_data[PORTS];
  logic [PORTS-1:0] in_last, in_valid, in_ready, out_valid, out_ready;
  /* verilator lint_off UNUSEDSIGNAL */
  logic [PORTS-1:0] out_last;
  place_t place;
  /* verilator lint_on UNUSEDSIGNAL */
  logic [31:0] identity_answer;

  dfe_skid from_host (
      .clk,
      .rst,
      .s_axis_tdata,
      .s_axis_tvalid,
      .s_axis_tready,
      .m_axis_tdata (in_data[HOST]),
      .m_axis_tvalid(in_valid[HOST]),
      .m_axis_tready(in_ready[HOST])
  );

  dfe_framer framer (
      .clk,
      .rst,
      .word (in_data[HOST]),
      .taken(in_valid[HOST] && in_ready[HOST]),
      .last (in_last[HOST])
  );

  dfe_skid to_host (
      .clk,
      .rst,
      .s_axis_tdata (out_data[HOST]),
      .s_axis_tvalid(out_valid[HOST]),
      .s_axis_tready(out_ready[HOST]),
      .m_axis_tdata,
      .m_axis_tvalid,
      .m_axis_tready
  );

  dfe_switch #(
      .SLOTS     (SLOTS),
      .EDGES     (EDGES),
      .COLLECTIVE(COLLECTIVE),
      .MEMORY    (MEMORY)
  ) crossbar (
      .clk,
      .rst,
      .board        (place.board),
      .s_axis_tdata (in_data),
      .s_axis_tlast (in_last),
      .s_axis_tvalid(in_valid),
      .s_axis_tready(in_ready),
      .m_axis_tdata (out_data),
      .m_axis_tlast (out_last),
      .m_axis_tvalid(out_valid),
      .m_axis_tready(out_ready)
  );

  dfe_control control (
      .clk,
      .rst,
      .s_axis_tdata (out_data[CONTROL]),
      .s_axis_tvalid(out_valid[CONTROL]),
      .s_axis_tready(out_ready[CONTROL]),
      .m_axis_tdata (in_data[CONTROL]),
      .m_axis_tlast (in_last[CONTROL]),
      .m_axis_tvalid(in_valid[CONTROL]),
      .m_axis_tready(in_ready[CONTROL]),
      .bus,
      .bus_answer   (bus_answer | identity_answer)
  );

  dfe_identity #(
      .HASH (HASH),
      .SHAPE(SHAPE),
      .UNITS(16'((1 << SLOTS) - 1 | (COLLECTIVE ? 7 << COLLECTIVE_UNIT : 0) | int'(MEMORY) << MEMORY_UNIT))
  ) identity (
      .clk,
      .rst,
      .linked    (edge_up),
      .bus,
      .bus_answer(identity_answer),
      .place
  );

  assign edge_open = {place.east, place.west};

  if (EDGES) begin : g_edges
    for (genvar side = 0; side < 2; side++) begin : g_side
      localparam int PORT = UNITS + 1 + side;

      dfe_edge link (
          .clk,
          .rst,
          .open         (edge_open[side]),
          .up           (EDGES_WAIT ? edge_open[side] : edge_up[side]),
          .rx_tdata     (edge_rx_tdata[32*side+:32]),
          .rx_tvalid    (edge_rx_tvalid[side]),
          .rx_tready    (edge_rx_tready[side]),
          .tx_tdata     (edge_tx_tdata[32*side+:32]),
          .tx_tvalid    (edge_tx_tvalid[side]),
          .tx_tready    (edge_tx_tready[side]),
          .s_axis_tdata (out_data[PORT]),
          .s_axis_tlast (out_last[PORT]),
          .s_axis_tvalid(out_valid[PORT]),
          .s_axis_tready(out_ready[PORT]),
          .m_axis_tdata (in_data[PORT]),
          .m_axis_tlast (in_last[PORT]),
          .m_axis_tvalid(in_valid[PORT]),
          .m_axis_tready(in_ready[PORT])
      );
    end
  end else begin : g_no_edges
    assign {edge_rx_tready, edge_tx_tdata, edge_tx_tvalid} = '0;
  end

  for (genvar slot = 0; slot < UNITS; slot++) begin : g_slot
    assign to_slot_tdata[slot] = out_data[slot+1];
    assign to_slot_tlast[slot] = out_last[slot+1];
    assign to_slot_tvalid[slot] = out_valid[slot+1];
    assign out_ready[slot+1] = !MEMORY || slot < UNITS - 1 || to_memory_tready;
    assign in_data[slot+1] = from_slot_tdata[slot];
    assign in_last[slot+1] = from_slot_tlast[slot];
    assign in_valid[slot+1] = from_slot_tvalid[slot];
    assign from_slot_tready[slot] = in_ready[slot+1];
  end
endmodule

`default_nettype wire
