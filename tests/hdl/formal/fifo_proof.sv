// dfe_fifo gives back each beat once and in order, reports its level, and obeys the handshake.
// The solver picks any one beat to follow, so what holds for that beat holds for all.
module fifo_proof #(
    localparam int WIDTH = 2,
    localparam int DEPTH = 4,
    localparam int BITS  = $clog2(DEPTH)
) (
    input wire             clk,
    input wire             rst,
    input wire [WIDTH-1:0] s_axis_tdata,
    input wire             s_axis_tvalid,
    input wire             m_axis_tready,
    input wire             pick
);
  logic s_axis_tready, m_axis_tvalid;
  logic [WIDTH-1:0] m_axis_tdata;
  logic [BITS:0] level;

  dfe_fifo #(.WIDTH(WIDTH), .DEPTH(DEPTH)) dut (.*);

  logic was_reset = 1'b0;
  logic following, was_blocked, had_beats;
  logic [WIDTH-1:0] followed, blocked_data;
  logic [BITS+1:0] held, ahead;

  wire put = s_axis_tvalid && s_axis_tready;
  wire get = m_axis_tvalid && m_axis_tready;
  wire [BITS+1:0] staying = held - get;
  wire [BITS-1:0] address = dut.read_address + BITS'(ahead - m_axis_tvalid);

  always_ff @(posedge clk) begin
    held <= staying + put;
    had_beats <= staying != 0;
    was_blocked <= m_axis_tvalid && !m_axis_tready;
    blocked_data <= m_axis_tdata;
    if (following && get) {following, ahead} <= {ahead != 0, ahead - 1'b1};
    if (!following && put && pick) {following, ahead, followed} <= {1'b1, staying, s_axis_tdata};
    if (rst) {was_reset, held, had_beats, was_blocked, following} <= {1'b1, (BITS + 5)'(0)};
  end

  always_comb begin
    if (was_reset) begin
      none_lost_or_repeated : assert (held == (BITS + 2)'(level) + m_axis_tvalid);
      in_order : assert (!(following && ahead == 0 && m_axis_tvalid) || m_axis_tdata == followed);
      ready_unless_full : assert (level <= DEPTH && s_axis_tready == (level != DEPTH));
      offers_within_two_cycles : assert (!had_beats || m_axis_tvalid);
      holds_its_offer : assert (!was_blocked || (m_axis_tvalid && m_axis_tdata == blocked_data));

      // For the induction.
      assert (dut.write_address == BITS'(dut.read_address + level));
      assert (!following || ahead < held);
      assert (!following || ahead < m_axis_tvalid || dut.ram[address] == followed);

      followed_when_full : cover (following && ahead == DEPTH);
      followed_out_after_a_wrap : cover (following && get && ahead == 0 && dut.read_address == 0 && put);
    end
  end
endmodule
