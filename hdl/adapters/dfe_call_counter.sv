// Counts the calls that an HLS block has taken and not yet returned from. At most 65,535 may overlap.
`default_nettype none

module dfe_call_counter #(
    parameter bit MAY_END_EARLY = 0  // whether `ap_done` may come before `ap_ready`, as in a dataflow of streams
) (
    input  wire  clk,
    input  wire  rst,
    input  wire  ap_start,
    input  wire  ap_ready,
    input  wire  ap_done,
    output logic returns,   // `ap_done`, but not while idle, when HLS holds that of an inner function high
    output logic is_calling
);
  logic [15:0] calls;

  assign is_calling = calls != 0;
  assign returns = ap_done && (is_calling || (ap_start && (ap_ready || MAY_END_EARLY)));

  always_ff @(posedge clk) calls <= rst ? '0 : calls + 16'(ap_start && ap_ready) - 16'(returns);
endmodule

`default_nettype wire
