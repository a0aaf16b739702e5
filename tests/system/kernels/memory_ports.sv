// Kernels with AXI masters and RAM ports.

// Copies `beats` beats from `src` to `dst`, in bursts of up to BURST, adding `step` to each word.
module axi_copy #(parameter int WIDTH = 32, BURST = 16, ADDRESS_BITS = 32) (
    input clk, rst, input [ADDRESS_BITS-1:0] src, dst, input [31:0] beats, step, output done,
    output m_axi_arvalid, input m_axi_arready, output [ADDRESS_BITS-1:0] m_axi_araddr, output [7:0] m_axi_arlen,
    output [2:0] m_axi_arsize, output [1:0] m_axi_arburst, output [3:0] m_axi_arid,
    input m_axi_rvalid, output m_axi_rready, input [WIDTH-1:0] m_axi_rdata, input m_axi_rlast,
    input [3:0] m_axi_rid, input [1:0] m_axi_rresp,
    output m_axi_awvalid, input m_axi_awready, output [ADDRESS_BITS-1:0] m_axi_awaddr, output [7:0] m_axi_awlen,
    output m_axi_wvalid, input m_axi_wready, output logic [WIDTH-1:0] m_axi_wdata, output m_axi_wlast,
    input m_axi_bvalid, output m_axi_bready);
  logic [31:0] asked, announced, answered;
  assign {m_axi_arsize, m_axi_arburst, m_axi_arid} = {3'($clog2(WIDTH / 8)), 2'd1, 4'(asked / BURST)};
  assign m_axi_arvalid = !rst && asked < beats, m_axi_araddr = src + asked * (WIDTH / 8);
  assign m_axi_arlen = (beats - asked < BURST ? beats - asked : BURST) - 1;
  assign m_axi_awvalid = !rst && announced < beats, m_axi_awaddr = dst + announced * (WIDTH / 8);
  assign m_axi_awlen = (beats - announced < BURST ? beats - announced : BURST) - 1;
  assign {m_axi_wvalid, m_axi_wlast, m_axi_rready, m_axi_bready} = {m_axi_rvalid, m_axi_rlast, m_axi_wready, 1'b1};
  assign done = !rst && answered >= beats;
  always_comb for (int i = 0; i < WIDTH; i += 32) m_axi_wdata[i+:32] = m_axi_rdata[i+:32] + step;
  always @(posedge clk) begin
    if (m_axi_arvalid && m_axi_arready) asked <= asked + BURST;
    if (m_axi_awvalid && m_axi_awready) announced <= announced + BURST;
    if (m_axi_bvalid) answered <= answered + BURST;
    if (rst) {asked, announced, answered} <= '0;
  end
endmodule

// Each of AXI's five channels is a stream, so that a test can make any burst.
module axi_channels #(parameter int WIDTH = 64) (
    input clk, rst,
    input ask_valid, output ask_ready, input [39:0] ask_addr, input [7:0] ask_len, input [2:0] ask_size,
    input [1:0] ask_burst, input [3:0] ask_tag,
    input announce_valid, output announce_ready, input [39:0] announce_addr, input [7:0] announce_len,
    input [2:0] announce_size, input [1:0] announce_burst, input [3:0] announce_tag,
    input give_valid, output give_ready, input [WIDTH-1:0] give_value, input [WIDTH/8-1:0] give_lanes, input give_ends,
    output got_valid, input got_ready, output [WIDTH-1:0] got_value, output [3:0] got_tag, output got_ends,
    output answer_valid, input answer_ready, output [3:0] answer_tag,
    output M_ARVALID, input M_ARREADY, output [39:0] M_ARADDR, output [7:0] M_ARLEN, output [2:0] M_ARSIZE,
    output [1:0] M_ARBURST, output [3:0] M_ARID,
    input M_RVALID, output M_RREADY, input [WIDTH-1:0] M_RDATA, input [3:0] M_RID, input M_RLAST,
    output M_AWVALID, input M_AWREADY, output [39:0] M_AWADDR, output [7:0] M_AWLEN, output [2:0] M_AWSIZE,
    output [1:0] M_AWBURST, output [3:0] M_AWID,
    output M_WVALID, input M_WREADY, output [WIDTH-1:0] M_WDATA, output [WIDTH/8-1:0] M_WSTRB, output M_WLAST,
    input M_BVALID, output M_BREADY, input [3:0] M_BID);
  assign {M_ARVALID, ask_ready, M_ARADDR, M_ARLEN, M_ARSIZE, M_ARBURST, M_ARID} =
      {ask_valid, M_ARREADY, ask_addr, ask_len, ask_size, ask_burst, ask_tag};
  assign {M_AWVALID, announce_ready, M_AWADDR, M_AWLEN, M_AWSIZE, M_AWBURST, M_AWID} =
      {announce_valid, M_AWREADY, announce_addr, announce_len, announce_size, announce_burst, announce_tag};
  assign {M_WVALID, give_ready, M_WDATA, M_WSTRB, M_WLAST} = {give_valid, M_WREADY, give_value, give_lanes, give_ends};
  assign {got_valid, M_RREADY, got_value, got_tag, got_ends} = {M_RVALID, got_ready, M_RDATA, M_RID, M_RLAST};
  assign {answer_valid, M_BREADY, answer_tag} = {M_BVALID, answer_ready, M_BID};
endmodule

// Moves each element of `a` one place up, through two ports of which one reads what the other overwrites.
module ram_shift #(parameter int WIDTH = 8) (
    input ap_clk, ap_rst, ap_start, output ap_done, ap_idle, ap_ready, input [7:0] n,
    output [7:0] a_address0, output a_ce0, a_we0, output [WIDTH-1:0] a_d0,
    output [7:0] a_address1, output a_ce1, input [WIDTH-1:0] a_q1);
  logic [7:0] i;
  assign {a_address0, a_address1, a_d0} = {i, i, a_q1};
  assign a_ce1 = ap_start && i < n, a_ce0 = a_ce1 && i != 0, a_we0 = a_ce0;
  assign ap_done = ap_start && i == n, ap_ready = ap_done, ap_idle = !ap_start;
  always @(posedge ap_clk) i <= ap_rst || ap_done ? 8'd0 : i + 8'(ap_start);
