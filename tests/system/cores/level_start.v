// y = 3 x, if start stays high for four cycles. A low start clears it.
module level_start (input clk, rst, start, input [7:0] x, output reg done, output reg [9:0] y);
  reg [1:0] n;
  always @(posedge clk)
    if (rst || !start) {done, n, y} <= 0;
    else if (n == 3) done <= 1;
    else begin n <= n + 2'd1; y <= y + {2'd0, x}; end
endmodule
