// What a slot has, whatever its kernel: its control registers, the kernel's reset, the run's timer, and
// one port each way that its channels share. Channels are numbered inputs first.
// The kernel is in reset for 16 cycles after `run` is written, and gets input 16 cycles later
// still, so that reset may pass through synchronisers of its own. With `together`, those 16 begin at START.
// A run that has had its cycles, or whose outputs are all `spent`, is held: its kernel goes back into reset.
// While a channel `waits` for its link, the kernel has no clock and nothing that it can see or that counts it moves.
`default_nettype none

module dfe_slot
  import dfe_protocol::*;
  import dfe_types::*;
#(
    parameter int UNIT     = 0,  // the unit's number in a packet's route
    parameter int INPUTS   = 1,  // input streams
    parameter int CHANNELS = 2,  // streams in all
    parameter bit STALLS   = 0,  // whether random stalls can be injected
    parameter bit TIMED    = 1,  // whether the counts of cycles and of silence can be read
    parameter bit HOLDS    = 1,  // whether a run can be stopped at a limit
    parameter bit RESETS   = 1,  // whether the kernel has a reset. If not, its first run starts at power-up
    parameter bit PROMPT   = 0,  // whether input starts as reset ends, for a kernel that takes it in every cycle
    parameter bit AT_ONCE  = 0,  // whether a run has no cycles of reset, as a port of the collective unit needs none
    parameter bit HAS_BUS  = 0,  // whether a dfe_bus_master drives `access`, and has a port after the channels'
    localparam int PORTS   = CHANNELS + int'(HAS_BUS)
) (
    input  wire                 clk,
    input  wire                 rst,
    input  wire  [        31:0] s_axis_tdata,
    input  wire                 s_axis_tlast,
    input  wire                 s_axis_tvalid,
    output logic [        31:0] m_axis_tdata,
    output logic                m_axis_tlast,
    output logic                m_axis_tvalid,
    input  wire                 m_axis_tready,
    /* verilator lint_off UNUSEDSIGNAL */
    input  wire bus_t           bus,
    /* verilator lint_on UNUSEDSIGNAL */
    output logic [        31:0] bus_answer,
    output slot_t               slot,
    output activity_t           activity,
    output arrival_t            arrival,
    output logic [        31:0] cycle,
    output logic [        31:0] quiet,
    output logic [CHANNELS-1:0] pause,
    input  wire  [CHANNELS-1:0] beat,
    input  wire  [CHANNELS-1:0] waits,
    output logic                advancing,     // this cycle counts: nothing waits
    output logic                clock_enable,  // and the kernel has a clock edge at its end
    input  wire                 spent,
    input  wire                 rose,
    input  wire access_t        access,
    input  wire memory_activity_t memory_activity,
    input  wire  [        31:0] channel_tdata [PORTS],
    input  wire  [   PORTS-1:0] channel_tlast,
    input  wire  [   PORTS-1:0] channel_tvalid,
    output logic [   PORTS-1:0] channel_tready
);
  localparam logic [CHANNELS-1:0] IS_INPUT = CHANNELS'((1 << INPUTS) - 1);

  control_t control;
  logic flush, is_awake, is_waiting;
  // It takes part in the kernel's clock, and may be its asynchronous reset.
  /* verilator lint_off SYNCASYNCNET */
  logic running;
  /* verilator lint_on SYNCASYNCNET */
  logic counting, stopped, paused, was_held, has_moved;
  /* verilator lint_off PROCASSINIT */
  logic is_used = 1'b0, was_reset = 1'b0, is_primed = !HOLDS;
  logic [3:0] wait_cycles = '0;
  /* verilator lint_on PROCASSINIT */
  logic [31:0] cycles, merged_data;
  logic merged_last, merged_valid, merged_ready;

  wire selected = bus.unit == 4'(UNIT) && bus.block == 0;
  wire read = bus.read;
  wire write = bus.write && selected;
  wire [2:0] offset = bus.offset;
  wire start = bus.write && bus.unit == 4'(IDENTITY_UNIT) && offset == IDENTITY_START;
  wire control_t order = bus.data[$bits(control_t)-1:0];
  wire access_t master = HAS_BUS ? access : '0;
  wire feeding = is_awake && !master.configuring;
  wire is_waited_for = |waits || master.waits;
  wire held = HOLDS && (was_held || stopped || (spent && running));
  wire beat_in = |(beat & IS_INPUT) && !held;
  wire beat_out = |(beat & ~IS_INPUT);
  wire progress = beat_in || beat_out || memory_activity.read || memory_activity.wrote || ((rose || master.is_busy) && advancing);
  wire is_starting = control.run && !is_waiting && !is_awake && !was_held;
  wire is_priming = !is_primed && was_reset && !flush;
  wire is_free = !(is_waited_for || memory_activity.waits || (paused && !master.is_busy));

  assign advancing = is_free || held;
  assign clock_enable = running ? is_free && !held : RESETS ? is_starting || is_priming : is_starting && is_used;
  assign activity = '{running, held, counting, beat_in, beat_out};
  assign slot = '{
          flush: flush,
          is_primed: is_primed,
          in_run_reset: is_starting && !running,
          running: running,
          feeding: feeding,
          stopped: stopped,
          paused: paused,
          held: held,
          was_held: was_held,
          sof: control.sof,
          sending: m_axis_tvalid
      };

  always_ff @(posedge clk) begin
    flush <= rst;
    if (write && offset == SLOT_CONTROL) begin
      control <= order;
      is_waiting <= order.together;
      if (!order.run) flush <= 1'b1;
    end
    if (start) is_waiting <= 1'b0;
    if (rst) control <= '0;

    if (is_primed ? is_starting && is_free : is_priming) begin
      wait_cycles <= wait_cycles + 1'b1;
      if (&wait_cycles || AT_ONCE) {is_awake, running, is_primed} <= {is_primed && (running || PROMPT), is_primed, 1'b1};
    end
    if (flush || rst || held) begin
      {is_awake, running} <= '0;
      if (is_primed) wait_cycles <= '0;
    end
    was_held <= held && !flush && !rst;

    if (read && selected && offset == SLOT_STATE) has_moved <= 1'b0;
    if (progress) has_moved <= 1'b1;
    if (flush) has_moved <= 1'b0;
    if (rst) was_reset <= 1'b1;
    if (running && !rst) is_used <= 1'b1;

    if (read) begin
      if (!selected) bus_answer <= '0;
      else begin
        case (offset)
          SLOT_CONTROL: bus_answer <= 32'(control);
          SLOT_STATE: bus_answer <= 32'(state_t'{moved: has_moved, held: was_held, paused: paused, used: is_used, default: 1'b0});
          SLOT_QUIET: bus_answer <= TIMED ? quiet : '1;
          SLOT_CYCLES: bus_answer <= TIMED ? cycles : '0;
          default: bus_answer <= '0;
        endcase
      end
    end
  end

  dfe_receiver receiver (
      .clk,
      .rst,
      .flush,
      .epoch(control.epoch),
      .s_axis_tdata,
      .s_axis_tlast,
      .s_axis_tvalid,
      .arrival
  );

  dfe_arbiter #(
      .PORTS(PORTS)
  ) arbiter (
      .clk,
      .rst,
      .s_axis_tdata (channel_tdata),
      .s_axis_tlast (channel_tlast),
      .s_axis_tvalid(channel_tvalid),
      .s_axis_tready(channel_tready),
      .m_axis_tdata (merged_data),
      .m_axis_tlast (merged_last),
      .m_axis_tvalid(merged_valid),
      .m_axis_tready(merged_ready)
  );

  dfe_skid #(
      .WIDTH(33)
  ) to_switch (
      .clk,
      .rst,
      .s_axis_tdata ({merged_last, merged_data}),
      .s_axis_tvalid(merged_valid),
      .s_axis_tready(merged_ready),
      .m_axis_tdata ({m_axis_tlast, m_axis_tdata}),
      .m_axis_tvalid,
      .m_axis_tready
  );

  dfe_run_timer timer (
      .clk,
      .rst       (flush),
      .advancing,
      .running   (running && !master.is_early),
      .from_reset(INPUTS == 0 || control.together || control.from_reset),
      .beat_in,
      .beat_out,
      .wrote     (memory_activity.wrote),
      .moved     (!(feeding || was_held) || (is_waited_for && !held) || arrival.is_data || m_axis_tvalid),
      .counting,
      .cycle,
      .cycles,
      .quiet
  );

  if (HOLDS) begin : g_limit
    dfe_run_limit run_limit (
        .clk,
        .rst        (flush),
        .advancing,
        .feeding,
        .counting,
        .progress,
        .pauses_on_request(control.together),
        .set_limit        (write && offset == SLOT_LIMIT),
        .set_pausing      (write && offset == SLOT_STATE),
        .value            (bus.data),
        .stopped,
        .paused
    );
  end else begin : g_no_limit
    assign {stopped, paused} = '0;
  end

  if (STALLS) begin : g_stalls
    dfe_stall_injector #(
        .INPUTS  (INPUTS),
        .CHANNELS(CHANNELS)
    ) stall_injector (
        .clk,
        .rst      (flush),
        .running  (running && advancing),
        .set_stall(write && offset == SLOT_STALL),
        .set_seed (write && offset == SLOT_SEED),
        .value    (bus.data),
        .pause
    );
  end else begin : g_no_stalls
    assign pause = '0;
  end
endmodule

`default_nettype wire
