// The Tang Nano 20K, on its 27 MHz oscillator. The first LED shows that a host has connected.
`default_nettype none

module dfe_top (
    input  wire        clk_pin,
`ifdef DFE_MEMORY
    // The SDRAM is inside the package. nextpnr knows its pins by these names.
    output wire        O_sdram_clk,
    output wire        O_sdram_cke,
    output wire        O_sdram_cs_n,
    output wire        O_sdram_ras_n,
    output wire        O_sdram_cas_n,
    output wire        O_sdram_wen_n,
    output wire  [1:0] O_sdram_ba,
    output wire [10:0] O_sdram_addr,
    output wire  [3:0] O_sdram_dqm,
    inout  wire [31:0] IO_sdram_dq,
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
  logic has_host;

  assign led = !has_host;

`ifdef DFE_MEMORY
  assign O_sdram_cke  = 1'b1;
  assign O_sdram_cs_n = 1'b0;
`endif

  dfe_system system (
      .*,
`ifdef DFE_MEMORY
      .sdram_clk      (O_sdram_clk),
      .sdram_ras_n    (O_sdram_ras_n),
      .sdram_cas_n    (O_sdram_cas_n),
      .sdram_we_n     (O_sdram_wen_n),
      .sdram_ba       (O_sdram_ba),
      .sdram_a        (O_sdram_addr),
      .sdram_dqm      (O_sdram_dqm),
      .sdram_dq       (IO_sdram_dq),
`endif
      .clk            (clk_pin),
      .clock_is_stable(1'b1)
  );
endmodule

`default_nettype wire
