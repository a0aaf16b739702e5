// The CRC-32 of Ethernet and zlib, a byte at a time. Start with all ones, and send the complement.
package dfe_crc;
  /* verilator lint_off UNUSEDPARAM */
  // What is left after a message and its own CRC.
  localparam logic [31:0] CRC_RESIDUE = 32'hDEBB_20E3;
  /* verilator lint_on UNUSEDPARAM */

  function automatic logic [31:0] crc_after(logic [31:0] crc, logic [7:0] data);
    logic [31:0] state = crc ^ 32'(data);
    for (int i = 0; i < 8; i++) state = state >> 1 ^ (state[0] ? 32'hEDB8_8320 : '0);
    return state;
  endfunction
endpackage
