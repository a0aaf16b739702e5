// A crossbar for packets. Port 0 is the host, ports 1 to SLOTS are the slots, and the last is the control
// unit. Packets for different ports pass side by side, with no latency. One with nowhere to go is dropped.
`default_nettype none

module dfe_switch
  import dfe_protocol::*;
#(
    parameter  int SLOTS = 1,
    localparam int PORTS = SLOTS + 2
) (
    input  wire              clk,
    input  wire              rst,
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
  localparam int CONTROL = PORTS - 1;

  // Only the host gives orders, and only the host gets replies, so each port hears a range of the others.
  function automatic int first_source(int port);
    return port == HOST ? HOST + 1 : HOST;
  endfunction

  function automatic int last_source(int port);
    return port == HOST ? CONTROL : port == CONTROL ? HOST : SLOTS;
  endfunction

  /* verilator lint_off UNUSEDSIGNAL */
  function automatic logic is_for(int port, data_header_t header);
    if (header.route.board != 0) return 1'b0;
    if (header.route.host) return port == HOST;
    if (header.kind == KIND_READ || header.kind == KIND_WRITE) return port == CONTROL;
    return port != CONTROL && port == int'(header.route.unit) + 1;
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
      if (source < first_source(port) || source > last_source(port)) begin : g_unreachable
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
    localparam int FIRST = first_source(port);
    localparam int SOURCES = last_source(port) - FIRST + 1;

    logic [31:0] data[SOURCES];
    logic [SOURCES-1:0] valid, ready;

    for (genvar i = 0; i < SOURCES; i++) begin : g_source
      assign data[i] = s_axis_tdata[FIRST+i];
      assign valid[i] = s_axis_tvalid[FIRST+i] && wanted[FIRST+i][port];
      assign accepted[FIRST+i][port] = ready[i];
    end

    dfe_arbiter #(
        .PORTS(SOURCES)
    ) arbiter (
        .clk,
        .rst,
        .s_axis_tdata (data),
        .s_axis_tlast (s_axis_tlast[FIRST+:SOURCES]),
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
