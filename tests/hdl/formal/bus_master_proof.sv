// dfe_bus_master keeps its side of a bridge's contract, and shows the kernel nothing of the link.
// The slot gives no clock while it `waits`, as the slot's own proof shows.
module bus_master_proof
  import dfe_protocol::*;
  import dfe_types::*;
(
    input wire           clk,
    input wire           flush,
    input wire           would_clock,
    input wire           was_held,
    input wire arrival_t arrival,
    input wire           done,
    input wire           error,
    input wire           retry,
    input wire           is_watched,
    input wire           answers_again,
    input wire [31:0]    read_data,
    input wire           m_axis_tready
);
  localparam int FETCH = 1, REPLY = 4, HALTED = 5;

  access_t access;
  logic enable, request, write;
  logic [3:0] address;
  logic [31:0] write_data;

  dfe_bus_master #(.ADDRESS_BITS(4), .TIMEOUT(4)) dut (
      .*,
      .rst(flush), .bus('0), .slot(slot_t'{flush: flush, running: 1'b1, was_held: was_held, default: '0}),
      .clock_enable(would_clock && !access.waits),
      .bus_answer(), .has_run(), .m_axis_tdata(), .m_axis_tlast(), .m_axis_tvalid()
  );

  logic was_reset = 1'b0, goes_on = 1'b0, has_ended = 1'b0, had_failed = 1'b0;
  logic [36:0] old_access;

  wire has_failed = dut.status.error || dut.status.timeout || dut.status.twice;

  always_ff @(posedge clk) begin
    if (flush) was_reset <= 1'b1;
    goes_on <= was_reset && !flush && request && !(enable && done);
    has_ended <= was_reset && request && enable && done;
    had_failed <= was_reset && !flush && has_failed;
    old_access <= {write, address, write_data};
  end

`ifdef SEARCH
  // The first access comes some 20 cycles after reset. One way through them is enough to find a trace.
  logic [5:0] age = '0;

  always_ff @(posedge clk) age <= age + 1'b1;

  always_comb begin
    assume (flush == (age == 0) && !was_held);
    if (age < 20) assume (would_clock && !is_watched && !answers_again && arrival == arrival_t'{is_data: age > 0 && age < 4, stream: 4'(BUS_STREAM), default: '0});
  end
`endif

  always_comb begin
    if (was_reset) begin
      a_request_stands : assert (!goes_on || has_failed || (request && {write, address, write_data} == old_access));
      rests_between_requests : assert (!(has_ended && request));
      hides_the_link : assert (!enable || (dut.index == 0 && dut.state != REPLY));
      a_failure_stops_all : assert (!has_failed || !(request || enable));
      a_failure_stays : assert (!had_failed || has_failed);

      // For the induction.
      assert (dut.state <= HALTED && has_failed == (dut.state == HALTED));
      assert (dut.index == 0 || (dut.state == FETCH && dut.is_due));

      ends_an_access : cover (has_ended && !has_failed);
      times_out : cover (dut.status.timeout);
    end
  end
endmodule
