// The memory of target `emu`: a word in each cycle, and a fixed latency. Not in a bitstream.
// It keeps only the pages that have been used.
`default_nettype none

module dfe_emulated_memory
  import dfe_memory_types::*;
#(
    parameter int LATENCY = 8  // cycles from a read to its answer, a power of two
) (
    input  wire                  clk,
    input  wire                  rst,
    input  wire memory_request_t memory_request,
    input  wire                  memory_valid,
    output logic                 memory_ready,
    output logic [31:0]          memory_read_data,
    output logic                 memory_read_valid
);
  localparam int PAGE_BITS = 12;

  bit [31:0] pages[int][1<<PAGE_BITS], answers[LATENCY];
  logic [LATENCY-1:0] is_answered;
  logic [$clog2(LATENCY)-1:0] now;

  wire write = memory_request.write;
  wire [31:0] data = memory_request.data, mask = byte_mask(memory_request.strobe);
  wire [31:0] page = 32'(memory_request.address) >> PAGE_BITS;
  wire [PAGE_BITS-1:0] word = memory_request.address[PAGE_BITS-1:0];

  assign memory_ready = 1'b1;
  assign memory_read_valid = is_answered[LATENCY-1];
  assign memory_read_data = answers[now];

  /* verilator lint_off BLKSEQ */
  always @(posedge clk) begin
    now <= now + 1'b1;
    is_answered <= {is_answered[LATENCY-2:0], memory_valid && !write};
    if (memory_valid) begin
      if (!write) answers[now] <= pages[page][word];
      else if (&mask) pages[page][word] = data;
      else pages[page][word] = pages[page][word] & ~mask | data & mask;
    end
    if (rst) {now, is_answered} <= '0;
  end
  /* verilator lint_on BLKSEQ */
endmodule

`default_nettype wire
