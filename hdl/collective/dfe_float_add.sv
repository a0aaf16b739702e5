// Adds IEEE 754 binary32 numbers, rounding to nearest even. Subnormals are exact, and every NaN that comes
// out is the quiet one with no payload. The sum appears after six cycles with `advance`.
`default_nettype none

module dfe_float_add
  import dfe_float::*;
(
    input  wire         clk,
    input  wire         advance,
    input  wire float_t a,
    input  wire float_t b,
    output float_t      sum
);
  // A significand is its hidden bit, its fraction, and guard, round and sticky bits.
  localparam int BITS = 27;

  // What goes along with the significands. The exponent of a subnormal counts as 1.
  typedef struct packed {
    logic is_nan;
    logic is_infinite;
    logic subtracts;
    logic sign;
    logic [7:0] exponent;
  } frame_t;

  function automatic logic [7:0] scale(logic [7:0] exponent);
    return exponent == 0 ? 8'd1 : exponent;
  endfunction

  function automatic logic [BITS-1:0] significand(logic [30:0] magnitude);
    return {magnitude[30:23] != 0, magnitude[22:0], 3'b0};
  endfunction

  // Shifts right, and keeps in the lowest bit whether anything was lost.
  function automatic logic [BITS-1:0] aligned(logic [BITS-1:0] value, logic [4:0] shift);
    return value >> shift | BITS'((value & ~({BITS{1'b1}} << shift)) != 0);
  endfunction

  // How far left a sum must go to have its top bit set, short of taking the exponent below 1.
  function automatic logic [4:0] headroom(logic [BITS:0] value, logic [7:0] exponent);
    logic [BITS:0] marked = value | {1'b1, BITS'(0)} >> exponent;
    headroom = 5'(BITS);
    for (int i = 0; i <= BITS; i++) if (marked[i]) headroom = 5'(BITS - i);
  endfunction

  float_t greater, lesser;
  frame_t frame2, frame3, frame4;
  /* verilator lint_off UNUSEDSIGNAL */
  frame_t frame5;
  /* verilator lint_on UNUSEDSIGNAL */
  logic [BITS-1:0] greater2, lesser2, greater3, lesser3;
  logic [4:0] distance2, shift5;
  logic [BITS:0] total4, total5;

  wire [7:0] distance = scale(greater.exponent) - scale(lesser.exponent);
  wire [BITS:0] normal = total5 << shift5;
  wire rounds_up = normal[3] && (normal[4] || normal[2:0] != 0);
  // A carry out of the fraction raises the exponent, as far as infinity, which is just what rounding needs.
  wire [30:0] rounded = {normal[BITS] ? frame5.exponent + 8'd1 - 8'(shift5) : 8'd0, normal[BITS-1:4]} + 31'(rounds_up);
  wire overflows = total5[BITS] && frame5.exponent == 8'hFE;

  always_ff @(posedge clk) begin
    if (advance) begin
      {greater, lesser} <= a[30:0] < b[30:0] ? {b, a} : {a, b};

      frame2 <= '{
          is_nan: is_nan(greater) || (&lesser.exponent && greater.sign != lesser.sign),
          is_infinite: &greater.exponent,
          subtracts: greater.sign != lesser.sign,
          sign: greater.sign,
          exponent: scale(greater.exponent)
      };
      greater2 <= significand(greater[30:0]);
      lesser2 <= significand(lesser[30:0]);
      distance2 <= distance[7:5] != 0 ? '1 : distance[4:0];

      frame3 <= frame2;
      greater3 <= greater2;
      lesser3 <= aligned(lesser2, distance2);

      frame4 <= frame3;
      total4 <= frame3.subtracts ? {1'b0, greater3 - lesser3} : {1'b0, greater3} + {1'b0, lesser3};

      frame5 <= frame4;
      // Opposites cancel to +0.
      if (frame4.subtracts && total4 == 0) frame5.sign <= 1'b0;
      total5 <= total4;
      shift5 <= headroom(total4, frame4.exponent);

      sum <= frame5.is_nan ? QUIET_NAN : {frame5.sign, frame5.is_infinite || overflows ? INFINITE : rounded};
    end
  end
endmodule

`default_nettype wire
