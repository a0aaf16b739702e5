// The iCEBreaker: 24 MHz from 12 MHz. The green LED shows that a host has connected.
`default_nettype none

module dfe_top (
    input  wire        clk_pin,
`ifdef DFE_EDGES
    input  wire  [1:0] west_rx,
    output logic [1:0] west_tx,
    input  wire  [1:0] east_rx,
    output logic [1:0] east_tx,
`endif
    input  wire        uart_rx,
    output logic       uart_tx,
    output logic       led
);
  logic clk, has_host;

  assign led = !has_host;

  // The oscillator is on the PLL's own pad.
  /* verilator lint_off PINMISSING */
  SB_PLL40_PAD #(
      .FEEDBACK_PATH("SIMPLE"),
      .DIVR         (0),
      .DIVF         (63),
      .DIVQ         (5),
      .FILTER_RANGE (1)
  ) pll (
      .PACKAGEPIN  (clk_pin),
      .PLLOUTGLOBAL(clk),
      .RESETB      (1'b1),
      .BYPASS      (1'b0)
  );
  /* verilator lint_on PINMISSING */

  dfe_system system (.*, .clock_is_stable(1'b1));
endmodule

`default_nettype wire
