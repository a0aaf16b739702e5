// Takes a whole frame of up to 2**18 beats, and then gives it.
module hold_frame (
    input clk, input rst,
    input [31:0] s_tdata, input s_tvalid, output s_tready, input s_tlast,
    output [31:0] m_tdata, output m_tvalid, input m_tready, output m_tlast);
  logic [31:0] words[1 << 18];
  logic [18:0] taken, given;
  logic is_full;
  assign {s_tready, m_tvalid, m_tdata, m_tlast} = {!is_full, is_full, words[given[17:0]], given + 19'd1 == taken};
  always_ff @(posedge clk) begin
    if (s_tvalid && s_tready) begin
      words[taken[17:0]] <= s_tdata;
      taken <= taken + 1;
      is_full <= s_tlast;
    end
    if (m_tvalid && m_tready) given <= given + 1;
    if (rst || (m_tvalid && m_tready && m_tlast)) {taken, given, is_full} <= 0;
  end
endmodule

// Passes beats on, but keeps only the low byte of those that equal `cut`.
module cut_beats (
    input clk, input [31:0] cut,
    input [31:0] s_tdata, input s_tvalid, output s_tready, input s_tlast,
    output [31:0] m_tdata, output [3:0] m_tkeep, output m_tvalid, input m_tready, output m_tlast);
  assign {m_tdata, m_tvalid, s_tready, m_tlast} = {s_tdata, s_tvalid, m_tready, s_tlast};
  assign m_tkeep = s_tdata == cut ? 4'b0001 : 4'b1111;
endmodule
