// Has all that a probe must carry through: an include, a memory file, awkward parameters and ports, and stops.
`include "odd.svh"

module odd #(
    parameter int STEPS[2] = '{1, 1}
) (
    input  logic               clock,
    input  logic               rst_n,
    input  logic               in_valid,
    input  logic        [99:0] in_data,
    output logic               out_valid,
    output logic        [99:0] out_data,
    input  logic signed [ 8:1] \a.b ,
    output logic signed [39:0] delete,
    input  logic        [ 1:0] stop,
    output logic        [ 7:0] word
);
  logic [7:0] rom[2];
  initial $readmemh("odd.hex", rom);

  wire spin = stop == 3 && !spin;

  assign delete = `FACTOR * \a.b ;
  assign word   = rom[spin];

  always_ff @(posedge clock) begin
    out_valid <= in_valid;
    out_data  <= rst_n ? out_data + (in_valid ? in_data : STEPS[1]) : 0;
    if (stop == 1) $finish;
    if (stop == 2) $fatal(1, "told to");
  end
endmodule
