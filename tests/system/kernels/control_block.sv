// Kernels with a control block in the manner of HLS. A call gives `ap_return = a * b`, and `wide_o = wide_i + 1`.
module block_control_s_axi (
    input ACLK, ARESET, input [5:0] AWADDR, ARADDR, input [31:0] WDATA, input AWVALID, WVALID, BREADY, ARVALID, RREADY,
    output AWREADY, WREADY, ARREADY, output logic BVALID, RVALID, output logic [31:0] RDATA,
    output interrupt, output logic ap_start, input ap_done,
    output logic [31:0] a, output logic [15:0] b, output logic b_ap_vld, output logic [39:0] wide_i,
    input [39:0] wide_o, input [31:0] ap_return);
  localparam ADDR_AP_CTRL = 6'h00, ADDR_GIE = 6'h04, ADDR_IER = 6'h08, ADDR_ISR = 6'h0c, ADDR_AP_RETURN_0 = 6'h10,
      ADDR_A_DATA_0 = 6'h18, ADDR_B_DATA_0 = 6'h20, ADDR_B_CTRL = 6'h24, ADDR_WIDE_I_DATA_0 = 6'h28,
      ADDR_WIDE_I_DATA_1 = 6'h2c, ADDR_WIDE_O_DATA_0 = 6'h34, ADDR_WIDE_O_DATA_1 = 6'h38, ADDR_BITS = 6;
  logic restarts, gie, ier, isr;
  logic [31:0] returned;
  logic [39:0] wide;
  assign {AWREADY, WREADY, ARREADY, interrupt} = {{2{AWVALID && WVALID && !BVALID}}, !RVALID, gie && isr};
  always_ff @(posedge ACLK) begin
    if (ap_done) {ap_start, isr, returned, wide} <= {restarts, isr || ier, ap_return, wide_o};
    if (AWREADY)
      case (AWADDR)
        ADDR_AP_CTRL: {restarts, ap_start} <= {WDATA[7], WDATA[0]};
        ADDR_GIE: gie <= WDATA[0];
        ADDR_IER: ier <= WDATA[0];
        ADDR_A_DATA_0: a <= WDATA;
        ADDR_B_DATA_0: b <= WDATA[15:0];
        ADDR_B_CTRL: b_ap_vld <= WDATA[0];
        ADDR_WIDE_I_DATA_0: wide_i[31:0] <= WDATA;
        ADDR_WIDE_I_DATA_1: wide_i[39:32] <= WDATA[7:0];
        default: ;
      endcase
    if (ARVALID && ARREADY)
      case (ARADDR)
        ADDR_ISR: RDATA <= 32'(isr);
        ADDR_AP_RETURN_0: RDATA <= returned;
        ADDR_A_DATA_0: RDATA <= a;
        ADDR_WIDE_O_DATA_0: RDATA <= wide[31:0];
        ADDR_WIDE_O_DATA_1: RDATA <= 32'(wide[39:32]);
        default: RDATA <= 0;
      endcase
    BVALID <= AWREADY || (BVALID && !BREADY);
    RVALID <= RVALID ? !RREADY : ARVALID;
    if (ARESET) {ap_start, restarts, gie, ier, isr, b_ap_vld, BVALID, RVALID, returned, wide, a, b, wide_i} <= '0;
  end
endmodule

`define CONTROL_PORTS input ap_clk, ap_rst_n, output interrupt, \
    input [5:0] s_axi_control_AWADDR, s_axi_control_ARADDR, input [31:0] s_axi_control_WDATA, \
    input s_axi_control_AWVALID, s_axi_control_WVALID, s_axi_control_BREADY, s_axi_control_ARVALID, s_axi_control_RREADY, \
    output s_axi_control_AWREADY, s_axi_control_WREADY, s_axi_control_ARREADY, s_axi_control_BVALID, s_axi_control_RVALID, \
    output [31:0] s_axi_control_RDATA
`define CONTROL_BLOCK logic ap_start, ap_done, b_ap_vld; logic [31:0] a, ap_return; logic [15:0] b; logic [39:0] wide_i; \
    block_control_s_axi control (.ACLK(ap_clk), .ARESET(!ap_rst_n), .AWADDR(s_axi_control_AWADDR), \
        .ARADDR(s_axi_control_ARADDR), .WDATA(s_axi_control_WDATA), .AWVALID(s_axi_control_AWVALID), \
        .WVALID(s_axi_control_WVALID), .BREADY(s_axi_control_BREADY), .ARVALID(s_axi_control_ARVALID), \
        .RREADY(s_axi_control_RREADY), .AWREADY(s_axi_control_AWREADY), .WREADY(s_axi_control_WREADY), \
        .ARREADY(s_axi_control_ARREADY), .BVALID(s_axi_control_BVALID), .RVALID(s_axi_control_RVALID), \
        .RDATA(s_axi_control_RDATA), .wide_o(wide_i + 40'd1), .*);

// Multiplies by adding, so a call takes b + 1 cycles.
module product (`CONTROL_PORTS);
  `CONTROL_BLOCK
  logic [15:0] steps;
  assign ap_done = ap_start && b_ap_vld && steps == b;
  always_ff @(posedge ap_clk)
    if (!ap_rst_n || !ap_start || ap_done) {steps, ap_return} <= '0;
    else {steps, ap_return} <= {steps + 16'd1, ap_return + a};
endmodule

// A call takes b beats, gives each times a, and returns their sum.
module scaled_sum (`CONTROL_PORTS, input [31:0] x_TDATA, input x_TVALID, output x_TREADY,
                   output [31:0] y_TDATA, output y_TVALID, input y_TREADY);
  `CONTROL_BLOCK
  logic [15:0] steps;
  wire is_open = ap_start && !ap_done;
  assign ap_done = ap_start && steps == b;
  assign {x_TREADY, y_TVALID, y_TDATA} = {is_open && y_TREADY, is_open && x_TVALID, x_TDATA * a};
  always_ff @(posedge ap_clk)
    if (!ap_rst_n || !is_open) {steps, ap_return} <= '0;
    else if (x_TVALID && x_TREADY) {steps, ap_return} <= {steps + 16'd1, ap_return + x_TDATA};
endmodule
