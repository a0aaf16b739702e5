// dfe_skid is a queue of two beats that never wastes a cycle.
module skid_proof #(
    localparam int WIDTH = 4
) (
    input wire             clk,
    input wire             rst,
    input wire [WIDTH-1:0] s_axis_tdata,
    input wire             s_axis_tvalid,
    input wire             m_axis_tready
);
  logic s_axis_tready, m_axis_tvalid;
  logic [WIDTH-1:0] m_axis_tdata;

  dfe_skid #(.WIDTH(WIDTH)) dut (.*);

  logic was_reset = 1'b0;
  logic [1:0] held;
  logic [WIDTH-1:0] first, second;

  wire put = s_axis_tvalid && s_axis_tready;
  wire get = m_axis_tvalid && m_axis_tready;
  wire [1:0] staying = held - get;

  always_ff @(posedge clk) begin
    held <= staying + put;
    if (get) first <= second;
    if (put && staying == 0) first <= s_axis_tdata;
    if (put && staying == 1) second <= s_axis_tdata;
    if (rst) {was_reset, held} <= {1'b1, 2'd0};
  end

  always_comb begin
    if (was_reset) begin
      offers_what_it_holds : assert (m_axis_tvalid == (held != 0));
      ready_unless_full : assert (held <= 2 && s_axis_tready == (held != 2));
      in_order : assert (!m_axis_tvalid || m_axis_tdata == first);

      // For the induction.
      assert (held != 2 || dut.spare == second);

      drains_when_full : cover (held == 2 && get && first != second);
      passes_a_beat_a_cycle : cover (put && get);
    end
  end
endmodule
