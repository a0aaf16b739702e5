// The local input, combined word by word with the west input, the east input, both or neither. The west is the
// left operand. Floats can be summed only with the west. Hold the settings while words are inside.
`default_nettype none

module dfe_fold
  import dfe_protocol::*;
#(
    parameter  bit FLOATS = 1,  // whether floats can be combined
    localparam int SIDES  = 3
) (
    input  wire              clk,
    input  wire              rst,
    input  wire  [      2:0] op,
    input  wire  [      1:0] number,
    input  wire              with_west,
    input  wire              with_east,
    input  wire  [     31:0] s_axis_tdata [SIDES],
    input  wire  [SIDES-1:0] s_axis_tvalid,
    output logic [SIDES-1:0] s_axis_tready,
    output logic [     31:0] m_axis_tdata,
    output logic             m_axis_tvalid,
    input  wire              m_axis_tready
);
  logic [31:0] western, eastern;
  logic has_western, has_eastern, west_has_room, east_has_room;

  // What the east input is combined with.
  wire [31:0] partial = with_west ? western : s_axis_tdata[SIDE_LOCAL];
  wire has_partial = with_west ? has_western : s_axis_tvalid[SIDE_LOCAL];
  wire has_west_pair = with_west && s_axis_tvalid[SIDE_WEST] && s_axis_tvalid[SIDE_LOCAL];
  wire has_east_pair = with_east && s_axis_tvalid[SIDE_EAST] && has_partial;
  wire takes_partial = with_east ? s_axis_tready[SIDE_EAST] : m_axis_tready;

  assign s_axis_tready[SIDE_WEST] = has_west_pair && west_has_room;
  assign s_axis_tready[SIDE_EAST] = has_east_pair && east_has_room;
  assign s_axis_tready[SIDE_LOCAL] = with_west ? has_west_pair && west_has_room : takes_partial;
  assign m_axis_tdata = with_east ? eastern : partial;
  assign m_axis_tvalid = with_east ? has_eastern : has_partial;

  dfe_combiner #(
      .FLOATS(FLOATS)
  ) west (
      .*,
      .a_axis_tdata (s_axis_tdata[SIDE_WEST]),
      .b_axis_tdata (s_axis_tdata[SIDE_LOCAL]),
      .s_axis_tvalid(has_west_pair),
      .s_axis_tready(west_has_room),
      .m_axis_tdata (western),
      .m_axis_tvalid(has_western),
      .m_axis_tready(takes_partial)
  );

  dfe_combiner #(
      .FLOATS    (FLOATS),
      .FLOAT_SUMS(0)
  ) east (
      .*,
      .a_axis_tdata (partial),
      .b_axis_tdata (s_axis_tdata[SIDE_EAST]),
      .s_axis_tvalid(has_east_pair),
      .s_axis_tready(east_has_room),
      .m_axis_tdata (eastern),
      .m_axis_tvalid(has_eastern)
  );
endmodule

`default_nettype wire
