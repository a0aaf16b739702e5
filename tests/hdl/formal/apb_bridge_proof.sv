// dfe_apb_bridge gives each request one cycle of setup, and then access until the slave is ready.
module apb_bridge_proof (
    input wire clk,
    input wire enable,
    input wire request,
    input wire write,
    input wire pready,
    input wire pslverr
);
  logic done, error, retry, psel, penable, pwrite, pstrb;

  dfe_apb_bridge dut (.*);

  logic has_begun = 1'b0, goes_on = 1'b0, has_ended = 1'b0, was_selected;

  always_ff @(posedge clk) begin
    has_begun <= 1'b1;
    {goes_on, has_ended} <= {request && !(enable && done), enable && done};
    was_selected <= psel && (was_selected || enable);
  end

  always_comb begin
    assume (!request || (has_begun && !has_ended));
    assume (!goes_on || request);
    if (has_begun) begin
      sets_up_first : assert (!penable || (psel && was_selected));
      then_stays_in_access : assert (!(psel && was_selected) || penable);
      idle_unless_asked : assert (psel == request);
      ends_when_ready : assert (done == (psel && penable && pready));
      reads_without_strobes : assert (pwrite == write && pstrb == write);
      reports_errors : assert (!done || (error == pslverr && !retry));

      // For the induction.
      assert (dut.has_set_up == was_selected);

      waits : cover (penable && !pready);
      ends : cover (done);
    end
  end
endmodule
