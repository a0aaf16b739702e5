// Benches for the emulator's plain harness, which gives them a word in each cycle.

// A word is the SDRAM's pins for one cycle. What is on the data pins comes back from both edges of the clock.
module model_bench (
    input clk, rst, input [31:0] s_axis_tdata, input s_axis_tvalid, output s_axis_tready,
    output logic [31:0] m_axis_tdata, output logic m_axis_tvalid, input m_axis_tready);
  logic [2:0] command = '1;
  logic [1:0] ba, dqm;
  logic [10:0] a;
  logic [12:0] data;
  logic [15:0] at_fall;
  logic is_driven = 0;
  wire [15:0] dq = is_driven ? 16'(data) : 'z;

  assign s_axis_tready = 1;
  always @(negedge clk) at_fall <= dq;
  always @(posedge clk) begin
    {command, ba, a, dqm, is_driven, data} <= s_axis_tvalid ? s_axis_tdata : 32'hE000_0000;
    {m_axis_tdata, m_axis_tvalid} <= {dq, at_fall, !rst};
  end

  dfe_sdram_model #(.WIDTH(16), .BANK_BITS(1), .ROW_BITS(11), .COLUMN_BITS(8), .CYCLE_PS(11250)) model (
      .sdram_clk(!clk), .sdram_ras_n(command[2]), .sdram_cas_n(command[1]), .sdram_we_n(command[0]),
      .sdram_ba(ba), .sdram_a(a), .sdram_dqm(dqm), .sdram_dq(dq), .is_dq_driven(is_driven));
endmodule

// A word is a request to the controller, or an idle cycle. Its address and data are spread over all of their bits.
`ifdef CONTROLLER
module controller_bench (
    input clk, rst, input [31:0] s_axis_tdata, input s_axis_tvalid, output s_axis_tready,
    output [31:0] m_axis_tdata, output m_axis_tvalid, input m_axis_tready);
  wire [31:0] word, data = word[7:0] * 32'h9E3779B1;
  wire has_word, memory_ready, refresh_tick, sdram_clk, sdram_ras_n, sdram_cas_n, sdram_we_n;
  wire [1:0] sdram_ba;
  wire [`ROW_BITS-1:0] sdram_a;
  wire [`WIDTH/8-1:0] sdram_dqm;
  wire [`WIDTH-1:0] sdram_dq;
  // Five bits pick one bit of the address to set, and the rest are its lowest.
  wire dfe_memory_types::memory_request_t memory_request =
      '{write: word[30], strobe: word[29:26], address: 1 << word[25:21] | word[20:8], data: data};

  dfe_skid requests (.*, .m_axis_tdata(word), .m_axis_tvalid(has_word), .m_axis_tready(memory_ready));
  dfe_interval_timer #(.STEP(`STEP)) timer (.*, .length(5'd16), .tick(refresh_tick));
  dfe_sdram #(`CONTROLLER) memory (
      .*, .memory_valid(has_word && !word[31]), .memory_read_data(m_axis_tdata), .memory_read_valid(m_axis_tvalid));
  dfe_sdram_model #(`MODEL) model (.*, .is_dq_driven(!memory.g_data[0].pad.is_floating));
endmodule
`endif
