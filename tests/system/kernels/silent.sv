// Kernels that work for long without moving a beat, or that never stop changing.

// Jacobi heat equation on an H x W tile in block RAM: load, `steps` sweeps, unload row by row. Border cells stay fixed.
module heat #(parameter int H = 32, parameter int W = 32, parameter bit ROWS = 1) (
    input  logic clk, input logic rst,
    input  logic [15:0] in_data, input logic in_valid, input logic in_last, output logic in_ready,
    output logic [15:0] out_data, output logic out_valid, output logic out_last, input logic out_ready,
    input  logic [15:0] steps, output logic [15:0] steps_done
);
  logic [15:0] g[2][H*W];
  logic side;
  int i;
  enum {LOAD, RUN, DUMP} state;
  wire border = i < W || i >= (H - 1) * W || i % W == 0 || i % W == W - 1;
  wire [17:0] sum = g[side][i-1] + g[side][i+1] + g[side][i-W] + g[side][i+W];
  wire at_end = i == H * W - 1;
  assign in_ready = state == LOAD;
  assign out_valid = state == DUMP;
  assign out_data = g[side][i];
  assign out_last = ROWS ? i % W == W - 1 : at_end;
  always_ff @(posedge clk) begin
    case (state)
      LOAD: if (in_valid) begin
        g[side][i] <= in_data; i <= at_end ? 0 : i + 1;
        if (at_end) begin steps_done <= 0; state <= steps == 0 ? DUMP : RUN; end
      end
      RUN: begin
        g[!side][i] <= border ? g[side][i] : sum[17:2]; i <= at_end ? 0 : i + 1;
        if (at_end) begin side <= !side; steps_done <= steps_done + 1; if (steps_done + 1 == steps) state <= DUMP; end
      end
      default: if (out_ready) begin i <= at_end ? 0 : i + 1; if (at_end) state <= LOAD; end
    endcase
    if (rst) begin state <= LOAD; i <= 0; side <= 0; steps_done <= 0; end
  end
endmodule

// Takes a frame at once, then gives one word of it every `pause` cycles.
module slow_tail (input logic clk, rst, input logic [31:0] pause,
  input logic [31:0] in_data, input logic in_valid, in_last, output logic in_ready,
  output logic [31:0] out_data, output logic out_valid, out_last, input logic out_ready);
  logic [32:0] store[256]; logic [7:0] head, tail; logic [31:0] waited;
  assign in_ready = 1;
  assign {out_last, out_data} = store[tail];
  assign out_valid = head != tail && waited >= (tail < 2 ? 0 : pause);
  always_ff @(posedge clk) begin
    if (in_valid) begin store[head] <= {in_last, in_data}; head <= head + 1; end
    waited <= out_valid && out_ready ? 0 : waited + 1;
    if (out_valid && out_ready) tail <= tail + 1;
    if (rst) {head, tail, waited} <= 0;
  end
endmodule

// Echoes its one input 30,000 cycles later.
module slow_answer (input clk, rst, input s_valid, input [7:0] s_data, output m_valid, output reg [7:0] m_data);
  reg [15:0] left;
  always @(posedge clk)
    if (rst) left <= 0;
    else if (s_valid) begin left <= 30000; m_data <= s_data; end
    else if (left != 0) left <= left - 16'd1;
  assign m_valid = left == 1;
endmodule

