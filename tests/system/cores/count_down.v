// Gives n, n - 1 ... 1 after each start, so its valid is not the end of a call.
module count_down (input clk, rst, start, input [7:0] n, output busy, out_valid, output reg [7:0] out_data);
  always @(posedge clk) out_data <= rst ? 8'd0 : start ? n : out_data - {7'd0, busy};
  assign busy = out_data != 0, out_valid = busy;
endmodule
