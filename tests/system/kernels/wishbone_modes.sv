// Wishbone slaves with no `stall`. Each read takes the next of 0, 1, 2..., and each write adds its data to that.
module taker #(parameter STYLE = "delayed", DELAY = 1) (
    input clk, rst, cyc, stb, we, input [31:0] dat_i, output logic [31:0] dat_o, output ack);
  logic [31:0] next;
  logic answers;
  wire asks = cyc && stb;
  wire acts;

  if (STYLE == "delayed") begin : g_delayed  // pipelined, and it drops its answers with `cyc`
    logic [DELAY:0] stages;
    always_ff @(posedge clk) if (rst) stages <= '0; else stages <= {stages[DELAY-1:0], asks};
    assign acts = asks;
    assign answers = stages[DELAY-1] && cyc;
  end else if (STYLE == "restarting") begin : g_restarting  // idle again in the cycle of its answer
    logic [7:0] left;
    always_ff @(posedge clk) begin
      left <= rst || !cyc ? 0 : acts ? DELAY : left - 8'(left != 0);
      answers <= !rst && cyc && left == 1;
    end
    assign acts = asks && left == 0;
  end else if (STYLE == "with_ack" || STYLE == "before_ack") begin : g_lingering  // `ack` falls a cycle late
    always_ff @(posedge clk) answers <= !rst && asks;
    if (STYLE == "with_ack") assign acts = asks && answers;
    else assign acts = asks && !answers;
  end else if (STYLE == "four_phase") begin : g_four_phase  // needs `stb` throughout, and waits for it to fall
    logic [7:0] count;
    always_ff @(posedge clk) begin
      count <= rst || !asks ? 0 : count + 8'(count <= DELAY);
      answers <= !rst && asks && count >= DELAY;
    end
    assign acts = asks && count == DELAY;
  end else begin : g_tied
    assign {acts, answers} = {asks, 1'b1};
  end

  always_ff @(posedge clk) begin
    if (acts) next <= next + (we ? dat_i : 1);
    if (rst) next <= 0;
  end
  if (STYLE == "with_ack" || STYLE == "tied") assign dat_o = next;
  else always_ff @(posedge clk) if (acts) dat_o <= next;
  assign ack = answers;
endmodule
