// One round of k-means on one frame of points, each four unsigned bytes. It gives five words for each centre:
// the sums of the coordinates of the points that are nearest to it, and their number. One point a cycle.
module nearest #(
    parameter int CENTRES = 16
) (
    input  wire                   clk,
    input  wire                   rst,
    input  wire  [32*CENTRES-1:0] centres,
    input  wire  [          31:0] s_axis_tdata,
    input  wire                   s_axis_tlast,
    input  wire                   s_axis_tvalid,
    output logic                  s_axis_tready,
    output logic [          31:0] m_axis_tdata,
    output logic                  m_axis_tlast,
    output logic                  m_axis_tvalid,
    input  wire                   m_axis_tready
);
  localparam int BITS = $clog2(CENTRES);
  localparam int CYCLES = 2 + BITS;

  // The lower number wins a tie.
  typedef struct packed {
    logic [17:0] distance;
    logic [BITS-1:0] number;
  } entrant_t;

  function automatic logic [15:0] square(logic [7:0] a, logic [7:0] b);
    logic [7:0] gap = a > b ? a - b : b - a;
    return 16'(gap) * 16'(gap);
  endfunction

  logic [15:0] squares[CENTRES][4];
  // A tournament with a round each cycle. Entry `i` is the better of `2 * i` and `2 * i + 1`.
  entrant_t bracket[1:2*CENTRES-1];
  logic [CYCLES-1:0][31:0] points;
  logic [CYCLES-1:0] valid, last;
  logic [31:0] totals[CENTRES][5];
  logic [BITS-1:0] centre;
  logic [2:0] column;

  wire [BITS-1:0] winner = bracket[1].number;

  always_ff @(posedge clk) begin
    for (int i = 0; i < CENTRES; i++) begin
      for (int axis = 0; axis < 4; axis++) squares[i][axis] <= square(s_axis_tdata[8*axis+:8], centres[32*i+8*axis+:8]);
      bracket[CENTRES+i] <= {18'(squares[i][0]) + 18'(squares[i][1]) + 18'(squares[i][2]) + 18'(squares[i][3]), BITS'(i)};
    end
    for (int i = 1; i < CENTRES; i++) bracket[i] <= bracket[2*i] < bracket[2*i+1] ? bracket[2*i] : bracket[2*i+1];
    points <= {points[CYCLES-2:0], s_axis_tdata};
    last <= {last[CYCLES-2:0], s_axis_tlast};
    valid <= {valid[CYCLES-2:0], s_axis_tvalid && s_axis_tready};
    if (s_axis_tvalid && s_axis_tlast) s_axis_tready <= 1'b0;

    if (valid[CYCLES-1]) begin
      for (int axis = 0; axis < 4; axis++) totals[winner][axis] <= totals[winner][axis] + 32'(points[CYCLES-1][8*axis+:8]);
      totals[winner][4] <= totals[winner][4] + 1;
      m_axis_tvalid <= last[CYCLES-1];
    end
    if (m_axis_tvalid && m_axis_tready) begin
      {centre, column} <= column == 4 ? {centre + 1'b1, 3'd0} : {centre, column + 1'b1};
      m_axis_tvalid <= !m_axis_tlast;
    end
    if (rst) begin
      totals <= '{default: '{default: '0}};
      {valid, centre, column, m_axis_tvalid, s_axis_tready} <= 1;
    end
  end

  assign m_axis_tdata = totals[centre][column];
  assign m_axis_tlast = &centre && column == 4;
endmodule
