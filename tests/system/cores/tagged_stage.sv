// Passes each beat on a cycle later, with all of its sidebands. `overflow` pulses after each beat of all ones.
module tagged_stage #(parameter WIDTH = 8, USER = 1, DEST = 3, localparam BYTES = WIDTH / 8) (
    input  logic clk, rst,
    input  logic [WIDTH-1:0] s_tdata,
    input  logic [BYTES-1:0] s_tkeep, s_tstrb,
    input  logic [USER-1:0] s_tuser,
    input  logic [DEST-1:0] s_tdest,
    input  logic s_tvalid, s_tlast,
    output logic s_tready,
    output logic [WIDTH-1:0] m_tdata,
    output logic [BYTES-1:0] m_tkeep, m_tstrb,
    output logic [USER-1:0] m_tuser,
    output logic [DEST-1:0] m_tdest,
    output logic m_tvalid, m_tlast,
    input  logic m_tready,
    output logic overflow, busy
);
  assign s_tready = !m_tvalid || m_tready;
  assign busy = m_tvalid;
  always_ff @(posedge clk) begin
    if (s_tready) begin
      {m_tdata, m_tkeep, m_tstrb, m_tuser, m_tdest} <= {s_tdata, s_tkeep, s_tstrb, s_tuser, s_tdest};
      {m_tvalid, m_tlast} <= {s_tvalid, s_tlast};
    end
    overflow <= !rst && m_tvalid && m_tready && &m_tdata;
    if (rst) m_tvalid <= 0;
  end
endmodule