// For each input beat: a one-word header frame at once, and a one-word answer frame `pause` cycles later.
module two_frames (input logic clk, rst, input logic [31:0] pause,
  input logic [31:0] in_data, input logic in_valid, in_last, output logic in_ready,
  output logic [31:0] out_data, output logic out_valid, out_last, input logic out_ready);
  logic [1:0] step; logic [31:0] held, waited;
  assign in_ready = step == 0;
  assign out_last = 1;
  assign out_valid = step == 1 || (step == 2 && waited >= pause);
  assign out_data = step == 1 ? 1000 : held;
  always_ff @(posedge clk) begin
    waited <= step == 2 ? waited + 1 : 0;
    if (in_valid && in_ready) {step, held} <= {2'd1, in_data};
    if (out_valid && out_ready) step <= step == 1 ? 2 : 0;
    if (rst) step <= 0;
  end
endmodule

// Takes one request, works for that many cycles, and leaves its result in registers.
module sum_regs (input logic clk, input logic rst, input logic [31:0] in_data, input logic in_valid, output logic in_ready,
                 output logic [63:0] total, output logic done);
  logic [31:0] left;
  assign in_ready = left == 0;
  assign done = left == 0;
  always_ff @(posedge clk) if (rst) begin left <= 0; total <= 0; end
    else if (left != 0) begin left <= left - 1; total <= total + 1; end else if (in_valid) left <= in_data;
endmodule

// Start, done and a result in registers, with no stream: the usual shape of an HLS core.
module mc_regs (input logic clk, input logic rst, input logic [31:0] n, output logic [63:0] total, output logic done);
  logic [31:0] i;
  assign done = i == n;
  always_ff @(posedge clk) if (rst) begin i <= 0; total <= 0; end else if (!done) begin i <= i + 1; total <= total + 64'(i); end
endmodule

// A source that also sums what it has given, as a Monte Carlo kernel keeps its moments.
module tally (input logic clk, input logic rst, output logic [31:0] out_data, output logic out_valid, input logic out_ready,
              output logic [31:0] total);
  assign out_data = 1, out_valid = !rst;
  always_ff @(posedge clk) if (rst) total <= 0; else if (out_ready) total <= total + out_data;
endmodule

// Keeps the beats for which a 32-bit LFSR, which never rests, has a 1. Beside it run a count of cycles, a
// count of idle cycles and a lamp.
module restless_filter (input clk, rst, input s_valid, input [7:0] s_data, output reg m_valid, output reg [7:0] m_data,
                        output reg [39:0] ticks, output reg [31:0] waits, output lamp);
  reg [31:0] lfsr;
  assign lamp = ticks[25];
  always @(posedge clk) begin
    lfsr <= rst ? 1 : {lfsr[30:0], lfsr[31] ^ lfsr[21] ^ lfsr[1] ^ lfsr[0]};
    ticks <= rst ? 0 : ticks + 1;
    if (rst) waits <= 0; else if (!s_valid) waits <= waits + 1;
    m_valid <= !rst && s_valid && (lfsr[0] || s_data[0]);
    m_data <= s_data;
  end
endmodule

// Echoes a beat when a timer, which never stops or restarts, reaches `at`. It is deaf to the timer otherwise.
module alarm (input clk, rst, input [31:0] at, input s_valid, input [7:0] s_data, output reg m_valid, output reg [7:0] m_data);
  reg [31:0] now;
  reg is_set;
  always @(posedge clk) begin
    now <= now + 1;
    m_valid <= 0;
    if (s_valid) {is_set, m_data} <= {1'b1, s_data};
    if (is_set && now == at) {is_set, m_valid} <= 2'b01;
    if (rst) {now, is_set, m_valid} <= 0;
  end
endmodule

// Passes a beat down a line of 20 stages, which moves on a divided clock, once in 2,000 cycles.
module slow_line (input clk, rst, input s_valid, input [7:0] s_data, output m_valid, output reg [7:0] m_data);
  reg [9:0] phase;
  reg slow, has_beat, was_out;
  reg [19:0] line = 0;
  assign m_valid = line[19] && !was_out;
  always @(posedge slow) line <= {line[18:0], has_beat};
  always @(posedge clk) begin
    phase <= phase == 999 ? 0 : phase + 1;
    if (phase == 999) slow <= !slow;
    if (s_valid) {has_beat, m_data} <= {1'b1, s_data};
    was_out <= line[19];
    if (rst) {phase, slow, has_beat, was_out} <= 0;
  end
endmodule

// Results that look like counters and are not: one stops at a bound, and one decays. `ticks` never stops.
module converging (input clk, rst, input s_valid, input [31:0] s_data,
                   output reg [31:0] climbed, output reg [31:0] decayed, output reg [31:0] ticks);
  reg [31:0] bound;
  always @(posedge clk) begin
    ticks <= ticks + 1;
    if (climbed < bound) climbed <= climbed + 1;
    decayed <= decayed - (decayed >> 12);
    if (s_valid) {bound, decayed} <= {s_data >> 16, s_data};
    if (rst) {bound, climbed, decayed, ticks} <= 0;
  end
endmodule

// Pulses `done` every 5,000 cycles, with `round` valid in that cycle alone. `late` is a bit of a counter.
module rounds (input clk, rst, output done, output [7:0] round, output late);
  reg [12:0] phase;
  reg [7:0] number;
  reg [31:0] ticks;
  assign done = phase == 4999, round = done ? number : 0, late = ticks[17];
  always @(posedge clk) begin
    phase <= done ? 0 : phase + 1;
    number <= number + done;
    ticks <= ticks + 1;
    if (rst) {phase, number, ticks} <= {13'd0, 8'd1, 32'd0};
  end
endmodule

// Gives a beat when a 48-bit counter wraps, which nobody can wait for.
module millennium (input clk, rst, input s_valid, input [7:0] s_data, output m_valid, output [7:0] m_data);
  reg [47:0] ticks;
  assign m_valid = s_valid || &ticks, m_data = s_data;
  always @(posedge clk) ticks <= rst ? 0 : ticks + 1;
endmodule

// Gives the first beat of a frame and its last, each as a frame.
module first_and_last (input clk, rst, input s_valid, s_last, input [31:0] s_data, output s_ready,
                       output m_valid, m_last, output [31:0] m_data, input m_ready);
  reg is_first;
  assign m_valid = s_valid && (is_first || s_last), m_last = 1, m_data = s_data, s_ready = m_ready;
  always @(posedge clk) if (rst) is_first <= 1; else if (s_valid && s_ready) is_first <= s_last;
endmodule

// Works for as many cycles as it is told, beside a clock in hundreds of cycles, a wide count of cycles and an
// array of counters.
module stopwatch (input clk, rst, input s_valid, input [31:0] s_data,
                  output reg [31:0] total, output reg [31:0] hundreds, output reg [95:0] wide, output [31:0] first);
  reg [31:0] left, counters[2];
  reg [6:0] phase;
  assign first = counters[0];
  always @(posedge clk) begin
    phase <= phase == 99 ? 0 : phase + 1;
    if (phase == 99) hundreds <= hundreds + 1;
    wide <= wide + 1;
    counters[0] <= counters[0] + 1;
    if (s_valid) left <= s_data;
    else if (left != 0) {left, total} <= {left - 32'd1, total + 32'd1};
    if (rst) begin
      {left, total, hundreds, phase, counters[0]} <= 0;
      wide <= 0;
    end
  end
endmodule

// Like sum_regs, behind a register that holds the next request.
module queued_sum (input clk, rst, input s_valid, input [31:0] s_data, output s_ready, output reg [31:0] total, output done);
  reg [31:0] next, left;
  assign s_ready = next == 0, done = left == 0;
  always @(posedge clk) begin
    if (left != 0) {left, total} <= {left - 32'd1, total + 32'd1};
    else {left, next} <= {next, 32'd0};
    if (s_valid && s_ready) next <= s_data;
    if (rst) {next, left, total} <= 0;
  end
endmodule

// Gives its odd samples after a wait. One assignment both reads and drives the array through which it counts.
module chained (input clk, rst, input [31:0] pause, input s_valid, input [7:0] s_data, output s_ready,
                output reg m_valid, output reg [7:0] m_data);
  reg [31:0] left;
  wire [31:0] link[3];
  assign link[0] = left;
  assign {link[2], link[1]} = {link[1] - 32'd2, link[0] + 32'd1};
  assign s_ready = left == 0;
  always @(posedge clk) begin
    m_valid <= left == 1 && m_data[0];
    if (left != 0) left <= link[2];
    else if (s_valid) {left, m_data} <= {pause, s_data};
    if (rst) {left, m_valid} <= 0;
  end
endmodule
