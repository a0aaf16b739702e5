// A crossbar for packets. Its ports are the host, the slots, the collective unit's three if there is one,
// the memory unit and the west and east edges likewise, and the control unit. Packets for different ports pass side by
// side, with no latency. One for another board leaves by the edge on that side of `board`, and never turns
// back, so a chain has no cycle to deadlock in. One with nowhere to go is dropped.
`default_nettype none

module dfe_switch
  import dfe_protocol::*;
#(
    parameter  int SLOTS      = 1,  // slots for kernels
    parameter  bit EDGES      = 0,  // whether there are ports to the west and east neighbours
    parameter  bit COLLECTIVE = 0,  // whether there is a collective unit
    parameter  bit MEMORY     = 0,  // whether there is a memory unit
    localparam int UNITS      = SLOTS + 3 * COLLECTIVE + int'(MEMORY),
    localparam int PORTS      = UNITS + 2 * EDGES + 2
) (
    input  wire              clk,
    input  wire              rst,
    input  wire  [      3:0] board,
    input  wire  [     31:0] s_axis_tdata [PORTS],
    input  wire  [PORTS-1:0] s_axis_tlast,
    input  wire  [PORTS-1:0] s_axis_tvalid,
    output logic [PORTS-1:0] s_axis_tready,
    output logic [     31:0] m_axis_tdata [PORTS],
    output logic [PORTS-1:0] m_axis_tlast,
    output logic [PORTS-1:0] m_axis_tvalid,
    input  wire  [PORTS-1:0] m_axis_tready
);
  localparam int HOST = 0;
  localparam int WEST = EDGES ? UNITS + 1 : -1;
  localparam int EAST = EDGES ? UNITS + 2 : -1;
  localparam int CONTROL = PORTS - 1;
  localparam int MEMORY_PORT = MEMORY ? UNITS : -1;
  localparam int UNIT_WEST = COLLECTIVE ? SLOTS + 1 + int'(SIDE_WEST) : -1;
  localparam int UNIT_EAST = COLLECTIVE ? SLOTS + 1 + int'(SIDE_EAST) : -1;

  // Only the host gives orders and gets replies. The collective unit's outer ports talk to their own edge.
  function automatic bit reaches(int source, int port);
    if (source == CONTROL || port == CONTROL) return source == HOST || port == HOST;
    if (source == MEMORY_PORT || port == MEMORY_PORT) return source <= SLOTS || port <= SLOTS;
    if (source == UNIT_WEST) return port == WEST;
    if (source == UNIT_EAST) return port == EAST;
    if (port == UNIT_WEST) return source == WEST || source == HOST;
    if (port == UNIT_EAST) return source == EAST || source == HOST;
    return source != port || (port > HOST && port <= SLOTS);
  endfunction

  // How many of the sources below `source` reach the port.
  function automatic int sources_below(int source, int port);
    int count = 0;
    for (int i = 0; i < source; i++) count += int'(reaches(i, port));
    return count;
  endfunction

  /* verilator lint_off UNUSEDSIGNAL */
  function automatic logic is_for(int port, data_header_t header);
    if (header.kind == KIND_READ || header.kind == KIND_WRITE) return port == CONTROL && !header.route.host;
    if (port == WEST) return header.route.board < board;
    if (port == EAST) return header.route.board > board;
    if (port == CONTROL || header.route.board != board) return 1'b0;
    if (port == HOST) return header.route.host;
    if (port == MEMORY_PORT) return !header.route.host && header.route.unit >= 4'(MEMORY_UNIT);
    return !header.route.host && int'(header.route.unit) == port - 1 + (port > SLOTS ? COLLECTIVE_UNIT - SLOTS : 0);
  endfunction
  /* verilator lint_on UNUSEDSIGNAL */

  // By source, then by destination.
  logic [PORTS-1:0] wanted[PORTS], accepted[PORTS];

  for (genvar source = 0; source < PORTS; source++) begin : g_source
    logic in_packet;
    /* verilator lint_off UNUSEDSIGNAL */
    logic [PORTS-1:0] held;
    /* verilator lint_on UNUSEDSIGNAL */

    for (genvar port = 0; port < PORTS; port++) begin : g_port
      if (!reaches(source, port)) begin : g_unreachable
        assign wanted[source][port]   = 1'b0;
        assign accepted[source][port] = 1'b0;
      end else if (source == CONTROL) begin : g_reply
        assign wanted[source][port] = 1'b1;
      end else begin : g_routed
        assign wanted[source][port] = in_packet ? held[port] : is_for(port, s_axis_tdata[source]);
      end
    end

    assign s_axis_tready[source] = (wanted[source] & ~accepted[source]) == 0;

    always_ff @(posedge clk) begin
      if (!in_packet) held <= wanted[source];
      if (s_axis_tvalid[source] && s_axis_tready[source]) in_packet <= !s_axis_tlast[source];
      if (rst) in_packet <= 1'b0;
    end
  end

  for (genvar port = 0; port < PORTS; port++) begin : g_destination
    localparam int SOURCES = sources_below(PORTS, port);

    logic [31:0] data[SOURCES];
    logic [SOURCES-1:0] last, valid, ready;

    for (genvar source = 0; source < PORTS; source++) begin : g_source
      if (reaches(source, port)) begin : g_reachable
        localparam int INDEX = sources_below(source, port);

        assign data[INDEX] = s_axis_tdata[source];
        assign last[INDEX] = s_axis_tlast[source];
        assign valid[INDEX] = s_axis_tvalid[source] && wanted[source][port];
        assign accepted[source][port] = ready[INDEX];
      end
    end

    dfe_arbiter #(
        .PORTS(SOURCES)
    ) arbiter (
        .clk,
        .rst,
        .s_axis_tdata (data),
        .s_axis_tlast (last),
        .s_axis_tvalid(valid),
        .s_axis_tready(ready),
        .m_axis_tdata (m_axis_tdata[port]),
        .m_axis_tlast (m_axis_tlast[port]),
        .m_axis_tvalid(m_axis_tvalid[port]),
        .m_axis_tready(m_axis_tready[port])
    );
  end
endmodule

`default_nettype wire
