// A stream's block of registers: its route, its status, and counters of the handshake at the kernel.
// A LEAN one counts only beats, and takes no limit or demand.
`default_nettype none

module dfe_stream_registers
  import dfe_protocol::*;
  import dfe_types::*;
#(
    parameter int UNIT    = 0,     // the unit's number in a packet's route
    parameter int CHANNEL = 0,     // the stream's number in its slot, inputs first
    parameter bit LEAN    = 0,     // whether it counts only beats, and takes no limit or demand
    parameter bit DEMANDS = !LEAN  // whether it takes a demand for beats, as an output does
) (
    input  wire          clk,
    input  wire          rst,
    /* verilator lint_off UNUSEDSIGNAL */
    input  wire bus_t    bus,
    /* verilator lint_on UNUSEDSIGNAL */
    output logic [31:0]  bus_answer,
    input  wire status_t status,
    input  wire  [31:0]  violation_cycle,
    input  wire  [31:0]  latest_cycle,
    input  wire          advancing,
    output route_t       route,
    output logic         stops,       // these four are as `setting` has them
    output logic         is_paced,
    output logic         extends_sign,
    output logic         leads,
    output logic         is_demanded, // the stream is short of its demand, even with a beat that is not yet counted
    output logic         set_limit
);
  logic [31:0] beats, starved, blocked;
  // Starved cycles count only once another beat follows, so the wait after the last beat is left out.
  logic [31:0] starved_so_far;
  // The handshake is counted a cycle late, to keep the counters off the kernel's own paths.
  logic was_valid, was_ready, started;
  setting_t setting;
  logic [DEMAND_BITS-1:0] demand;
  logic has_demand;

  wire selected = bus.unit == 4'(UNIT) && bus.block == 6'(CHANNEL + 1);
  wire read = bus.read;
  wire write = bus.write && selected;
  wire [2:0] offset = bus.offset;
  wire [DEMAND_BITS-1:0] data = bus.data[DEMAND_BITS-1:0];
  wire valid = status.valid && advancing;
  wire ready = status.ready && advancing;
  wire [DEMAND_BITS-1:0] surplus = beats[DEMAND_BITS-1:0] - demand;
  wire is_short = DEMANDS && has_demand && surplus[DEMAND_BITS-1];

  assign {route, stops, is_paced} = {setting.route, !LEAN && setting.stops, !LEAN && setting.paced};
  assign extends_sign = setting.extends_sign;
  assign leads = !LEAN && setting.leads;
  assign set_limit = !LEAN && write && offset == STREAM_LIMIT;

  always_ff @(posedge clk) begin
    if (read) begin
      if (!selected) bus_answer <= '0;
      else begin
        case (offset)
          STREAM_STATUS: bus_answer <= 32'(status);
          STREAM_BEATS: bus_answer <= beats;
          STREAM_STARVED: bus_answer <= LEAN ? '0 : starved;
          STREAM_BLOCKED: bus_answer <= LEAN ? '0 : blocked;
          STREAM_VIOLATION: bus_answer <= violation_cycle;
          STREAM_LATEST: bus_answer <= latest_cycle;
          default: bus_answer <= '0;
        endcase
      end
    end

    if (was_valid && was_ready) begin
      started <= 1'b1;
      beats   <= beats + 1'b1;
      starved <= starved_so_far;
    end
    if (!was_valid && was_ready && started) starved_so_far <= starved_so_far + 1'b1;
    if (was_valid && !was_ready) blocked <= blocked + 1'b1;
    was_valid <= valid;
    was_ready <= ready;

    has_demand <= is_short;
    is_demanded <= is_short && !(was_valid && was_ready) && !(valid && ready);
    if (DEMANDS && write && offset == STREAM_BEATS) begin
      demand <= data;
      has_demand <= 1'b1;
    end
    if (rst) begin
      {has_demand, is_demanded} <= '0;
      was_valid <= 1'b0;
      started <= 1'b0;
      beats <= '0;
      starved <= '0;
      starved_so_far <= '0;
      blocked <= '0;
    end

    if (write && offset == STREAM_ROUTE) setting <= data[$bits(setting_t)-1:0];
  end
endmodule

`default_nettype wire
