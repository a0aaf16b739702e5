// An SDR SDRAM at its pins, with CS# low and CKE high, for emulation only. It stops the simulation at any breach of
// timing, initialisation or refresh, and at a command that it does not model. Each limit is the strictest of the
// boards' parts. A cell that has not been written holds garbage, and only the rows that are written take memory.
/* verilator tracing_off */
/* verilator lint_off DECLFILENAME */
/* verilator lint_off BLKSEQ */
`default_nettype none

module dfe_sdram_model #(
    parameter int WIDTH       = 16,    // data pins
    parameter int BANK_BITS   = 2,     // of a bank's number. Any other bank pin must be low
    parameter int ROW_BITS    = 13,    // of a row's number
    parameter int COLUMN_BITS = 9,     // of a column's number
    parameter int CYCLE_PS    = 16667  // of `sdram_clk`
) (
    input wire                sdram_clk,
    input wire                sdram_ras_n,
    input wire                sdram_cas_n,
    input wire                sdram_we_n,
    input wire [         1:0] sdram_ba,
    input wire [ROW_BITS-1:0] sdram_a,
    input wire [ WIDTH/8-1:0] sdram_dqm,
    inout wire [   WIDTH-1:0] sdram_dq,
    input wire                is_dq_driven  // by the FPGA. Verilator has no high impedance to show that
);
  localparam logic [2:0] MODE = 3'b000, REFRESH = 3'b001, PRECHARGE = 3'b010, ACTIVATE = 3'b011;
  localparam logic [2:0] WRITE = 3'b100, READ = 3'b101, NOP = 3'b111;
  localparam int BANKS = 1 << BANK_BITS, BYTES = WIDTH / 8, FIRST_REFRESHES = 8;

  // All times are in picoseconds.
  localparam longint CYCLE = longint'(CYCLE_PS), POWER_UP = 200_000_000;
  localparam longint T_RP = 21_000, T_RCD = 21_000, T_RAS = 45_000, T_RC = 70_000, T_RFC = 70_000, T_RRD = 15_000;
  localparam longint T_WR = CYCLE > 10_000 ? 2 * CYCLE : 20_000, T_MRD = 2 * CYCLE;
  localparam longint T_REFI = 64'd64_000_000_000 >> (ROW_BITS > 12 ? ROW_BITS : 12);
  localparam longint MIN_CYCLE = 10_000;

  typedef bit [WIDTH-1:0] cell_t;

  // A cell is kept XORed with its garbage.
  cell_t rows[int][1<<COLUMN_BITS];
  longint now, activated[BANKS], precharged[BANKS], written[BANKS], refreshed, configured, refresh_due;
  int open_row[BANKS], refreshes, burst_length, beats_left, burst_bank, burst_column;
  bit is_open[BANKS], is_precharged, is_configured, is_burst_write;

  // Read data, by the edges that are left until the one for which it is valid.
  cell_t reading[3], sent;
  bit [2:0] is_reading;
  bit [BYTES-1:0] last_dqm, is_sent;
  bit rising_phase, falling_phase;

  wire [2:0] command = {sdram_ras_n, sdram_cas_n, sdram_we_n};

  // Data is valid only from the falling edge before its rising edge.
  for (genvar i = 0; i < WIDTH; i++) begin : g_dq
    assign sdram_dq[i] = is_sent[i/8] ? sent[i] ^ rising_phase ^ falling_phase : 1'bz;
  end

  // A macro, since Verilator would build a task's string in every cycle.
  `define DFE_REQUIRE(condition, breach) if (!(condition)) $fatal(1, "SDRAM: %s", breach)

  function automatic cell_t garbage(int row, int column);
    garbage = cell_t'(((row << COLUMN_BITS | column) + 1) * 32'h9E3779B1 >> 32 - WIDTH);
  endfunction

  task automatic require_idle();
    `DFE_REQUIRE(is_precharged, "initialisation must begin with a precharge of all banks");
    for (int bank = 0; bank < BANKS; bank++) begin
      `DFE_REQUIRE(!is_open[bank], "a refresh or a mode while a row is open");
      `DFE_REQUIRE(now - precharged[bank] >= T_RP, "tRP is broken");
    end
  endtask

  task automatic precharge(int bank);
    if (is_open[bank]) begin
      `DFE_REQUIRE(now - activated[bank] >= T_RAS, "tRAS is broken");
      `DFE_REQUIRE(now - written[bank] >= T_WR, "tWR is broken");
    end
    if (bank == burst_bank) beats_left = 0;
    is_open[bank] = 1'b0;
    precharged[bank] = now;
  endtask

  task automatic execute(int bank);
    `DFE_REQUIRE(now >= POWER_UP, "a command within 200 us of power-up");
    `DFE_REQUIRE(now - refreshed >= T_RFC, "tRFC is broken");
    `DFE_REQUIRE(now - configured >= T_MRD, "tMRD is broken");
    `DFE_REQUIRE(bank < BANKS || command == REFRESH || (command == PRECHARGE && sdram_a[10]), "no such bank");
    case (command)
      MODE: begin
        require_idle();
        `DFE_REQUIRE(refreshes >= FIRST_REFRESHES, "initialisation needs 8 refreshes before the mode");
        `DFE_REQUIRE(bank == 0 && sdram_a >> 2 == 8, "the mode must be sequential bursts at a CAS latency of 2");
        `DFE_REQUIRE(CYCLE >= MIN_CYCLE, "the clock is too fast for a CAS latency of 2");
        burst_length = 1 << sdram_a[1:0];
        configured = now;
        is_configured = 1'b1;
      end
      REFRESH: begin
        require_idle();
        // One refresh may be late by up to an interval, if the next ones make up for it.
        refresh_due = refreshes == 0 || refresh_due > now + T_REFI ? now + 2 * T_REFI : refresh_due + T_REFI;
        if (refreshes < FIRST_REFRESHES) refreshes++;
        refreshed = now;
      end
      PRECHARGE: begin
        for (int other = 0; other < BANKS; other++) if (sdram_a[10] || other == bank) precharge(other);
        is_precharged |= sdram_a[10];
      end
      ACTIVATE: begin
        `DFE_REQUIRE(is_configured, "an activate before initialisation has set the mode");
        `DFE_REQUIRE(!is_open[bank], "an activate of a bank whose row is open");
        `DFE_REQUIRE(now - precharged[bank] >= T_RP, "tRP is broken");
        `DFE_REQUIRE(now - activated[bank] >= T_RC, "tRC is broken");
        for (int other = 0; other < BANKS; other++) `DFE_REQUIRE(now - activated[other] >= T_RRD, "tRRD is broken");
        is_open[bank] = 1'b1;
        open_row[bank] = bank << ROW_BITS | int'(sdram_a);
        activated[bank] = now;
      end
      READ, WRITE: begin
        `DFE_REQUIRE(is_open[bank], "a read or write of a bank with no open row");
        `DFE_REQUIRE(now - activated[bank] >= T_RCD, "tRCD is broken");
        `DFE_REQUIRE(!sdram_a[10], "auto precharge is not modelled");
        is_burst_write = command == WRITE;
        beats_left = burst_length;
        burst_bank = bank;
        burst_column = int'(sdram_a[COLUMN_BITS-1:0]);
      end
      default: `DFE_REQUIRE(1'b0, "burst terminate is not modelled");
    endcase
  endtask

  task automatic move_beat(int row, int column);
    cell_t stored = garbage(row, column);
    if (rows.exists(row) != 0) stored ^= rows[row][column];
    if (is_burst_write) begin
      `DFE_REQUIRE(is_dq_driven || &sdram_dqm, "a write while the data pins float");
      for (int i = 0; i < BYTES; i++) if (!sdram_dqm[i]) stored[8*i+:8] = sdram_dq[8*i+:8];
      rows[row][column] = stored ^ garbage(row, column);
      written[burst_bank] = now;
    end else begin
      reading[2] = stored;
      is_reading[2] = 1'b1;
    end
    burst_column = column & ~(burst_length - 1) | (column + 1) & (burst_length - 1);
    beats_left--;
  endtask

  always @(posedge sdram_clk) begin
    now += CYCLE;
    // That also bounds the time for which a row is open, well within tRAS's maximum.
    `DFE_REQUIRE(refreshes == 0 || now <= refresh_due, "a refresh is overdue");
    reading[1] = reading[2];
    is_reading >>= 1;
    if (command != NOP) execute(int'(sdram_ba));
    if (beats_left != 0) move_beat(open_row[burst_bank], burst_column);
    `DFE_REQUIRE(!is_dq_driven || (is_sent == 0 && !(is_reading[1] && !(&last_dqm))), "both ends drive the data pins");
    is_sent <= is_reading[1] ? ~last_dqm : '0;
    sent <= reading[1];
    last_dqm = sdram_dqm;
    rising_phase <= !falling_phase;
  end

  always @(negedge sdram_clk) falling_phase <= rising_phase;

  `undef DFE_REQUIRE
endmodule

`default_nettype wire
/* verilator lint_on BLKSEQ */
/* verilator lint_on DECLFILENAME */
