// Multiplies x by the sum of the weights so far. It takes both in any cycle, and shifts three cycles later.
module weighted (input clk, rst, input [3:0] shift, output logic [31:0] total,
                 input [15:0] x_data, input x_valid, output x_ready, input [15:0] w_data, input w_valid, output w_ready,
                 output [15:0] y_data, output y_valid);
  logic [15:0] weight;
  logic [2:0][15:0] products;
  logic [2:0] valids;
  always_ff @(posedge clk) begin
    if (w_valid) weight <= weight + w_data;
    products <= {products[1:0], 16'(x_data * weight)};
    valids <= {valids[1:0], x_valid};
    if (y_valid) total <= total + 32'(y_data);
    if (rst) {weight, valids, total} <= '0;
  end
  assign {x_ready, w_ready, y_valid, y_data} = {2'b11, valids[2], products[2] >> shift};
endmodule

// Counts up in steps.
module ramp (input clk, rst, input [15:0] step, output logic [31:0] given,
             output logic [15:0] y_data, output y_valid, input y_ready);
  assign y_valid = 1'b1;
  always_ff @(posedge clk)
    if (rst) {y_data, given} <= '0;
    else if (y_ready) {y_data, given} <= {y_data + step, given + 32'd1};
endmodule

// Works for as many cycles as its input says. Only then does a result, or else a register, show that number.
module worker (input clk, rst, to_register, input [31:0] in_data, input in_valid, output logic [31:0] total,
               input psel, penable, pwrite, input [3:0] paddr, input [31:0] pwdata, output logic [31:0] prdata);
  logic [31:0] job, left, left_for_register;
  always_ff @(posedge clk) begin
    if (left != 0) left <= left - 1;
    if (left_for_register != 0) left_for_register <= left_for_register - 1;
    if (left == 1) total <= job;
    if (left_for_register == 1) prdata <= job;
    if (in_valid) job <= in_data;
    if (in_valid && to_register) left_for_register <= in_data;
    if (in_valid && !to_register) left <= in_data;
    if (rst) {job, left, left_for_register, total, prdata} <= '0;
  end
endmodule

// Takes x, works for `work` cycles, and then writes `work` to a[x]. It has a bus, and no output stream or result.
module late_writer (input clk, rst, input [31:0] work, input [1:0] in_data, input in_valid, output in_ready,
                    output logic [1:0] a_address0, output a_ce0, a_we0, output [31:0] a_d0,
                    input psel, penable, pwrite, input [3:0] paddr, input [31:0] pwdata, output logic [31:0] prdata);
  logic [31:0] left;
  assign {in_ready, a_ce0, a_we0, a_d0} = {left == 0, {2{left == 1}}, work};
  always_ff @(posedge clk) begin
    if (left != 0) left <= left - 1;
    if (left == 1) prdata <= prdata + 1;
    if (in_valid && in_ready) {left, a_address0} <= {work, in_data};
    if (rst) {left, prdata} <= '0;
  end
endmodule
