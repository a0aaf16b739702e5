// `int f(int a, int b)` gives a - b in three cycles. As HLS does for an inner function, ap_done is also high while it is idle.
module hls_sum (input ap_clk, ap_rst_n, ap_start, output ap_done, ap_idle, ap_ready,
                input [15:0] a, b, output [15:0] ap_return);
  reg [1:0] state;
  always @(posedge ap_clk) state <= !ap_rst_n || state == 2 ? 2'd0 : state + {1'b0, state != 0 || ap_start};
  assign ap_idle = state == 0 && !ap_start, ap_ready = state == 2, ap_done = ap_ready || ap_idle;
  assign ap_return = a - b;
endmodule
