// Kernels whose runs end in different ways.

// Keeps every fourth beat, and loses tlast on the way.
module decimator (
    input clk, input rst,
    input [7:0] s_tdata, input s_tvalid, output s_tready, input s_tlast,
    output [7:0] m_tdata, output m_tvalid, input m_tready, output m_tlast);
  reg [1:0] phase;
  assign {m_tdata, m_tlast, m_tvalid, s_tready} = {s_tdata, s_tlast, s_tvalid && phase == 0, m_tready};
  always @(posedge clk) phase <= rst ? 0 : phase + (s_tvalid && s_tready);
endmodule

// No output stream: the answer is in scalars. `start` is wider than a word.
module total (
    input clk, input rst, input signed [31:0] in_data, input in_valid,
    input signed [79:0] start, output reg signed [79:0] sum, output reg seen);
  always @(posedge clk)
    if (rst) {sum, seen} <= {start, 1'b0};
    else if (in_valid) {sum, seen} <= {sum + 80'(in_data), 1'b1};
endmodule

// Gives each value as many times as it says, as a frame, and each value once on a second output.
module repeater (
    input clk, input rst,
    input [7:0] s_tdata, input s_tvalid, output s_tready, input s_tlast,
    output reg [7:0] many_tdata, output many_tvalid, input many_tready, output many_tlast,
    output [23:0] once_tdata, output reg once_tvalid, input once_tready);
  reg [7:0] left;
  assign {many_tvalid, many_tlast, once_tdata} = {left != 0, left == 1, {3{many_tdata}}};
  assign s_tready = !many_tvalid && !once_tvalid;
  always @(posedge clk) begin
    if (many_tvalid && many_tready) left <= left - 1;
    if (once_tready) once_tvalid <= 0;
    if (s_tvalid && s_tready) {left, many_tdata, once_tvalid} <= {s_tdata, s_tdata, 1'b1};
    if (rst) {left, once_tvalid} <= 0;
  end
endmodule

// No input stream. Counts from `from`, giving a beat after each `pause` cycles.
module counter (
    input clk, input rst, input [31:0] from, input [31:0] pause,
    output reg [31:0] out_data, output out_valid, input out_ready);
  reg [31:0] waited;
  assign out_valid = waited == pause;
  always @(posedge clk)
    if (rst) {out_data, waited} <= {from, 32'd0};
    else if (!out_valid) waited <= waited + 1;
    else if (out_ready) {out_data, waited} <= {out_data + 32'd1, 32'd0};
endmodule
