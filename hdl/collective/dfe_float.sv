// IEEE 754 binary32.
package dfe_float;
  typedef struct packed {
    logic sign;
    logic [7:0] exponent;
    logic [22:0] fraction;
  } float_t;

  /* verilator lint_off UNUSEDPARAM */
  localparam float_t QUIET_NAN = 32'h7FC0_0000;
  localparam logic [30:0] INFINITE = 31'h7F80_0000;
  /* verilator lint_on UNUSEDPARAM */

  /* verilator lint_off UNUSEDSIGNAL */
  function automatic logic is_nan(float_t value);
    return &value.exponent && value.fraction != 0;
  endfunction
  /* verilator lint_on UNUSEDSIGNAL */
endpackage
