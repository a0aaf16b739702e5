// The sum of all x so far. It misses a start in the two cycles after done, and no port says so.
module cool_down (input clk, rst, start, input [7:0] x, output done, output reg [7:0] y);
  reg [2:0] state;
  always @(posedge clk)
    if (rst) {state, y} <= 0;
    else if (state != 0) state <= state == 4 ? 3'd0 : state + 3'd1;
    else if (start) begin state <= 1; y <= y + x; end
  assign done = state == 2;
endmodule
