// `loopback` between two of switchboard-hw's queues, which move a beat in every cycle that they can.
module testbench (
    input wire clk
);
  logic rst = 1'b1;
  logic [31:0] s_axis_tdata, m_axis_tdata;
  logic s_axis_tlast, s_axis_tvalid, s_axis_tready, m_axis_tlast, m_axis_tvalid, m_axis_tready;

  always @(posedge clk) rst <= 1'b0;

  queue_to_sb_sim #(.VALID_MODE_DEFAULT(1), .DW(32), .FILE("in.q")) from_python (
      .clk, .reset(rst), .data(s_axis_tdata), .dest(), .last(s_axis_tlast), .valid(s_axis_tvalid), .ready(s_axis_tready)
  );
  dfe_loopback kernel (.*, .s_axis_tkeep('1), .m_axis_tkeep());
  sb_to_queue_sim #(.READY_MODE_DEFAULT(1), .DW(32), .FILE("out.q")) to_python (
      .clk, .reset(rst), .data(m_axis_tdata), .dest('0), .last(m_axis_tlast), .valid(m_axis_tvalid), .ready(m_axis_tready)
  );
endmodule
