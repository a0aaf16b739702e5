// Kernels that keep many channels, or the host, busy.

// Four loopbacks of different widths.
module quad (
    input clk,
    input [7:0] a_tdata, input a_tvalid, output a_tready, input a_tlast,
    input [31:0] b_tdata, input b_tvalid, output b_tready, input b_tlast,
    input [63:0] c_tdata, input c_tvalid, output c_tready, input c_tlast,
    input [511:0] d_tdata, input d_tvalid, output d_tready, input d_tlast,
    output [7:0] w_tdata, output w_tvalid, input w_tready, output w_tlast,
    output [31:0] x_tdata, output x_tvalid, input x_tready, output x_tlast,
    output [63:0] y_tdata, output y_tvalid, input y_tready, output y_tlast,
    output [511:0] z_tdata, output z_tvalid, input z_tready, output z_tlast);
  assign {w_tdata, w_tvalid, w_tlast, a_tready} = {a_tdata, a_tvalid, a_tlast, w_tready};
  assign {x_tdata, x_tvalid, x_tlast, b_tready} = {b_tdata, b_tvalid, b_tlast, x_tready};
  assign {y_tdata, y_tvalid, y_tlast, c_tready} = {c_tdata, c_tvalid, c_tlast, y_tready};
  assign {z_tdata, z_tvalid, z_tlast, d_tready} = {d_tdata, d_tvalid, d_tlast, z_tready};
endmodule

// Gives the same beat for ever, and takes input only if told to.
module babbler (
    input clk, input takes, input [3:0] kept, input ends,
    input [31:0] s_tdata, input s_tvalid, output s_tready,
    output [31:0] m_tdata, output [3:0] m_tkeep, output m_tvalid, input m_tready, output m_tlast);
  assign {s_tready, m_tdata, m_tkeep, m_tvalid, m_tlast} = {takes, 32'd7, kept, 1'b1, ends};
endmodule
