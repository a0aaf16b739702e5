// Carries out the host's commands on a kernel's register bus, one at a time, through a bridge.
// Commands come as DATA, with credit. Each read is answered by a DATA packet, which needs none.
// The kernel is stopped while a command that is due has not come, and while an answer leaves, so it cannot see the link.
// An error, a second answer or an access that takes BUS_TIMEOUT_CYCLES stops the kernel and the commands
// until the slot is emptied.
// A held kernel stays out of reset. For its commands, and for `late` ones, it has cycles that the slot does not count.
`default_nettype none

module dfe_bus_master
  import dfe_protocol::*;
  import dfe_types::*;
#(
    parameter  int UNIT         = 0,                   // the slot's number
    parameter  int ADDRESS_BITS = 32,                  // up to 32
    parameter  int WORDS        = 1,                   // words of data, a power of two
    parameter  int TIMEOUT      = BUS_TIMEOUT_CYCLES,  // a power of two
    localparam int BITS         = 32 * WORDS
) (
    input  wire                     clk,
    input  wire                     rst,
    /* verilator lint_off UNUSEDSIGNAL */
    input  wire bus_t               bus,
    input  wire slot_t              slot,
    input  wire arrival_t           arrival,
    /* verilator lint_on UNUSEDSIGNAL */
    output logic [            31:0] bus_answer,
    output access_t                 access,
    input  wire                     clock_enable,  // the slot gives the kernel a clock edge
    output logic                    enable,        // the kernel has one, for that reason or for a command
    output logic                    has_run,       // it has left reset since the slot was emptied
    output logic                    request,
    output logic                    write,
    output logic [ADDRESS_BITS-1:0] address,
    output logic [        BITS-1:0] write_data,
    input  wire                     done,
    input  wire                     error,
    input  wire                     retry,
    input  wire                     is_watched,     // the access is done, and a second answer may still come
    input  wire                     answers_again,  // it has
    input  wire  [        BITS-1:0] read_data,
    output logic [            31:0] m_axis_tdata,
    output logic                    m_axis_tlast,
    output logic                    m_axis_tvalid,
    input  wire                     m_axis_tready
);
  // Idle cycles after reset, as for input, and after each access, in which a slave's answer can fall.
  localparam int WAKE_CYCLES = 16, GAP_CYCLES = 4;
  localparam int BATCH_WORDS = BUS_WINDOW_WORDS / 8;

  typedef enum logic [2:0] {
    WAKE,
    FETCH,
    ACCESS,
    GAP,
    REPLY,
    HALTED
  } step_t;

  step_t state;
  bus_command_t command;
  /* verilator lint_off UNUSEDSIGNAL */
  bus_setting_t setting;  // only the observer reads `is_read`
  /* verilator lint_on UNUSEDSIGNAL */
  bus_status_t status;
  logic [31:0] word, reply_tdata;
  logic [3:0] idle_cycles;
  logic [$clog2(WORDS+2)-1:0] index;
  logic [$clog2(TIMEOUT):0] age;
  logic [$clog2(BUS_WINDOW_WORDS):0] freed_words;
  logic has_word, is_due, repeats, has_header, header_taken, line_taken, reply_tlast, reply_tvalid;

  wire flush = slot.flush;
  wire selected = bus.unit == 4'(UNIT) && {bus.block, bus.offset} == 9'(BUS_ADDRESS);
  wire sets = bus.write && selected;
  wire bus_setting_t given = bus.data[$bits(bus_setting_t)-1:0];
  wire takes = state == FETCH && has_word;
  wire is_busy = state == ACCESS || state == GAP;
  wire is_polling = command.op == OP_WAIT_SET || command.op == OP_WAIT_CLEAR;
  wire is_met = !is_polling || (|(read_data & write_data)) == (command.op == OP_WAIT_SET);
  wire is_rested = enable && !is_watched && !answers_again && idle_cycles == 4'((state == WAKE ? WAKE_CYCLES : GAP_CYCLES) - 1);
  wire finishes = state == REPLY ? line_taken : state == GAP && is_rested && !repeats && write;
  wire owes_credit = freed_words >> $clog2(BATCH_WORDS) != 0;
  wire gives_credit = owes_credit && !reply_tvalid;

  assign request = state == ACCESS;
  assign write = command.op == OP_WRITE;
  assign enable = clock_enable || (is_busy && command.late) || (slot.was_held && (is_busy || (state == WAKE && has_word)));
  assign access = '{
          configuring: setting.configures,
          is_early: setting.configures && (command.more || !is_busy),
          is_busy: is_busy && !command.late,
          waits: (state == FETCH && is_due) || state == REPLY || state == HALTED
      };

  always_ff @(posedge clk) begin
    if (slot.running) has_run <= 1'b1;
    if (enable && !is_watched && (has_run || slot.running)) idle_cycles <= idle_cycles + 1'b1;
    if (enable && is_busy) age <= age + 1'b1;
    freed_words <= freed_words + $bits(freed_words)'(takes) - $bits(freed_words)'(gives_credit && m_axis_tready ? BATCH_WORDS : 0);

    case (state)
      WAKE: if (is_rested) state <= FETCH;
      FETCH:
      if (has_word) begin
        index  <= index + 1'b1;
        is_due <= 1'b1;
        age    <= '0;
        if (index == 0) command <= word[$bits(bus_command_t)-1:0];
        if (index == 1) address <= word[ADDRESS_BITS-1:0];
        for (int i = 0; i < WORDS; i++) if (index == $bits(index)'(i + 2)) write_data[32*i+:32] <= word;
        if (index == $bits(index)'(WORDS + 1)) begin
          index <= '0;
          state <= ACCESS;
        end
      end
      ACCESS:
      if (enable && done) begin
        state <= error ? HALTED : GAP;
        status.error <= error;
        idle_cycles <= '0;
        repeats <= retry || !is_met;
        if (!retry) age <= '0;
        if (!write && !retry && is_met) write_data <= read_data;
      end else if (age[$clog2(TIMEOUT)]) begin
        state <= HALTED;
        status.timeout <= 1'b1;
      end
      GAP:
      if (enable && answers_again) begin
        state <= HALTED;
        status.twice <= 1'b1;
      end else if (is_rested) begin
        state <= repeats ? ACCESS : REPLY;
      end
      default: ;
    endcase
    if (header_taken) has_header <= 1'b1;
    if (finishes) begin
      state <= FETCH;
      is_due <= command.more;
      has_header <= 1'b0;
      status.done <= status.done + 1'b1;
      if (!command.more) setting.configures <= 1'b0;
    end

    if (flush) begin
      state <= WAKE;
      command <= '0;
      status <= '0;
      address <= '0;
      write_data <= '0;
      index <= '0;
      idle_cycles <= '0;
      freed_words <= '0;
      has_run <= 1'b0;
      has_header <= 1'b0;
      is_due <= 1'b0;
      setting.configures <= 1'b0;
    end
    if (sets) begin
      setting <= given;
      is_due  <= given.configures;
    end
    if (bus.read) bus_answer <= selected ? 32'(status) : '0;
  end

  /* verilator lint_off PINCONNECTEMPTY */
  dfe_fifo #(
      .WIDTH(32),
      .DEPTH(BUS_WINDOW_WORDS)
  ) commands (
      .clk,
      .rst          (flush),
      .s_axis_tdata (arrival.word),
      .s_axis_tvalid(arrival.is_data && arrival.stream == 4'(BUS_STREAM)),
      .s_axis_tready(),
      .m_axis_tdata (word),
      .m_axis_tvalid(has_word),
      .m_axis_tready(takes),
      .level        ()
  );
  /* verilator lint_on PINCONNECTEMPTY */

  dfe_sender #(
      .LINE_WORDS(WORDS)
  ) sender (
      .clk,
      .rst,
      .flush,
      .header       (data_header_t'{kind: KIND_DATA, route: setting.route, length: 8'(WORDS - 1), default: '0}),
      .pad          ('0),
      .header_valid (state == REPLY && !has_header && !owes_credit),
      .header_taken,
      .line         (write_data),
      .line_taken,
      .m_axis_tdata (reply_tdata),
      .m_axis_tlast (reply_tlast),
      .m_axis_tvalid(reply_tvalid),
      .m_axis_tready
  );

  wire credit_header_t credit = '{kind: KIND_CREDIT, route: setting.route, words: 13'(BATCH_WORDS)};

  assign m_axis_tvalid = reply_tvalid || owes_credit;
  assign m_axis_tdata  = reply_tvalid ? reply_tdata : credit;
  assign m_axis_tlast  = reply_tlast || !reply_tvalid;
endmodule

`default_nettype wire
