// The address of each beat of an AXI4 burst: fixed, incrementing or wrapping, narrow or not.
`default_nettype none

module dfe_axi_burst #(
    parameter int ID_BITS = 1  // of a burst's id
) (
    input  wire                clk,
    input  wire                rst,
    input  wire                enable,         // the kernel has this cycle
    input  wire                a_valid,        // the signals with `a_` are those of AR or AW
    output logic               a_ready,
    input  wire  [       32:0] a_address,      // bit 32 stands for all above it
    input  wire  [        7:0] a_length,
    input  wire  [        2:0] a_size,
    input  wire  [        1:0] a_burst,
    input  wire  [ID_BITS-1:0] a_id,
    output logic               has_beat,
    output logic [       32:0] address,
    output logic [ID_BITS-1:0] id,
    output logic               is_last,
    input  wire                step
);
  localparam logic [1:0] FIXED = 2'd0, WRAP = 2'd2;

  logic [7:0] left;
  logic [5:0] below_size;
  // The bits that count. A wrapping burst has up to 16 beats of 64 bytes.
  logic [9:0] low_mask;
  logic carries;

  wire [32:0] next = {1'b0, address[31:6], address[5:0] | below_size} + 1'b1;
  wire [31:0] mask = {{22{carries}}, low_mask};

  assign a_ready = !has_beat;
  assign is_last = left == 0;

  always_ff @(posedge clk) begin
    if (step) begin
      address <= {address[32] || (carries && next[32]), address[31:0] & ~mask | next[31:0] & mask};
      left <= left - 1'b1;
      has_beat <= !is_last;
    end
    if (enable && a_valid && a_ready) begin
      {has_beat, address, left, id} <= {1'b1, a_address, a_length, a_id};
      below_size <= ~(6'h3F << a_size);
      low_mask <= a_burst == FIXED ? '0 : a_burst == WRAP ? ~(~(10'(a_length[3:0])) << a_size) : '1;
      carries <= a_burst != FIXED && a_burst != WRAP;
    end
    if (rst) has_beat <= 1'b0;
  end
endmodule

`default_nettype wire