endmodule

// Sums `n` elements. Like a pipelined loop of HLS, it also reads the one that would be next.
module ram_sum (
    input clk, rst, input [3:0] first, step, n, output done, output logic [15:0] total,
    output logic [3:0] a_address0, output a_ce0, input [7:0] a_q0);
  logic [4:0] i;
  assign done = i > 5'(n), a_ce0 = !rst && !done;
  always @(posedge clk)
    if (rst) {i, total, a_address0} <= {21'd0, first};
    else if (!done) {i, total, a_address0} <= {i + 5'd1, total + 16'(i != 0 ? a_q0 : 8'd0), a_address0 + step};
endmodule

// Sets the element that it is given, 10,000 cycles later.
module late_store (
    input clk, rst, input in_valid, output in_ready, input [7:0] in_data,
    output logic [7:0] a_address0, output a_ce0, a_we0, output [7:0] a_d0);
  logic [15:0] left;
  assign in_ready = left == 0, a_ce0 = left == 1, a_we0 = a_ce0, a_d0 = 1;
  always @(posedge clk)
    if (rst) left <= 0;
    else if (in_valid && in_ready) {left, a_address0} <= {16'd10_000, in_data};
    else if (left != 0) left <= left - 1'b1;
endmodule

// Is done after `n` cycles, and writes a word `delay` cycles later. If it `spins`, it reads for ever.
module late_write (
    input clk, rst, input [15:0] n, delay, input spins, output done,
    output m_awvalid, input m_awready, output [7:0] m_awaddr,
    output logic m_wvalid, input m_wready, output [31:0] m_wdata,
    output m_arvalid, input m_arready, output [7:0] m_araddr, input m_rvalid, input [31:0] m_rdata);
  logic [16:0] i;
  wire [16:0] due = 17'(n) + 17'(delay);
  assign done = i >= 17'(n), m_awvalid = i == due, m_arvalid = spins && !rst;
  assign {m_awaddr, m_araddr, m_wdata} = 48'd1;
  always @(posedge clk) begin
    if (i <= due) i <= i + 1'b1;
    m_wvalid <= m_awvalid || (m_wvalid && !m_wready);
    if (rst) {i, m_wvalid} <= 0;
  end
endmodule

// Counts, and stores each number that it gives.
module logged_count (
    input clk, rst, output m_valid, input m_ready, output logic [7:0] m_data,
    output a_address0, a_ce0, a_we0, output [7:0] a_d0);
  assign m_valid = !rst, a_ce0 = m_valid && m_ready, a_we0 = a_ce0, a_address0 = 0, a_d0 = m_data;
  always @(posedge clk) m_data <= rst ? 8'd0 : m_data + 8'(a_ce0);
endmodule

// Counts each index in a table behind HLS's `bram` interface, and gives the count so far.
module bram_tally (
    input clk, rst, input in_valid, output in_ready, input [7:0] in_data, input in_last,
    output logic out_valid, output [31:0] out_data, output logic out_last,
    output [31:0] counts_Addr_A, output counts_EN_A, output [3:0] counts_WEN_A, output [31:0] counts_Din_A,
    input [31:0] counts_Dout_A, output counts_Clk_A, counts_Rst_A);
  logic [7:0] index;
  assign {counts_Clk_A, counts_Rst_A, in_ready} = {clk, rst, !out_valid};
  assign counts_Addr_A = 32'(out_valid ? index : in_data) << 2, counts_EN_A = out_valid || in_valid;
  assign counts_WEN_A = {4{out_valid}}, out_data = counts_Dout_A + 1, counts_Din_A = out_data;
  always @(posedge clk) {out_valid, index, out_last} <= {!rst && in_valid && in_ready, in_data, in_last};
endmodule
