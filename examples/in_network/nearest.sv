// Adds each point, of four unsigned bytes, to the totals of the nearest centre. One point a cycle.
// Winograd's inner product halves the multipliers. Up to terms that are the same for all centres, the square of
// the distance is offset - 2 (x0 + c1)(x1 + c0) - 2 (x2 + c3)(x3 + c2), with offset = (c0 + c1)^2 + (c2 + c3)^2.
// While it is not busy, `totals` are those of centre `selected`: a count, and a sum for each axis.
module nearest #(
    parameter  int CENTRES  = 16,  // a power of two
    parameter  int SUM_BITS = 24,  // of each total
    localparam int BITS     = $clog2(CENTRES)
) (
    input  wire                   clk,
    input  wire                   rst,
    input  wire  [32*CENTRES-1:0] centres,
    input  wire  [19*CENTRES-1:0] offsets,
    input  wire  [          31:0] point,
    input  wire                   has_point,
    output logic                  is_busy,
    input  wire  [      BITS-1:0] selected,
    input  wire                   clear,
    output logic [5*SUM_BITS-1:0] totals
);
  localparam int CYCLES = 3 + BITS;

  // A tournament with a round each cycle. Entry `i` is the better of `2 * i` and `2 * i + 1`, or else the first.
  wire signed [20:0] scores[1:2*CENTRES-1];
  wire [BITS-1:0] numbers[1:2*CENTRES-1];

  for (genvar i = 0; i < CENTRES; i++) begin : g_centre
    logic [3:0][8:0] factors;
    logic [1:0][17:0] products;
    logic [20:0] score;

    always_ff @(posedge clk) begin
      for (int axis = 0; axis < 4; axis++) factors[axis] <= 9'(point[8*axis+:8]) + 9'(centres[32*i+8*(axis^1)+:8]);
      for (int pair = 0; pair < 2; pair++) products[pair] <= 18'(factors[2*pair]) * 18'(factors[2*pair+1]);
      score <= 21'(offsets[19*i+:19]) - 21'({19'(products[0]) + 19'(products[1]), 1'b0});
    end

    assign scores[CENTRES+i]  = score;
    assign numbers[CENTRES+i] = BITS'(i);
  end

  for (genvar i = 1; i < CENTRES; i++) begin : g_match
    logic [20:0] score;
    logic [BITS-1:0] number;

    wire second_wins = scores[2*i+1] < scores[2*i];

    always_ff @(posedge clk) begin
      score  <= second_wins ? scores[2*i+1] : scores[2*i];
      number <= second_wins ? numbers[2*i+1] : numbers[2*i];
    end

    assign scores[i]  = score;
    assign numbers[i] = number;
  end

  logic [5*SUM_BITS-1:0] all_totals[CENTRES], added;
  logic [CYCLES-1:0][31:0] points;
  logic [CYCLES-1:0] valid;

  wire [BITS-1:0] centre = valid[CYCLES-1] ? numbers[1] : selected;
  wire [39:0] terms = {points[CYCLES-1], 8'd1};

  assign is_busy = valid != 0;
  assign totals  = all_totals[centre];

  always_comb
    for (int i = 0; i < 5; i++) added[SUM_BITS*i+:SUM_BITS] = totals[SUM_BITS*i+:SUM_BITS] + SUM_BITS'(terms[8*i+:8]);

  always_ff @(posedge clk) begin
    points <= {points[CYCLES-2:0], point};
    valid  <= rst ? '0 : {valid[CYCLES-2:0], has_point};
    if (valid[CYCLES-1] || clear) all_totals[centre] <= clear ? '0 : added;
  end
endmodule
