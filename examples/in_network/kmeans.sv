// All rounds of k-means on one rank's points, each four unsigned bytes. Its one frame of `points` begins with the
// first centres, and it keeps the rest. In each round it gives five `sums` for each centre, and takes the `totals` of all
// ranks. Then it gives the `palette`. The first round takes one point a cycle, and the others LANES.
module kmeans #(
    parameter int CENTRES = 16,    // a power of two
    parameter int LANES   = 2,     // each has two multipliers for each centre
    parameter int POINTS  = 32768  // the most that it keeps, a multiple of LANES
) (
    input  wire         clk,
    input  wire         rst,
    input  wire  [15:0] rounds,
    input  wire  [31:0] points_tdata,
    input  wire         points_tlast,
    input  wire         points_tvalid,
    output logic        points_tready,
    input  wire  [31:0] totals_tdata,
    input  wire         totals_tvalid,
    output logic        totals_tready,
    output logic [31:0] palette_tdata,
    output logic        palette_tlast,
    output logic        palette_tvalid,
    input  wire         palette_tready,
    output logic [31:0] sums_tdata,
    output logic        sums_tlast,
    output logic        sums_tvalid,
    input  wire         sums_tready
);
  localparam int LINES = POINTS / LANES;
  localparam int SUM_BITS = $clog2(LINES) + 8;
  localparam int COUNT_BITS = $clog2(POINTS) + 5;  // for 16 ranks

  typedef enum logic [2:0] {SEED, LOAD, SCAN, DRAIN, SUM, UPDATE, GIVE, DONE} state_t;

  state_t state;
  logic [15:0] round;
  logic [$clog2(CENTRES)-1:0] centre;
  logic [2:0] column;
  logic [$clog2(LINES)-1:0] line, last_line;
  logic [LANES-1:0] lane, last_lanes, is_read, is_busy;
  logic [4:0][SUM_BITS-1:0] totals[LANES];
  logic [31:0] sum, means;
  logic is_empty, has_means;

  // Shift registers, which a new centre enters at the top. Offsets follow a cycle later.
  logic [CENTRES-1:0][31:0] centres;
  logic [CENTRES-1:0][18:0] offsets;
  logic [1:0][8:0] pairs;
  logic has_shifted;

  wire takes_seed = points_tvalid && state == SEED;
  wire takes_point = points_tvalid && state == LOAD;
  wire shifts = takes_seed || has_means || (palette_tvalid && palette_tready);
  wire [31:0] entering = state == SEED ? points_tdata : is_empty ? centres[0] : means;
  wire gives_sum = state == SUM && (!sums_tvalid || sums_tready);

  assign points_tready = state == SEED || state == LOAD;
  assign totals_tready = state == UPDATE;
  assign palette_tdata = centres[0];
  assign palette_tlast = &centre;
  assign palette_tvalid = state == GIVE;

  always_comb begin
    sum = '0;
    for (int i = 0; i < LANES; i++) begin
      // A variable index would be synthesized as a multiplier and a shifter.
      logic [SUM_BITS-1:0] term;
      term = '0;
      for (int j = 0; j < 5; j++) if (column == 3'(j)) term = totals[i][j];
      sum += 32'(term);
    end
  end

  always_ff @(posedge clk) begin
    if (shifts) centres <= {entering, centres[CENTRES-1:1]};
    for (int i = 0; i < 2; i++) pairs[i] <= 9'(entering[16*i+:8]) + 9'(entering[16*i+8+:8]);
    has_shifted <= shifts;
    if (has_shifted) offsets <= {19'(pairs[0]) * 19'(pairs[0]) + 19'(pairs[1]) * 19'(pairs[1]), offsets[CENTRES-1:1]};
  end

  always_ff @(posedge clk) begin
    is_read <= '0;
    if (sums_tready) sums_tvalid <= 1'b0;
    if (shifts || (gives_sum && column == 4)) centre <= centre + 1'b1;
    case (state)
      SEED: if (shifts && &centre) state <= LOAD;
      LOAD:
      if (takes_point) begin
        lane <= lane << 1 | lane >> LANES - 1;
        if (lane[LANES-1]) line <= line + 1'b1;
        last_line  <= line;
        last_lanes <= lane | lane - 1'b1;
        if (points_tlast) state <= DRAIN;
      end
      SCAN: begin
        line <= line + 1'b1;
        is_read <= line == last_line ? last_lanes : '1;
        if (line == last_line) state <= DRAIN;
      end
      DRAIN: if (is_read == 0 && is_busy == 0) state <= SUM;
      SUM:
      if (gives_sum) begin
        sums_tdata <= sum;
        sums_tlast <= &centre && column == 4;
        sums_tvalid <= 1'b1;
        column <= column == 4 ? '0 : column + 1'b1;
        if (&centre && column == 4) state <= UPDATE;
      end
      UPDATE:
      if (shifts && &centre) begin
        round <= round + 1'b1;
        line  <= '0;
        state <= round == rounds ? GIVE : SCAN;
      end
      GIVE: if (shifts && &centre) state <= DONE;
      default: ;
    endcase
    if (rst) begin
      state <= SEED;
      round <= 1;
      lane  <= 1;
      {centre, column, line, is_read, sums_tvalid} <= '0;
    end
  end

  mean #(
      .COUNT_BITS(COUNT_BITS)
  ) divider (
      .clk,
      .rst,
      .word    (totals_tdata[COUNT_BITS+7:0]),
      .has_word(totals_tvalid && totals_tready),
      .means,
      .is_empty,
      .has_means
  );

  for (genvar i = 0; i < LANES; i++) begin : g_lane
    logic [31:0] kept[LINES], read, point;
    logic has_point, is_adding;

    assign is_busy[i] = has_point || is_adding;

    always_ff @(posedge clk) begin
      if (takes_point && lane[i]) kept[line] <= points_tdata;
      else read <= kept[line];
      point <= is_read[i] ? read : points_tdata;
      has_point <= !rst && (is_read[i] || (takes_point && lane[i]));
    end

    nearest #(
        .CENTRES (CENTRES),
        .SUM_BITS(SUM_BITS)
    ) search (
        .clk,
        .rst,
        .centres,
        .offsets,
        .point,
        .has_point,
        .is_busy (is_adding),
        .selected(centre),
        .clear   (shifts),
        .totals  (totals[i])
    );
  end
endmodule
