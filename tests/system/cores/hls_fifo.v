// y = x + 1 between two ap_fifo arguments, in a pipeline that stands still while ap_start is high and x is empty.
// With SLICE, a register takes a beat before any call has started, as one does on an AXI4-Stream argument.
module hls_fifo #(parameter SLICE = 0) (input ap_clk, ap_rst, ap_start, output ap_done, ap_idle, ap_ready,
                 input [7:0] x_dout, input x_empty_n, output x_read, output [7:0] y_din, input y_full_n, output y_write);
  reg [7:0] sliced, a, b;
  reg [1:0] full;
  reg has_sliced;
  wire has_x = SLICE ? has_sliced : x_empty_n;
  wire move = (!ap_start || has_x) && (!full[1] || y_full_n);
  always @(posedge ap_clk) begin
    if (x_read) sliced <= x_dout;
    has_sliced <= !ap_rst && (x_read || has_sliced && !ap_ready);
    if (ap_rst) full <= 0;
    else if (move) begin full <= {full[0], ap_start}; a <= (SLICE ? sliced : x_dout) + 8'd1; b <= a; end
  end
  assign ap_ready = ap_start && move, x_read = SLICE ? x_empty_n && !has_sliced : ap_ready;
  assign y_din = b, y_write = full[1] && move, ap_done = y_write, ap_idle = !ap_start && full == 0;
endmodule
