// dfe_wishbone_bridge makes one access for each request: a classic one holds `stb`, and a pipelined one gives it once.
module wishbone_bridge_proof (
    input wire clk,
    input wire enable,
    input wire request,
    input wire write,
    input wire stall,
    input wire ack,
    input wire err,
    input wire rty
);
  logic done, error, retry, cyc, stb, we, classic_done, classic_cyc, classic_stb;

  dfe_wishbone_bridge #(.PIPELINED(1)) dut (.*);
  dfe_wishbone_bridge #(.PIPELINED(0)) classic (
      .*, .done(classic_done), .cyc(classic_cyc), .stb(classic_stb), .error(), .retry(), .we()
  );

  logic has_begun = 1'b0, goes_on = 1'b0, has_ended = 1'b0, was_taken;

  always_ff @(posedge clk) begin
    has_begun <= 1'b1;
    {goes_on, has_ended} <= {request && !(enable && done), enable && done};
    was_taken <= cyc && (was_taken || (enable && stb && !stall));
  end

  always_comb begin
    assume (!request || (has_begun && !has_ended));
    assume (!goes_on || request);
    if (has_begun) begin
      idle_unless_asked : assert (cyc == request && classic_cyc == request && (cyc || !stb));
      classic_holds_stb : assert (classic_stb == classic_cyc);
      gives_stb_until_it_is_taken : assert (!cyc || stb != was_taken);
      ends_at_the_answer : assert (done == (cyc && (ack || err || rty)) && classic_done == done);
      reports_the_answer : assert (!done || (error == err && retry == rty && we == write));

      // For the induction.
      assert (dut.was_taken == was_taken);

      is_stalled : cover (stb && stall && goes_on);
      is_answered_late : cover (done && was_taken);
    end
  end
endmodule
