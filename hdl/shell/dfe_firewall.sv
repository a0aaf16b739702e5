// Decides which of a kernel's output beats enter the shell, trusting nothing that the kernel does.
// `beat` is raised only while the kernel is running, there is room, and the limit is not spent.
// Beats past the limit are taken and discarded. A kernel without `ready` that finds no room raises
// `overflow`, and nothing passes after that, so what did pass has no beat missing.
`default_nettype none

module dfe_firewall #(
    parameter bit HAS_READY  = 1,
    parameter int LIMIT_BITS = 32
) (
    input  wire                   clk,
    input  wire                   rst,
    input  wire                   running,
    input  wire                   has_room,
    input  wire                   pause,
    input  wire                   set_limit,
    input  wire  [LIMIT_BITS-1:0] limit,         // beats less one, signed: -1 lets no beat pass
    input  wire                   kernel_valid,
    output logic                  kernel_ready,
    output logic                  offered,
    output logic                  beat,
    output logic                  spent,
    output logic                  overflow
);
  logic [LIMIT_BITS-1:0] left;
  logic limited;

  wire accepting = has_room && !(HAS_READY && pause);

  assign spent = left[LIMIT_BITS-1];
  assign kernel_ready = running && (accepting || spent);
  assign offered = running && kernel_valid && !spent && !overflow;
  assign beat = offered && accepting;

  always_ff @(posedge clk) begin
    if (set_limit) begin
      left <= limit;
      limited <= 1'b1;
    end else if (beat && limited) begin
      left <= left - 1'b1;
    end
    if (!HAS_READY && offered && !has_room) overflow <= 1'b1;
    if (rst) begin
      left <= '0;
      limited <= 1'b0;
      overflow <= 1'b0;
    end
  end
endmodule

`default_nettype wire
