// dfe_axil_bridge keeps the handshakes of AXI4-Lite, whatever the slave does, and makes one transfer for each request.
module axil_bridge_proof (
    input wire       clk,
    input wire       enable,
    input wire       request,
    input wire       write,
    input wire       awready,
    input wire       wready,
    input wire       bvalid,
    input wire       arready,
    input wire       rvalid,
    input wire [1:0] bresp,
    input wire [1:0] rresp
);
  logic done, error, retry, awvalid, wvalid, bready, arvalid, rready;

  dfe_axil_bridge dut (.*);

  logic has_begun = 1'b0, goes_on = 1'b0, has_ended = 1'b0, was_write;
  // For AW, W and AR.
  logic [2:0] given, waiting;

  wire [2:0] valid = {awvalid, wvalid, arvalid};
  wire [2:0] moves = valid & {awready, wready, arready};
  wire [2:0] due = write ? 3'b110 : 3'b001;

  always_ff @(posedge clk) begin
    has_begun <= 1'b1;
    {goes_on, has_ended, was_write} <= {request && !(enable && done), enable && done, write};
    given <= !request ? '0 : enable ? given | moves : given;
    waiting <= enable ? valid & ~moves : valid;
  end

  always_comb begin
    assume (!request || (has_begun && !has_ended));
    assume (!goes_on || (request && write == was_write));
    if (has_begun) begin
      an_offer_stands : assert ((waiting & ~valid) == 0);
      gives_each_once : assert ((valid & given) == 0);
      offers_without_waiting_for_ready : assert ((valid | given) == due || !request);
      idle_unless_asked : assert (request || {valid, bready, rready, done} == 0);
      ends_at_the_response : assert (done == (request && (given | moves) == due && (write ? bvalid && bready : rvalid && rready)));
      reports_errors : assert (!done || (error == ((write ? bresp : rresp) >= 2) && !retry));

      // For the induction.
      assert (!request || (dut.has_address == (given[2] || given[0]) && (!write || dut.has_data == given[1])));

      takes_data_first : cover (given == 3'b010 && moves == 3'b100);
      ends_a_read : cover (done && given == 3'b001);
    end
  end
endmodule
