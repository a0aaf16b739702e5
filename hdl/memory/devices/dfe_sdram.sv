// An SDRAM's controller, and its pads. The SDRAM's clock is `clk` inverted, so each output is steady for half a
// cycle on both sides of its edge. Read data is taken at the falling edge of `clk`, a whole cycle after the edge
// that sends it. Both hold at any lower rate.
`default_nettype none

module dfe_sdram
  import dfe_memory_types::*;
#(
    parameter int WIDTH       = 16, // data pins: 16 or 32
    parameter int BANK_BITS   = 2,  // of a bank's number: 1 or 2
    parameter int ROW_BITS    = 13, // of a row's number, at least 11
    parameter int COLUMN_BITS = 9,  // of a column's number, at most 10
    parameter bit BYTE_MASKS  = 1,  // whether `dqm` reaches the SDRAM
    parameter int T_RP        = 2,  // cycles from a precharge to the next command
    parameter int T_RCD       = 2,  // from an activate to a read or write
    parameter int T_RAS       = 3,  // from an activate to a precharge. With T_RP, it must cover tRC
    parameter int T_WR        = 2,  // from a write's last data to a precharge
    parameter int T_RFC       = 5   // from a refresh to the next command
) (
    input  wire                  clk,
    input  wire                  rst,
    input  wire                  refresh_tick,
    input  wire memory_request_t memory_request,
    input  wire                  memory_valid,
    output logic                 memory_ready,
    output logic [         31:0] memory_read_data,
    output logic                 memory_read_valid,
    output wire                  sdram_clk,
    output wire                  sdram_ras_n,
    output wire                  sdram_cas_n,
    output wire                  sdram_we_n,
    output wire  [          1:0] sdram_ba,
    output wire  [ ROW_BITS-1:0] sdram_a,
    output wire  [  WIDTH/8-1:0] sdram_dqm,
    inout  wire  [    WIDTH-1:0] sdram_dq
);
  localparam int OUTPUTS = 3 + BANK_BITS + ROW_BITS;
  // An output register, half a cycle to the SDRAM's edge, its latency of 2, and two input registers.
  localparam int READ_CYCLES = 4;

  logic [2:0] command;
  logic [ROW_BITS-1:0] a;
  /* verilator lint_off UNUSEDSIGNAL */
  logic [1:0] ba;
  logic [WIDTH/8-1:0] dqm;
  /* verilator lint_on UNUSEDSIGNAL */
  logic [WIDTH-1:0] dq_out, dq_in;
  logic dq_floats;
  wire [OUTPUTS-1:0] outputs = {command, ba[BANK_BITS-1:0], a};
  wire [OUTPUTS-1:0] output_pins;
  wire [BANK_BITS-1:0] bank_pins;
  wire [WIDTH-1:0] captured;

  assign {sdram_ras_n, sdram_cas_n, sdram_we_n, bank_pins, sdram_a} = output_pins;
  // A bank bit that is not used has no pad, since a board may have no pin for it.
  assign sdram_ba = 2'(bank_pins);

  // nextpnr takes a pad's register for one of the rising edge. With this stage, it errs on the safe side.
  always_ff @(negedge clk) dq_in <= captured;

  dfe_sdram_controller #(
      .WIDTH      (WIDTH),
      .BANK_BITS  (BANK_BITS),
      .ROW_BITS   (ROW_BITS),
      .COLUMN_BITS(COLUMN_BITS),
      .BYTE_MASKS (BYTE_MASKS),
      .T_RP       (T_RP),
      .T_RCD      (T_RCD),
      .T_RAS      (T_RAS),
      .T_WR       (T_WR),
      .T_RFC      (T_RFC),
      .READ_CYCLES(READ_CYCLES)
  ) controller (.*);

  dfe_clock_pad clock_pad (.clk, .pin(sdram_clk));

  for (genvar i = 0; i < OUTPUTS; i++) begin : g_output
    dfe_output_pad pad (.clk, .level(outputs[i]), .pin(output_pins[i]));
  end

  for (genvar i = 0; i < WIDTH / 8; i++) begin : g_mask
    if (BYTE_MASKS) begin : g_wired
      dfe_output_pad pad (.clk, .level(dqm[i]), .pin(sdram_dqm[i]));
    end else begin : g_grounded
      assign sdram_dqm[i] = 1'b0;
    end
  end

  for (genvar i = 0; i < WIDTH; i++) begin : g_data
    dfe_data_pad pad (.clk, .level(dq_out[i]), .floats(dq_floats), .captured(captured[i]), .pin(sdram_dq[i]));
  end
endmodule

`default_nettype wire
