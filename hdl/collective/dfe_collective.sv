// The collective unit: local, west and east ports, and a crossbar between their streams. It knows no
// collective. Each input follows its own table of steps, and a step copies so many words to some outputs.
// An output has one owner at a time, and a step waits until its input owns all of its outputs, then names
// their next owners. So the tables fix the order of every stream, and steps that share nothing overlap.
// With an operator, the west input gives its words combined with those of the local input.
`default_nettype none

module dfe_collective
  import dfe_protocol::*;
  import dfe_types::*;
#(
    parameter  int PACKET_WORDS = 64,   // the most words of payload in a packet
    parameter  int WINDOW_WORDS = 512,  // words that an input can hold, and so gives credit for
    parameter  bit STALLS       = 0,    // whether random stalls can be injected
    parameter  bit FLOATS       = 1,    // whether floats can be combined
    localparam int SIDES        = 3
) (
    input  wire              clk,
    input  wire              rst,
    input  wire bus_t        bus,
    output logic [     31:0] bus_answer,
    input  wire  [     31:0] s_axis_tdata [SIDES],
    input  wire  [SIDES-1:0] s_axis_tlast,
    input  wire  [SIDES-1:0] s_axis_tvalid,
    output logic [     31:0] m_axis_tdata [SIDES],
    output logic [SIDES-1:0] m_axis_tlast,
    output logic [SIDES-1:0] m_axis_tvalid,
    input  wire  [SIDES-1:0] m_axis_tready
);
  /* verilator lint_off UNUSEDSIGNAL */
  mode_t mode[SIDES];
  step_t step[SIDES];
  /* verilator lint_on UNUSEDSIGNAL */
  logic [31:0] answers[SIDES], in_data[SIDES], word[SIDES], combined;
  logic [1:0] owner[SIDES];
  logic [SIDES-1:0] running, in_valid, in_ready, out_ready, has_word, is_active, is_final, may_move;
  logic has_combined, takes_pair;

  wire combines = mode[SIDE_WEST].op != OPERATOR_NONE;
  wire has_pair = combines && in_valid[SIDE_WEST] && in_valid[SIDE_LOCAL];
  wire [SIDES-1:0] moves = has_word & may_move;

  assign bus_answer = answers[SIDE_LOCAL] | answers[SIDE_WEST] | answers[SIDE_EAST];

  always_comb begin
    word = in_data;
    has_word = in_valid;
    if (combines) {word[SIDE_WEST], has_word[SIDE_WEST]} = {combined, has_combined};
  end

  always_comb begin
    in_ready = may_move;
    if (combines) {in_ready[SIDE_WEST], in_ready[SIDE_LOCAL]} = {2{has_pair && takes_pair}};
  end

  dfe_combiner #(
      .FLOATS(FLOATS)
  ) combiner (
      .clk,
      .rst          (!running[SIDE_WEST]),
      .op           (mode[SIDE_WEST].op),
      .number       (mode[SIDE_WEST].number),
      .a_axis_tdata (in_data[SIDE_WEST]),
      .b_axis_tdata (in_data[SIDE_LOCAL]),
      .s_axis_tvalid(has_pair),
      .s_axis_tready(takes_pair),
      .m_axis_tdata (combined),
      .m_axis_tvalid(has_combined),
      .m_axis_tready(may_move[SIDE_WEST])
  );

  for (genvar side = 0; side < SIDES; side++) begin : g_side
    // The input of this side.
    logic [SIDES-1:0] is_held_up;

    for (genvar to = 0; to < SIDES; to++) begin : g_to
      assign is_held_up[to] = step[side].next_owners[2*to+:2] != 0 && !(owner[to] == side && out_ready[to]);
    end

    assign may_move[side] = is_active[side] && is_held_up == 0;

    dfe_step_table #(
        .UNIT(COLLECTIVE_UNIT + side)
    ) sequencer (
        .clk,
        .rst      (!running[side]),
        .bus,
        .moved    (moves[side]),
        .mode     (mode[side]),
        .step     (step[side]),
        .is_active(is_active[side]),
        .is_final (is_final[side])
    );

    // Its output. Segments are counted back from the end of the step, and each closes a packet.
    wire [1:0] from = owner[side];
    wire [1:0] next_owner = step[from].next_owners[2*side+:2];
    wire gives = moves[from] && next_owner != 0;
    wire ends_segment = (step[from].words[7:0] & mode[side].segment) == 1;

    always_ff @(posedge clk) begin
      if (gives && is_final[from]) owner[side] <= next_owner - 1'b1;
      if (!running[side]) owner[side] <= mode[side].owner;
    end

    dfe_collective_port #(
        .UNIT        (COLLECTIVE_UNIT + side),
        .PACKET_WORDS(PACKET_WORDS),
        .WINDOW_WORDS(WINDOW_WORDS),
        .STALLS      (STALLS)
    ) port (
        .clk,
        .rst,
        .bus,
        .bus_answer   (answers[side]),
        .s_axis_tdata (s_axis_tdata[side]),
        .s_axis_tlast (s_axis_tlast[side]),
        .s_axis_tvalid(s_axis_tvalid[side]),
        .m_axis_tdata (m_axis_tdata[side]),
        .m_axis_tlast (m_axis_tlast[side]),
        .m_axis_tvalid(m_axis_tvalid[side]),
        .m_axis_tready(m_axis_tready[side]),
        .running      (running[side]),
        .in_data      (in_data[side]),
        .in_valid     (in_valid[side]),
        .in_ready     (in_ready[side]),
        .out_data     (word[from]),
        .out_last     (mode[side].segment == 0 ? is_final[from] && step[from].last : ends_segment),
        .out_valid    (gives),
        .out_ready    (out_ready[side])
    );
  end
endmodule

`default_nettype wire
