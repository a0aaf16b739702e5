// Whatever its kernel asks for, dfe_memory_windows passes only requests that lie in a window which is open.
// A reset in any cycle leaves nothing behind: no request, no fault, and no answer to an earlier read.
module memory_windows_proof
  import dfe_protocol::*;
  import dfe_types::*;
  import dfe_memory_types::*;
(
    input wire                clk,
    input wire                rst,
    input wire                resets_slot,
    input wire bus_t          bus,
    input wire port_request_t s_request,
    input wire                s_valid,
    input wire                m_ready,
    input wire                m_read_valid
);
  localparam int ADDRESS_BITS = 9, WINDOWS = 1 + POINTER_WINDOWS;

  memory_request_t m_request;
  logic has_failed, s_ready, s_read_valid, m_valid;
  logic was_reset = 1'b0, was_flushed = 1'b0;

  wire flush = rst || resets_slot;

  dfe_memory_windows #(.ADDRESS_BITS(ADDRESS_BITS)) dut (.*, .bus_answer(), .is_writing(1'b0), .is_misframed(1'b0));

  // Reads that memory has not answered: those of earlier runs, and those of this one.
  logic [5:0] earlier, own;
  logic [2:0] window;

  wire reads = m_valid && m_ready && !m_request.write;
  wire [5:0] next_earlier = earlier - 6'(m_read_valid && earlier != 0);
  wire [5:0] next_own = own + 6'(reads) - 6'(m_read_valid && earlier == 0);
  wire [31:0] start = 32'(dut.bases[window]) * ALIGNMENT_BYTES, stop = start + 32'(dut.sizes[window]);
  wire [31:0] address = 32'(m_request.address) * 4;

  always_ff @(posedge clk) begin
    {earlier, own} <= rst ? '0 : flush ? {next_earlier + next_own, 6'd0} : {next_earlier, next_own};
    if (dut.passes) window <= dut.looked_up;
    was_flushed <= flush;
    if (rst) was_reset <= 1'b1;
  end

  always_comb begin
    // The host opens windows that lie in memory, before the kernel starts.
    assume (!(bus.write && (dut.has_split || dut.has_placed || m_valid || dut.has_given)));
    for (int i = 0; i < WINDOWS; i++) begin
      assume (!dut.is_open[i] || 32'(dut.bases[i]) * ALIGNMENT_BYTES + 32'(dut.sizes[i]) <= 1 << ADDRESS_BITS);
    end
    if (was_reset) begin
      // The memory unit answers only reads, and has at most 16 of them.
      assume (!m_read_valid || earlier + own != 0);
      assume (!reads || earlier + own < 16);

      stays_in_its_lines : assert (!m_valid || (dut.is_open[window] && address >= start && address / ALIGNMENT_BYTES * ALIGNMENT_BYTES < stop));
      touches_only_its_bytes : assert (!m_valid || m_request.strobe == 0 || address + 32'($clog2(32'(m_request.strobe) + 1)) <= stop);
      answers_only_this_run : assert (s_read_valid == (m_read_valid && earlier == 0));
      a_reset_frees_it : assert (!was_flushed || (s_ready && !m_valid && !has_failed && dut.is_open == 0));

      // For the induction.
      assert (dut.unwanted == earlier && dut.unanswered == earlier + own && earlier <= 16 && own <= 16 && earlier + own <= 16);
      assert (!dut.has_placed || dut.is_closed || (dut.is_open[dut.looked_up] && dut.base == dut.bases[dut.looked_up] && dut.size == dut.sizes[dut.looked_up]));

      passes_a_read : cover (reads);
      refuses : cover (has_failed);
    end
  end
endmodule
