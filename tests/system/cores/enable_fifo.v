// A FIFO of one word, with the names that Amaranth uses. Each enable must be high only with its rdy.
module enable_fifo (input clk, rst, w_en, r_en, input [7:0] w_data, output w_rdy, output reg r_rdy, output reg [7:0] r_data);
  always @(posedge clk) begin
    if (w_en) r_data <= w_data;
    r_rdy <= !rst && !r_en && (r_rdy || w_en);
  end
  assign w_rdy = !r_rdy;
endmodule
