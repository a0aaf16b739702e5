// Stops the clock of a slot that has no run, so that the emulator need not evaluate it. Not in a bitstream.
// No register of such a slot changes, once it has had some cycles since it was last `is_busy`.
`default_nettype none

module dfe_idle_slot_gate (
    input  wire  clk,
    input  wire  is_busy,
    input  wire  is_read,  // the register bus is, so the slot's answers change in this cycle
    output logic gated
);
  // More than a slot takes to reset its kernel after power-up.
  localparam int CYCLES = 64;

  /* verilator lint_off PROCASSINIT */
  int left = CYCLES;
  /* verilator lint_on PROCASSINIT */

  always_ff @(posedge clk) left <= is_busy ? CYCLES : left - int'(left != 0);

  dfe_clock_gate clock_gate (.clk, .enable(is_busy || is_read || left != 0), .gated);
endmodule

`default_nettype wire
