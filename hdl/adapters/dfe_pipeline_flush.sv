// Drives a pipeline that moves only on an enable. A tag goes through it beside each sample, and marks the results.
// After a frame's last sample the pipeline is moved on, with no tag, until that sample's result is out.
`default_nettype none

module dfe_pipeline_flush (
    input  wire  clk,
    input  wire  rst,
    input  wire  s_axis_tvalid,
    input  wire  s_axis_tlast,
    output logic s_axis_tready,
    output logic m_axis_tvalid,
    output logic m_axis_tlast,
    output logic enable,
    output logic tag_in,
    input  wire  tag_out,
    output logic has_samples
);
  logic [19:0] samples;
  logic is_flushing, was_enabled;

  assign has_samples = samples != 0;
  assign s_axis_tready = !is_flushing;
  assign tag_in = s_axis_tvalid && s_axis_tready;
  assign m_axis_tvalid = was_enabled && tag_out && has_samples;
  assign m_axis_tlast = m_axis_tvalid && is_flushing && samples == 1;
  assign enable = tag_in || (is_flushing && !m_axis_tlast);

  always_ff @(posedge clk) begin
    samples <= rst ? '0 : samples + 20'(tag_in) - 20'(m_axis_tvalid);
    is_flushing <= (is_flushing || (tag_in && s_axis_tlast)) && !m_axis_tlast && !rst;
    was_enabled <= enable && !rst;
  end
endmodule

`default_nettype wire
