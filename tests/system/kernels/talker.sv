// Passes bytes on, and prints each. Some values make it say more.
module talker (
    input clk,
    input in_valid,
    input [7:0] in_data,
    output out_valid,
    output [7:0] out_data
);
  assign out_valid = in_valid;
  assign out_data  = in_data;

  always @(posedge clk)
    if (in_valid) begin
      $display("saw %0d", in_data);
      if (in_data == 254) $display("%c[2J<b>5ec2e7</b>%c%c", 8'h1b, 8'h0d, 8'hff);
      if (in_data == 255) $fatal(1, "too large");
    end
endmodule
