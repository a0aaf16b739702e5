// Times a run. `cycle` is 1 at the first beat, or with `from_reset` when the kernel leaves reset. `cycles` is
// the cycle of the latest beat out or write to memory, or of the latest beat in until there is one. Both count
// only cycles that are `advancing`. `quiet` counts every cycle since the latest beat or `moved`.
`default_nettype none

module dfe_run_timer (
    input  wire         clk,
    input  wire         rst,
    input  wire         advancing,
    input  wire         running,
    input  wire         from_reset,
    input  wire         beat_in,
    input  wire         beat_out,
    input  wire         wrote,
    input  wire         moved,
    output logic        counting,
    output logic [31:0] cycle,
    output logic [31:0] cycles,
    output logic [31:0] quiet
);
  logic started, has_output, had_activity;

  assign counting = started || beat_in || beat_out || (running && from_reset);

  always_ff @(posedge clk) begin
    if (counting && advancing) begin
      started <= 1'b1;
      cycle   <= cycle + 1'b1;
    end
    if (beat_out || wrote) has_output <= 1'b1;
    if (beat_out || wrote || (beat_in && !has_output)) cycles <= cycle;
    had_activity <= beat_in || beat_out || moved;
    quiet   <= had_activity ? '0 : quiet + 1'b1;
    if (rst) begin
      started <= 1'b0;
      has_output <= 1'b0;
      cycle <= 1;
      cycles <= '0;
    end
  end
endmodule

`default_nettype wire
