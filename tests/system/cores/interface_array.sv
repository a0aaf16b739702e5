// Copies a stream to each of several, plus that one's number. The interfaces have parameters and a clock, and no modport.
interface link #(parameter int W = 8) (input clk);
  logic [W-1:0] data;
  logic valid;
endinterface

module interface_array #(parameter int N = 2) (link in, link out[N]);
  for (genvar i = 0; i < N; i++) begin : g_out
    always_ff @(posedge in.clk) begin
      out[i].data  <= $bits(out[0].data)'(in.data) + $bits(out[0].data)'(i);
      out[i].valid <= in.valid;
    end
  end
endmodule
