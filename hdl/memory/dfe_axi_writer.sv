// The write channels of a kernel's AXI4 master, as requests for words. A word is asked for only once its data is
// here, so a kernel that stops in mid-burst holds up nobody. A burst is answered once all of its words are
// ahead of any later read.
`default_nettype none

module dfe_axi_writer
  import dfe_types::*;
  import dfe_memory_types::*;
#(
    parameter int PORT      = 0,   // its number in its slot, which is also the window at its address 0
    parameter int DATA_BITS = 32,  // a power of two from 32 to 512
    parameter int ID_BITS   = 1,   // of a burst's id
    parameter bit HAS_LAST  = 1    // whether the kernel has `wlast`
) (
    input  wire                    clk,
    input  wire                    rst,
    input  wire                    enable,        // the kernel has this cycle
    input  wire                    awvalid,
    output logic                   awready,
    input  wire  [           32:0] awaddr,        // bit 32 stands for all above it
    input  wire  [            7:0] awlen,
    input  wire  [            2:0] awsize,
    input  wire  [            1:0] awburst,
    input  wire  [    ID_BITS-1:0] awid,
    input  wire                    wvalid,
    output logic                   wready,
    input  wire  [  DATA_BITS-1:0] wdata,
    input  wire  [DATA_BITS/8-1:0] wstrb,
    input  wire                    wlast,
    output logic                   bvalid,
    input  wire                    bready,
    output logic [    ID_BITS-1:0] bid,
    output logic                   takes_beat,
    output logic                   is_holding,    // a beat has not yet left
    output logic                   may_go,        // and it does not wait for the kernel to take an answer
    output logic                   is_misframed,  // `wlast` has disagreed with `awlen`
    output port_request_t          request,
    output logic                   valid,
    input  wire                    ready
);
  localparam int WORDS = DATA_BITS / 32, WORD_BITS = index_bits(WORDS);
  localparam logic [WORD_BITS-1:0] FINAL = WORD_BITS'(WORDS - 1);

  /* verilator lint_off UNUSEDSIGNAL */
  logic [32:0] address;
  /* verilator lint_on UNUSEDSIGNAL */
  logic [32:2] line;
  logic [ID_BITS-1:0] id, held_id, answer_id;
  logic [DATA_BITS-1:0] data;
  logic [DATA_BITS/8-1:0] strobes;
  logic [WORD_BITS-1:0] word;
  logic has_beat, is_last, held_last, can_answer;

  wire moves = may_go && (ready || strobes[3:0] == 0);
  wire finishes = moves && word == FINAL;

  assign may_go = is_holding && (can_answer || !held_last);
  assign wready = has_beat && (!is_holding || finishes);
  assign takes_beat = enable && wvalid && wready;
  assign bid = bvalid ? answer_id : '0;
  assign valid = may_go && strobes[3:0] != 0;
  assign request = '{
          write: 1'b1,
          strobe: strobes[3:0],
          port: $bits(request.port)'(PORT),
          is_pointer: 1'b1,
          is_far: line[32],
          address: line[31:2] & ~(30'(FINAL)) | 30'(word),
          data: data[31:0]
      };

  always_ff @(posedge clk) begin
    if (moves) {word, data, strobes} <= {(word + 1'b1) & FINAL, data >> 32, strobes >> 4};
    if (finishes) is_holding <= 1'b0;
    if (takes_beat) begin
      {is_holding, data, strobes, line, held_id, held_last} <= {1'b1, wdata, wstrb, address[32:2], id, is_last};
      if (HAS_LAST && wlast != is_last) is_misframed <= 1'b1;
    end
    if (rst) {word, is_holding, is_misframed} <= '0;
  end

  dfe_axi_burst #(ID_BITS) burst (
      .*,
      .a_valid  (awvalid),
      .a_ready  (awready),
      .a_address(awaddr),
      .a_length (awlen),
      .a_size   (awsize),
      .a_burst  (awburst),
      .a_id     (awid),
      .step     (takes_beat)
  );

  // Some masters take no answer until they have sent many bursts.
  /* verilator lint_off PINCONNECTEMPTY */
  dfe_fifo #(.WIDTH(ID_BITS), .DEPTH(16)) answers (
      .clk,
      .rst,
      .s_axis_tdata (held_id),
      .s_axis_tvalid(finishes && held_last),
      .s_axis_tready(can_answer),
      .m_axis_tdata (answer_id),
      .m_axis_tvalid(bvalid),
      .m_axis_tready(enable && bready),
      .level        ()
  );
  /* verilator lint_on PINCONNECTEMPTY */
endmodule

`default_nettype wire
