// The master's side of APB, for one access at a time. Hold `request` and `write` until `done`, and then
// lower `request` for a cycle. The caller drives the address and data. Only cycles with `enable` count.
`default_nettype none

module dfe_apb_bridge (
    input  wire  clk,
    input  wire  enable,
    input  wire  request,
    input  wire  write,
    output logic done,
    output logic error,    // with `done`: PSLVERR
    output logic retry,    // never
    output logic psel,
    output logic penable,
    output logic pwrite,
    output logic pstrb,    // of every byte
    input  wire  pready,
    input  wire  pslverr
);
  logic has_set_up;

  assign psel = request;
  assign penable = request && has_set_up;
  assign pwrite = write;
  assign pstrb = write;
  assign done = penable && pready;
  assign error = pslverr;
  assign retry = 1'b0;

  always_ff @(posedge clk) begin
    if (enable) has_set_up <= 1'b1;
    if (!request) has_set_up <= 1'b0;
  end
endmodule

`default_nettype wire
