// The Colorlight i5 and i9, by Ethernet. The LED shows that a host holds the board.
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
    input  wire        rgmii_rxc,
    input  wire  [3:0] rgmii_rxd,
    input  wire        rgmii_rx_ctl,
    output logic       rgmii_txc,
    output logic [3:0] rgmii_txd,
    output logic       rgmii_tx_ctl,
    output logic       phy_reset_n,
    output logic       led
);
  logic [7:0] rxd, txd;
  logic clk, clock_is_stable, has_host, phy_clk, rx_dv, rx_er, tx_en;

  assign led = !has_host;
  assign phy_reset_n = 1'b1;

  dfe_ecp5_clock clock (.*);
  dfe_ecp5_rgmii rgmii (.*);
  dfe_system system (.*);
endmodule

`default_nettype wire
