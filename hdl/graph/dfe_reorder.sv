// Reorders the blocks of a stream through an AXI4 memory, at one word a cycle. It runs the steps of `s_steps` in turn.
// A step copies input words to the output, stores input words in memory, or loads words from memory to the output.
// The last word of the step that has `tlast` ends the output's frame.
`default_nettype none

module dfe_reorder (
    input  wire         clk,
    input  wire         rst,
    input  wire  [31:0] s_axis_tdata,
    input  wire         s_axis_tvalid,
    output logic        s_axis_tready,
    input  wire  [63:0] s_steps_tdata,  // {stores, loads, 30-bit word address, 32-bit count of words, not 0}
    input  wire         s_steps_tlast,
    input  wire         s_steps_tvalid,
    output logic        s_steps_tready,
    output logic [31:0] m_axis_tdata,
    output logic        m_axis_tlast,
    output logic        m_axis_tvalid,
    input  wire         m_axis_tready,
    output logic [31:0] m_axi_awaddr,
    output logic [ 7:0] m_axi_awlen,
    output logic        m_axi_awvalid,
    input  wire         m_axi_awready,
    output logic [31:0] m_axi_wdata,
    output logic        m_axi_wlast,
    output logic        m_axi_wvalid,
    input  wire         m_axi_wready,
    input  wire         m_axi_bvalid,
    output logic        m_axi_bready,
    output logic [31:0] m_axi_araddr,
    output logic [ 7:0] m_axi_arlen,
    output logic        m_axi_arvalid,
    input  wire         m_axi_arready,
    input  wire  [31:0] m_axi_rdata,
    input  wire         m_axi_rvalid,
    output logic        m_axi_rready
);
  logic stores, loads, is_last;
  logic [29:0] address;  // of the next burst, in words
  logic [31:0] left, unrequested;
  logic [7:0] place;  // the next word's address modulo 256. No burst crosses a multiple of 256 words
  logic [7:0] unanswered;  // write bursts that await their response

  wire is_busy = left != 0;
  wire [8:0] to_boundary = 9'd256 - 9'(address[7:0]);
  wire [8:0] burst_words = unrequested < 32'(to_boundary) ? unrequested[8:0] : to_boundary;
  wire writes = m_axi_awvalid && m_axi_awready;
  wire has_word = is_busy && (loads ? m_axi_rvalid : s_axis_tvalid);
  wire has_room = is_busy && (stores ? m_axi_wready : m_axis_tready);

  assign s_steps_tready = !is_busy && unanswered == 0;
  assign s_axis_tready = has_room && !loads;
  assign m_axis_tdata = loads ? m_axi_rdata : s_axis_tdata;
  assign m_axis_tlast = is_last && left == 1;
  assign m_axis_tvalid = has_word && !stores;
  assign m_axi_awaddr = {address, 2'b00};
  assign m_axi_awlen = 8'(burst_words - 1'b1);
  assign m_axi_awvalid = stores && unrequested != 0 && !(&unanswered);
  assign m_axi_wdata = s_axis_tdata;
  assign m_axi_wlast = &place || left == 1;
  assign m_axi_wvalid = has_word && stores;
  assign m_axi_bready = 1'b1;
  assign m_axi_araddr = m_axi_awaddr;
  assign m_axi_arlen = m_axi_awlen;
  assign m_axi_arvalid = loads && unrequested != 0;
  assign m_axi_rready = has_room && loads;

  always_ff @(posedge clk) begin
    unanswered <= unanswered + 8'(writes) - 8'(m_axi_bvalid);
    if (writes || (m_axi_arvalid && m_axi_arready)) begin
      address <= address + 30'(burst_words);
      unrequested <= unrequested - 32'(burst_words);
    end
    if (has_word && has_room) begin
      left  <= left - 1'b1;
      place <= place + 1'b1;
    end
    if (s_steps_tvalid && s_steps_tready) begin
      {stores, loads, address, left} <= s_steps_tdata;
      unrequested <= s_steps_tdata[31:0];
      place <= s_steps_tdata[39:32];
      is_last <= s_steps_tlast;
    end
    if (rst) begin
      stores <= 1'b0;
      loads <= 1'b0;
      left <= '0;
      unanswered <= '0;
    end
  end
endmodule

`default_nettype wire
