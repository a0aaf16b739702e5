// The dot product of each frame of x with the weights. No input has a ready, so the weights must come first.
module weigh (
    input  logic               clk,
    input  logic               rst,
    input  logic signed [ 7:0] w_data,
    input  logic               w_valid,
    input  logic signed [ 7:0] x_data,
    input  logic               x_valid,
    input  logic               x_last,
    output logic signed [31:0] y_data,
    output logic               y_valid,
    output logic               y_last
);
  logic signed [7:0] weights[16];
  logic [3:0] stored, column;

  assign y_last = 1'b1;

  always_ff @(posedge clk) begin
    if (w_valid) begin
      weights[stored] <= w_data;
      stored <= stored + 1'b1;
    end
    if (x_valid) begin
      y_data <= (column == 0 ? 0 : y_data) + weights[column] * x_data;
      column <= x_last ? '0 : column + 1'b1;
    end
    y_valid <= x_valid && x_last;
    if (rst) {stored, column, y_valid} <= '0;
  end
endmodule
