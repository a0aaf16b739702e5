// A slot's link to the emulator's observer, which can read and set the kernel's state. Not in a bitstream.
// It asks for the kernel's power-up state after each run, and for a watch on its state in each silence.
// The verdict is the `settled` bit of the slot's STATE. emu/dfe_emu/harness/observer.h is the other side.
`default_nettype none

module dfe_observer
  import dfe_protocol::*;
  import dfe_types::*;
#(
    parameter int UNIT      = 0,  // the slot's number
    parameter bit HAS_RESET = 1   // whether the kernel has a reset port
) (
    input  wire             clk,
    input  wire             rst,
    /* verilator lint_off UNUSEDSIGNAL */
    input  wire bus_t       bus,
    input  wire slot_t      slot,
    input  wire activity_t  activity,
    /* verilator lint_on UNUSEDSIGNAL */
    input  wire             advancing,
    input  wire      [ 7:0] has_data,       // for each input, whether it has a beat to offer
    input  wire             reports_all,    // whether any register may be read, as if it were a result
    output logic     [31:0] bus_answer,
    output logic            releases_reset  // for a moment, while the kernel has no clock
);
  // A watch starts after this many cycles of silence. The wait doubles each time that one is cut short.
  localparam int FIRST_WAIT = 32, LONGEST_WAIT = 1 << 16;

  // Nothing here is hardware. Blocking assignments spare the emulator a copy of each variable in each cycle.
  /* verilator lint_off BLKSEQ */
  /* verilator lint_off PROCASSINIT */
  int age = 0, run_reset_cycles = 0, quiet = 0, wait_cycles = FIRST_WAIT;
  bit is_saved = 0, has_run = 0, is_watching = 0, has_stalls = 0, is_released = 0;
  bit [7:0] had_data = 0;

  wire flush = slot.flush, running = slot.running, is_primed = slot.is_primed;
  wire in_run_reset = slot.in_run_reset, held = slot.held;
  wire is_halted = held || slot.paused;
  wire has_activity = activity.beat_in || activity.beat_out || !advancing || !slot.feeding;
  wire selected = bus.unit == 4'(UNIT) && bus.block == 0;
  wire read = bus.read;
  wire [2:0] offset = bus.offset;
  wire sets_stall = bus.write && selected && offset == SLOT_STALL;
  wire [31:0] data = bus.data;

  assign releases_reset = is_released;

  always @(posedge clk) begin
    if (!running) begin
      if (!is_saved) begin
        // Silicon's asynchronous resets act on a level. Verilator's need an edge.
        is_released <= rst && age == 4;
        if (age == 0) $c("observer::ask(", UNIT, ", observer::NOTE_POWER_UP);");
        if (age < 16) age++;
        // Registers that are still to be reset may break any assertion.
        $c("Verilated::threadContextp()->assertOn(", is_primed, ");");
        if (is_primed) $c("observer::ask(", UNIT, ", observer::SAVE);");
        is_saved = is_primed;
      end
      // A kernel without a reset would use the cycles of reset as its own, so it powers up after them.
      run_reset_cycles = in_run_reset ? run_reset_cycles + 1 : 0;
      if (HAS_RESET ? !in_run_reset && !held && has_run : run_reset_cycles == 16) begin
        $c("observer::ask(", UNIT, ", observer::RESTORE);");
        has_run = 1'b0;
      end
      if (run_reset_cycles == 1) $c("observer::ask(", UNIT, ", observer::BEGIN_RESET);");
      if (run_reset_cycles == 16) $c("observer::ask(", UNIT, ", observer::NOTE_RESET);");
      if (in_run_reset) has_run = 1'b1;
      wait_cycles = FIRST_WAIT;
      if (sets_stall) has_stalls = data != 0;
    end
    if (flush) has_stalls = 1'b0;

    // A kernel that the slot has halted keeps its verdict. It cannot earn one.
    if (has_activity || has_data != had_data) begin
      if (is_watching && !(is_halted && has_data == had_data && $c1("observer::is_settled[", UNIT, "]"))) begin
        $c("observer::ask(", UNIT, ", observer::UNWATCH);");
        if (wait_cycles < LONGEST_WAIT) wait_cycles *= 2;
        is_watching = 1'b0;
      end
      quiet = 0;
      had_data = has_data;
    end else if (!is_watching) begin
      quiet++;
      is_watching = quiet == wait_cycles;
      if (is_watching && reports_all) $c("observer::ask(", UNIT, ", observer::REPORT_ALL);");
      if (is_watching && has_stalls) $c("observer::ask(", UNIT, ", observer::WATCH_UNDER_STALLS);");
      else if (is_watching) $c("observer::ask(", UNIT, ", observer::WATCH);");
    end
  end

  always @(posedge clk) begin
    if (read) begin
      bus_answer <= '0;
      if (selected && offset == SLOT_STATE) begin
        bus_answer <= 32'(state_t'{observed: 1'b1, settled: $c1("observer::is_settled[", UNIT, "]"), default: 1'b0});
      end
    end
  end
  /* verilator lint_on PROCASSINIT */
  /* verilator lint_on BLKSEQ */
endmodule

`default_nettype wire
