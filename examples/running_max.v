// The largest value so far in each frame. An ordinary module: OpenDFE needs nothing but this file.
module running_max (
    input  wire               clk,
    input  wire               rst,
    input  wire signed [15:0] s_axis_tdata,
    input  wire               s_axis_tlast,
    input  wire               s_axis_tvalid,
    output wire               s_axis_tready,
    output reg  signed [15:0] m_axis_tdata,
    output reg                m_axis_tlast,
    output reg                m_axis_tvalid,
    input  wire               m_axis_tready
);
  assign s_axis_tready = !m_axis_tvalid || m_axis_tready;

  always @(posedge clk) begin
    if (s_axis_tready) m_axis_tvalid <= s_axis_tvalid;
    if (s_axis_tvalid && s_axis_tready) begin
      if (m_axis_tlast || s_axis_tdata > m_axis_tdata) m_axis_tdata <= s_axis_tdata;
      m_axis_tlast <= s_axis_tlast;
    end
    if (rst) begin
      m_axis_tvalid <= 1'b0;
      m_axis_tlast  <= 1'b1;
    end
  end
endmodule
