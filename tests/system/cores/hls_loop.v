// Each call copies eight beats, two stages late. As in a dataflow of Vitis HLS, a call that has started and has no input stops both stages.
module hls_loop (input ap_clk, ap_rst, ap_start, output ap_done, ap_idle, ap_ready,
                 input [7:0] x_dout, input x_empty_n, output x_read, output [7:0] y_din, input y_full_n, output y_write);
  reg [7:0] a, b;
  reg [2:0] n;
  reg [1:0] full, ends;
  wire move = (!ap_start || x_empty_n) && (!full[1] || y_full_n);
  always @(posedge ap_clk)
    if (ap_rst) {n, full, ends} <= 0;
    else if (move) begin n <= n + {2'd0, x_read}; full <= {full[0], x_read}; ends <= {ends[0], ap_ready}; a <= x_dout; b <= a; end
  assign x_read = ap_start && move, ap_ready = x_read && n == 7;
  assign y_din = b, y_write = full[1] && move, ap_done = ends[1] && move, ap_idle = !ap_start && full == 0;
endmodule
