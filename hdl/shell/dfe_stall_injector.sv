// Pauses each of a slot's channels at random, inputs first, with the chance that STALL gives. The pattern
// depends only on SEED and on the cycles that the kernel has had since it left reset.
`default_nettype none

module dfe_stall_injector
  import dfe_protocol::*;
#(
    parameter int INPUTS   = 1,  // input streams
    parameter int CHANNELS = 2   // streams in all
) (
    input  wire                 clk,
    input  wire                 rst,
    input  wire                 running,
    input  wire                 set_stall,
    input  wire                 set_seed,
    input  wire  [        31:0] value,
    output logic [CHANNELS-1:0] pause
);
  stall_t stall;
  logic [31:0] state;

  // Marsaglia's xorshift, with shifts of 13, 17 and 5.
  function automatic logic [31:0] shuffled(logic [31:0] x);
    x ^= x << 13;
    x ^= x >> 17;
    return x ^ (x << 5);
  endfunction

  // Each channel has a nibble of its own for the top of its draw, and borrows another for the bottom.
  // Those after the eighth draw from the state that comes of its complement with the halves swapped.
  function automatic logic [7:0] draw(int channel);
    logic [31:0] bits = channel < 8 ? state : shuffled(~{state[15:0], state[31:16]});
    return {bits[4*(channel%8)+:4], bits[4*((channel+4)%8)+:4]};
  endfunction

  always_ff @(posedge clk) begin
    if (set_seed) state <= value;
    else if (running && stall != 0) begin
      state <= shuffled(state);
      for (int i = 0; i < CHANNELS; i++) pause[i] <= draw(i) < (i < INPUTS ? stall.inputs : stall.outputs);
    end
    if (set_stall) begin
      stall <= value[$bits(stall_t)-1:0];
      pause <= '0;  // chances of 0 stop the draws, and must not leave a pause standing
    end
    if (rst) begin
      stall <= '0;
      pause <= '0;
    end
  end
endmodule

`default_nettype wire
