// The collective unit: local, west and east ports, and a crossbar between their streams. It knows no
// collective. Each input follows its own table of steps, and a step copies so many words to some outputs.
// An output has one owner at a time, and a step waits until its input owns all of its outputs, then names
// their next owners. So the tables fix the order of every stream, and steps that share nothing overlap.
// It also waits for an output whose port is in reset, so a port can be given a new table while the others run.
// The west and east inputs may be operands. They then have no steps, and the local input gives its words
// combined with theirs. A packet leaves as soon as headers have announced its words (cut-through).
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
    input  wire  [SIDES-1:0] m_axis_tready,
    input  wire  [     31:0] host_word,       // what the board gives to its host
    input  wire              host_word_taken
);
  /* verilator lint_off UNUSEDSIGNAL */
  mode_t mode[SIDES];
  step_t step[SIDES];
  /* verilator lint_on UNUSEDSIGNAL */
  logic [31:0] answers[SIDES], in_data[SIDES], word[SIDES], folded;
  logic [8:0] announced[SIDES], claim_words[SIDES], foldable, operand_words;
  logic [1:0] owner[SIDES];
  logic [SIDES-1:0] running, in_valid, fold_ready, is_free, is_paused, is_operand;
  logic [SIDES-1:0] claims, claims_rest, may_move, moves, finishes;
  logic has_folded;

  assign bus_answer = answers[SIDE_LOCAL] | answers[SIDE_WEST] | answers[SIDE_EAST];

  dfe_fold #(
      .FLOATS(FLOATS)
  ) fold (
      .clk,
      .rst          (!running[SIDE_LOCAL]),
      .op           (mode[SIDE_LOCAL].op),
      .number       (mode[SIDE_LOCAL].number),
      .with_west    (is_operand[SIDE_WEST]),
      .with_east    (is_operand[SIDE_EAST]),
      .s_axis_tdata (in_data),
      .s_axis_tvalid(in_valid & {SIDES{running[SIDE_LOCAL]}}),
      .s_axis_tready(fold_ready),
      .m_axis_tdata (folded),
      .m_axis_tvalid(has_folded),
      .m_axis_tready(may_move[SIDE_LOCAL])
  );

  // The local input can claim only what all of its operands have been announced.
  always_comb begin
    operand_words = is_operand[SIDE_WEST] ? announced[SIDE_WEST] : 9'(PACKET_WORDS);
    if (is_operand[SIDE_EAST] && announced[SIDE_EAST] < operand_words) operand_words = announced[SIDE_EAST];
  end

  always_ff @(posedge clk) begin
    foldable <= operand_words < announced[SIDE_LOCAL] ? operand_words : announced[SIDE_LOCAL];
    if (claims[SIDE_LOCAL]) foldable <= '0;
  end

  for (genvar side = 0; side < SIDES; side++) begin : g_side
    localparam bit IS_LOCAL = side == SIDE_LOCAL;

    // The input of this side.
    logic [SIDES-1:0] is_sink, is_claimable;
    logic is_due;

    for (genvar to = 0; to < SIDES; to++) begin : g_to
      assign is_sink[to] = step[side].next_owners[2*to+:2] != 0;
      assign is_claimable[to] = owner[to] == side && is_free[to] && running[to];
    end

    assign is_operand[side] = IS_LOCAL || mode[side].operand;
    assign word[side] = IS_LOCAL ? folded : in_data[side];
    assign may_move[side] = is_due && (is_sink & is_paused) == 0;
    assign moves[side] = may_move[side] && (IS_LOCAL ? has_folded : in_valid[side]);

    dfe_step_table #(
        .UNIT(COLLECTIVE_UNIT + side)
    ) sequencer (
        .clk,
        .rst        (!running[side]),
        .bus,
        .available  (IS_LOCAL ? foldable : announced[side]),
        .may_claim  ((is_sink & ~is_claimable) == 0),
        .moved      (moves[side]),
        .mode       (mode[side]),
        .step       (step[side]),
        .claims     (claims[side]),
        .claim_words(claim_words[side]),
        .claims_rest(claims_rest[side]),
        .is_due,
        .finishes   (finishes[side])
    );

    // Its output.
    wire [1:0] from = owner[side];
    wire [1:0] next_owner = step[from].next_owners[2*side+:2];
    wire is_used = next_owner != 0;

    always_ff @(posedge clk) begin
      if (is_used && finishes[from]) owner[side] <= next_owner - 1'b1;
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
        .bus_answer      (answers[side]),
        .s_axis_tdata    (s_axis_tdata[side]),
        .s_axis_tlast    (s_axis_tlast[side]),
        .s_axis_tvalid   (s_axis_tvalid[side]),
        .m_axis_tdata    (m_axis_tdata[side]),
        .m_axis_tlast    (m_axis_tlast[side]),
        .m_axis_tvalid   (m_axis_tvalid[side]),
        .m_axis_tready   (m_axis_tready[side]),
        .host_word,
        .host_word_taken,
        .is_direct       (mode[side].direct),
        .running         (running[side]),
        .in_available    (announced[side]),
        .in_claimed      (is_operand[side] ? claims[SIDE_LOCAL] : claims[side]),
        .in_claimed_words(is_operand[side] ? claim_words[SIDE_LOCAL] : claim_words[side]),
        .in_data         (in_data[side]),
        .in_valid        (in_valid[side]),
        .in_ready        (is_operand[side] ? fold_ready[side] : may_move[side]),
        .out_is_free     (is_free[side]),
        .out_claimed     (is_used && claims[from]),
        .out_length      (8'(claim_words[from] - 1'b1)),
        .out_last        (claims_rest[from] && step[from].last),
        .out_is_paused   (is_paused[side]),
        .out_data        (word[from]),
        .out_valid       (is_used && moves[from])
    );
  end
endmodule

`default_nettype wire
