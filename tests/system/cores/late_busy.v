// y = x + 1 in five cycles. It ignores its input meanwhile, but says so only from the second of those.
module late_busy (input clk, rst, input i_valid, input [7:0] i_data, output reg o_busy, output o_valid, output reg [7:0] o_data);
  reg [2:0] n;
  always @(posedge clk) begin
    o_busy <= n != 0 && n != 4;
    if (rst || n == 4) n <= 0;
    else if (n != 0) n <= n + 3'd1;
    else if (i_valid) begin n <= 1; o_data <= i_data + 8'd1; end
  end
  assign o_valid = n == 4;
endmodule
