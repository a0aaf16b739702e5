// Asks an HLS block for a call while one of its streams offers a beat, or has given more beats than there were calls.
// A block may take beats into a register slice before a call starts, and a pipeline empties only while no call is asked for.
// So one that takes a beat in each call gets just that many. One that takes more may always have some in its slice.
// It is asked again once its calls have returned, since a call with no input could hold up their results.
`default_nettype none

module dfe_call_request (
    input  wire  clk,
    input  wire  rst,
    input  wire  valid,
    input  wire  ready,
    input  wire  call_taken,
    input  wire  is_calling,  // a call that was taken has not returned
    output logic request,
    output logic is_midway  // it has taken a beat since it last had all of a call's input
);
  localparam logic [7:0] SLICE_BEATS = 2;

  // It stays at its highest value, which no register slice explains.
  logic [7:0] surplus;

  wire beat = valid && ready;

  assign request = valid || (surplus != 0 && (surplus <= SLICE_BEATS || is_midway || !is_calling));

  always_ff @(posedge clk) begin
    if (beat && !call_taken && !(&surplus)) surplus <= surplus + 1'b1;
    if (call_taken && !beat && surplus != 0 && !(&surplus)) surplus <= surplus - 1'b1;
    if (rst) surplus <= '0;
    is_midway <= (is_midway || beat) && !call_taken && !rst;
  end
endmodule

`default_nettype wire
