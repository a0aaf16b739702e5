// Takes keys, one a cycle, and groups them by their top bits while more are still coming. They leave in
// turns of up to `piece` keys. Bucket `order[0]` has the first turn, and so on. Its keys lie from `starts[0]`
// up to `ends[0]`.
module bucket #(
    parameter  int BUCKETS = 4,      // a power of two, from 2
    parameter  int KEYS    = 32768,  // the most that it keeps, up to 32,768
    localparam int BITS    = $clog2(BUCKETS)
) (
    input  wire                   clk,
    input  wire                   rst,
    input  wire  [          15:0] piece,
    input  wire  [ 8*BUCKETS-1:0] order,
    input  wire  [16*BUCKETS-1:0] starts,
    input  wire  [16*BUCKETS-1:0] ends,
    input  wire  [          31:0] s_axis_tdata,
    input  wire                   s_axis_tvalid,
    output logic                  s_axis_tready,
    output logic [          31:0] m_axis_tdata,
    output logic                  m_axis_tvalid,
    input  wire                   m_axis_tready
);
  localparam int ADDRESS_BITS = $clog2(KEYS);

  logic [31:0] keys[KEYS];
  logic [31:0] key;
  // By turn: where the next key is written, and where the next is read.
  logic [BUCKETS-1:0][15:0] tails, heads;
  logic [BUCKETS-1:0] is_written, has_key, is_finished;
  logic [BITS-1:0] turn;
  logic [15:0] given, tail;

  wire [BITS-1:0] number = s_axis_tdata[31-:BITS];
  wire read = has_key[turn] && (!m_axis_tvalid || m_axis_tready);

  assign s_axis_tready = 1'b1;

  always_comb begin
    tail = '0;
    for (int i = 0; i < BUCKETS; i++) begin
      if (is_written[i]) tail |= tails[i];
      has_key[i] = heads[i] != tails[i];
      is_finished[i] = heads[i] == ends[16*i+:16];
    end
  end

  always_ff @(posedge clk) begin
    if (is_written != 0) keys[tail[ADDRESS_BITS-1:0]] <= key;
    if (read) m_axis_tdata <= keys[heads[turn][ADDRESS_BITS-1:0]];
  end

  always_ff @(posedge clk) begin
    key <= s_axis_tdata;
    for (int i = 0; i < BUCKETS; i++) begin
      is_written[i] <= s_axis_tvalid && number == order[8*i+:BITS];
      if (is_written[i]) tails[i] <= tails[i] + 1'b1;
      if (read && turn == BITS'(i)) heads[i] <= heads[i] + 1'b1;
    end
    if (m_axis_tready || read) m_axis_tvalid <= read;
    if (read) given <= given + 1'b1;
    if (is_finished[turn] || (read && given == piece)) begin
      turn  <= turn + 1'b1;
      given <= 1;
    end
    if (rst) begin
      tails <= starts;
      heads <= starts;
      given <= 1;
      {turn, is_written, m_axis_tvalid} <= '0;
    end
  end
endmodule
