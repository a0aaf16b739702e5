// Kernels whose state a trial could misjudge. Each passes a stream of words with no latency.
`define PORTS input clk, rst, input [31:0] in_data, input in_valid, in_last, output in_ready, \
  output [31:0] out_data, output out_valid, out_last, input out_ready
`define PASS(value) assign {out_data, out_valid, out_last, in_ready} = {32'(value), in_valid, in_last, out_ready}; \
  wire beat = in_valid && in_ready;

// These keep something, which random data does not provoke.

// One rare word sets a flag for good.
module sticky (`PORTS);
  reg seen = 0;
  `PASS(in_data + seen)
  always @(posedge clk) if (beat && in_data == 32'hC0FFEE) seen <= 1;
endmodule

module sticky_by_block (`PORTS);
  reg seen;
  initial seen = 0;
  `PASS(in_data + seen)
  always @(posedge clk) if (beat && in_data == 32'hC0FFEE) seen <= 1;
endmodule

module sticky_port (`PORTS, output reg seen = 0);
  `PASS(in_data)
  always @(posedge clk) if (beat && in_data == 32'hC0FFEE) seen <= 1;
endmodule

// A rare word rewrites a table.
module patched_table (`PORTS);
  reg [7:0] entries[16];
  initial for (int i = 0; i < 16; i++) entries[i] = 3 * i;
  `PASS(entries[in_data[3:0]])
  always @(posedge clk) if (beat && in_data[31:12] == 20'hABCDE) entries[in_data[3:0]] <= in_data[11:4];
endmodule

// Marks the millionth beat since power-up.
module millionth (`PORTS);
  reg [31:0] beats = 0;
  `PASS(beats == 1000000 ? 0 : in_data)
  always @(posedge clk) if (beat) beats <= beats + 1;
endmodule

// Shows what it has kept only when asked with one word.
module on_request (`PORTS);
  reg [31:0] latest;
  `PASS(in_data == 7 ? latest : in_data)
  always @(posedge clk) if (beat) latest <= in_data;
endmodule

// Keeps something in one of its modes.
module by_mode (`PORTS, input [7:0] mode);
  reg [31:0] latest;
  `PASS(mode == 42 ? latest : in_data)
  always @(posedge clk) if (beat) latest <= in_data;
endmodule

// Only one word reads what the reset leaves.
module by_word (`PORTS);
  reg [31:0] latest;
  `PASS(in_data == 32'hc0ffee ? latest : in_data)
  always @(posedge clk) if (beat && in_data == 32'hdecade) latest <= latest ^ in_data;
endmodule

// One word sets a register, and another reads it.
module by_command (`PORTS);
  reg [31:0] latest;
  `PASS(in_data == 32'hc0ffee ? latest : in_data)
  always @(posedge clk) if (beat && in_data == 32'hdecade) latest <= in_data ^ {31'd0, in_last};
endmodule

// Copies that register to one with a reset, which it gives after a million beats.
module kept_for_later (`PORTS);
  reg [31:0] latest, copy, beats;
  `PASS(beats == 1_000_000 ? copy : in_data)
  always @(posedge clk) if (beat && in_data == 32'hdecade) latest <= in_data ^ {31'd0, in_last};
  always @(posedge clk or posedge rst)
    if (rst) {copy, beats} <= 0;
    else if (beat) {copy, beats} <= {in_data == 32'hc0ffee ? latest : copy, beats + 32'd1};
endmodule

// Each `mode` shows a variable that a simulator starts at 0.
module two_states (`PORTS, input [2:0] mode);
  bit flag;
  int total = 0, table_of[2][3];
  function logic seen(input logic sets);
    static logic was_set = 0;
    if (sets) was_set = 1;
    return was_set;
  endfunction
  reg shown = 0;
  wire is_rare = in_valid && in_data == 32'hC0FFEE;
  `PASS(in_data + shown)
  always @(posedge clk) begin
    if (is_rare) {flag, total, table_of[1][2]} <= {3{in_data}};
    case (mode)
      1: shown <= flag;
      2: shown <= total != 0;
      3: shown <= table_of[1][2] != 0;
      4: shown <= seen(is_rare);
      default: shown <= 0;
    endcase
  end
endmodule

// Gives 0 for a word that is the same as the one before.
module no_repeats (`PORTS);
  reg [31:0] previous = 0;
  `PASS(in_data == previous ? 0 : in_data)
  always @(posedge clk) if (beat) previous <= in_data;
endmodule

// Has no reset. Any word but the rare one clears its flag.
module escapes (input clk, input [31:0] in_data, input in_valid, output [31:0] out_data, output out_valid);
  reg is_escaped = 0;
  assign {out_data, out_valid} = {in_data ^ is_escaped, in_valid};
  always @(posedge clk) if (in_valid) is_escaped <= in_data == 32'hC0FFEE;
endmodule

// Clears itself at the end of each frame, so only a run that was cut short leaves anything.
module per_frame (`PORTS);
  reg [31:0] sum = 0;
  `PASS(sum + in_data)
  always @(posedge clk) if (beat) sum <= in_last ? 0 : out_data;
endmodule

// These show what was left only if it is one value in billions.

module one_value (`PORTS);
  reg [31:0] key = 0;
  `PASS(in_data + (key == 32'hfeedface))
  always @(posedge clk) if (beat && in_data[31:28] == 15) key <= in_data;
endmodule

module one_carry (`PORTS);
  reg [31:0] words[4];
  wire [32:0] sum = words[in_data[1:0]] + 33'd1;
  `PASS(in_data + sum[32])
  always @(posedge clk) if (beat && in_data[31]) words[in_data[3:2]] <= in_data;
endmodule

// Its reset is too short to empty its pipeline, but two resets would be enough.
module long_pipeline (`PORTS);
  reg [23:0] marks = 0;
  reg was_marked;
  `PASS(in_data + was_marked)
  always @(posedge clk) {marks, was_marked} <= {marks[22:0], beat && in_data == 32'hc0ffee, !rst && (was_marked || marks[23])};
endmodule

// It writes a word that it has cleared again, at an address that no reset sets.
module stray_write (`PORTS);
  reg [7:0] words[16];
  reg [3:0] address = 0;
  `PASS(in_data == 3 ? words[9] : in_data)
  always @(posedge clk) begin
    if (beat && in_data == 32'hc0ffee) address <= address + 1;
    if (beat) words[in_data == 2 ? address : 9] <= in_data;
  end
endmodule

// What was left decides whether its sum is reset, or has a clock.
module stray_reset (`PORTS);
  reg [31:0] key = 0, sum;
  wire clears = rst || (key == 32'hfeedface && beat);
  `PASS(sum)
  always @(posedge clk) if (beat && in_data[31]) key <= in_data;
  always @(posedge clk or posedge clears) if (clears) sum <= 0; else if (beat) sum <= sum + in_data;
endmodule

module stray_clock (`PORTS);
  reg [31:0] key = 0, sum;
  wire gated = clk || key == 32'hfeedface;
  `PASS(sum)
  always @(posedge clk) if (beat && in_data[31]) key <= in_data;
  always @(posedge gated) sum <= rst ? 0 : sum + 1;
endmodule

// These reset all that they use.

// A FIFO, whose words are compared after they are read. Its reset passes through two registers.
module compares (input clk, rst, input [31:0] in_data, input in_valid, output [31:0] out_data, output reg out_valid);
  reg [31:0] words[16], word;
  reg [3:0] head, tail;
  reg [1:0] late;
  assign out_data = word == 7 ? 0 : word;
  always @(posedge clk or posedge rst) if (rst) late <= 3; else late <= late >> 1;
  always @(posedge clk) if (in_valid) words[head] <= in_data;
  always @(posedge clk) if (head != tail) word <= words[tail];
  always @(posedge clk or posedge late[0])
    if (late[0]) {head, tail, out_valid} <= 0;
    else {head, tail, out_valid} <= {head + 4'(in_valid), tail + 4'(head != tail), head != tail};
endmodule

// Has a ROM, initial values, a data register with no reset, a counter that nothing reads, and prints.
module tidy (input clk, rst, input [31:0] in_data, input in_valid, in_last, output in_ready,
  output reg [31:0] out_data = 0, output reg out_valid = 0, out_last = 0, input out_ready);
  reg [31:0] rom[4], sum = 0, debug = 0;
  initial for (int i = 0; i < 4; i++) rom[i] = 100 * i;
  assign in_ready = out_ready || !out_valid;
  always @(posedge clk) begin
    debug <= debug + 1;
    if (in_ready) {out_data, out_valid, out_last} <= {sum + rom[in_data[1:0]], in_valid, in_last};
    if (in_valid && in_ready) begin
      sum <= sum + 1;
      $display("tidy took a beat");
    end
    if (rst) {sum, out_valid} <= 0;
  end
endmodule

// Has no reset, and needs none.
module no_reset (input clk, input [31:0] in_data, input in_valid, output reg [31:0] out_data, output reg out_valid);
  always @(posedge clk) {out_data, out_valid} <= {in_data + 32'd1, in_valid};
endmodule

// This gives a trial nothing to go by.
module slow (input clk, rst, input in_valid, input [7:0] in_data, output in_ready, out_valid, output reg [7:0] out_data);
  reg [27:0] age;
  assign {in_ready, out_valid} = {&age, &age && in_valid};
  always @(posedge clk) age <= rst ? 0 : age + 1;
  always @(posedge clk) if (in_valid) out_data <= in_data;
endmodule

// In each mode, inverting the unknown bits of an output would change nothing that a short run shows.
module symmetric (input clk, rst, input [1:0] mode, input [31:0] in_data, input in_valid, in_last,
    output in_ready, output [31:0] out_data, output out_valid, out_last, input out_ready,
    output odd, output [1:0] window_address0, output window_ce0, input [31:0] window_q0);
  reg [1:0] beats;
  reg has_waited;
  wire goes = mode != 1 || has_waited || beats == 0;
  assign {out_data, out_valid, out_last, in_ready} = {window_q0, in_valid && goes, in_last, out_ready && goes};
  assign odd = mode == 2 && in_valid && beats[0];
  assign {window_ce0, window_address0} = {mode == 3 && in_valid, beats};
  always @(posedge clk) begin
    has_waited <= !rst && in_valid && !in_ready;
    if (in_valid && in_ready) beats <= beats + 1;
  end
endmodule

// A flip-flop with a set and a clear, which its reset leaves alone.
module set_and_clear (`PORTS);
  reg set, clear, flag;
  `PASS(in_data[2] && flag)
  always @(posedge clk) {set, clear} <= rst || !beat ? 0 : in_data[1:0];
  always @(posedge clk or posedge set or posedge clear)
    if (clear) flag <= 0;
    else if (set) flag <= 1;
    else flag <= flag;
endmodule
