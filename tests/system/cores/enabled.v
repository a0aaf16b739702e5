// y = x + k, three enables late.
module enabled (input clk, en, input [7:0] x, k, output reg [7:0] y);
  reg [7:0] a, b;
  always @(posedge clk) if (en) begin a <= x + k; b <= a; y <= b; end
endmodule
