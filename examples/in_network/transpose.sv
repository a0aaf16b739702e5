// Takes a frame that is a matrix of `rows` by `columns` items, each of `item` words, and gives its transpose.
// One word a cycle in, and then one a cycle out.
module transpose #(
    parameter int WORDS = 65536
) (
    input  wire         clk,
    input  wire         rst,
    input  wire  [15:0] rows,
    input  wire  [15:0] columns,
    input  wire  [15:0] item,
    input  wire  [31:0] s_axis_tdata,
    input  wire         s_axis_tlast,
    input  wire         s_axis_tvalid,
    output logic        s_axis_tready,
    output logic [31:0] m_axis_tdata,
    output logic        m_axis_tlast,
    output logic        m_axis_tvalid,
    input  wire         m_axis_tready
);
  typedef logic [$clog2(WORDS)-1:0] address_t;

  logic [31:0] matrix[WORDS];
  logic [15:0] row, column, word;
  address_t address, column_start, row_words;

  wire write = s_axis_tvalid && s_axis_tready;
  wire read = !s_axis_tready && (!m_axis_tvalid || m_axis_tready);
  wire ends_item = word == item - 1'b1;
  wire ends_column = ends_item && row == rows - 1'b1;
  wire ends_matrix = ends_column && column == columns - 1'b1;

  always_ff @(posedge clk) begin
    if (write) matrix[address] <= s_axis_tdata;
    if (read) m_axis_tdata <= matrix[address];
  end

  always_ff @(posedge clk) begin
    row_words <= address_t'(32'(columns) * item);
    if (m_axis_tready) m_axis_tvalid <= 1'b0;
    if (write) begin
      address <= s_axis_tlast ? '0 : address + 1'b1;
      s_axis_tready <= !s_axis_tlast;
    end
    if (read) begin
      {m_axis_tvalid, m_axis_tlast} <= {1'b1, ends_matrix};
      word <= ends_item ? '0 : word + 1'b1;
      address <= address + 1'b1 + (ends_item ? row_words - address_t'(item) : '0);
      if (ends_item) row <= ends_column ? '0 : row + 1'b1;
      if (ends_column) begin
        column <= column + 1'b1;
        {address, column_start} <= {2{column_start + address_t'(item)}};
      end
    end
    if (rst || (read && ends_matrix)) {address, column_start, row, column, word, s_axis_tready} <= 1;
    if (rst) m_axis_tvalid <= 1'b0;
  end
endmodule
