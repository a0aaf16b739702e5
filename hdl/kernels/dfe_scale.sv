// Multiplies each beat by `gain`, modulo 2^32, which is right for signed and unsigned data alike.
// One beat a cycle, one cycle of latency.
`default_nettype none

module dfe_scale (
    input  wire         clk,
    input  wire         rst,

    input  wire  [31:0] gain,

    input  wire  [31:0] s_axis_tdata,
    input  wire         s_axis_tlast,
    input  wire         s_axis_tvalid,
    output logic        s_axis_tready,

    output logic [31:0] m_axis_tdata,
    output logic        m_axis_tlast,
    output logic        m_axis_tvalid,
    input  wire         m_axis_tready
);
  // The output register has room if it is empty, or empties in this cycle.
  assign s_axis_tready = !m_axis_tvalid || m_axis_tready;

  always_ff @(posedge clk) begin
    if (s_axis_tready) begin
      m_axis_tdata  <= s_axis_tdata * gain;
      m_axis_tlast  <= s_axis_tlast;
      m_axis_tvalid <= s_axis_tvalid;
    end
    if (rst) m_axis_tvalid <= 1'b0;
  end
endmodule

`default_nettype wire
