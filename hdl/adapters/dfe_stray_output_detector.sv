// Finds that an HLS block has given a beat in a call whose input it has not yet taken.
`default_nettype none

module dfe_stray_output_detector #(
    parameter bit HAS_SLICE = 0  // whether a register may still hold a call's last beat after its return
) (
    input  wire  clk,
    input  wire  rst,
    input  wire  valid,
    input  wire  ready,
    input  wire  call_taken,
    input  wire  returns,
    input  wire  is_calling,  // a call that was taken has not returned
    output logic found  // until the next call is taken
);
  logic is_tail;

  always_ff @(posedge clk) begin
    is_tail <= HAS_SLICE && (returns || (is_tail && valid && !ready)) && !rst;
    found <= (found || (valid && ready && !is_calling && !is_tail)) && !call_taken && !rst;
  end
endmodule

`default_nettype wire
