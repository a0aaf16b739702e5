// Hides what the memory held before the latest reset, such as another user's data, without taking the time to
// clear all of it. Only the words below `mark` can be reached, and `mark` rises only as each is written whole.
// Any other write is dropped, and any other read gets word 0.
`default_nettype none

module dfe_memory_watermark
  import dfe_memory_types::*;
#(
    parameter int WORD_BITS = 26,  // of the address of a word. The memory has 2**WORD_BITS
    parameter bit COMPACT   = 0    // as dfe_memory_stage has it
) (
    input  wire                  clk,
    input  wire                  rst,
    input  wire memory_request_t s_request,
    input  wire                  s_valid,
    output logic                 s_ready,
    output memory_request_t      m_request,
    output logic                 m_valid,
    input  wire                  m_ready
);
  memory_request_t request, passed;
  logic valid, ready, is_empty;
  logic [WORD_BITS:0] mark;

  wire [WORD_BITS:0] address = {1'b0, request.address[WORD_BITS-1:0]};
  wire is_below = address < mark;
  wire extends_mark = request.write && &request.strobe && address == mark;
  // Until word 0 is written, a read has nothing that it may be given.
  wire must_wait = !request.write && is_empty;
  wire passes = valid && !must_wait && (!request.write || is_below || extends_mark);

  always_comb begin
    passed = request;
    passed.address = request.write || is_below ? $bits(passed.address)'(address[WORD_BITS-1:0]) : '0;
  end

  dfe_memory_stage #($bits(request), COMPACT) from_clients (
      .clk,
      .rst,
      .s_axis_tdata (s_request),
      .s_axis_tvalid(s_valid),
      .s_axis_tready(s_ready),
      .m_axis_tdata (request),
      .m_axis_tvalid(valid),
      .m_axis_tready(ready && !must_wait)
  );

  assign ready = !m_valid || m_ready;

  always_ff @(posedge clk) begin
    if (ready) m_valid <= passes;
    if (ready && valid) m_request <= passed;
    if (ready && valid && extends_mark) begin
      mark <= mark + 1'b1;
      is_empty <= 1'b0;
    end
    if (rst) begin
      m_valid <= 1'b0;
      mark <= '0;
      is_empty <= 1'b1;
    end
  end
endmodule

`default_nettype wire
