// Writes the payload of packets to memory, from any byte. It holds the switch back only for the memory.
// A header `begins` a packet. In the next cycle a descriptor `places` it, and after that it says whether it
// `is_accepted`.
`default_nettype none

module dfe_memory_writer
  import dfe_protocol::*;
  import dfe_memory_types::*;
#(
    parameter bit COMPACT = 0  // as dfe_memory_stage has it
) (
    input  wire                            clk,
    input  wire                            rst,
    input  wire  [                   31:0] s_axis_tdata,
    input  wire                            s_axis_tlast,
    input  wire                            s_axis_tvalid,
    output logic                           s_axis_tready,
    output logic [                   31:0] word,
    output logic                           has_header,   // `word` is a header
    output logic                           begins,
    output logic                           places,
    output logic                           is_idle,
    output logic [                   10:0] bytes,
    input  wire  [MEMORY_ADDRESS_BITS-1:0] start,
    input  wire                            is_accepted,
    output memory_request_t                request,
    output logic                           valid,
    input  wire                            ready
);
  logic has_word, is_final, in_payload;
  logic [$bits(request.address)-1:0] address;
  logic [31:8] previous;
  logic [1:0] shift;
  // From the start of the next word of memory to the end of the packet.
  logic [10:0] left;
  logic has_left;
  logic [3:0] from_start;

  /* verilator lint_off UNUSEDSIGNAL */
  wire data_header_t header = word;
  /* verilator lint_on UNUSEDSIGNAL */
  wire [3:0] strobe = from_start & (left[10:2] != 0 ? 4'hF : low_bytes(left[2:0]));
  // The bytes of a packet's final word may reach into one more word of memory.
  wire has_work = !places && (in_payload ? has_word : has_left);
  wire steps = has_work && (ready || !is_accepted);

  assign is_idle = !in_payload && !has_left;
  assign has_header = has_word && !in_payload;
  assign begins = has_header && is_idle;
  assign valid = has_work && is_accepted;
  assign request = '{
          write: 1'b1,
          strobe: strobe,
          address: address,
          data: 32'(({word, previous, 8'd0} << 8 * shift) >> 32)
      };

  always_ff @(posedge clk) begin
    places <= begins && !is_final;
    if (begins) begin
      in_payload <= !is_final;
      bytes <= {9'(header.length) + 1'b1, 2'b00} - 11'(header.pad);
    end
    if (places) begin
      {address, shift} <= start;
      left <= bytes + 11'(start[1:0]);
      from_start <= 4'hF << start[1:0];
    end
    if (steps) begin
      address <= address + 1'b1;
      previous <= word[31:8];
      left <= left[10:2] != 0 ? left - 11'd4 : '0;
      has_left <= left[10:3] != 0 || (left[2] && left[1:0] != 0);
      from_start <= 4'hF;
      if (is_final) in_payload <= 1'b0;
    end
    if (rst) {places, in_payload, has_left} <= '0;
  end

  dfe_memory_stage #(33, COMPACT) from_switch (
      .clk,
      .rst,
      .s_axis_tdata ({s_axis_tlast, s_axis_tdata}),
      .s_axis_tvalid,
      .s_axis_tready,
      .m_axis_tdata ({is_final, word}),
      .m_axis_tvalid(has_word),
      .m_axis_tready(begins || (steps && in_payload))
  );
endmodule

`default_nettype wire
