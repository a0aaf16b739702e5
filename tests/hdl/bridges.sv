// Each bridge with the address and data that its caller drives, under the names that bus models expect.
module bridges #(
    parameter int BUS = 0  // AXI4-Lite, APB, classic Wishbone, pipelined Wishbone
) (
    input wire clk, rst, request, write,
    input wire [15:0] address,
    input wire [31:0] write_data,
    output logic done, error, retry,
    output logic [31:0] read_data,

    output logic [15:0] axi_awaddr, axi_araddr, apb_paddr, wb_adr,
    output logic [31:0] axi_wdata, apb_pwdata, wb_datwr,
    output logic [3:0] axi_wstrb, apb_pstrb,
    output logic axi_awvalid, axi_wvalid, axi_bready, axi_arvalid, axi_rready,
    output logic apb_psel, apb_penable, apb_pwrite, wb_cyc, wb_stb, wb_we,
    input wire [31:0] axi_rdata, apb_prdata, wb_datrd,
    input wire [1:0] axi_bresp, axi_rresp,
    input wire axi_awready, axi_wready, axi_bvalid, axi_arready, axi_rvalid,
    input wire apb_pready, apb_pslverr, wb_ack, wb_err, wb_rty, stall,
    output logic taken  // a pipelined slave takes an access
);
  wire enable = 1'b1;
  logic pstrb, stb;

  assign {axi_awaddr, axi_araddr, apb_paddr, wb_adr} = {4{address}};
  assign {axi_wdata, apb_pwdata, wb_datwr} = {3{write_data}};
  assign {axi_wstrb, apb_pstrb} = {4'hf, {4{pstrb}}};
  assign read_data = BUS == 0 ? axi_rdata : BUS == 1 ? apb_prdata : wb_datrd;
  // The model misses an access that it has stalled, so the stalls are made here.
  assign wb_stb = stb && !(BUS == 3 && stall);
  assign taken = wb_stb;

  if (BUS == 0) begin : g_axi
    dfe_axil_bridge bridge (
        .*, .awvalid(axi_awvalid), .awready(axi_awready), .wvalid(axi_wvalid), .wready(axi_wready),
        .bvalid(axi_bvalid), .bready(axi_bready), .bresp(axi_bresp), .arvalid(axi_arvalid), .arready(axi_arready),
        .rvalid(axi_rvalid), .rready(axi_rready), .rresp(axi_rresp)
    );
  end else if (BUS == 1) begin : g_apb
    dfe_apb_bridge bridge (
        .*, .psel(apb_psel), .penable(apb_penable), .pwrite(apb_pwrite), .pready(apb_pready), .pslverr(apb_pslverr)
    );
  end else begin : g_wishbone
    dfe_wishbone_bridge #(.PIPELINED(BUS == 3)) bridge (
        .*, .cyc(wb_cyc), .we(wb_we), .ack(wb_ack), .err(wb_err), .rty(wb_rty)
    );
  end
endmodule
