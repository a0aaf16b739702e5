// Has no valid, no ready and no reset. The sum of its fields comes two cycles later, times `gain`.
module pipe (clk, gain, limit, a, b, y);
  input clk;
  input [7:0] gain, limit;
  input signed [11:0] a;
  input [69:0] b;
  output reg [69:0] y;

  reg [69:0] bit;

  always @(posedge clk) begin
    if (limit > 4) $stop;
    bit <= b + {{58{a[11]}}, a};
    y <= bit * gain;
  end
endmodule
