// Counts each value in the array `counts`, which is outside the kernel, and gives its count so far.
module tally (
    input  logic        clk,
    input  logic        rst,
    input  logic [15:0] in_data,
    input  logic        in_last,
    input  logic        in_valid,
    output logic        in_ready,
    output logic [31:0] out_data,
    output logic        out_last,
    output logic        out_valid,

    output logic [15:0] counts_address0,
    output logic        counts_ce0,
    output logic        counts_we0,
    output logic [31:0] counts_d0,
    input  logic [31:0] counts_q0
);
  logic [15:0] value;

  assign in_ready = !out_valid;
  assign out_data = counts_q0 + 1;
  assign {counts_ce0, counts_address0} = out_valid ? {1'b1, value} : {in_valid, in_data};
  assign {counts_we0, counts_d0} = {out_valid, out_data};

  always_ff @(posedge clk) {out_valid, out_last, value} <= {!rst && in_valid && in_ready, in_last, in_data};
endmodule
