// Applies one of many operators to two bytes, of which masks replace some bits by those of a register with no reset.
module unknown_operands (input clk, rst, input [39:0] in_data, input in_valid, output [7:0] out_data, output out_valid);
  wire loads = in_data[39];
  wire [4:0] operator = in_data[36:32];
  wire [7:0] a_mask = in_data[31:24], b_mask = in_data[23:16];
  reg [3:0] left;
  always @(posedge clk) if (in_valid && loads) left <= in_data[3:0];
  wire [7:0] a = in_data[15:8] & ~a_mask | {2{left}} & a_mask, b = in_data[7:0] & ~b_mask | {2{left[1:0], left[3:2]}} & b_mask;
  wire signed [4:0] short_a = a[4:0];
  wire signed [7:0] signed_b = b;
  reg [7:0] rom[8], y;
  initial for (int i = 0; i < 8; i++) rom[i] = 37 * i;
  always @* case (operator)
    0: y = a & b;
    1: y = a | b;
    2: y = a ^ ~b;
    3: y = a + b;
    4: y = a - b;
    5: y = a * b;
    6: y = -a;
    7: y = a / b;
    8: y = a << b[2:0];
    9: y = signed_b >>> a[2:0];
    10: y = a[b[2:0]+:2];
    11: y = {a == b, a != b, a < b, short_a >= signed_b, short_a == signed_b};
    12: y = {&a[2:0], |a[2:0], ^b[2:0], !a[1:0], a[1:0] && b[1:0], a[1:0] || b[1:0]};
    13: y = a[0] ? b : a;
    14: y = short_a & signed_b;
    15: y = short_a + signed_b;
    16: y = rom[a[2:0]];
    default: case (a[1:0]) 0: y = b; 1: y = ~b; 2: y = 5; default: y = a; endcase
  endcase
  assign {out_data, out_valid} = {y, in_valid && !loads};
endmodule
