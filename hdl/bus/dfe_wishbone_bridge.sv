// The master's side of Wishbone, for one access at a time. Hold `request` and `write` until `done`, and then
// lower `request` for a cycle. The caller drives the address and data. Only cycles with `enable` count.
`default_nettype none

module dfe_wishbone_bridge #(
    parameter bit PIPELINED = 1  // whether `stb` falls once the slave has taken it, or stays until the answer
) (
    input  wire  clk,
    input  wire  enable,
    input  wire  request,
    input  wire  write,
    output logic done,
    output logic error,    // with `done`: ERR
    output logic retry,    // with `done`: RTY
    output logic cyc,
    output logic stb,
    output logic we,
    input  wire  stall,
    input  wire  ack,
    input  wire  err,
    input  wire  rty
);
  logic was_taken;

  wire is_taken = !PIPELINED || was_taken || !stall;

  assign cyc = request;
  assign stb = request && !(PIPELINED && was_taken);
  assign we = write;
  // Some slaves stall until they answer, so an answer counts even under `stall`.
  assign done = request && (ack || err || rty);
  assign error = err;
  assign retry = rty;

  always_ff @(posedge clk) begin
    if (enable) was_taken <= is_taken;
    if (!request) was_taken <= 1'b0;
  end
endmodule

`default_nettype wire
