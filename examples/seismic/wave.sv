// The 2-D acoustic wave equation on a strip of a grid in board memory, STEPS time steps to a pass.
// A cell is a word: the pressure now in its low half, and that of the step before in its high half.
// Each pass needs STEPS rows of each neighbouring strip, and gives them STEPS rows of its own for the next.
// The first pass changes nothing, and only gives those. The edges of the whole grid stay at 0.
module wave #(
    parameter int COLUMNS = 512,  // a power of two
    parameter int STEPS   = 4
) (
    input  logic        clk,
    input  logic        rst,
    input  logic [31:0] grid,
    input  logic [13:0] rows,        // of this strip, at least STEPS
    input  logic [13:0] first_row,
    input  logic [13:0] total_rows,
    input  logic [13:0] depth,       // the row at which the rock changes
    input  logic [ 7:0] upper,       // above it, the square of the Courant number, in 256ths
    input  logic [ 7:0] lower,
    input  logic [15:0] passes,
    output logic        done,

    input  logic [31:0] north_data,
    input  logic        north_valid,
    output logic        north_ready,
    input  logic [31:0] south_data,
    input  logic        south_valid,
    output logic        south_ready,
    output logic [31:0] top_data,
    output logic        top_valid,
    input  logic        top_ready,
    output logic [31:0] bottom_data,
    output logic        bottom_valid,
    input  logic        bottom_ready,

    output logic [31:0] m_axi_araddr,
    output logic [ 7:0] m_axi_arlen,
    output logic        m_axi_arvalid,
    input  logic        m_axi_arready,
    input  logic [31:0] m_axi_rdata,
    input  logic        m_axi_rvalid,
    output logic        m_axi_rready,
    output logic [31:0] m_axi_awaddr,
    output logic [ 7:0] m_axi_awlen,
    output logic        m_axi_awvalid,
    input  logic        m_axi_awready,
    output logic [31:0] m_axi_wdata,
    output logic        m_axi_wvalid,
    input  logic        m_axi_wready,
    input  logic        m_axi_bvalid,
    output logic        m_axi_bready
);
  localparam int BURST = COLUMNS < 256 ? COLUMNS : 256, ROW_BURSTS = COLUMNS / BURST;

  logic has_north, has_south;
  logic [19:0] bursts, ask, announce, unwritten;
  logic [16:0] ask_pass, announce_pass;

  // The strip is updated in place, so a burst is read again only once the last pass has written it.
  assign {m_axi_arvalid, m_axi_araddr} = {!rst && ask_pass <= 17'(passes) && unwritten != bursts, grid + 32'(ask) * 4 * BURST};
  assign {m_axi_awvalid, m_axi_awaddr} = {!rst && announce_pass <= 17'(passes), grid + 32'(announce) * 4 * BURST};
  assign {m_axi_arlen, m_axi_awlen, m_axi_bready} = {8'(BURST - 1), 8'(BURST - 1), 1'b1};

  wire asks = m_axi_arvalid && m_axi_arready, announces = m_axi_awvalid && m_axi_awready;

  always_ff @(posedge clk) begin
    {has_north, has_south, bursts} <= {first_row != 0, first_row + rows != total_rows, 20'(rows * ROW_BURSTS)};
    if (asks) {ask_pass, ask} <= ask + 1'b1 == bursts ? {ask_pass + 1'b1, 20'd0} : {ask_pass, ask + 1'b1};
    if (announces) begin
      {announce_pass, announce} <= announce + 1'b1 == bursts ? {announce_pass + 1'b1, 20'd0} : {announce_pass, announce + 1'b1};
    end
    unwritten <= unwritten + 20'(asks) - 20'(m_axi_bvalid);
    done <= ask_pass > 17'(passes) && unwritten == 0;
    if (rst) {ask_pass, ask, announce_pass, announce, unwritten, done} <= '0;
  end

  // The northern halo, the strip and the southern halo go through the steps as one stream.
  logic [31:0] cells[STEPS+1], fed;
  logic [STEPS:0] valid;
  logic [13:0] in_row, out_row, south_row;
  logic [16:0] in_pass, out_pass;
  logic advances, has_cell;

  wire is_north = in_row < 14'(STEPS), is_south = in_row >= south_row;
  wire takes_north = is_north && has_north && in_pass != 0, takes_south = is_south && has_south && in_pass != 0;
  wire is_feeding = advances && in_pass <= 17'(passes);

  assign {north_ready, south_ready, m_axi_rready} = {3{is_feeding}} & {takes_north, takes_south, !is_north && !is_south};
  assign {has_cell, fed} = takes_north ? {north_valid, north_data} : takes_south ? {south_valid, south_data} :
      is_north || is_south ? {1'b1, 32'd0} : {m_axi_rvalid, m_axi_rdata};

  always_ff @(posedge clk) begin
    south_row <= rows + 14'(STEPS);
    if (advances) {valid[0], cells[0]} <= {is_feeding && has_cell, fed};
    if (rst) valid[0] <= 1'b0;
  end

  wave_place #(COLUMNS) in_place (.*, .rows(rows + 14'(2 * STEPS)), .moves(is_feeding && has_cell), .column(), .row(in_row), .pass(in_pass));

  for (genvar s = 0; s < STEPS; s++) begin : g_step
    wave_step #(COLUMNS, STEPS - s) step (.*, .in_valid(valid[s]), .in(cells[s]), .out_valid(valid[s+1]), .out(cells[s+1]));
  end

  // Each cell goes to memory, and those of the outer rows to a neighbour too.
  logic [2:0] offered;
  logic [31:0] out;

  wire is_halo = out_pass != 17'(passes);
  wire [2:0] is_due = {1'b1, is_halo && has_north && out_row < 14'(STEPS), is_halo && has_south && out_row >= rows - 14'(STEPS)};
  wire [2:0] untaken = offered & ~{m_axi_wready, top_ready, bottom_ready};

  assign {m_axi_wvalid, top_valid, bottom_valid} = offered;
  assign {m_axi_wdata, top_data, bottom_data} = {3{out}};
  assign advances = untaken == 0;

  always_ff @(posedge clk) begin
    {offered, out} <= advances ? {{3{valid[STEPS]}} & is_due, cells[STEPS]} : {untaken, out};
    if (rst) offered <= '0;
  end

  wave_place #(COLUMNS) out_place (.*, .moves(advances && valid[STEPS]), .column(), .row(out_row), .pass(out_pass));
endmodule

// One time step. It takes a strip with HALO rows on each side, and gives it with one fewer.
module wave_step #(
    parameter int COLUMNS = 512,
    parameter int HALO    = 1
) (
    input  logic        clk,
    input  logic        rst,
    input  logic        advances,
    input  logic [13:0] rows,
    input  logic [13:0] first_row,
    input  logic [13:0] total_rows,
    input  logic [13:0] depth,
    input  logic [ 7:0] upper,
    input  logic [ 7:0] lower,
    input  logic        in_valid,
    input  logic [31:0] in,
    output logic        out_valid,
    output logic [31:0] out
);
  logic [31:0] line[COLUMNS], east, centre, kept[2];
  logic [15:0] line_before[COLUMNS];
  logic signed [15:0] north, south, west, change;
  logic signed [18:0] laplacian;
  logic signed [14:0] depth_now;
  logic [$clog2(COLUMNS)-1:0] column;
  logic [13:0] row;
  logic [16:0] pass;
  logic [7:0] speed;
  logic [2:0] valid, is_first;
  logic [1:0] is_edge;
  logic is_side;

  wire moves = advances && in_valid;
  wire signed [27:0] scaled = laplacian * signed'({1'b0, speed}) + 28'sd128;
  wire [15:0] next = (kept[1][15:0] << 1) - kept[1][31:16] + change;

  wave_place #(COLUMNS) place (.*, .rows(rows + 14'(2 * HALO)));

  always_ff @(posedge clk) begin
    // The cell that arrives lies south of the one that is computed.
    if (moves) begin
      line[column] <= in;
      line_before[column] <= east[15:0];
      east <= line[$bits(column)'(column+1'b1)];
      north <= line_before[column];
      {south, centre, west} <= {in[15:0], east, centre[15:0]};
      depth_now <= 15'(first_row) + 15'(row) - 15'(HALO + 1);
      is_side <= column == 0 || &column;
    end
    if (advances) begin
      {out_valid, valid} <= {valid, in_valid && row >= 2};
      is_first <= {is_first[1:0], pass == 0};
      laplacian <= 19'(north) + 19'(south) + 19'(west) + 19'(signed'(east[15:0])) - (19'(signed'(centre[15:0])) <<< 2);
      speed <= depth_now < signed'(15'(depth)) ? upper : lower;
      is_edge <= {is_edge[0], is_side || depth_now <= 0 || depth_now >= signed'(15'(total_rows - 1'b1))};
      {kept[1], kept[0]} <= {kept[0], centre};
      change <= scaled[23:8];
      out <= is_first[2] ? kept[1] : {kept[1][15:0], is_edge[1] ? 16'd0 : next};
    end
    if (rst) {out_valid, valid} <= '0;
  end
endmodule

// Where a stream of cells has got to.
module wave_place #(
    parameter int COLUMNS = 512
) (
    input  logic                       clk,
    input  logic                       rst,
    input  logic                       moves,
    input  logic [               13:0] rows,
    output logic [$clog2(COLUMNS)-1:0] column,
    output logic [               13:0] row,
    output logic [               16:0] pass
);
  always_ff @(posedge clk) begin
    if (moves) column <= column + 1'b1;
    if (moves && &column) {pass, row} <= row + 1'b1 == rows ? {pass + 1'b1, 14'd0} : {pass, row + 1'b1};
    if (rst) {column, row, pass} <= '0;
  end
endmodule
