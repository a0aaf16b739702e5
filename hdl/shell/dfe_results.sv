// Lets the host read a kernel's scalar outputs, as they are at that moment.
`default_nettype none

module dfe_results
  import dfe_protocol::*;
  import dfe_types::*;
#(
    parameter int UNIT  = 0,
    parameter int WORDS = 1
) (
    input  wire                 clk,
    /* verilator lint_off UNUSEDSIGNAL */
    input  wire bus_t           bus,
    /* verilator lint_on UNUSEDSIGNAL */
    output logic [        31:0] bus_answer,
    input  wire  [32*WORDS-1:0] results
);
  always_ff @(posedge clk) begin
    if (bus.read) begin
      bus_answer <= '0;
      for (int i = 0; i < WORDS; i++) begin
        if (bus.unit == 3'(UNIT) && {bus.block, bus.offset} == 9'(RESULTS_ADDRESS + i)) begin
          bus_answer <= results[32*i+:32];
        end
      end
    end
  end
endmodule

`default_nettype wire
