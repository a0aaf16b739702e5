// What every image has, whatever its kernels: the host's port, the switch, the control unit and the
// identity block. The host's port is a stream of words each way, registered on every pin.
// A slot must take every word that it is sent. Hold `rst` for at least two cycles.
`default_nettype none

module dfe_shell
  import dfe_protocol::*;
  import dfe_types::*;
#(
    parameter int           SLOTS        = 1,
    parameter int           PACKET_WORDS = 64,
    parameter int           WINDOW_WORDS = 512,
    parameter bit           STALLS       = 0,
    parameter bit           MONITORS     = 0,
    parameter logic [127:0] HASH         = '0
) (
    input  wire              clk,
    input  wire              rst,
    input  wire  [     31:0] s_axis_tdata,
    input  wire              s_axis_tvalid,
    output logic             s_axis_tready,
    output logic [     31:0] m_axis_tdata,
    output logic             m_axis_tvalid,
    input  wire              m_axis_tready,
    output logic [     31:0] to_slot_tdata   [SLOTS],
    output logic [SLOTS-1:0] to_slot_tlast,
    output logic [SLOTS-1:0] to_slot_tvalid,
    input  wire  [     31:0] from_slot_tdata [SLOTS],
    input  wire  [SLOTS-1:0] from_slot_tlast,
    input  wire  [SLOTS-1:0] from_slot_tvalid,
    output logic [SLOTS-1:0] from_slot_tready,
    output bus_t             bus,
    input  wire  [     31:0] bus_answer
);
  localparam int PORTS = SLOTS + 2;
  localparam int HOST = 0;
  localparam int CONTROL = PORTS - 1;
  localparam shape_t SHAPE = '{
      slots: 3'(SLOTS),
      packet_log2: 4'($clog2(PACKET_WORDS)),
      window_log2: 5'($clog2(WINDOW_WORDS)),
      stalls: STALLS,
      monitors: MONITORS
  };

  if (SLOTS < 1 || SLOTS > MAX_SLOTS) begin : g_bad_slots
    $error("SLOTS must be 1 to 4");
  end
  if (PACKET_WORDS < 16 || PACKET_WORDS > MAX_PACKET_WORDS || $countones(PACKET_WORDS) != 1)
  begin : g_bad_packet
    $error("PACKET_WORDS must be a power of two from 16, which is the widest beat, to 256");
  end
  if (WINDOW_WORDS < 4 * PACKET_WORDS || WINDOW_WORDS > 65536 || $countones(WINDOW_WORDS) != 1)
  begin : g_bad_window
    $error("WINDOW_WORDS must be a power of two from four packets to 65536");
  end

  // Into the switch, and out of it.
  logic [31:0] in_data[PORTS], out_data[PORTS];
  logic [PORTS-1:0] in_last, in_valid, in_ready, out_valid, out_ready;
  /* verilator lint_off UNUSEDSIGNAL */
  logic [PORTS-1:0] out_last;
  /* verilator lint_on UNUSEDSIGNAL */
  logic [31:0] identity_answer;

  dfe_skid from_host (
      .clk,
      .rst,
      .s_axis_tdata,
      .s_axis_tvalid,
      .s_axis_tready,
      .m_axis_tdata (in_data[HOST]),
      .m_axis_tvalid(in_valid[HOST]),
      .m_axis_tready(in_ready[HOST])
  );

  dfe_framer framer (
      .clk,
      .rst,
      .word (in_data[HOST]),
      .taken(in_valid[HOST] && in_ready[HOST]),
      .last (in_last[HOST])
  );

  dfe_skid to_host (
      .clk,
      .rst,
      .s_axis_tdata (out_data[HOST]),
      .s_axis_tvalid(out_valid[HOST]),
      .s_axis_tready(out_ready[HOST]),
      .m_axis_tdata,
      .m_axis_tvalid,
      .m_axis_tready
  );

  dfe_switch #(
      .SLOTS(SLOTS)
  ) crossbar (
      .clk,
      .rst,
      .s_axis_tdata (in_data),
      .s_axis_tlast (in_last),
      .s_axis_tvalid(in_valid),
      .s_axis_tready(in_ready),
      .m_axis_tdata (out_data),
      .m_axis_tlast (out_last),
      .m_axis_tvalid(out_valid),
      .m_axis_tready(out_ready)
  );

  dfe_control control (
      .clk,
      .rst,
      .s_axis_tdata (out_data[CONTROL]),
      .s_axis_tvalid(out_valid[CONTROL]),
      .s_axis_tready(out_ready[CONTROL]),
      .m_axis_tdata (in_data[CONTROL]),
      .m_axis_tlast (in_last[CONTROL]),
      .m_axis_tvalid(in_valid[CONTROL]),
      .m_axis_tready(in_ready[CONTROL]),
      .bus,
      .bus_answer   (bus_answer | identity_answer)
  );

  dfe_identity #(
      .HASH (HASH),
      .SHAPE(SHAPE)
  ) identity (
      .clk,
      .bus,
      .bus_answer(identity_answer)
  );

  for (genvar slot = 0; slot < SLOTS; slot++) begin : g_slot
    assign to_slot_tdata[slot] = out_data[slot+1];
    assign to_slot_tlast[slot] = out_last[slot+1];
    assign to_slot_tvalid[slot] = out_valid[slot+1];
    assign out_ready[slot+1] = 1'b1;
    assign in_data[slot+1] = from_slot_tdata[slot];
    assign in_last[slot+1] = from_slot_tlast[slot];
    assign in_valid[slot+1] = from_slot_tvalid[slot];
    assign from_slot_tready[slot] = in_ready[slot+1];
  end
endmodule

`default_nettype wire
