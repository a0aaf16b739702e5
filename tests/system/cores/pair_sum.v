// Each sample plus the one before it, two enables late.
module pair_sum (input clk, rst, ce, input [7:0] x, output reg [7:0] y);
  reg [7:0] a, b;
  always @(posedge clk)
    if (rst) {a, b} <= 0;
    else if (ce) begin a <= x; b <= a; y <= a + b; end
endmodule
