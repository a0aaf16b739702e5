// Takes a frame from `compress` on each input in turn, and gives its `run` floats. One symbol a cycle.
module expand #(
    parameter int WAYS = 3  // inputs
) (
    input  wire                clk,
    input  wire                rst,
    input  wire  [       15:0] run,
    input  wire  [32*WAYS-1:0] s_axis_tdata,
    input  wire  [   WAYS-1:0] s_axis_tvalid,
    output logic [   WAYS-1:0] s_axis_tready,
    output logic [       31:0] m_axis_tdata,
    output logic               m_axis_tvalid,
    input  wire                m_axis_tready
);
  localparam logic [3:0] ESCAPE = 15;

  // Each input has its own lowest exponent, and that of the present `symbol` is in `lowest[0]`.
  logic [WAYS-1:0][7:0] lowest;
  logic [WAYS-1:0] way;
  logic [31:0] word;
  logic [27:0] rest, symbol;
  logic [15:0] given;
  logic [2:0] nibbles;  // that `rest` holds of the latest word
  logic has_symbol, symbol_ends_run;

  always_comb begin
    word = '0;
    for (int i = 0; i < WAYS; i++) if (way[i]) word |= s_axis_tdata[32*i+:32];
  end

  wire advance = !m_axis_tvalid || m_axis_tready;
  wire needs_word = nibbles != 7;
  wire has_next = !needs_word || (s_axis_tvalid & way) != 0;
  wire [55:0] joined = (needs_word ? 56'(word) << 4 * nibbles : '0) | 56'(rest);
  wire is_float = joined[27:24] != ESCAPE;
  wire ends_run = is_float && given == run;

  assign s_axis_tready = advance && needs_word ? way : '0;

  always_ff @(posedge clk) begin
    if (advance) begin
      symbol <= joined[27:0];
      has_symbol <= has_next;
      symbol_ends_run <= ends_run;
      if (has_next) begin
        rest <= ends_run ? '0 : joined[55:28];
        nibbles <= ends_run ? '0 : nibbles + 1'b1;
        if (is_float) given <= ends_run ? 16'd1 : given + 1'b1;
        if (ends_run) way <= way << 1 | way >> WAYS - 1;
      end

      m_axis_tdata <= {symbol[23], lowest[0] + 8'(symbol[27:24]), symbol[22:0]};
      m_axis_tvalid <= has_symbol && symbol[27:24] != ESCAPE;
      if (has_symbol && symbol[27:24] == ESCAPE) lowest[0] <= symbol[7:0];
      if (has_symbol && symbol_ends_run) for (int i = 0; i < WAYS; i++) lowest[i] <= lowest[(i+1)%WAYS];
    end
    if (rst) begin
      {m_axis_tvalid, has_symbol, rest, nibbles, lowest} <= '0;
      way <= 1;
      given <= 1;
    end
  end
endmodule
