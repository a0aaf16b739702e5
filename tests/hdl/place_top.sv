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

  dfe_image image (.*);
endmodule

`default_nettype wire
