// Kernels of vendors' cells. Each takes a sample in every cycle, so a cell that ran on while its slot stood still would show.

// The running sum of x, and x of two cycles ago by way of a RAM.
module ice40_cells (
    input clk,
    input [15:0] x,
    output [31:0] y
);
  wire [31:0] sums;
  wire [15:0] word;
  reg  [ 7:0] at = 0;
  always @(posedge clk) at <= at + 8'd1;
  SB_MAC16 #(.BOTOUTPUT_SELECT(2'b01)) sum (.CLK(clk), .B(x), .O(sums));
  SB_RAM40_4K ram (
      .WCLK(clk), .WE(1'b1), .WADDR({3'd0, at}), .WDATA(x),
      .RCLK(clk), .RE(1'b1), .RADDR({3'd0, at - 8'd1}), .RDATA(word)
  );
  assign y = {word, sums[15:0]};
endmodule

// The running sum of x, and its lowest bit of five cycles ago.
module xilinx_cells (
    input clk,
    input [15:0] x,
    output [31:0] y
);
  wire [47:0] sum;
  wire late, later;
  DSP48E1 #(.CREG(0), .OPMODEREG(0), .ALUMODEREG(0), .USE_MULT("NONE")) add (
      .CLK(clk), .CEP(1'b1), .C({32'd0, x}), .OPMODE(7'b010_11_00), .P(sum)
  );
  SRL16E line (.CLK(clk), .CE(1'b1), .D(x[0]), .A0(1'b1), .A1(1'b1), .A2(1'b0), .A3(1'b0), .Q(late));
  FDRE last (.C(clk), .CE(1'b1), .R(!late), .D(1'b1), .Q(later));
  assign y = {>>{15'd0, later, sum[15:0]}};  // Only the reader of SystemVerilog takes this.
endmodule
