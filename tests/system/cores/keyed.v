// y = key + block. init stores the key, and next works on the block.
module keyed (input clk, rst, init, next, input [7:0] key, block, output ready, output reg y_valid, output reg [7:0] y);
  reg [7:0] stored;
  reg is_storing, is_adding;
  always @(posedge clk) begin
    {is_storing, is_adding} <= rst || !ready ? 2'd0 : {init, next};
    if (is_storing) stored <= key;
    if (is_adding) y <= stored + block;
    y_valid <= !rst && !init && !next && (y_valid || is_adding);
  end
  assign ready = !is_storing && !is_adding;
endmodule
