// Watches for a second answer from a Wishbone slave that is driven as classic, and may be pipelined.
// Such a slave takes the cycle of its answer as a new access. So `is_busy` lasts as long again as the first
// answer took, and a cycle more. The caller keeps `cyc` high for that long, or the slave could drop the access.
// An answer that came at once is never followed: `stb` was high for one cycle, and `ack` may be tied high.
// One that took two cycles or more may fall a cycle late, as that of a slave which waits for `stb` to fall.
`default_nettype none

module dfe_wishbone_monitor #(
    parameter int BITS = 21  // of the longest wait for an answer
) (
    input  wire  clk,
    input  wire  rst,
    input  wire  enable,        // only these cycles count
    input  wire  request,
    input  wire  answer,        // `ack`, `err` or `rty`
    output logic is_busy,
    output logic answers_again
);
  // Counts up while the slave keeps an access waiting, and then down.
  logic [BITS-1:0] cycles;
  logic was_slow, may_linger;

  assign is_busy = !request && cycles != 0;
  assign answers_again = !request && answer && was_slow && !may_linger;

  always_ff @(posedge clk) begin
    if (enable) begin
      may_linger <= request && cycles > 1;
      if (request) was_slow <= cycles != 0;
      if (request && (!answer || cycles != 0)) cycles <= cycles + 1'b1;
      if (is_busy) cycles <= cycles - 1'b1;
    end
    if (rst) begin
      cycles   <= '0;
      was_slow <= 1'b0;
    end
  end
endmodule

`default_nettype wire
