// An image on the 39 pins of the smallest package. The output's bits share one pin by XOR, which keeps all
// their logic alive. Controls pass through registers, so that the paths that they start are timed.
`default_nettype none

module place_top (
    input  wire         clk,
    input  wire         reset_pin,
    input  wire         valid_pin,
    input  wire         ready_pin,
    input  wire  [31:0] s_axis_tdata,
    output logic        s_axis_tready,
    output logic        m_axis_tvalid,
    output logic        parity
);
  logic rst, s_axis_tvalid, m_axis_tready;
  logic [31:0] m_axis_tdata;

  assign parity = ^m_axis_tdata;

  always_ff @(posedge clk) {rst, s_axis_tvalid, m_axis_tready} <= {reset_pin, valid_pin, ready_pin};

`ifdef EDGES
  // The edges are cabled to each other.
  logic [1:0] edge_open, edge_up, edge_rx_tready, edge_tx_tvalid;
  logic [63:0] edge_tx_tdata;

  wire [63:0] edge_rx_tdata = {edge_tx_tdata[31:0], edge_tx_tdata[63:32]};
  wire [1:0] edge_rx_tvalid = {edge_tx_tvalid[0], edge_tx_tvalid[1]};
  wire [1:0] edge_tx_tready = {edge_rx_tready[0], edge_rx_tready[1]};

  always_ff @(posedge clk) edge_up <= {edge_up[0], valid_pin};
`endif

  dfe_image image (.*);
endmodule

`default_nettype wire
