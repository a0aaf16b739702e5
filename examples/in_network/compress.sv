// Takes one frame of float32, and gives each run of `run` floats to the next output in turn, as a frame of
// 28-bit symbols. Nothing is lost. A symbol is a sign, a fraction, and four bits that count from the lowest of
// 15 exponents. An exponent outside those costs one more symbol, which moves them. One symbol a cycle.
module compress #(
    parameter int WAYS = 3  // outputs
) (
    input  wire                clk,
    input  wire                rst,
    input  wire  [       15:0] run,
    input  wire  [       31:0] s_axis_tdata,
    input  wire                s_axis_tlast,
    input  wire                s_axis_tvalid,
    output logic               s_axis_tready,
    output logic [32*WAYS-1:0] m_axis_tdata,
    output logic [   WAYS-1:0] m_axis_tlast,
    output logic [   WAYS-1:0] m_axis_tvalid,
    input  wire  [   WAYS-1:0] m_axis_tready,
    output logic               done
);
  localparam logic [3:0] ESCAPE = 15;

  // Floats to symbols. Each output has its own lowest exponent, and the present one's is in `lowest[0]`.
  logic [WAYS-1:0][7:0] lowest;
  logic [WAYS-1:0] way, symbol_way;
  logic [31:0] value;
  logic [27:0] symbol;
  logic [15:0] taken;
  logic has_value, has_ended, symbol_ends_run;

  // Symbols to words. `rest` holds `nibbles` of the latest symbol.
  logic [WAYS-1:0] rest_way;
  logic [31:0] word;
  logic [27:0] rest;
  logic [2:0] nibbles;
  logic is_last, must_flush;

  wire is_free = (m_axis_tvalid & ~m_axis_tready) == 0;
  wire advance = is_free && !must_flush;
  wire [7:0] exponent = value[30:23];
  wire [8:0] above = 9'(exponent) - 9'(lowest[0]);
  wire fits = above < 9'(ESCAPE);
  wire [7:0] moved = above[8] ? exponent : exponent - 8'(ESCAPE) + 1'b1;
  wire ends_run = taken == run;
  wire [59:0] joined = 60'(symbol) << 4 * nibbles | 60'(rest);

  assign s_axis_tready = !has_value || (advance && fits);
  assign m_axis_tdata = {WAYS{word}};
  assign m_axis_tlast = {WAYS{is_last}};
  assign done = has_ended && !has_value && symbol_way == 0 && !must_flush && m_axis_tvalid == 0;

  always_ff @(posedge clk) begin
    if (s_axis_tready) begin
      value <= s_axis_tdata;
      has_value <= s_axis_tvalid;
      if (s_axis_tvalid) has_ended <= s_axis_tlast;
    end
    if (advance) begin
      symbol <= fits ? {above[3:0], value[31], value[22:0]} : {ESCAPE, 24'(moved)};
      symbol_way <= has_value ? way : '0;
      symbol_ends_run <= fits && ends_run;
      if (has_value && !fits) lowest[0] <= moved;
      if (has_value && fits) taken <= ends_run ? 16'd1 : taken + 1'b1;
      if (has_value && fits && ends_run) begin
        way <= way << 1 | way >> WAYS - 1;
        for (int i = 0; i < WAYS; i++) lowest[i] <= lowest[(i+1)%WAYS];
      end
    end
    if (rst) begin
      {has_value, has_ended, symbol_way, lowest} <= '0;
      way <= 1;
      taken <= 1;
    end
  end

  always_ff @(posedge clk) begin
    if (is_free) m_axis_tvalid <= '0;
    if (is_free && must_flush) begin
      word <= 32'(rest);
      is_last <= 1'b1;
      m_axis_tvalid <= rest_way;
      {rest, nibbles, must_flush} <= '0;
    end else if (is_free && symbol_way != 0) begin
      word <= joined[31:0];
      is_last <= symbol_ends_run && nibbles == 1;
      m_axis_tvalid <= nibbles != 0 ? symbol_way : '0;
      rest <= nibbles != 0 ? joined[59:32] : symbol;
      rest_way <= symbol_way;
      nibbles <= nibbles - 1'b1;
      must_flush <= symbol_ends_run && nibbles != 1;
    end
    if (rst) {m_axis_tvalid, rest, nibbles, must_flush} <= '0;
  end
endmodule
