// Revision 7.0 of the board in colorlight-5a-75b.sv. Its two SDRAMs lie side by side, and have one bank pin.
`default_nettype none

module dfe_top (
    input  wire        clk_pin,
`ifdef DFE_MEMORY
    output wire        sdram_clk,
    output wire        sdram_ras_n,
    output wire        sdram_cas_n,
    output wire        sdram_we_n,
    output wire        sdram_ba,
    output wire [10:0] sdram_a,
    inout  wire [31:0] sdram_dq,
`endif
    input  wire        rgmii_rxc,
    input  wire  [3:0] rgmii_rxd,
    input  wire        rgmii_rx_ctl,
    output logic       rgmii_txc,
    output logic [3:0] rgmii_txd,
    output logic       rgmii_tx_ctl,
    output logic       led
);
  logic [7:0] rxd, txd;
  logic clk, clock_is_stable, has_host, phy_clk, rx_dv, rx_er, tx_en;

  OBZ open_drain (.I(1'b0), .T(!has_host), .O(led));
  dfe_ecp5_clock clock (.*);
  dfe_ecp5_rgmii rgmii (.*);
`ifdef DFE_MEMORY
  wire unused_bank;

  dfe_system system (.*, .sdram_ba({unused_bank, sdram_ba}));
`else
  dfe_system system (.*);
`endif
endmodule

`default_nettype wire
