// Says where each packet of one output stream goes in its buffer, and refuses those that would pass its end.
`default_nettype none

module dfe_write_descriptor
  import dfe_protocol::*;
  import dfe_types::*;
#(
    parameter int UNIT         = 0,  // the slot whose registers it is among
    parameter int CHANNEL      = 1,  // the stream's number there, after the inputs
    parameter int ADDRESS_BITS = 28  // of the address of a byte
) (
    input  wire                     clk,
    input  wire                     rst,
    /* verilator lint_off UNUSEDSIGNAL */
    input  wire bus_t               bus,
    input  wire data_header_t       header,       // these five are as dfe_memory_writer has them
    /* verilator lint_on UNUSEDSIGNAL */
    input  wire                     has_header,
    input  wire                     begins,
    input  wire                     places,
    input  wire                     is_idle,
    input  wire  [            10:0] bytes,
    output logic [            31:0] bus_answer,
    output logic [ADDRESS_BITS-1:0] address,      // 0 unless the packet is its own
    output logic                    is_accepted   // the packet is its own, and fits. Valid after `places`
);
  route_t route;
  logic [ADDRESS_BITS-1:0] next_address;
  logic [ADDRESS_BITS:0] room, frames;
  logic is_open, is_own, is_last, overflow;

  wire selected = bus.unit == 4'(UNIT) && register[8:2] == 7'(DESCRIPTORS_ADDRESS / 4 + CHANNEL);
  wire read = bus.read;
  wire [8:0] register = {bus.block, bus.offset};
  wire [2:0] offset = 3'(register[1:0]);
  /* verilator lint_off UNUSEDSIGNAL */
  wire control_t order = bus.data[$bits(control_t)-1:0];
  /* verilator lint_on UNUSEDSIGNAL */
  wire closes = rst || (bus.write && bus.unit == 4'(UNIT) && register == 9'(SLOT_CONTROL) && !order.run);
  wire is_next = has_header && is_open && header.kind == KIND_DATA && header.route == route;
  wire [ADDRESS_BITS+1:0] room_after = {1'b0, room} - (ADDRESS_BITS + 2)'(bytes);
  wire fits = !room_after[ADDRESS_BITS+1];
  wire transfer_t status = '{overflow: overflow, busy: is_next || (is_own && !is_idle)};

  assign address = is_own ? next_address : '0;
  assign is_accepted = is_own;

  always_ff @(posedge clk) begin
    if (begins) {is_own, is_last} <= {is_next, header.last};
    if (places && is_own) begin
      if (fits) begin
        next_address <= next_address + ADDRESS_BITS'(bytes);
        room <= room_after[ADDRESS_BITS:0];
        // The host's own transfers have no frames.
        if (is_last && UNIT != TRANSFER_UNIT) frames <= frames + 1'b1;
      end else {is_open, is_own, overflow} <= 3'b001;
    end
    if (bus.write && selected) begin
      case (offset)
        DESCRIPTOR_ROUTE: route <= bus.data[$bits(route)-1:0];
        DESCRIPTOR_ADDRESS: next_address <= bus.data[ADDRESS_BITS-1:0];
        default: {room, frames, is_open, overflow} <= {bus.data[ADDRESS_BITS:0], $bits(frames)'(0), 2'b10};
      endcase
    end
    if (closes) {is_open, is_own, overflow} <= '0;
    if (read) begin
      if (!selected) bus_answer <= '0;
      else bus_answer <= offset == DESCRIPTOR_ROUTE ? 32'(status) : 32'(offset == DESCRIPTOR_BYTES ? room : frames);
    end
  end
endmodule

`default_nettype wire
