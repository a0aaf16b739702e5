// Takes one frame of keys and gives them grouped by bucket, which is the key shifted right by `shift`.
// `starts` has each bucket's place in the output, 16 bits each. One key a cycle in, and then one a cycle out.
module bucket #(
    localparam int BUCKETS = 16,
    localparam int BITS    = 16
) (
    input  wire                     clk,
    input  wire                     rst,
    input  wire  [             5:0] shift,
    input  wire  [BUCKETS*BITS-1:0] starts,
    input  wire  [            31:0] s_axis_tdata,
    input  wire                     s_axis_tlast,
    input  wire                     s_axis_tvalid,
    output logic                    s_axis_tready,
    output logic [            31:0] m_axis_tdata,
    output logic                    m_axis_tlast,
    output logic                    m_axis_tvalid,
    input  wire                     m_axis_tready
);
  logic [31:0] keys[1<<BITS];
  logic [BUCKETS-1:0][BITS-1:0] places;
  logic [BITS-1:0] address;
  logic [BITS:0] held;

  wire [$clog2(BUCKETS)-1:0] number = $clog2(BUCKETS)'(s_axis_tdata >> shift);
  wire write = s_axis_tvalid && s_axis_tready;
  wire read = !s_axis_tready && held != 0 && (!m_axis_tvalid || m_axis_tready);

  always_ff @(posedge clk) begin
    if (write) keys[places[number]] <= s_axis_tdata;
    if (read) m_axis_tdata <= keys[address];
  end

  always_ff @(posedge clk) begin
    if (m_axis_tready) m_axis_tvalid <= 1'b0;
    if (write) begin
      places[number] <= places[number] + 1'b1;
      held <= held + 1'b1;
      s_axis_tready <= !s_axis_tlast;
    end
    if (read) begin
      {m_axis_tvalid, m_axis_tlast} <= {1'b1, held == 1};
      address <= address + 1'b1;
      held <= held - 1'b1;
    end
    if (rst) begin
      places <= starts;
      {address, held, m_axis_tvalid, s_axis_tready} <= 1;
    end
  end
endmodule
