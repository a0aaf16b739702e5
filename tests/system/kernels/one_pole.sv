// A one-pole filter in Q1.15. Unless FIXED, it multiplies a signed error by an unsigned alpha, as unsigned.
module one_pole #(
    parameter bit FIXED = 0
) (
    input  logic               clk,
    input  logic               rst,
    input  logic        [15:0] alpha,
    input  logic signed [15:0] in_data,
    input  logic               in_valid,
    output logic               in_ready,
    output logic signed [15:0] out_data,
    output logic               out_valid,
    input  logic               out_ready
);
  wire signed [16:0] error = 17'(in_data) - 17'(out_data);
  logic signed [32:0] product;
  always_comb begin
    if (FIXED) product = 33'(error) * 33'(signed'({1'b0, alpha}));
    else product = 33'(unsigned'(error)) * 33'(alpha);
  end
  assign in_ready = !out_valid || out_ready;
  always_ff @(posedge clk) begin
    if (in_ready) out_valid <= in_valid;
    if (in_valid && in_ready) out_data <= out_data + 16'(product >>> 15);
    if (rst) {out_valid, out_data} <= '0;
  end
endmodule
