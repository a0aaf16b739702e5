// dfe_credit_counter never spends more than was granted, and never holds back a packet that is paid for.
module credit_counter_proof #(
    localparam int BITS = 17,
    localparam int LENGTH_BITS = 8
) (
    input wire                   clk,
    input wire                   rst,
    input wire                   grant,
    input wire [       BITS-1:0] grant_words,
    input wire                   want,
    input wire [LENGTH_BITS-1:0] length,
    input wire                   spend
);
  logic enough;

  dfe_credit_counter #(.BITS(BITS), .LENGTH_BITS(LENGTH_BITS)) dut (.*);

  logic was_reset = 1'b0;
  logic was_waiting, was_affordable;
  logic [LENGTH_BITS-1:0] waiting_length;
  // Granted less spent, with room to go wrong either way.
  logic signed [BITS+2:0] balance;

  wire signed [BITS+2:0] words = (BITS + 3)'(length) + 1'b1;
  wire signed [BITS+2:0] next_balance = balance + (grant ? (BITS + 3)'(grant_words) : '0) - (spend ? words : '0);

  always_ff @(posedge clk) begin
    balance <= next_balance;
    was_waiting <= want && !spend;
    was_affordable <= want && !spend && balance >= words;
    waiting_length <= length;
    if (rst) {was_reset, balance, was_waiting, was_affordable} <= {1'b1, (BITS + 5)'(0)};
  end

  always_comb begin
    if (was_reset) begin
      // The caller's side of the contract.
      assume (!spend || enough);
      assume (!was_waiting || (want && length == waiting_length));
      assume (next_balance < 2 ** BITS);

      never_overspends : assert (balance >= 0 && (!enough || (want && balance >= words)));
      never_starves : assert (!was_affordable || enough);

      // For the induction.
      assert (balance == (BITS + 3)'(dut.credit));

      spends_its_last_word : cover (spend && length != 0 && next_balance == 0);
      spends_while_granted : cover (spend && grant && next_balance == 2 ** BITS - 1);
      waits_for_one_word : cover (was_waiting && !enough && balance != 0 && balance == words - 1);
    end
  end
endmodule
