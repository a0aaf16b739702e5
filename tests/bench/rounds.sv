// A large kernel: a pipeline of rounds that add, rotate and exclusive-or two words.
module rounds #(
    parameter int ROUNDS = 340
) (
    input  wire         clk,
    input  wire         rst,
    input  wire  [63:0] s_axis_tdata,
    input  wire         s_axis_tlast,
    input  wire         s_axis_tvalid,
    output logic        s_axis_tready,
    output logic [63:0] m_axis_tdata,
    output logic        m_axis_tlast,
    output logic        m_axis_tvalid,
    input  wire         m_axis_tready
);
  logic [ROUNDS-1:0] valids, lasts;

  assign s_axis_tready = m_axis_tready || !m_axis_tvalid;
  assign {m_axis_tvalid, m_axis_tlast} = {valids[ROUNDS-1], lasts[ROUNDS-1]};
  assign m_axis_tdata = {g_round[ROUNDS-1].a, g_round[ROUNDS-1].b};

  always_ff @(posedge clk) begin
    if (s_axis_tready) {valids, lasts} <= {ROUNDS'({valids, s_axis_tvalid}), ROUNDS'({lasts, s_axis_tlast})};
    if (rst) valids <= '0;
  end

  for (genvar i = 0; i < ROUNDS; i++) begin : g_round
    logic [31:0] a, b, x, y;

    if (i == 0) assign {x, y} = s_axis_tdata;
    else assign {x, y} = {g_round[i-1].a, g_round[i-1].b};

    always_ff @(posedge clk) if (s_axis_tready) {a, b} <= {({x[7:0], x[31:8]} + y) ^ 32'(i), {y[28:0], y[31:29]} ^ x};
  end
endmodule
