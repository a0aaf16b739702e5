// Serves a memory port from an iCE40 UltraPlus's single-port RAM: a word in each cycle, and one cycle of latency.
`default_nettype none

module dfe_spram
  import dfe_memory_types::*;
#(
    parameter int WORD_BITS = 15  // of the address of a word
) (
    input  wire                  clk,
    /* verilator lint_off UNUSEDSIGNAL */
    input  wire memory_request_t memory_request,
    /* verilator lint_on UNUSEDSIGNAL */
    input  wire                  memory_valid,
    output logic                 memory_ready,
    output logic [31:0]          memory_read_data,
    output logic                 memory_read_valid
);
  (* ram_style = "huge" *) logic [31:0] words[1<<WORD_BITS];

  wire [WORD_BITS-1:0] address = memory_request.address[WORD_BITS-1:0];

  assign memory_ready = 1'b1;

  always @(posedge clk) begin
    memory_read_valid <= memory_valid && !memory_request.write;
    if (memory_valid) begin
      if (!memory_request.write) memory_read_data <= words[address];
      else for (int i = 0; i < 4; i++) if (memory_request.strobe[i]) words[address][8*i+:8] <= memory_request.data[8*i+:8];
    end
  end

`ifdef DFE_OBSERVED
  // On silicon a load does not clear it.
  initial for (int i = 0; i < 1 << WORD_BITS; i++) words[i] = (i + 1) * 32'h9E3779B1;
`endif
endmodule

`default_nettype wire
