// y = x / 2 while done is high, and 0 at all other times.
module brief_result (input clk, rst, start, input [7:0] x, output reg done, output reg [7:0] y);
  reg working;
  always @(posedge clk) begin
    {done, working} <= rst ? 2'd0 : {working, start};
    y <= working ? x >> 1 : 8'd0;
  end
endmodule
