// Gives each input beat on `same`, and its negative on `negated`.
module forked (
    input clk,
    input [31:0] s_tdata, input s_tvalid, output s_tready, input s_tlast,
    output [31:0] same_tdata, output same_tvalid, input same_tready, output same_tlast,
    output [31:0] negated_tdata, output negated_tvalid, input negated_tready, output negated_tlast);
  assign s_tready = same_tready && negated_tready;
  assign {same_tdata, same_tlast, same_tvalid} = {s_tdata, s_tlast, s_tvalid && negated_tready};
  assign {negated_tdata, negated_tlast, negated_tvalid} = {-s_tdata, s_tlast, s_tvalid && same_tready};
endmodule
