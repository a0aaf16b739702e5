// An ap_ctrl_chain process. Each call gives 99, and then copies four beats.
module hls_header (input ap_clk, ap_rst, ap_start, ap_continue, start_full_n, output ap_done, ap_idle, ap_ready,
                   input [7:0] x_dout, input x_empty_n, output x_read, output [7:0] y_din, input y_full_n, output y_write);
  reg [2:0] state;
  reg was_done;
  always @(posedge ap_clk) begin
    was_done <= ap_done && !ap_continue && !ap_rst;
    if (ap_rst || ap_ready) state <= 0;
    else if (y_write || state == 0 && ap_start && start_full_n && !was_done) state <= state + 3'd1;
  end
  assign x_read = state > 1 && !ap_ready && x_empty_n && y_full_n, y_write = x_read || state == 1 && y_full_n;
  assign y_din = state == 1 ? 8'd99 : x_dout;
  assign ap_ready = state == 6, ap_done = ap_ready || was_done, ap_idle = state == 0 && !ap_start;
endmodule
