// One port of a RAM that HLS expects outside its kernel, as requests for words. The kernel is stopped until each
// access is done, so it sees a block RAM that answers in the next cycle.
`default_nettype none

module dfe_ram_port
  import dfe_types::*;
  import dfe_memory_types::*;
#(
    parameter  int PORT  = 0,   // the window that holds its array
    parameter  int WIDTH = 32,  // bits in an element, up to 512
    localparam int BYTES = beat_bytes(WIDTH)
) (
    input  wire              clk,
    input  wire              rst,
    input  wire              enable,      // the kernel has this cycle
    input  wire              ce,
    input  wire  [BYTES-1:0] we,
    input  wire  [     32:0] address,     // of a byte. Bit 32 stands for all above it
    input  wire  [WIDTH-1:0] d,
    output logic [WIDTH-1:0] q,
    output logic             waits,
    output logic             is_reading,  // a read has not yet left
    output logic             is_writing,  // a write has not
    input  wire              may_write,   // no port is reading, so the reads of a cycle get the old values
    output port_request_t    request,
    output logic             valid,
    input  wire              ready,
    input  wire  [     31:0] read_data,
    input  wire              read_valid
);
  localparam int WORDS = line_words(WIDTH), WORD_BITS = index_bits(WORDS);
  localparam logic [WORD_BITS-1:0] FINAL = WORD_BITS'(WORDS - 1);

  logic [32:0] held;
  logic [32*WORDS-1:0] data, gathered;
  logic [4*WORDS-1:0] strobes;
  logic [WORD_BITS-1:0] asked, answered;
  logic is_asking, write;

  wire [1:0] lane = 2'(BYTES < 4 ? address[1:0] & ~(2'(BYTES - 1)) : '0);
  wire [4*WORDS-1:0] wanted = (4 * WORDS)'(we != 0 ? we : {BYTES{1'b1}});

  assign q = gathered[WIDTH-1:0];
  assign is_reading = is_asking && !write;
  assign is_writing = is_asking && write;
  assign valid = is_asking && (!write || may_write);
  assign request = '{
          write: write,
          strobe: strobes[3:0],
          port: $bits(request.port)'(PORT),
          is_pointer: 1'b0,
          is_far: held[32],
          address: held[31:2] & ~(30'(FINAL)) | 30'(asked),
          data: data[31:0]
      };

  always_ff @(posedge clk) begin
    if (valid && ready) begin
      {asked, data, strobes} <= {(asked + 1'b1) & FINAL, data >> 32, strobes >> 4};
      if (asked == FINAL) {is_asking, waits} <= {1'b0, !write};
    end
    if (read_valid) begin
      answered <= (answered + 1'b1) & FINAL;
      gathered <= (32 * WORDS)'({read_data >> 8 * held[1:0], gathered} >> 32);
      if (answered == FINAL) waits <= 1'b0;
    end
    if (enable && ce) begin
      {is_asking, waits, write, held} <= {2'b11, we != 0, address[32:2], lane};
      data <= (32 * WORDS)'(d) << 8 * lane;
      strobes <= wanted << lane;
    end
    if (rst) {is_asking, waits, asked, answered, gathered} <= '0;
  end
endmodule

`default_nettype wire
