// The ULX3S. The LED shows that a host has connected.
`default_nettype none

module dfe_top (
    input  wire        clk_pin,
`ifdef DFE_MEMORY
    output wire        sdram_clk,
    output wire        sdram_cke,
    output wire        sdram_cs_n,
    output wire        sdram_ras_n,
    output wire        sdram_cas_n,
    output wire        sdram_we_n,
    output wire  [1:0] sdram_ba,
    output wire [12:0] sdram_a,
    output wire  [1:0] sdram_dqm,
    inout  wire [15:0] sdram_dq,
`endif
    // Pulled up, so that the ESP32 does not reboot the board. The pin moved in revision 3.1.6, and the other
    // of the two may be the ESP32's to drive.
    /* verilator lint_off UNUSEDSIGNAL */
    input  wire  [1:0] wifi_gpio0,
    /* verilator lint_on UNUSEDSIGNAL */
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
  logic clk, clock_is_stable;

`ifdef DFE_MEMORY
  assign sdram_cke  = 1'b1;
  assign sdram_cs_n = 1'b0;
`endif

  dfe_ecp5_clock clock (.*);
  dfe_system system (.*, .has_host(led));
endmodule

`default_nettype wire
