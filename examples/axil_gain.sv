// Multiplies a stream by a gain. Over AXI4-Lite, address 0 is the gain and address 4 is the sum of the input.
module axil_gain (
    input  logic        aclk,
    input  logic        aresetn,
    input  logic [ 2:0] s_axi_awaddr,
    input  logic        s_axi_awvalid,
    output logic        s_axi_awready,
    input  logic [31:0] s_axi_wdata,
    input  logic        s_axi_wvalid,
    output logic        s_axi_wready,
    output logic        s_axi_bvalid,
    input  logic        s_axi_bready,
    input  logic [ 2:0] s_axi_araddr,
    input  logic        s_axi_arvalid,
    output logic        s_axi_arready,
    output logic [31:0] s_axi_rdata,
    output logic        s_axi_rvalid,
    input  logic        s_axi_rready,
    input  logic [31:0] s_axis_tdata,
    input  logic        s_axis_tvalid,
    output logic        s_axis_tready,
    output logic [31:0] m_axis_tdata,
    output logic        m_axis_tvalid,
    input  logic        m_axis_tready
);
  logic [31:0] gain, sum;

  assign s_axi_awready = s_axi_awvalid && s_axi_wvalid && !s_axi_bvalid;
  assign s_axi_wready  = s_axi_awready;
  assign s_axi_arready = !s_axi_rvalid;
  assign m_axis_tdata  = s_axis_tdata * gain;
  assign m_axis_tvalid = s_axis_tvalid;
  assign s_axis_tready = m_axis_tready;

  always_ff @(posedge aclk) begin
    if (s_axi_awready && s_axi_awaddr == 0) gain <= s_axi_wdata;
    if (s_axis_tvalid && s_axis_tready) sum <= sum + s_axis_tdata;
    if (s_axi_arready) s_axi_rdata <= s_axi_araddr == 0 ? gain : sum;
    s_axi_bvalid <= s_axi_awready || (s_axi_bvalid && !s_axi_bready);
    s_axi_rvalid <= s_axi_rvalid ? !s_axi_rready : s_axi_arvalid;
    if (!aresetn) begin
      gain <= 1;
      sum <= 0;
      s_axi_bvalid <= 0;
      s_axi_rvalid <= 0;
    end
  end
endmodule
