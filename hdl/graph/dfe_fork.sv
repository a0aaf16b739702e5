// Gives each beat to several readers, which may take it in different cycles. One beat a cycle, no latency.
// It has a `tkeep`, `tstrb`, `tuser`, `tid` or `tdest` if a macro gives that one's width.
`default_nettype none

module dfe_fork #(
    parameter int WIDTH   = 32,  // bits in a beat
    parameter int READERS = 2    // output streams
) (
    input  wire                      clk,
    input  wire                      rst,
`ifdef KEEP_BITS
    input  wire  [       `KEEP_BITS-1:0] s_axis_tkeep,
    output wire  [READERS*`KEEP_BITS-1:0] m_axis_tkeep,
`endif
`ifdef STRB_BITS
    input  wire  [       `STRB_BITS-1:0] s_axis_tstrb,
    output wire  [READERS*`STRB_BITS-1:0] m_axis_tstrb,
`endif
`ifdef USER_BITS
    input  wire  [       `USER_BITS-1:0] s_axis_tuser,
    output wire  [READERS*`USER_BITS-1:0] m_axis_tuser,
`endif
`ifdef ID_BITS
    input  wire  [         `ID_BITS-1:0] s_axis_tid,
    output wire  [  READERS*`ID_BITS-1:0] m_axis_tid,
`endif
`ifdef DEST_BITS
    input  wire  [       `DEST_BITS-1:0] s_axis_tdest,
    output wire  [READERS*`DEST_BITS-1:0] m_axis_tdest,
`endif
    input  wire  [        WIDTH-1:0] s_axis_tdata,
    input  wire                      s_axis_tlast,
    input  wire                      s_axis_tvalid,
    output logic                     s_axis_tready,
    output logic [READERS*WIDTH-1:0] m_axis_tdata,
    output logic [      READERS-1:0] m_axis_tlast,
    output logic [      READERS-1:0] m_axis_tvalid,
    input  wire  [      READERS-1:0] m_axis_tready
);
  logic [READERS-1:0] has_it;

`ifdef KEEP_BITS
  assign m_axis_tkeep = {READERS{s_axis_tkeep}};
`endif
`ifdef STRB_BITS
  assign m_axis_tstrb = {READERS{s_axis_tstrb}};
`endif
`ifdef USER_BITS
  assign m_axis_tuser = {READERS{s_axis_tuser}};
`endif
`ifdef ID_BITS
  assign m_axis_tid = {READERS{s_axis_tid}};
`endif
`ifdef DEST_BITS
  assign m_axis_tdest = {READERS{s_axis_tdest}};
`endif
  assign {m_axis_tdata, m_axis_tlast} = {{READERS{s_axis_tdata}}, {READERS{s_axis_tlast}}};
  assign m_axis_tvalid = {READERS{s_axis_tvalid}} & ~has_it;
  assign s_axis_tready = &(m_axis_tready | has_it);

  always_ff @(posedge clk) begin
    has_it <= rst || (s_axis_tvalid && s_axis_tready) ? '0 : has_it | (m_axis_tvalid & m_axis_tready);
  end
endmodule

`default_nettype wire
