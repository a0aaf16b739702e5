// Counts the byte values of each frame, and gives a frame of 256 counts, each modulo 2^32.
// One sample a cycle. Input waits while the counts go out, and for 256 cycles after reset.
`default_nettype none

module dfe_histogram (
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
  // Reset cannot reach into a block RAM, so CLEAR sweeps the bins. REPORT does too, and sends them.
  typedef enum logic [1:0] {CLEAR, COUNT, REPORT} phase_t;

  logic [31:0] counts[256];

  wire advance = !m_axis_tvalid || m_axis_tready;

  // First stage: choose a bin and read it.
  phase_t     phase;
  logic [7:0] sweep_bin;
  wire  [7:0] read_bin = phase == COUNT ? s_axis_tdata : sweep_bin;

  assign s_axis_tready = advance && phase == COUNT;

  always_ff @(posedge clk) begin
    if (advance) begin
      if (phase == COUNT) begin
        if (s_axis_tvalid && s_axis_tlast) phase <= REPORT;
      end else begin
        sweep_bin <= sweep_bin + 1'b1;
        if (&sweep_bin) phase <= COUNT;
      end
    end
    if (rst) begin
      phase     <= CLEAR;
      sweep_bin <= '0;
    end
  end

  // Second stage: write the bin back, one higher or emptied.
  // A read misses the write of its own cycle, so equal neighbours take the written value instead.
  phase_t      action;
  logic        writing, read_is_stale;
  logic [7:0]  write_bin;
  logic [31:0] read_count, written_count;
  wire  [31:0] count     = read_is_stale ? written_count : read_count;
  wire  [31:0] new_count = action == COUNT ? count + 1'b1 : '0;

  always_ff @(posedge clk) begin
    if (advance) begin
      read_count <= counts[read_bin];
      if (writing) counts[write_bin] <= new_count;
      written_count <= new_count;
      read_is_stale <= writing && write_bin == read_bin;
      write_bin     <= read_bin;
      action        <= phase;
      writing       <= phase != COUNT || s_axis_tvalid;
    end
    if (rst) action <= CLEAR;
  end

  assign m_axis_tdata  = count;
  assign m_axis_tlast  = &write_bin;
  assign m_axis_tvalid = action == REPORT;
endmodule

`default_nettype wire
