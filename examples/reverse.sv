// Reverses `n` words from `src` into `dst`, one at a time, through an AXI4-Lite master.
module reverse (
    input  logic        clk,
    input  logic        rst,
    input  logic [31:0] src,
    input  logic [31:0] dst,
    input  logic [29:0] n,
    output logic        done,

    output logic [31:0] m_axi_araddr,
    output logic        m_axi_arvalid,
    input  logic        m_axi_arready,
    input  logic [31:0] m_axi_rdata,
    input  logic        m_axi_rvalid,
    output logic        m_axi_rready,
    output logic [31:0] m_axi_awaddr,
    output logic        m_axi_awvalid,
    input  logic        m_axi_awready,
    output logic [31:0] m_axi_wdata,
    output logic        m_axi_wvalid,
    input  logic        m_axi_wready,
    input  logic        m_axi_bvalid,
    output logic        m_axi_bready
);
  logic [29:0] reads, writes, answers;

  assign {m_axi_arvalid, m_axi_araddr} = {!rst && reads != n, src + {reads, 2'b00}};
  assign {m_axi_awvalid, m_axi_awaddr} = {!rst && writes != n, dst + {n - writes - 1'b1, 2'b00}};
  assign {m_axi_wvalid, m_axi_wdata, m_axi_rready} = {m_axi_rvalid, m_axi_rdata, m_axi_wready};
  assign m_axi_bready = 1'b1;
  assign done = !rst && answers == n;

  always_ff @(posedge clk) begin
    if (m_axi_arvalid && m_axi_arready) reads <= reads + 1'b1;
    if (m_axi_awvalid && m_axi_awready) writes <= writes + 1'b1;
    if (m_axi_bvalid) answers <= answers + 1'b1;
    if (rst) {reads, writes, answers} <= '0;
  end
endmodule
