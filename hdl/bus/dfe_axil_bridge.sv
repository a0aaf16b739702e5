// The master's side of AXI4-Lite, for one access at a time. Hold `request` and `write` until `done`, and then
// lower `request` for a cycle. The caller drives the address and data. Only cycles with `enable` count.
`default_nettype none

module dfe_axil_bridge (
    input  wire        clk,
    input  wire        enable,
    input  wire        request,
    input  wire        write,
    output logic       done,
    output logic       error,    // with `done`: SLVERR or DECERR
    output logic       retry,    // never
    output logic       awvalid,
    input  wire        awready,
    output logic       wvalid,
    input  wire        wready,
    input  wire        bvalid,
    output logic       bready,
    output logic       arvalid,
    input  wire        arready,
    input  wire        rvalid,
    output logic       rready,
    /* verilator lint_off UNUSEDSIGNAL */
    input  wire  [1:0] bresp,
    input  wire  [1:0] rresp
    /* verilator lint_on UNUSEDSIGNAL */
);
  logic has_address, has_data;

  wire gives_address = has_address || (write ? awready : arready);
  wire gives_data = has_data || wready;

  assign bready = request && write;
  assign rready = request && !write;
  assign awvalid = bready && !has_address;
  assign wvalid = bready && !has_data;
  assign arvalid = rready && !has_address;
  assign done = request && gives_address && (write ? gives_data && bvalid : rvalid);
  assign error = write ? bresp[1] : rresp[1];
  assign retry = 1'b0;

  always_ff @(posedge clk) begin
    if (enable) begin
      has_address <= gives_address;
      has_data <= gives_data;
    end
    if (!request) begin
      has_address <= 1'b0;
      has_data <= 1'b0;
    end
  end
endmodule

`default_nettype wire
