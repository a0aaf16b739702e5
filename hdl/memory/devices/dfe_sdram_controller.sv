// Serves a memory port from SDR SDRAM, at a CAS latency of 2. A word is one burst, and one row is open at a time.
// It initialises the SDRAM after `rst`, which takes 40 pulses of `refresh_tick`, and then refreshes at each.
// Without byte masks, a write of part of a word is a read, a merge and a write.
`default_nettype none

module dfe_sdram_controller
  import dfe_memory_types::*;
#(
    parameter int WIDTH       = 16, // data pins: 16 or 32
    parameter int BANK_BITS   = 2,  // of a bank's number: 1 or 2
    parameter int ROW_BITS    = 13, // of a row's number, at least 11
    parameter int COLUMN_BITS = 9,  // of a column's number, at most 10
    parameter bit BYTE_MASKS  = 1,  // whether `dqm` reaches the SDRAM
    parameter int T_RP        = 2,  // cycles from a precharge to the next command
    parameter int T_RCD       = 2,  // from an activate to a read or write
    parameter int T_RAS       = 3,  // from an activate to a precharge. With T_RP, it must cover tRC
    parameter int T_WR        = 2,  // from a write's last data to a precharge
    parameter int T_RFC       = 5,  // from a refresh to the next command
    parameter int READ_CYCLES = 4   // from a read on `command` to its first data on `dq_in`
) (
    input  wire                  clk,
    input  wire                  rst,
    input  wire                  refresh_tick,
    /* verilator lint_off UNUSEDSIGNAL */
    input  wire memory_request_t memory_request,
    /* verilator lint_on UNUSEDSIGNAL */
    input  wire                  memory_valid,
    output logic                 memory_ready,
    output logic [         31:0] memory_read_data,
    output logic                 memory_read_valid,
    output logic [          2:0] command,  // RAS#, CAS#, WE#
    output logic [          1:0] ba,
    output logic [ ROW_BITS-1:0] a,
    output logic [  WIDTH/8-1:0] dqm,
    output logic [    WIDTH-1:0] dq_out,
    output logic                 dq_floats,
    input  wire  [    WIDTH-1:0] dq_in
);
  localparam logic [2:0] MODE = 3'b000, REFRESH = 3'b001, PRECHARGE = 3'b010, ACTIVATE = 3'b011;
  localparam logic [2:0] WRITE = 3'b100, READ = 3'b101, NOP = 3'b111;
  localparam int BEATS = 32 / WIDTH, CAS_LATENCY = 2, T_MRD = 3, ALL_BANKS = 1 << 10;
  // The data pins rest for a cycle between the SDRAM's turn and ours, and a read waits a cycle after a write's data.
  localparam int READ_TO_WRITE = CAS_LATENCY + BEATS + 1, WRITE_TO_READ = BEATS + 1;
  localparam int WORD_BITS = COLUMN_BITS - (BEATS - 1), ANSWER = READ_CYCLES + BEATS;
  localparam int POWERED_TICKS = 32, FIRST_REFRESHES = 8;

  // A bit for each cycle that is still to wait, so that no comparison is needed.
  typedef logic [T_RFC+T_WR+READ_TO_WRITE-1:0] wait_t;

  function automatic wait_t cycles(int count);
    cycles = wait_t'((1 << (count - 1)) - 1);
  endfunction

  // The request that is being served.
  logic has_request, is_write, is_partial, changes_row;
  logic [BANK_BITS-1:0] bank;
  logic [ROW_BITS-1:0] row;
  logic [WORD_BITS-1:0] word;
  logic [31:0] data;
  logic [3:0] strobe;

  logic [5:0] ticks;
  logic is_configured, is_open, owes_refresh;
  wait_t until_command, until_precharge, until_read, until_write;
  // The reads that are on their way: a client's, and those for a merge.
  logic [ANSWER:0] answers, merges;
  logic is_merging;

  // What is still to go out on the data pins.
  logic [31:0] beats;
  logic [3:0] masks;
  // The SDRAM's clock runs before the reset has begun.
  /* verilator lint_off PROCASSINIT */
  logic [2:0] issued = NOP;
  logic [BEATS-1:0] drives = '0;
  /* verilator lint_on PROCASSINIT */

  wire is_free = !until_command[0];
  wire must_close = owes_refresh || (has_request && changes_row);
  wire may_access = is_free && is_open && is_configured && has_request && !must_close;
  wire reads = may_access && (!is_write || (is_partial && !is_merging)) && !until_read[0];
  wire writes = may_access && is_write && !is_partial && !until_write[0];
  wire precharges = is_free && is_open && (is_configured ? must_close : owes_refresh) && !until_precharge[0];
  wire has_started = ticks == 6'(POWERED_TICKS + FIRST_REFRESHES);

  assign memory_ready = !has_request || writes || (reads && !is_write);
  assign memory_read_valid = answers[ANSWER];
  assign command = issued;
  assign dq_out = beats[WIDTH-1:0];
  assign dqm = masks[WIDTH/8-1:0];
  assign dq_floats = !drives[0];

  always_ff @(posedge clk) begin
    issued <= NOP;
    until_command <= until_command >> 1;
    until_precharge <= until_precharge >> 1;
    until_read <= until_read >> 1;
    until_write <= until_write >> 1;
    ba <= is_configured ? 2'(bank) : '0;
    if (!is_open) a <= is_configured ? row : ROW_BITS'(CAS_LATENCY << 4 | (BEATS - 1));
    else a <= ROW_BITS'(BEATS * word) | (must_close ? ROW_BITS'(ALL_BANKS) : '0);

    if (precharges) begin
      issued <= PRECHARGE;
      until_command <= cycles(T_RP);
      is_open <= 1'b0;
    end
    if (reads) begin
      issued <= READ;
      until_command <= cycles(BEATS);
      until_precharge <= until_precharge >> 1 | cycles(BEATS);
      until_write <= cycles(READ_TO_WRITE);
      is_merging <= is_partial;
    end
    if (writes) begin
      issued <= WRITE;
      until_command <= cycles(BEATS);
      until_precharge <= until_precharge >> 1 | cycles(BEATS - 1 + T_WR);
      until_read <= cycles(WRITE_TO_READ);
    end
    if (is_free && !is_open) begin
      if (owes_refresh) begin
        issued <= REFRESH;
        until_command <= cycles(T_RFC);
        owes_refresh <= 1'b0;
      end else if (!is_configured && has_started) begin
        issued <= MODE;
        until_command <= cycles(T_MRD);
        is_configured <= 1'b1;
      end else if (is_configured && has_request) begin
        issued <= ACTIVATE;
        until_command <= cycles(T_RCD);
        until_precharge <= cycles(T_RAS);
        is_open <= 1'b1;
        changes_row <= 1'b0;
      end
    end

    if (refresh_tick && !has_started) ticks <= ticks + 1'b1;
    if (refresh_tick && ticks >= 6'(POWERED_TICKS)) owes_refresh <= 1'b1;

    // DQM is high until the SDRAM is initialised.
    beats <= BEATS > 1 && drives[BEATS-1] ? beats >> WIDTH : data;
    masks <= !is_configured ? '1 : writes && BYTE_MASKS ? ~strobe : masks >> WIDTH / 8;
    drives <= writes ? '1 : drives >> 1;
    memory_read_data <= 32'({dq_in, memory_read_data} >> WIDTH);
    answers <= {answers[ANSWER-1:0], reads && !is_write};
    merges <= {merges[ANSWER-1:0], reads && is_partial};

    if (!BYTE_MASKS && merges[ANSWER]) begin
      data <= data & byte_mask(strobe) | memory_read_data & ~byte_mask(strobe);
      is_partial <= 1'b0;
      is_merging <= 1'b0;
    end
    if (memory_ready) has_request <= memory_valid;
    if (memory_ready && memory_valid) begin
      {bank, row, word} <= memory_request.address[BANK_BITS+ROW_BITS+WORD_BITS-1:0];
      // An open row is always that of the request before.
      changes_row <= {bank, row} != memory_request.address[WORD_BITS+:BANK_BITS+ROW_BITS];
      is_write <= memory_request.write;
      is_partial <= !BYTE_MASKS && memory_request.write && !(&memory_request.strobe);
      data <= memory_request.data;
      strobe <= memory_request.strobe;
    end

    if (rst) begin
      issued <= NOP;
      {until_command, until_precharge, until_read, until_write} <= '0;
      {answers, merges, drives, is_merging} <= '0;
      {ticks, is_configured, owes_refresh, has_request} <= '0;
      // The design before this one may have left rows open.
      is_open <= 1'b1;
    end
  end
endmodule

`default_nettype wire
