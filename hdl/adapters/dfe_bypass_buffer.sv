// Takes a beat at once, and offers it from that same cycle until it is taken. No latency, holds at most one beat.
`default_nettype none

module dfe_bypass_buffer #(
    parameter int WIDTH = 32  // bits in a beat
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
  logic [WIDTH-1:0] held;
  logic is_holding;

  assign s_axis_tready = !is_holding;
  assign m_axis_tvalid = is_holding || s_axis_tvalid;
  assign m_axis_tdata  = is_holding ? held : s_axis_tdata;

  always_ff @(posedge clk) begin
    if (!is_holding) held <= s_axis_tdata;
    is_holding <= m_axis_tvalid && !m_axis_tready && !rst;
  end
endmodule

`default_nettype wire
