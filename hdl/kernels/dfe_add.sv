// Adds two streams beat by beat, modulo 2^32. The sum has the frames of `a`.
// One beat a cycle, one cycle of latency.
`default_nettype none

module dfe_add (
    input  wire         clk,
    input  wire         rst,

    input  wire  [31:0] a_axis_tdata,
    input  wire         a_axis_tlast,
    input  wire         a_axis_tvalid,
    output logic        a_axis_tready,

    input  wire  [31:0] b_axis_tdata,
    input  wire         b_axis_tvalid,
    output logic        b_axis_tready,

    output logic [31:0] m_axis_tdata,
    output logic        m_axis_tlast,
    output logic        m_axis_tvalid,
    input  wire         m_axis_tready
);
  wire room = !m_axis_tvalid || m_axis_tready;

  // Each input waits for the other, so their beats are only ever taken in pairs.
  assign a_axis_tready = room && b_axis_tvalid;
  assign b_axis_tready = room && a_axis_tvalid;

  always_ff @(posedge clk) begin
    if (room) begin
      m_axis_tdata  <= a_axis_tdata + b_axis_tdata;
      m_axis_tlast  <= a_axis_tlast;
      m_axis_tvalid <= a_axis_tvalid && b_axis_tvalid;
    end
    if (rst) m_axis_tvalid <= 1'b0;
  end
endmodule

`default_nettype wire
