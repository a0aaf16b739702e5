// Reads the board's own addresses from the first three words of a block RAM, 513 cycles after reset. The rest
// of CONTENT is noise by which `ecpbram` finds that RAM in a finished bitstream, so all of it is read.
`default_nettype none

module dfe_address_rom
  import dfe_net::*;
#(
    parameter logic [512*32-1:0] CONTENT = 0  // 512 words, the first one lowest
) (
    input  wire      clk,
    input  wire      rst,
    output address_t own,
    output logic     is_known
);
  (* rom_style = "block" *) logic [31:0] rom[512];
  logic [31:0] word;
  logic [9:0] at;

  initial begin
    for (int i = 0; i < 512; i++) rom[i] = CONTENT[32*i+:32];
`ifdef VERILATOR
    begin
      address_t given;
      if ($value$plusargs("address=%h", given)) {rom[2], rom[1], rom[0]} = given;
    end
`endif
  end

  always_ff @(posedge clk) word <= rom[at[8:0]];

  always_ff @(posedge clk) begin
    if (!is_known) {at, own, is_known} <= {at - 1'b1, own[63:0], word, at[9]};
    if (rst) {at, is_known} <= {10'd511, 1'b0};
  end
endmodule

`default_nettype wire
