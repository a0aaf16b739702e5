// One small kernel in each style of ports that people publish. Each adds 1, unless it says otherwise.

// Vivado's capitals, an asynchronous active-low reset, and sidebands. Adds 100 where tuser marks a frame.
module vivado (
    input wire S_AXIS_ACLK, input wire S_AXIS_ARESETN,
    input wire [15:0] S_AXIS_TDATA, input wire [1:0] S_AXIS_TUSER, input wire [3:0] S_AXIS_TID,
    input wire S_AXIS_TLAST, input wire S_AXIS_TVALID, output wire S_AXIS_TREADY,
    output reg [15:0] M_AXIS_TDATA, output wire [3:0] M_AXIS_TDEST, output reg M_AXIS_TLAST,
    output reg M_AXIS_TVALID, input wire M_AXIS_TREADY);
  assign S_AXIS_TREADY = !M_AXIS_TVALID || M_AXIS_TREADY;
  assign M_AXIS_TDEST = 0;
  always @(posedge S_AXIS_ACLK or negedge S_AXIS_ARESETN)
    if (!S_AXIS_ARESETN) M_AXIS_TVALID <= 0;
    else if (S_AXIS_TREADY) begin
      M_AXIS_TVALID <= S_AXIS_TVALID;
      M_AXIS_TLAST  <= S_AXIS_TLAST;
      M_AXIS_TDATA  <= S_AXIS_TDATA + 1 + 100 * S_AXIS_TUSER + S_AXIS_TID;
    end
endmodule

// No stem, no tlast, a clock enable, and 12 signed bits.
module stemless (
    input wire i_clk, i_reset, i_ce,
    input wire i_valid, output wire o_ready, input wire signed [11:0] i_data,
    output reg o_valid, input wire i_ready, output reg signed [11:0] o_data);
  assign o_ready = i_ce && (!o_valid || i_ready);
  always @(posedge i_clk) begin
    if (o_ready) {o_valid, o_data} <= {i_valid, i_data + 12'd1};
    if (i_reset) o_valid <= 0;
  end
endmodule

// Chisel's bundles, with no register at all. Multiplies by the imaginary unit.
module chisel (
    input clock, input reset,
    output io_in_ready, input io_in_valid, input signed [15:0] io_in_bits_re, input signed [15:0] io_in_bits_im,
    input io_out_ready, output io_out_valid, output signed [15:0] io_out_bits_re, output signed [15:0] io_out_bits_im);
  assign io_in_ready = io_out_ready;
  assign io_out_valid = io_in_valid;
  assign io_out_bits_re = -io_in_bits_im;
  assign io_out_bits_im = io_in_bits_re;
endmodule

// HLS's block handshake.
module hls (
    input ap_clk, input ap_rst_n, input ap_start, output ap_idle,
    input [31:0] x_V_TDATA, input x_V_TVALID, output x_V_TREADY,
    output [31:0] y_V_TDATA, output y_V_TVALID, input y_V_TREADY);
  assign ap_idle = !ap_start;
  assign x_V_TREADY = ap_start && y_V_TREADY;
  assign y_V_TVALID = ap_start && x_V_TVALID;
  assign y_V_TDATA = x_V_TDATA + 1;
endmodule

// Valid only, with Avalon's marks. Squares its input, and counts the gaps inside frames.
module valid_only (
    input clk, input rst,
    input din_vld, input [15:0] din, input din_sop, input din_eop,
    output reg dout_vld, output reg [63:0] dout, output reg dout_eop,
    output reg [31:0] gaps, output reg [31:0] starts);
  reg in_frame;
  always @(posedge clk) begin
    {dout_vld, dout_eop} <= {din_vld, din_eop};
    dout <= 64'(din) * din;
    if (din_vld) in_frame <= !din_eop;
    if (in_frame && !din_vld) gaps <= gaps + 1;
    if (din_vld && din_sop) starts <= starts + 1;
    if (rst) {dout_vld, in_frame, gaps, starts} <= 0;
  end
endmodule

// Strobe and acknowledge, which need ports=. Adds its two inputs.
module strobed (
    input clk, input rst,
    input [31:0] input_a, input input_a_stb, output input_a_ack,
    input [31:0] input_b, input input_b_stb, output input_b_ack,
    output reg [31:0] output_z, output reg output_z_stb, input output_z_ack);
  assign input_a_ack = input_a_stb && input_b_stb && !output_z_stb;
  assign input_b_ack = input_a_ack;
  always @(posedge clk) begin
    if (output_z_ack || rst) output_z_stb <= 0;
    if (input_a_ack && !rst) {output_z_stb, output_z} <= {1'b1, input_a + input_b};
  end
endmodule

// A pipeline with no handshake and no reset: the product comes three cycles later.
module pipeline (input clk, input [7:0] a, input [7:0] b, output reg [15:0] p);
  reg [15:0] first, second;
  always @(posedge clk) {p, second, first} <= {second, first, 16'(a) * b};
endmodule

// Spinal's payload, one bit wide. Inverts.
module spinal (
    input clk, input resetn,
    input io_cmd_valid, output io_cmd_ready, input io_cmd_payload,
    output io_rsp_valid, input io_rsp_ready, output io_rsp_payload);
  assign {io_rsp_valid, io_cmd_ready, io_rsp_payload} = {io_cmd_valid, io_rsp_ready, !io_cmd_payload};
endmodule
