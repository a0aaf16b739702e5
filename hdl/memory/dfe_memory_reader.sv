// Reads memory from any byte, and sends what it reads as DATA packets. Bytes beyond a packet's end are 0.
// A packet starts as its first word arrives: the rest waits for the memory, and so never for a kernel.
`default_nettype none

module dfe_memory_reader
  import dfe_protocol::*;
  import dfe_memory_types::*;
#(
    parameter bit COMPACT = 0  // as dfe_memory_stage has it
) (
    input  wire                clk,
    input  wire                rst,
    input  wire read_command_t command,
    input  wire                command_valid,
    output logic               command_ready,
    output memory_request_t    request,
    output logic               valid,
    input  wire                ready,
    input  wire  [31:0]        read_data,
    input  wire                read_valid,
    output logic [31:0]        m_axis_tdata,
    output logic               m_axis_tlast,
    output logic               m_axis_tvalid,
    input  wire                m_axis_tready
);
  // Covers the memory's latency.
  localparam int DEPTH = 32;

  // Reads are asked for. A packet that starts within a word needs one more.
  logic [$bits(request.address)-1:0] address;
  logic [8:0] to_read;
  logic [$clog2(DEPTH):0] reserved;
  logic has_header_room, word_taken;

  wire [10:0] final_byte = command.bytes - 1'b1;
  wire data_header_t made = '{
      kind: KIND_DATA,
      route: command.route,
      last: command.last,
      spare: 1'b0,
      pad: {1'b0, ~final_byte[1:0]},
      length: final_byte[9:2]
  };

  assign command_ready = to_read == 0 && has_header_room;
  assign request = '{write: 1'b0, strobe: '0, address: address, data: '0};
  assign valid = to_read != 0 && !reserved[$clog2(DEPTH)];

  always_ff @(posedge clk) begin
    if (valid && ready) {address, to_read} <= {address + 1'b1, to_read - 1'b1};
    if (command_valid && command_ready) begin
      address <= command.address[MEMORY_ADDRESS_BITS-1:2];
      to_read <= final_byte[10:2] + (command.address[1:0] == 0 ? 9'd1 : 9'd2);
    end
    if ((valid && ready) != word_taken) reserved <= reserved + {{$clog2(DEPTH) {word_taken}}, 1'b1};
    if (rst) {to_read, reserved} <= '0;
  end

  // Their answers become packets.
  data_header_t header;
  logic [1:0] shift;
  logic [31:0] word;
  logic [31:8] previous;
  logic [7:0] left;
  logic has_header, has_word, in_payload, out_ready;

  wire is_final = in_payload && left == 0;
  wire moves = has_header && has_word && out_ready;
  wire [31:0] aligned = shift == 0 ? word : 32'({word, previous, 8'd0} >> 8 * shift);
  wire [31:0] mask = byte_mask(is_final ? 4'hF >> header.pad[1:0] : 4'hF);

  assign word_taken = moves && (in_payload || shift != 0);

  always_ff @(posedge clk) begin
    if (moves) begin
      previous <= word[31:8];
      in_payload <= !is_final;
      left <= in_payload ? left - 1'b1 : header.length;
    end
    if (rst) in_payload <= 1'b0;
  end

  dfe_memory_stage #(34, COMPACT) headers (
      .clk,
      .rst,
      .s_axis_tdata ({command.address[1:0], made}),
      .s_axis_tvalid(command_valid && to_read == 0),
      .s_axis_tready(has_header_room),
      .m_axis_tdata ({shift, header}),
      .m_axis_tvalid(has_header),
      .m_axis_tready(moves && is_final)
  );

  /* verilator lint_off PINCONNECTEMPTY */
  dfe_fifo #(.DEPTH(DEPTH)) words (
      .clk,
      .rst,
      .s_axis_tdata (read_data),
      .s_axis_tvalid(read_valid),
      .s_axis_tready(),
      .m_axis_tdata (word),
      .m_axis_tvalid(has_word),
      .m_axis_tready(word_taken),
      .level        ()
  );
  /* verilator lint_on PINCONNECTEMPTY */

  dfe_memory_stage #(33, COMPACT) to_switch (
      .clk,
      .rst,
      .s_axis_tdata ({is_final, in_payload ? aligned & mask : header}),
      .s_axis_tvalid(has_header && has_word),
      .s_axis_tready(out_ready),
      .m_axis_tdata ({m_axis_tlast, m_axis_tdata}),
      .m_axis_tvalid,
      .m_axis_tready
  );
endmodule

`default_nettype wire
