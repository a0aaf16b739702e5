// The CRC-32 of each frame, as zlib and Ethernet compute it, in a frame of one beat.
// One byte a cycle, with no gap between frames.
`default_nettype none

module dfe_crc32 (
    input  wire         clk,
    input  wire         rst,

    input  wire  [7:0]  s_axis_tdata,
    input  wire         s_axis_tlast,
    input  wire         s_axis_tvalid,
    output logic        s_axis_tready,

    output logic [31:0] m_axis_tdata,
    output logic        m_axis_tlast,
    output logic        m_axis_tvalid,
    input  wire         m_axis_tready
);
  localparam logic [31:0] POLYNOMIAL = 32'hedb88320;  // reflected: bytes enter lowest bit first

  logic [31:0] remainder, next_remainder;

  always_comb begin
    next_remainder = remainder ^ 32'(s_axis_tdata);
    for (int i = 0; i < 8; i++) begin
      next_remainder = (next_remainder >> 1) ^ (POLYNOMIAL & {32{next_remainder[0]}});
    end
  end

  assign s_axis_tready = !m_axis_tvalid || m_axis_tready;
  assign m_axis_tlast  = 1'b1;

  always_ff @(posedge clk) begin
    if (s_axis_tready) begin
      if (s_axis_tvalid) remainder <= s_axis_tlast ? '1 : next_remainder;
      m_axis_tdata  <= ~next_remainder;
      m_axis_tvalid <= s_axis_tvalid && s_axis_tlast;
    end
    if (rst) begin
      remainder     <= '1;
      m_axis_tvalid <= 1'b0;
    end
  end
endmodule

`default_nettype wire
