// Cuts a buffer into the packets of one input stream, as far as that has given credit.
`default_nettype none

module dfe_read_descriptor
  import dfe_protocol::*;
  import dfe_types::*;
  import dfe_memory_types::*;
#(
    parameter int UNIT         = 0,  // the slot whose registers it is among
    parameter int CHANNEL      = 0,  // the stream's number there
    parameter int PACKET_WORDS = 64, // the most words of payload in a packet
    parameter int ADDRESS_BITS = 28  // of the address of a byte
) (
    input  wire                 clk,
    input  wire                 rst,
    /* verilator lint_off UNUSEDSIGNAL */
    input  wire bus_t           bus,
    input  wire credit_header_t credit_header,
    /* verilator lint_on UNUSEDSIGNAL */
    input  wire                 credit_valid,
    output read_command_t       command,
    output logic                valid,
    input  wire                 ready
);
  localparam int PACKET_BYTES = 4 * PACKET_WORDS, PACKET_BITS = $clog2(PACKET_BYTES);
  // A transfer of the host's is one frame.
  localparam int FRAME_BITS = UNIT == TRANSFER_UNIT ? 1 : ADDRESS_BITS + 1;

  route_t route;
  logic [ADDRESS_BITS-1:0] address;
  logic [ADDRESS_BITS:0] frame_bytes, frame_left;
  logic [FRAME_BITS-1:0] frames;
  logic [17:0] credit;
  logic is_last;

  wire writes = bus.write && bus.unit == 4'(UNIT);
  wire [8:0] register = {bus.block, bus.offset};
  wire sets = writes && register[8:2] == 7'(DESCRIPTORS_ADDRESS / 4 + CHANNEL);
  wire [2:0] offset = 3'(register[1:0]);
  /* verilator lint_off UNUSEDSIGNAL */
  wire control_t order = bus.data[$bits(control_t)-1:0];
  /* verilator lint_on UNUSEDSIGNAL */
  wire closes = rst || (writes && register == 9'(SLOT_CONTROL) && !order.run);
  wire route_t own = '{
      epoch: route.epoch,
      host: 1'b0,
      unit: 4'(MEMORY_UNIT | UNIT),
      board: credit_header.route.board,
      stream: 4'(CHANNEL)
  };
  wire grant = credit_valid && credit_header.route == own;
  wire [10:0] bytes = is_last ? 11'(frame_left[PACKET_BITS:0]) : 11'(PACKET_BYTES);
  wire [17:0] granted = 18'({credit_header.words == 0, credit_header.words});
  wire [17:0] words = 18'(bytes[10:2]) + 18'(|bytes[1:0]);
  wire taken = valid && ready;

  assign command = '{route: route, last: is_last, bytes: bytes, address: MEMORY_ADDRESS_BITS'(address)};

  always_ff @(posedge clk) begin
    is_last <= frame_left >> PACKET_BITS == 0 || frame_left == (ADDRESS_BITS + 1)'(PACKET_BYTES);
    valid   <= frames != 0 && credit >= 18'(PACKET_WORDS) && !taken;
    if (grant || taken) credit <= credit + (grant ? granted : '0) - (taken ? words : '0);
    if (taken) begin
      address <= address + ADDRESS_BITS'(bytes);
      frame_left <= is_last && FRAME_BITS > 1 ? frame_bytes : frame_left - (ADDRESS_BITS + 1)'(PACKET_BYTES);
      if (is_last) frames <= frames - 1'b1;
    end
    if (sets) begin
      case (offset)
        DESCRIPTOR_ROUTE: {route, credit} <= {bus.data[$bits(route)-1:0], 18'd0};
        DESCRIPTOR_ADDRESS: address <= bus.data[ADDRESS_BITS-1:0];
        DESCRIPTOR_BYTES: {frame_bytes, frame_left} <= {2{bus.data[ADDRESS_BITS:0]}};
        default: frames <= bus.data[FRAME_BITS-1:0];
      endcase
    end
    if (closes) {frames, valid} <= '0;
  end
endmodule

`default_nettype wire
