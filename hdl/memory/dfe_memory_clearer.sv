// Fills whole words of memory with zeros. It has the registers of a descriptor, and a write of BYTES starts it.
`default_nettype none

module dfe_memory_clearer
  import dfe_protocol::*;
  import dfe_types::*;
  import dfe_memory_types::*;
#(
    parameter int ADDRESS_BITS = 28  // of the address of a byte
) (
    input  wire             clk,
    input  wire             rst,
    /* verilator lint_off UNUSEDSIGNAL */
    input  wire bus_t       bus,
    /* verilator lint_on UNUSEDSIGNAL */
    output logic [31:0]     bus_answer,
    output memory_request_t request,
    output logic            valid,
    input  wire             ready
);
  logic [ADDRESS_BITS-1:2] address;
  // Words less one, signed.
  logic [ADDRESS_BITS:2] left;

  wire [8:0] register = {bus.block, bus.offset};
  wire selected = bus.unit == 4'(TRANSFER_UNIT) && register[8:2] == 7'(DESCRIPTORS_ADDRESS / 4) + 7'(CHANNEL_CLEAR);
  wire read = bus.read;
  wire [2:0] offset = 3'(register[1:0]);
  wire transfer_t status = '{overflow: 1'b0, busy: valid};

  assign valid   = !left[ADDRESS_BITS];
  assign request = '{write: 1'b1, strobe: '1, address: $bits(request.address)'(address), data: '0};

  always_ff @(posedge clk) begin
    if (valid && ready) {address, left} <= {address + 1'b1, left - 1'b1};
    if (bus.write && selected && offset == DESCRIPTOR_ADDRESS) address <= bus.data[ADDRESS_BITS-1:2];
    if (bus.write && selected && offset == DESCRIPTOR_BYTES) left <= bus.data[ADDRESS_BITS:2] - 1'b1;
    if (rst) left <= '1;
    if (read) bus_answer <= selected && offset == DESCRIPTOR_ROUTE ? 32'(status) : '0;
  end
endmodule

`default_nettype wire
