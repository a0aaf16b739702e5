// In dfe_memory_arbiter, a client that stops, or is reset in mid-burst, holds up no other.
// Each answer goes to the client that asked for it. Nothing is assumed of the clients.
module memory_arbiter_proof (
    input wire       clk,
    input wire       rst,
    input wire [1:0] client_request[3],
    input wire [2:0] client_valid,
    input wire       ready,
    input wire       read_valid,
    input wire       watches
);
  logic [2:0] client_ready, client_read_valid, asker;
  logic [1:0] request;
  logic [2:0] waited_for, place;
  logic valid, was_reset = 1'b0, was_left = 1'b0, is_watching;

  dfe_memory_arbiter #(.CLIENTS(3), .WIDTH(2), .TURN(4), .READS(4)) dut (.*);

  wire [2:0] unanswered = dut.asked - dut.answered;
  wire is_due = is_watching && read_valid && dut.answered == place;

  always_ff @(posedge clk) begin
    {was_left, waited_for} <= {!rst && !client_valid[dut.owner] && client_valid != 0, client_valid};
    if (is_due) is_watching <= 1'b0;
    if (watches && !is_watching && valid && ready && !request[1]) begin
      {is_watching, place, asker} <= {1'b1, dut.asked, client_valid & client_ready};
    end
    if (rst) {was_reset, is_watching} <= 2'b10;
  end

  always_comb begin
    if (was_reset) begin
      moves_on_at_once : assert (!was_left || waited_for[dut.owner]);
      answers_the_asker : assert (!is_due || client_read_valid == asker);

      // For the induction.
      assert (dut.owner < 3 && unanswered <= 4);
      assert (!is_watching || (3'(place - dut.answered) < unanswered && asker == 3'b1 << dut.readers[place[1:0]]));

      answers_among_others : cover (is_due && unanswered > 1 && asker == 4);
    end
  end
endmodule
