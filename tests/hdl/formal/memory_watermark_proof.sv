// Whatever it is asked, dfe_memory_watermark lets no word be read that has not been written whole since the reset.
module memory_watermark_proof
  import dfe_memory_types::*;
(
    input wire                  clk,
    input wire                  rst,
    input wire memory_request_t s_request,
    input wire                  s_valid,
    input wire                  m_ready
);
  for (genvar compact = 0; compact < 2; compact++) begin : g_size
    memory_request_t m_request;
    logic s_ready, m_valid, was_reset = 1'b0;
    logic [7:0] is_written;

    dfe_memory_watermark #(3, compact) dut (.*);

    wire [7:0] word = 8'b1 << m_request.address;
    wire [7:0] being_written = m_valid && m_request.write && &m_request.strobe ? word : '0;

    always_ff @(posedge clk) begin
      if (m_ready) is_written <= is_written | being_written;
      if (rst) {was_reset, is_written} <= {1'b1, 8'd0};
    end

    always_comb begin
      if (was_reset) begin
        hides_old_words : assert (!(m_valid && !m_request.write) || (is_written & word) != 0);

        // For the induction.
        assert (dut.mark <= 8 && (is_written | being_written) == 8'((9'b1 << dut.mark) - 1));
        assert (dut.is_empty == (dut.mark == 0));
        assert (!m_valid || m_request.address < 26'(dut.mark));

        reads : cover (m_valid && !m_request.write && m_request.address == 1);
      end
    end
  end
endmodule
