// Each call returns the sum of four beats.
module hls_reduce (input ap_clk, ap_rst, ap_start, output ap_done, ap_idle, ap_ready,
                   input [7:0] x_dout, input x_empty_n, output x_read, output reg [9:0] ap_return);
  reg [2:0] state;
  always @(posedge ap_clk)
    if (ap_rst || ap_done) state <= 0;
    else if (state == 0) begin state <= {2'd0, ap_start}; ap_return <= 0; end
    else if (x_read) begin state <= state + 3'd1; ap_return <= ap_return + {2'd0, x_dout}; end
  assign ap_done = state == 5, ap_ready = ap_done, ap_idle = state == 0 && !ap_start;
  assign x_read = x_empty_n && state != 0 && !ap_done;
endmodule
