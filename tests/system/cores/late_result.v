// y = x + 1. The state that raises done also stores y, which so comes a cycle later.
module late_result (input clk, rst, start, input [7:0] x, output done, output reg [7:0] y);
  reg [1:0] state;
  always @(posedge clk) begin
    state <= rst ? 2'd0 : {state[0], start};
    if (done) y <= x + 8'd1;
  end
  assign done = state[1];
endmodule
