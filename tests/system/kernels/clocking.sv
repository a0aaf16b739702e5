// Kernels whose data and results show every edge that they are given, and what their inputs were at each.
`define PORTS input clk, rst, input [23:0] s_tdata, input [2:0] s_tkeep, input s_tvalid, s_tlast, output s_tready, \
  output [23:0] m_tdata, output [2:0] m_tkeep, output m_tvalid, m_tlast, input m_tready, input [7:0] period
`define PASS(value) reg [7:0] phase = 0; \
  always @(posedge clk) phase <= phase >= period ? 0 : phase + 1; \
  assign {m_tdata, m_tkeep, m_tlast} = {24'(value) + s_tdata, s_tkeep, s_tlast}; \
  assign {m_tvalid, s_tready} = {s_tvalid && phase != 1, m_tready && phase != 1}; \
  wire [23:0] seen = s_tdata + {s_tkeep, s_tvalid, s_tlast, m_tready, rst, period};

module falling (`PORTS);
  reg [23:0] sum = 0;
  `PASS(sum)
  always @(negedge clk) sum <= 3 * sum + seen;
endmodule

module latches (`PORTS);
  reg [23:0] low, high, sum = 0;
  `PASS(sum ^ high)
  always_latch if (!clk) low = seen + sum;
  always_latch if (clk) high = low;
  always @(posedge clk) sum <= 3 * high + low;
endmodule

module derived (`PORTS);
  reg half = 0;
  reg [23:0] slow = 0, held;
  `PASS(slow)
  always @(posedge clk) half <= !half;
  always_latch if (!half) held = slow;
  always @(posedge half) slow <= 3 * held + seen;
endmodule

module gated (`PORTS);
  reg is_open = 0;
  reg [23:0] sum = 0;
  `PASS(sum)
  wire gated_clk = clk && is_open;
  always @(negedge clk) is_open <= s_tdata[0];
  always @(posedge gated_clk) sum <= 5 * sum + seen;
endmodule

module asynchronous (`PORTS);
  reg [1:0] released;
  reg [23:0] sum, resets = 0;
  `PASS(sum + resets)
  always @(posedge clk or posedge rst) released <= rst ? 0 : {released[0], 1'b1};
  always @(posedge clk or negedge released[1]) sum <= released[1] ? 3 * sum + seen : 7;
  always @(posedge clk) if (rst) resets <= 3 * resets + seen;
endmodule

module flags (`PORTS, output reg odd = 0, output is_empty, output reg [39:0] total = 0, output reg [31:0] age = 0,
              output [7:0] tap_data, output tap_valid);
  `PASS(0)
  assign {is_empty, tap_data, tap_valid} = {!s_tvalid, s_tdata[7:0], s_tvalid && s_tdata[3]};
  always @(posedge clk) begin
    odd <= s_tdata[0];
    total <= total + s_tdata;
    age <= age + 1;
  end
endmodule

// Each `fault` needs the shell.
module unusual (input clk, rst, input [15:0] s_tdata, input s_tvalid, s_tlast, output s_tready, input [2:0] fault,
                output [15:0] m_tdata, output [1:0] m_tkeep, output m_tuser, m_tvalid, m_tlast, input m_tready);
  reg [20:0] late = 0;
  wire is_due = s_tvalid && s_tdata == 7;
  wire waits = is_due && (fault == 1 || (fault == 2 && !late[20]));
  assign {m_tdata, m_tlast, m_tvalid, s_tready} = {s_tdata, s_tlast, s_tvalid && !waits, m_tready && !waits};
  assign m_tkeep = is_due && fault == 3 ? 2'b00 : is_due && fault == 4 ? 2'b10 : 2'b11;
  assign m_tuser = is_due && fault == 5;
  always @(posedge clk) begin
    if (waits && fault == 2) late <= late + 1;
    if (is_due && fault == 6) $fatal(1, "seven");
  end
endmodule

module prints (`PORTS);
  `PASS(0)
  always @(posedge clk) if (s_tvalid && s_tready) $display("took %0d", s_tdata);
endmodule

// A register stage that is made of two latches.
module two_latches (input clk, input [7:0] s_data, input s_valid, output reg [7:0] m_data, output reg m_valid);
  reg [8:0] first;
  always_latch if (!clk) first = {s_data, s_valid};
  always_latch if (clk) {m_data, m_valid} = first;
endmodule

module multiplexed (input clk, input [7:0] s_data, input s_valid, output [7:0] m_data, output m_valid);
  assign {m_data, m_valid} = {clk ? 8'd99 : s_data, s_valid};
endmodule

module late (input clk, input [7:0] s_data, input s_valid, output [7:0] m_data, output m_valid, input [15:0] error_at,
             output reg [7:0] total = 0);
  reg [15:0] age = 1;
  assign {m_data, m_valid} = {s_data, s_valid};
  always @(negedge clk) if (s_valid) total <= total + s_data;
  always @(posedge clk) begin
    age <= age + 1;
    if (age == error_at) $error("late");
  end
endmodule
