// Watches the words that a board gives to its host, and marks the payload of each DATA packet with `route`.
// So a port counts and times the blocks that reach its host through the switches alone. One cycle of latency.
`default_nettype none

module dfe_direct_monitor
  import dfe_protocol::*;
(
    input  wire         clk,
    input  wire         rst,
    input  wire route_t route,
    input  wire  [31:0] word,
    input  wire         taken,
    output logic        beat
);
  /* verilator lint_off UNUSEDSIGNAL */
  wire data_header_t header = word;
  /* verilator lint_on UNUSEDSIGNAL */

  logic last, in_payload, is_ours;

  dfe_framer framer (.*);

  always_ff @(posedge clk) begin
    if (taken) begin
      in_payload <= !last;
      if (!in_payload) is_ours <= header.kind == KIND_DATA && header.route == route;
    end
    beat <= taken && in_payload && is_ours;
    if (rst) in_payload <= 1'b0;
  end
endmodule

`default_nettype wire
