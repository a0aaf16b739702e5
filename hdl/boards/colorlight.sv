// The Colorlight i5 and i9, on their extension board. The LED shows that a host has connected.
`default_nettype none

module dfe_top (
    input  wire        clk_pin,
`ifdef DFE_MEMORY
    output wire        sdram_clk,
    output wire        sdram_ras_n,
    output wire        sdram_cas_n,
    output wire        sdram_we_n,
    output wire  [1:0] sdram_ba,
    output wire [10:0] sdram_a,
    inout  wire [31:0] sdram_dq,
`endif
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
  logic clk, clock_is_stable, has_host;

  assign led = !has_host;

  dfe_ecp5_clock clock (.*);
  dfe_system system (.*);
endmodule

`default_nettype wire
