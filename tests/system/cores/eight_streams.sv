// Eight streams each way. Output n is input 7 - n, plus n.
module eight_streams (
    input  logic clk,
    input  logic [8*16-1:0] s_axis_tdata,
    input  logic [7:0] s_axis_tvalid, s_axis_tlast, s_axis_tuser,
    output logic [7:0] s_axis_tready,
    output logic [8*16-1:0] m_axis_tdata,
    output logic [7:0] m_axis_tvalid, m_axis_tlast, m_axis_tuser,
    input  logic [7:0] m_axis_tready
);
  for (genvar n = 0; n < 8; n++) begin : g_stream
    assign m_axis_tdata[16*n+:16] = s_axis_tdata[16*(7-n)+:16] + 16'(n);
    assign {m_axis_tvalid[n], m_axis_tlast[n]} = {s_axis_tvalid[7-n], s_axis_tlast[7-n]};
    assign m_axis_tuser[n] = s_axis_tuser[7-n];
    assign s_axis_tready[7-n] = m_axis_tready[n];
  end
endmodule
