// The sum of all samples so far, and of a 1 for each enable. o_sync marks the first result, and every fourth after it.
module running_sum (input clk, rst, i_ce, input [7:0] i_sample, output reg o_sync, output reg [7:0] o_result);
  reg [7:0] total, late;
  reg [1:0] phase;
  always @(posedge clk)
    if (rst) {total, phase, o_sync} <= 0;
    else if (i_ce) begin
      total <= total + i_sample + 8'd1; late <= total; o_result <= late;
      phase <= phase + 2'd1; o_sync <= phase == 2;
    end
endmodule
