// Returns its input unchanged. One beat a cycle, one cycle of latency.
`default_nettype none

module dfe_loopback #(
    parameter int WIDTH = 32  // bits in a beat, a multiple of 8
) (
    input  wire                clk,
    input  wire                rst,

    input  wire  [WIDTH-1:0]   s_axis_tdata,
    input  wire  [WIDTH/8-1:0] s_axis_tkeep,
    input  wire                s_axis_tlast,
    input  wire                s_axis_tvalid,
    output logic               s_axis_tready,

    output logic [WIDTH-1:0]   m_axis_tdata,
    output logic [WIDTH/8-1:0] m_axis_tkeep,
    output logic               m_axis_tlast,
    output logic               m_axis_tvalid,
    input  wire                m_axis_tready
);
  if (WIDTH < 8 || WIDTH % 8 != 0) begin : g_bad_width
    $error("WIDTH must be a positive multiple of 8");
  end

  // The output register has room if it is empty, or empties in this cycle.
  assign s_axis_tready = !m_axis_tvalid || m_axis_tready;

  always_ff @(posedge clk) begin
    if (s_axis_tready) begin
      m_axis_tdata  <= s_axis_tdata;
      m_axis_tkeep  <= s_axis_tkeep;
      m_axis_tlast  <= s_axis_tlast;
      m_axis_tvalid <= s_axis_tvalid;
    end
    if (rst) m_axis_tvalid <= 1'b0;
  end
endmodule

`default_nettype wire
