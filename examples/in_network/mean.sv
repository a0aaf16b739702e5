// Takes five words for each centre, a count and four sums of bytes, and gives the four means, rounded down.
// One word a cycle. `is_empty` says that the count was 0, and so there are no means.
module mean #(
    parameter int COUNT_BITS = 20
) (
    input  wire                   clk,
    input  wire                   rst,
    input  wire  [COUNT_BITS+7:0] word,
    input  wire                   has_word,
    output logic [          31:0] means,
    output logic                  is_empty,
    output logic                  has_means
);
  // Long division, with a stage for each bit. Bits of the quotient take the place of the dividend's.
  logic [8:0][COUNT_BITS+7:0] dividends;
  logic [8:0][COUNT_BITS-1:0] divisors;
  logic [8:0] is_sum, is_final;
  logic [2:0] column;

  function automatic logic [COUNT_BITS+7:0] divided(logic [COUNT_BITS+7:0] dividend, logic [COUNT_BITS-1:0] divisor);
    logic [COUNT_BITS+1:0] less;
    less = {1'b0, dividend[COUNT_BITS+7:7]} - {2'b0, divisor};
    return less[COUNT_BITS+1] ? dividend << 1 : {less[COUNT_BITS-1:0], dividend[6:0], 1'b1};
  endfunction

  always_ff @(posedge clk) begin
    dividends[0] <= word;
    if (has_word && column == 0) divisors[0] <= word[COUNT_BITS-1:0];
    if (has_word) column <= column == 4 ? '0 : column + 1'b1;
    for (int i = 0; i < 8; i++) begin
      dividends[i+1] <= divided(dividends[i], divisors[i]);
      divisors[i+1]  <= divisors[i];
    end
    is_sum   <= {is_sum[7:0], has_word && column != 0};
    is_final <= {is_final[7:0], has_word && column == 4};
    if (is_sum[8]) means <= {dividends[8][7:0], means[31:8]};
    is_empty  <= divisors[8] == 0;
    has_means <= is_final[8];
    if (rst) {column, is_sum, is_final, has_means} <= '0;
  end
endmodule
