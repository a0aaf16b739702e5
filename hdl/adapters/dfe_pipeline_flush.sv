// Drives a pipeline that moves only on an enable. A tag goes through it beside each sample, and marks the results.
// Once a frame has ended and no sample is waiting, the pipeline is moved on, with no tag, until the last result is out.
`default_nettype none

module dfe_pipeline_flush #(
    parameter int DEPTH = 16  // a power of two, above the number of samples that the pipeline holds
) (
    input  wire  clk,
    input  wire  rst,
    input  wire  s_axis_tvalid,
    input  wire  s_axis_tlast,
    input  wire  is_drained,
    output logic m_axis_tvalid,
    output logic m_axis_tlast,
    output logic enable,
    input  wire  tag_out,
    output logic has_samples,
    output logic overflowed,
    output logic was_resumed  // a sample has come after a flush
);
  localparam int BITS = $clog2(DEPTH);

  logic lasts[DEPTH];
  logic [BITS-1:0] written, read, samples;
  logic oldest_last, newest_last, was_enabled, has_flushed;

  wire [BITS-1:0] next_read = read + BITS'(m_axis_tvalid);
  wire flushes = is_drained && newest_last && samples != BITS'(m_axis_tvalid);

  assign samples = written - read;
  assign has_samples = samples != 0;
  assign m_axis_tvalid = was_enabled && tag_out && has_samples;
  assign m_axis_tlast = m_axis_tvalid && (samples == 1 ? newest_last : oldest_last);
  assign enable = s_axis_tvalid || flushes;

  always_ff @(posedge clk) begin
    if (s_axis_tvalid) lasts[written] <= s_axis_tlast;
    oldest_last <= lasts[next_read];
  end

  always_ff @(posedge clk) begin
    written <= rst ? '0 : written + BITS'(s_axis_tvalid);
    read <= rst ? '0 : next_read;
    newest_last <= (s_axis_tvalid ? s_axis_tlast : newest_last) && !rst;
    was_enabled <= enable && !rst;
    has_flushed <= (has_flushed || flushes) && !rst;
    was_resumed <= (was_resumed || (has_flushed && s_axis_tvalid)) && !rst;
    overflowed <= (overflowed || (&samples && s_axis_tvalid && !m_axis_tvalid)) && !rst;
  end
endmodule

`default_nettype wire
