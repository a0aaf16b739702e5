// Two elements of one array, the second a cycle after the first. With a beat in every cycle, rows overlap.
module hls_skewed #(parameter GAP = 1) (input ap_clk, ap_rst, input [7:0] x, input x_ap_vld, output x_ap_ack,
                   output [7:0] y_0, output reg [7:0] y_1, output y_0_ap_vld, output reg y_1_ap_vld);
  always @(posedge ap_clk) begin y_1 <= x + 8'd1; y_1_ap_vld <= y_0_ap_vld && !ap_rst; end
  assign x_ap_ack = !(GAP && y_1_ap_vld), y_0 = x, y_0_ap_vld = x_ap_vld && x_ap_ack;
endmodule
