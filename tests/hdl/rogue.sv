// A kernel that misbehaves to order. It ignores the data that it is given.
module rogue (
    input  wire         clk,
    input  wire         rst,
    input  wire  [ 1:0] mode,   // 0 hangs, 1 floods, 2 breaks the handshake
    input  wire  [39:0] token,
    output logic [39:0] inverse,
    input  wire  [31:0] s_axis_tdata,
    input  wire         s_axis_tvalid,
    output logic        s_axis_tready,
    output logic [31:0] m_axis_tdata,
    output logic        m_axis_tlast,
    output logic        m_axis_tvalid,
    input  wire         m_axis_tready
);
  logic [31:0] count;

  wire [31:0] noise = count * 32'h9E3779B9;

  assign inverse = ~token;
  assign s_axis_tready = mode == 2 && noise[29];
  assign m_axis_tdata = count;
  assign m_axis_tlast = mode == 2 && noise[30];
  assign m_axis_tvalid = mode == 1 || (mode == 2 && noise[31]);

  always_ff @(posedge clk) count <= rst ? 0 : count + 32'(m_axis_tready || mode == 2);
endmodule
