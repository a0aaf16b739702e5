// Strips the headers from a slot's packets and drops those of another epoch or kind. Takes a word every cycle.
// `flush` also drops the rest of a packet that is under way.
`default_nettype none

module dfe_receiver
  import dfe_protocol::*;
  import dfe_types::*;
(
    input  wire        clk,
    input  wire        rst,
    input  wire        flush,
    input  wire [ 2:0] epoch,
    input  wire [31:0] s_axis_tdata,
    input  wire        s_axis_tlast,
    input  wire        s_axis_tvalid,
    output arrival_t   arrival
);
  /* verilator lint_off UNUSEDSIGNAL */
  wire data_header_t header = s_axis_tdata;
  /* verilator lint_on UNUSEDSIGNAL */
  wire is_current = header.route.epoch == epoch;

  logic in_payload, accepting, takes_sideband, is_data, is_sideband, is_credit, is_final, last;
  logic [3:0] stream;
  logic [2:0] pad;
  logic [31:0] word;

  assign arrival = '{
          is_sideband: is_sideband,
          is_data: is_data,
          is_credit: is_credit,
          stream: stream,
          last: is_final && last,
          pad: is_final ? pad : '0,
          word: word
      };

  always_ff @(posedge clk) begin
    word <= s_axis_tdata;
    is_final <= s_axis_tlast;
    is_data <= s_axis_tvalid && in_payload && accepting;
    is_sideband <= s_axis_tvalid && in_payload && takes_sideband;
    is_credit <= s_axis_tvalid && !in_payload && is_current && header.kind == KIND_CREDIT;
    if (s_axis_tvalid) in_payload <= !s_axis_tlast;
    if (s_axis_tvalid && !in_payload) begin
      accepting <= is_current && header.kind == KIND_DATA;
      takes_sideband <= is_current && header.kind == KIND_SIDEBAND;
      stream <= header.route.stream;
      last <= header.last;
      pad <= header.pad;
    end
    if (flush) {accepting, takes_sideband, is_data, is_sideband, is_credit} <= '0;
    if (rst) in_payload <= 1'b0;
  end
endmodule

`default_nettype wire
