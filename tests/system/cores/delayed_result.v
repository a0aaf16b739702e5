// y = x + 1, LATE cycles after done rises. With CLEAR, each start sets it to 0. With SUM, it is built up by ones.
module delayed_result #(parameter LATE = 0, CLEAR = 0, SUM = 0) (
    input clk, rst, start, input [7:0] x, output done, output reg [7:0] y);
  reg [15:0] age;
  always @(posedge clk) begin
    age <= rst ? 16'd0 : {age[14:0], start};
    if (rst || start && CLEAR) y <= 0;
    else if (SUM && start) y <= x;
    else if (age[LATE]) y <= SUM ? y + 8'd1 : x + 8'd1;
  end
  assign done = age[1];
endmodule
