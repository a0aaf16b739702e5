// y = gain * x, in the manner of HLS under ap_ctrl_none: a call reads its gain as it begins, then takes four beats.
module gain_s_axi (
    input ACLK, ARESET, input [4:0] AWADDR, input [31:0] WDATA, input AWVALID, WVALID, BREADY,
    output AWREADY, WREADY, output reg BVALID, output reg [7:0] gain);
  localparam ADDR_GAIN_DATA_0 = 5'h10;
  assign {AWREADY, WREADY} = {2{AWVALID && WVALID && !BVALID}};
  always @(posedge ACLK) begin
    if (AWREADY && AWADDR == ADDR_GAIN_DATA_0) gain <= WDATA[7:0];
    BVALID <= AWREADY || (BVALID && !BREADY);
    if (ARESET) {gain, BVALID} <= 0;
  end
endmodule

module no_block_control (
    ap_clk, ap_rst_n, x_TDATA, x_TVALID, x_TREADY, y_TDATA, y_TVALID, y_TREADY, s_axi_AWADDR, s_axi_WDATA,
    s_axi_AWVALID, s_axi_WVALID, s_axi_BREADY, s_axi_AWREADY, s_axi_WREADY, s_axi_BVALID);
  input ap_clk, ap_rst_n, x_TVALID, y_TREADY, s_axi_AWVALID, s_axi_WVALID, s_axi_BREADY;
  input [7:0] x_TDATA;
  input [4:0] s_axi_AWADDR;
  input [31:0] s_axi_WDATA;
  output x_TREADY, y_TVALID, s_axi_AWREADY, s_axi_WREADY, s_axi_BVALID;
  output [7:0] y_TDATA;

  wire [7:0] gain;
  reg [7:0] gain_read;
  reg [2:0] left;
  gain_s_axi control (
      .ACLK(ap_clk), .ARESET(!ap_rst_n), .AWADDR(s_axi_AWADDR), .WDATA(s_axi_WDATA), .AWVALID(s_axi_AWVALID),
      .WVALID(s_axi_WVALID), .BREADY(s_axi_BREADY), .AWREADY(s_axi_AWREADY), .WREADY(s_axi_WREADY),
      .BVALID(s_axi_BVALID), .gain(gain));
  assign {x_TREADY, y_TVALID, y_TDATA} = {left != 0 && y_TREADY, left != 0 && x_TVALID, x_TDATA * gain_read};
  always @(posedge ap_clk)
    if (!ap_rst_n) {left, gain_read} <= 0;
    else if (left == 0) {left, gain_read} <= {3'd4, gain};
    else if (x_TVALID && x_TREADY) left <= left - 3'd1;
endmodule
