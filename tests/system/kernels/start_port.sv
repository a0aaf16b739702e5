// A kernel in the manner of HLS whose argument is on its bus, and whose block protocol is on ports. It gives 3 * a.
module triple_s_axi (
    input clk, rst, input [4:0] awaddr, input [31:0] wdata, input valid, bready,
    output ready, output logic bvalid, output logic [31:0] a);
  localparam ADDR_A_DATA_0 = 5'h10;
  assign ready = valid && !bvalid;
  always_ff @(posedge clk) begin
    if (ready && awaddr == ADDR_A_DATA_0) a <= wdata;
    bvalid <= ready || (bvalid && !bready);
    if (rst) {a, bvalid} <= '0;
  end
endmodule

module triple (
    input ap_clk, ap_rst, ap_start, output ap_ready, output logic ap_done, output logic [31:0] ap_return,
    input [4:0] s_axi_AWADDR, input [31:0] s_axi_WDATA, input s_axi_AWVALID, s_axi_WVALID, s_axi_BREADY,
    output s_axi_AWREADY, s_axi_WREADY, s_axi_BVALID);
  wire [31:0] a;
  triple_s_axi control (ap_clk, ap_rst, s_axi_AWADDR, s_axi_WDATA, s_axi_AWVALID && s_axi_WVALID, s_axi_BREADY,
                        s_axi_AWREADY, s_axi_BVALID, a);
  assign {ap_ready, s_axi_WREADY} = {ap_start, s_axi_AWREADY};
  always_ff @(posedge ap_clk) begin
    ap_done <= ap_start && !ap_rst;
    if (ap_rst || ap_start) ap_return <= ap_rst ? 0 : 3 * a;
  end
endmodule
