// One port's table, written over the register bus while `rst` is high, and the step that it has reached.
// A step `claims` its words a packet at a time, as far as they are `available`, and they are then due until
// they have `moved`. `step.words` are those still to be claimed. `available` must leave out a claim by the
// second cycle after it. Two cycles pass between the words of one step and the next.
`default_nettype none

module dfe_step_table
  import dfe_protocol::*;
  import dfe_types::*;
#(
    parameter int UNIT = COLLECTIVE_UNIT  // the unit's number in a packet's route
) (
    input  wire        clk,
    input  wire        rst,
    /* verilator lint_off UNUSEDSIGNAL */
    input  wire bus_t  bus,
    /* verilator lint_on UNUSEDSIGNAL */
    input  wire  [8:0] available,
    input  wire        may_claim,    // all of the step's outputs are its own, and free
    input  wire        moved,
    output mode_t      mode,
    output step_t      step,
    output logic       claims,
    output logic [8:0] claim_words,
    output logic       claims_rest,  // those are all that the step has left
    output logic       is_due,
    output logic       finishes      // the step's final word moves
);
  localparam int BITS = $clog2(TABLE_WORDS);

  (* no_rw_check *) logic [31:0] steps[TABLE_WORDS];
  logic [BITS-1:0] index;
  // At most two packets, which is what an output holds.
  logic [9:0] due_words;
  logic is_active, is_claimed, has_claim;
  step_t next;

  wire [8:0] address = {bus.block, bus.offset};
  wire write = bus.write && bus.unit == 4'(UNIT) && address >> BITS == 9'(SCALARS_ADDRESS >> BITS);
  wire is_rest_available = step.words >> 9 == 0 && step.words[8:0] <= available;
  wire is_last_due = due_words == 1;

  assign claims   = has_claim && may_claim;
  assign finishes = moved && is_claimed && is_last_due;

  always_ff @(posedge clk) begin
    if (write) steps[address[BITS-1:0]] <= bus.data;
    next <= steps[index];
  end

  always_ff @(posedge clk) begin
    if (write && address[BITS-1:0] == 0) mode <= bus.data[$bits(mode_t)-1:0];

    has_claim   <= is_active && !is_claimed && !claims && available != 0;
    claim_words <= is_rest_available ? step.words[8:0] : available;
    claims_rest <= is_rest_available;
    if (claims) begin
      step.words <= step.words - 25'(claim_words);
      is_claimed <= claims_rest;
    end
    if (claims || moved) begin
      due_words <= due_words + (claims ? 10'(claim_words) : '0) - 10'(moved);
      is_due <= claims || !is_last_due;
    end

    if (!is_active || finishes) begin
      step <= next;
      is_claimed <= 1'b0;
      is_active <= next.next_owners != 0;
      if (next.next_owners != 0) index <= index + 1'b1;
    end
    if (rst) begin
      index <= 1;
      due_words <= '0;
      is_active <= 1'b0;
      has_claim <= 1'b0;
      is_due <= 1'b0;
    end
  end
endmodule

`default_nettype wire
