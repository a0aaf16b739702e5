// Classifies each frame of 64 pixels with an int8 network of one hidden layer, at a pixel a cycle.
// The weights come first: each layer's matrix, with a row for each of its inputs.
module digits #(
    parameter int HIDDEN = 16,  // neurons, at most 64
    parameter int CLASSES = 10
) (
    input  logic              clk,
    input  logic              rst,
    input  logic        [3:0] shift,  // scales the hidden layer's sums back to int8
    input  logic signed [7:0] weights_data,
    input  logic              weights_valid,
    input  logic signed [7:0] pixels_data,
    input  logic              pixels_valid,
    output logic        [7:0] digit_data,
    output logic              digit_valid,
    output logic              digit_last
);
  logic signed [23:0] sum, scaled, score, best;
  logic signed [7:0] activation;
  logic is_loaded, has_sum, has_scaled, has_activation, has_score;
  logic [7:0] candidate;

  digits_layer #(64, HIDDEN) hidden (
      .clk,
      .rst,
      .weight    (weights_data),
      .has_weight(weights_valid),
      .is_loaded,
      .x         (pixels_data),
      .has_x     (pixels_valid),
      .y         (sum),
      .has_y     (has_sum)
  );

  digits_layer #(HIDDEN, CLASSES) scores (
      .clk,
      .rst,
      .weight    (weights_data),
      .has_weight(weights_valid && is_loaded),
      .is_loaded (),
      .x         (activation),
      .has_x     (has_activation),
      .y         (score),
      .has_y     (has_score)
  );

  wire is_final = candidate == 8'(CLASSES - 1);

  assign digit_last = 1'b1;

  always_ff @(posedge clk) begin
    scaled <= sum >>> shift;
    activation <= scaled < 0 ? 8'd0 : scaled > 127 ? 8'd127 : scaled[7:0];
    {has_scaled, has_activation} <= {has_sum, has_scaled};
    if (has_score) begin
      if (candidate == 0 || score > best) {best, digit_data} <= {score, candidate};
      candidate <= is_final ? '0 : candidate + 1'b1;
    end
    digit_valid <= has_score && is_final;
    if (rst) {has_scaled, has_activation, candidate, digit_valid} <= '0;
  end
endmodule

// A vector times a matrix, with a multiplier for each column. After INPUTS values it gives OUTPUTS.
module digits_layer #(
    parameter int INPUTS  = 64,
    parameter int OUTPUTS = 16   // at most INPUTS
) (
    input  logic               clk,
    input  logic               rst,
    input  logic signed [ 7:0] weight,
    input  logic               has_weight,
    output logic               is_loaded,
    input  logic signed [ 7:0] x,
    input  logic               has_x,
    output logic signed [23:0] y,
    output logic               has_y
);
  logic [$clog2(INPUTS)-1:0] row;
  logic [$clog2(OUTPUTS+1)-1:0] column, left;
  logic [2:1] valid, first;
  logic [3:1] last;
  logic signed [7:0] value;
  wire signed [23:0] results[OUTPUTS+1];

  wire stores = has_weight && !is_loaded;
  wire ends_row = stores && 32'(column) == OUTPUTS - 1;
  wire is_last_row = 32'(row) == INPUTS - 1;

  assign results[OUTPUTS] = '0;
  assign y = results[0];
  assign has_y = left != 0;

  always_ff @(posedge clk) begin
    if (stores) column <= ends_row ? '0 : column + 1'b1;
    if (ends_row || has_x) row <= is_last_row ? '0 : row + 1'b1;
    if (ends_row && is_last_row) is_loaded <= 1'b1;
    value <= x;
    valid <= {valid[1], has_x};
    first <= {first[1], row == 0};
    last  <= {last[2:1], has_x && is_last_row};
    if (has_y) left <= left - 1'b1;
    if (last[3]) left <= $bits(left)'(OUTPUTS);
    if (rst) {row, column, is_loaded, valid, last, left} <= '0;
  end

  for (genvar n = 0; n < OUTPUTS; n++) begin : g_neuron
    logic signed [7:0] weights[INPUTS], factor;
    logic signed [15:0] product;
    logic signed [23:0] total, result;

    assign results[n] = result;

    always_ff @(posedge clk) begin
      if (stores && column == n) weights[row] <= weight;
      factor  <= weights[row];
      product <= factor * value;
      if (valid[2]) total <= (first[2] ? 24'd0 : total) + 24'(product);
      result <= last[3] ? total : results[n+1];
    end
  end
endmodule
