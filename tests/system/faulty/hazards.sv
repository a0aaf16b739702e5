// Each line that ends in a warning's name has that hazard.
module hazards (
    input  logic       clk,
    input  logic       in_valid,
    input  logic [7:0] in_data,
    output logic       out_valid,
    output logic [7:0] out_data,
    output logic [7:0] forgotten,  // UNDRIVEN
    output logic       ring,  // UNOPTFLAT
    output logic [7:0] held, waived, twice, nothing, carries
);
  function logic [7:0] empty();  // NORETURN
  endfunction

  always_comb if (in_valid) held = in_data;  // LATCH
  /* verilator lint_off LATCH */
  always_comb if (in_valid) waived = in_data;
  /* verilator lint_on LATCH */
  always_ff @(posedge clk) twice <= in_data;
  always_ff @(posedge clk) twice <= 0;  // MULTIDRIVEN

  assign ring = (ring && in_valid) || in_data[0];
  assign nothing = empty();
  assign carries = {carries[6:0] ^ in_data[7:1], in_valid};
  assign out_valid = in_valid;
  assign out_data = {in_data, in_data};
endmodule
