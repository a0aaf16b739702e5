// A register in a stream: one beat a cycle, and one cycle of latency. It is a dfe_skid, or if COMPACT a third of
// that size, but then `ready` passes straight through.
`default_nettype none

module dfe_memory_stage #(
    parameter int WIDTH   = 32,  // bits in a beat
    parameter bit COMPACT = 0    // whether size counts for more than the clock's rate
) (
    input  wire              clk,
    input  wire              rst,
    input  wire  [WIDTH-1:0] s_axis_tdata,
    input  wire              s_axis_tvalid,
    output logic             s_axis_tready,
    output logic [WIDTH-1:0] m_axis_tdata,
    output logic             m_axis_tvalid,
    input  wire              m_axis_tready
);
  if (COMPACT) begin : g_register
    assign s_axis_tready = !m_axis_tvalid || m_axis_tready;

    always_ff @(posedge clk) begin
      if (s_axis_tready) {m_axis_tdata, m_axis_tvalid} <= {s_axis_tdata, s_axis_tvalid};
      if (rst) m_axis_tvalid <= 1'b0;
    end
  end else begin : g_skid
    dfe_skid #(WIDTH) skid (.*);
  end
endmodule

`default_nettype wire
