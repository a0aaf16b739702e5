// Read-only registers that tell a host which protocol, image and features it has found.
`default_nettype none

module dfe_identity
  import dfe_protocol::*;
  import dfe_types::*;
#(
    parameter logic [127:0] HASH  = '0,
    parameter shape_t       SHAPE = '0
) (
    input  wire         clk,
    /* verilator lint_off UNUSEDSIGNAL */
    input  wire bus_t   bus,
    /* verilator lint_on UNUSEDSIGNAL */
    output logic [31:0] bus_answer
);
  localparam version_t VERSION = '{magic: 12'(MAGIC), protocol: 20'(PROTOCOL_VERSION)};

  always_ff @(posedge clk) begin
    if (bus.read) begin
      if (bus.unit != 3'(IDENTITY_UNIT) || bus.block != 0) bus_answer <= '0;
      else if (bus.offset >= IDENTITY_HASH) bus_answer <= HASH[32*bus.offset[1:0]+:32];
      else if (bus.offset == IDENTITY_VERSION) bus_answer <= VERSION;
      else if (bus.offset == IDENTITY_SHAPE) bus_answer <= 32'(SHAPE);
      else bus_answer <= '0;
    end
  end
endmodule

`default_nettype wire
