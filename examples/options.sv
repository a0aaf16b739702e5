// Prices European options by Monte Carlo, at a path a cycle. For each option it gives the sum of PATHS payoffs
// and of their squares. A payoff is in strikes, with 15 bits of fraction.
// The tables come first: 1,024 quantiles of half a normal variance (Q3.12), and then 2**x over [0, 1) (Q1.15).
module options #(
    parameter int PATHS = 4096  // for each option: a power of two, up to 65,536
) (
    input  logic               clk,
    input  logic               rst,
    input  logic        [31:0] seed,
    input  logic        [15:0] tables_data,
    input  logic               tables_valid,
    // At maturity, log2(price / strike) is normal. It must stay within -8 to 8.
    input  logic signed [19:0] book_mean,       // Q3.16
    input  logic        [15:0] book_deviation,  // Q1.15
    input  logic               book_is_put,
    input  logic               book_last,
    input  logic               book_valid,
    output logic               book_ready,
    output logic        [39:0] sums_payoffs,
    output logic        [63:0] sums_squares,
    output logic               sums_last,
    output logic               sums_valid
);
  localparam int ROUNDS = 13;
  localparam int TURNS[8] = '{13, 15, 26, 6, 17, 29, 16, 24};
  localparam int FILL = ROUNDS + 3;

  logic [15:0] quantiles[1024], powers[1024];
  logic [10:0] stored;

  always_ff @(posedge clk) begin
    if (tables_valid && !stored[10]) quantiles[stored[9:0]] <= tables_data;
    if (tables_valid && stored[10]) powers[stored[9:0]] <= tables_data;
    stored <= rst ? '0 : stored + 11'(tables_valid);
  end

  // Path n takes its random bits from n, by Threefry-2x32 under the key `seed`. So seeds give independent streams.
  logic [31:0] drawn;
  logic [63:0] state[ROUNDS+1];
  logic signed [15:0] one_half, other_half, normal;
  wire [95:0] keys = {seed ^ 32'h1bd11bda, 32'd0, seed};

  always_ff @(posedge clk) begin
    if (book_valid) begin
      drawn <= drawn + 1;
      state[0] <= 64'(drawn);
      one_half <= quantiles[state[ROUNDS][31:22]];
      other_half <= quantiles[state[ROUNDS][63:54]];
      normal <= one_half + other_half;
    end
    if (rst) drawn <= '0;
  end

  for (genvar r = 0; r < ROUNDS; r++) begin : g_mix
    wire [31:0] low = state[r][31:0] + (r % 4 == 0 ? keys[r/4%3*32+:32] : '0);
    wire [31:0] high = state[r][63:32] + (r % 4 == 0 ? keys[(r/4+1)%3*32+:32] + r / 4 : '0);
    wire [31:0] mixed = low + high;

    always_ff @(posedge clk) if (book_valid) state[r+1] <= {mixed ^ 32'({high, high} >> 32 - TURNS[r%8]), mixed};
  end

  // From a normal number to a payoff. Bit n of these four is for the path in stage n.
  logic [6:1] valid, opens, closes, is_last;
  logic [4:1] is_put;
  logic is_filled;
  logic [$clog2(PATHS)-1:0] path;
  logic signed [31:0] spread;
  logic signed [19:0] mean, exponent;
  logic [15:0] power;
  logic [3:0] octave;
  logic [22:0] price, payoff, late_payoff;
  logic [45:0] square;

  wire starts = book_valid && is_filled;
  wire signed [23:0] gain = is_put[4] ? 24'h8000 - 24'(price) : 24'(price) - 24'h8000;

  assign book_ready = is_filled && &path;

  always_ff @(posedge clk) begin
    if (book_valid && drawn == FILL - 1) is_filled <= 1'b1;
    if (starts) path <= path + 1'b1;
    valid <= {valid[5:1], starts};
    opens <= {opens[5:1], path == 0};
    closes <= {closes[5:1], &path};
    is_last <= {is_last[5:1], book_last};
    is_put <= {is_put[3:1], book_is_put};

    spread <= normal * $signed({1'b0, book_deviation});
    mean <= book_mean;
    exponent <= mean + 20'(spread >>> 11);
    power <= powers[exponent[15:6]];
    octave <= exponent[19:16] ^ 4'd8;
    price <= 23'(31'(power) << octave >> 8);
    payoff <= gain < 0 ? '0 : gain[22:0];
    square <= payoff * payoff;
    late_payoff <= payoff;
    if (valid[6]) begin
      sums_payoffs <= (opens[6] ? '0 : sums_payoffs) + 40'(late_payoff);
      sums_squares <= (opens[6] ? '0 : sums_squares) + 64'(square);
    end
    {sums_valid, sums_last} <= {valid[6] && closes[6], is_last[6]};
    if (rst) {is_filled, path, valid, sums_valid} <= '0;
  end
endmodule
