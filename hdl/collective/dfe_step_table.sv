// One port's table, written over the register bus while `rst` is high, and the step that it has reached.
// `step.words` counts down as words are `moved`. One cycle passes between steps.
`default_nettype none

module dfe_step_table
  import dfe_protocol::*;
  import dfe_types::*;
#(
    parameter int UNIT = COLLECTIVE_UNIT  // the unit's number in a packet's route
) (
    input  wire       clk,
    input  wire       rst,
    /* verilator lint_off UNUSEDSIGNAL */
    input  wire bus_t bus,
    /* verilator lint_on UNUSEDSIGNAL */
    input  wire       moved,
    output mode_t     mode,
    output step_t     step,
    output logic      is_active,
    output logic      is_final
);
  localparam int BITS = $clog2(TABLE_WORDS);

  (* no_rw_check *) logic [31:0] steps[TABLE_WORDS];
  logic [BITS-1:0] index;
  step_t next;

  wire [8:0] address = {bus.block, bus.offset};
  wire write = bus.write && bus.unit == 4'(UNIT) && address >> BITS == 9'(SCALARS_ADDRESS >> BITS);

  always_ff @(posedge clk) begin
    if (write) steps[address[BITS-1:0]] <= bus.data;
    next <= steps[index];
  end

  always_ff @(posedge clk) begin
    if (write && address[BITS-1:0] == 0) mode <= bus.data[$bits(mode_t)-1:0];
    if (!is_active) begin
      step <= next;
      is_final <= next.words == 1;
      is_active <= next.next_owners != 0;
      if (next.next_owners != 0) index <= index + 1'b1;
    end else if (moved) begin
      step.words <= step.words - 1'b1;
      is_final <= step.words == 2;
      is_active <= !is_final;
    end
    if (rst) begin
      index <= 1;
      is_active <= 1'b0;
    end
  end
endmodule

`default_nettype wire
