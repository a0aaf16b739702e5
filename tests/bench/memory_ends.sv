// Kernels that only take a stream, or only give one.

module drain (input clk, rst, input [31:0] s_axis_tdata, input s_axis_tvalid, s_axis_tlast, output s_axis_tready,
              output logic [31:0] m_axis_tdata, output logic m_axis_tvalid, output m_axis_tlast, input m_axis_tready);
  assign {s_axis_tready, m_axis_tlast} = {!m_axis_tvalid, 1'b1};
  always @(posedge clk) begin
    if (s_axis_tvalid && s_axis_tready) {m_axis_tdata, m_axis_tvalid} <= {m_axis_tdata + s_axis_tdata, s_axis_tlast};
    if (rst || (m_axis_tvalid && m_axis_tready)) {m_axis_tdata, m_axis_tvalid} <= '0;
  end
endmodule

module ramp (input clk, rst, input [31:0] s_axis_tdata, input s_axis_tvalid, s_axis_tlast, output s_axis_tready,
             output logic [31:0] m_axis_tdata, output m_axis_tvalid, m_axis_tlast, input m_axis_tready);
  assign {m_axis_tvalid, m_axis_tlast} = {s_axis_tvalid, m_axis_tdata == s_axis_tdata - 1};
  assign s_axis_tready = m_axis_tready && m_axis_tlast;
  always @(posedge clk) begin
    if (m_axis_tvalid && m_axis_tready) m_axis_tdata <= m_axis_tlast ? 0 : m_axis_tdata + 1;
    if (rst) m_axis_tdata <= 0;
  end
endmodule
