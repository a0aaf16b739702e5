// Holds one beat for three cycles. A write while it is full replaces that beat.
module unguarded (input clk, rst, wr_en, input [7:0] din, output full, valid, output reg [7:0] dout);
  reg [1:0] age;
  always @(posedge clk) begin
    if (wr_en) dout <= din;
    age <= rst ? 2'd0 : wr_en ? 2'd1 : age + {1'b0, full};
  end
  assign full = age != 0, valid = age == 3;
endmodule
