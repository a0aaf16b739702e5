// The read channels of a kernel's AXI4 master, as requests for words. It asks only for words that it has room
// for, so a kernel that takes no data holds up nobody. Bursts are answered in order, whatever their ids.
`default_nettype none

module dfe_axi_reader
  import dfe_types::*;
  import dfe_memory_types::*;
#(
    parameter int PORT      = 0,   // its number in its slot, which is also the window at its address 0
    parameter int DATA_BITS = 32,  // a power of two from 32 to 512
    parameter int ID_BITS   = 1    // of a burst's id
) (
    input  wire                  clk,
    input  wire                  rst,
    input  wire                  enable,     // the kernel has this cycle
    input  wire                  arvalid,
    output logic                 arready,
    input  wire  [         32:0] araddr,     // bit 32 stands for all above it
    input  wire  [          7:0] arlen,
    input  wire  [          2:0] arsize,
    input  wire  [          1:0] arburst,
    input  wire  [  ID_BITS-1:0] arid,
    output logic                 rvalid,
    input  wire                  rready,
    output logic [DATA_BITS-1:0] rdata,
    output logic [  ID_BITS-1:0] rid,
    output logic                 rlast,
    output logic                 gives,      // a beat
    output logic                 is_active,  // the kernel's inputs are about to change
    output port_request_t        request,
    output logic                 valid,
    input  wire                  ready,
    input  wire  [         31:0] read_data,
    input  wire                  read_valid
);
  localparam int WORDS = DATA_BITS / 32, WORD_BITS = index_bits(WORDS);
  // Covers the memory's latency.
  localparam int DEPTH = 32;
  localparam logic [WORD_BITS-1:0] FINAL = WORD_BITS'(WORDS - 1);

  logic [32:0] address;
  logic [ID_BITS-1:0] id;
  logic [WORD_BITS-1:0] asked, gathered;
  logic [$clog2(DEPTH):0] reserved;
  logic [31:0] word;
  logic [ID_BITS:0] marks;
  logic has_beat, is_last, has_word;

  wire asks = valid && ready;
  wire step = asks && asked == FINAL;
  wire gathers = has_word && (!rvalid || gives);
  wire completes = gathers && gathered == FINAL;

  // A whole line is read. Only the first byte of the beat must lie in the buffer.
  assign request = '{
          write: 1'b0,
          strobe: (address[2+:WORD_BITS] & FINAL) == asked ? 4'b1 << address[1:0] : 4'b0,
          port: $bits(request.port)'(PORT),
          is_pointer: 1'b1,
          is_far: address[32],
          address: address[31:2] & ~(30'(FINAL)) | 30'(asked),
          data: '0
      };
  assign gives = enable && rvalid && rready;
  assign valid = has_beat && !reserved[$clog2(DEPTH)];
  assign is_active = valid || gives || (reserved != 0 && !rvalid);

  always_ff @(posedge clk) begin
    if (asks) asked <= (asked + 1'b1) & FINAL;
    if (asks != gathers) reserved <= reserved + {{$clog2(DEPTH) {gathers}}, 1'b1};
    if (gathers) begin
      gathered <= (gathered + 1'b1) & FINAL;
      rdata <= DATA_BITS'({word, rdata} >> 32);
    end
    if (completes) {rlast, rid} <= marks;
    rvalid <= completes || (rvalid && !gives);
    if (rst) {asked, gathered, reserved, rvalid, rdata, rlast, rid} <= '0;
  end

  dfe_axi_burst #(ID_BITS) burst (
      .*,
      .a_valid  (arvalid),
      .a_ready  (arready),
      .a_address(araddr),
      .a_length (arlen),
      .a_size   (arsize),
      .a_burst  (arburst),
      .a_id     (arid)
  );

  /* verilator lint_off PINCONNECTEMPTY */
  dfe_fifo #(.DEPTH(DEPTH)) words (
      .clk,
      .rst,
      .s_axis_tdata (read_data),
      .s_axis_tvalid(read_valid),
      .s_axis_tready(),
      .m_axis_tdata (word),
      .m_axis_tvalid(has_word),
      .m_axis_tready(gathers),
      .level        ()
  );

  dfe_fifo #(.WIDTH(ID_BITS + 1), .DEPTH(DEPTH)) beats (
      .clk,
      .rst,
      .s_axis_tdata ({is_last, id}),
      .s_axis_tvalid(step),
      .s_axis_tready(),
      .m_axis_tdata (marks),
      .m_axis_tvalid(),
      .m_axis_tready(completes),
      .level        ()
  );
  /* verilator lint_on PINCONNECTEMPTY */
endmodule

`default_nettype wire
