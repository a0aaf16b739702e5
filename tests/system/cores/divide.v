// Divides by subtraction. The arguments must stand until it is done, and `busy` follows `start` at once.
module divide (input clk, rst, start, input [7:0] a, b, output busy, output reg done, valid, output reg [7:0] q);
  reg is_running;
  reg [7:0] taken;
  assign busy = start || is_running;
  always @(posedge clk) begin
    done <= 0;
    if (rst) is_running <= 0;
    else if (start) begin is_running <= 1; q <= 0; taken <= 0; valid <= 0; end
    else if (is_running && (b == 0 || a - taken < b)) begin is_running <= 0; done <= 1; valid <= b != 0; end
    else if (is_running) begin taken <= taken + b; q <= q + 8'd1; end
  end
endmodule
