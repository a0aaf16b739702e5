// Joins the switch to the link to a neighbour. A packet passes if the edge is `open` when it starts, and is
// dropped whole if not. When the link goes down, a packet that is arriving is finished with zeros and one
// that is leaving is dropped, so a dead neighbour holds no port of the switch. Hold `up` low for two cycles.
`default_nettype none

module dfe_edge (
    input  wire         clk,
    input  wire         rst,
    input  wire         open,
    input  wire         up,
    input  wire  [31:0] rx_tdata,
    input  wire         rx_tvalid,
    output logic        rx_tready,
    output logic [31:0] tx_tdata,
    output logic        tx_tvalid,
    input  wire         tx_tready,
    input  wire  [31:0] s_axis_tdata,
    input  wire         s_axis_tlast,
    input  wire         s_axis_tvalid,
    output logic        s_axis_tready,
    output logic [31:0] m_axis_tdata,
    output logic        m_axis_tlast,
    output logic        m_axis_tvalid,
    input  wire         m_axis_tready
);
  // From the neighbour.
  logic [31:0] word;
  logic has_word, is_arriving, was_admitted, is_cut;

  wire admits = is_arriving ? was_admitted : open;
  wire can_go = !admits || m_axis_tready;
  wire arrives = (has_word || is_cut) && can_go;

  assign m_axis_tdata  = is_cut ? '0 : word;
  assign m_axis_tvalid = (has_word || is_cut) && admits;

  dfe_skid from_link (
      .clk,
      .rst          (rst || !up),
      .s_axis_tdata (rx_tdata),
      .s_axis_tvalid(rx_tvalid),
      .s_axis_tready(rx_tready),
      .m_axis_tdata (word),
      .m_axis_tvalid(has_word),
      .m_axis_tready(can_go && !is_cut)
  );

  dfe_framer framer (
      .clk,
      .rst,
      .word,
      .taken(arrives),
      .last (m_axis_tlast)
  );

  always_ff @(posedge clk) begin
    was_admitted <= admits;
    if (!up && is_arriving) is_cut <= 1'b1;
    if (arrives) is_arriving <= !m_axis_tlast;
    if (arrives && m_axis_tlast) is_cut <= 1'b0;
    if (rst) {is_arriving, is_cut} <= '0;
  end

  // To the neighbour. What is dropped is taken at the link's pace, which is full speed while it is down.
  logic is_leaving, was_passed;

  wire passes = is_leaving ? was_passed : open;

  dfe_skid to_link (
      .clk,
      .rst          (rst || !up),
      .s_axis_tdata,
      .s_axis_tvalid(s_axis_tvalid && passes),
      .s_axis_tready,
      .m_axis_tdata (tx_tdata),
      .m_axis_tvalid(tx_tvalid),
      .m_axis_tready(tx_tready)
  );

  always_ff @(posedge clk) begin
    was_passed <= passes && up;
    if (s_axis_tvalid && s_axis_tready) is_leaving <= !s_axis_tlast;
    if (rst) is_leaving <= 1'b0;
  end
endmodule

`default_nettype wire
