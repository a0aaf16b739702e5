// Combines two streams word by word, a word a cycle. Hold `op` and `number` while words are inside.
// Integer sums wrap. The least or greatest of floats is NaN if either is, and -0 is less than +0.
// Without FLOATS, `number` must not be NUMBER_FLOAT, and without FLOAT_SUMS not for a sum.
`default_nettype none

module dfe_combiner
  import dfe_protocol::*;
  import dfe_float::*;
#(
    parameter bit FLOATS     = 1,      // whether floats can be combined
    parameter bit FLOAT_SUMS = FLOATS  // whether they can also be summed
) (
    input  wire         clk,
    input  wire         rst,
    input  wire  [ 2:0] op,
    input  wire  [ 1:0] number,
    input  wire  [31:0] a_axis_tdata,
    input  wire  [31:0] b_axis_tdata,
    input  wire         s_axis_tvalid,
    output logic        s_axis_tready,
    output logic [31:0] m_axis_tdata,
    output logic        m_axis_tvalid,
    input  wire         m_axis_tready
);
  localparam int FLOAT_SUM_CYCLES = 7;

  wire is_float = FLOATS && number == NUMBER_FLOAT;
  wire is_float_sum = FLOAT_SUMS && is_float && op == OPERATOR_SUM;

  // Unsigned numbers in the same order as the values.
  function automatic logic [31:0] key(logic [31:0] value);
    if (is_float && value[31]) return ~value;
    return {value[31] ^ (number != NUMBER_UNSIGNED), value[30:0]};
  endfunction

  logic [31:0] a, b, result, float_sum;
  logic [FLOAT_SUM_CYCLES:1] valid;

  wire advance = s_axis_tready;

  always_ff @(posedge clk) begin
    if (advance) begin
      valid <= {valid[FLOAT_SUM_CYCLES-1:1], s_axis_tvalid};
      {a, b} <= {a_axis_tdata, b_axis_tdata};
      case (op)
        OPERATOR_SUM: result <= a + b;
        OPERATOR_AND: result <= a & b;
        OPERATOR_OR: result <= a | b;
        OPERATOR_XOR: result <= a ^ b;
        default: begin
          result <= (key(a) < key(b)) == (op == OPERATOR_MIN) ? a : b;
          if (is_float && (is_nan(a) || is_nan(b))) result <= QUIET_NAN;
        end
      endcase
    end
    if (rst) valid <= '0;
  end

  if (FLOAT_SUMS) begin : g_floats
    dfe_float_add adder (
        .clk,
        .advance(advance && is_float_sum),
        .a,
        .b,
        .sum(float_sum)
    );
  end else begin : g_no_floats
    assign float_sum = '0;
  end

  dfe_skid skid (
      .clk,
      .rst,
      .s_axis_tdata (is_float_sum ? float_sum : result),
      .s_axis_tvalid(is_float_sum ? valid[FLOAT_SUM_CYCLES] : valid[2]),
      .s_axis_tready,
      .m_axis_tdata,
      .m_axis_tvalid,
      .m_axis_tready
  );
endmodule

`default_nettype wire
