// Kernels with register buses. All share one set of registers, here by their index:
//   0 gain (3 after reset), 1 the sum of all beats in, 2 cycles since reset, 3 the writes so far,
//   4 a hash of all that was written there, in order, 5 counts down to 0 from what is written,
//   6 answers with an error, 7 never answers.
module registers #(parameter W = 32) (
    input clk, rst, write, input [2:0] index, input [W-1:0] wdata, output logic [W-1:0] rdata,
    input takes, input [15:0] sample, output logic [W-1:0] gain, output expired);
  logic [W-1:0] sum, cycles, writes, hash, left;
  always_ff @(posedge clk) begin
    cycles <= cycles + 1'b1;
    if (takes) sum <= sum + W'(sample);
    if (left != 0) left <= left - 1'b1;
    if (write) writes <= writes + 1'b1;
    if (write && index == 0) gain <= wdata;
    if (write && index == 4) hash <= (hash << 5) + hash + wdata;
    if (write && index == 5) left <= wdata;
    if (rst) {gain, sum, cycles, writes, hash, left} <= {W'(3), (5 * W)'(0)};
  end
  assign rdata = index == 0 ? gain : index == 1 ? sum : index == 2 ? cycles : index == 3 ? writes : index == 4 ? hash : left;
  assign expired = left == 1;
endmodule

// Multiplies by the gain. It takes a write's data two cycles before its address.
module lite #(parameter W = 32) (
    input aclk, aresetn,
    input [4:0] s_axi_awaddr, input [2:0] s_axi_awprot, s_axi_awsize, input s_axi_awvalid, output s_axi_awready,
    input [W-1:0] s_axi_wdata, input [W/8-1:0] s_axi_wstrb, input s_axi_wvalid, output s_axi_wready,
    output logic [1:0] s_axi_bresp, output logic s_axi_bvalid, input s_axi_bready,
    input [4:0] s_axi_araddr, input s_axi_arvalid, output s_axi_arready,
    output logic [W-1:0] s_axi_rdata, output logic [1:0] s_axi_rresp, output logic s_axi_rvalid, input s_axi_rready,
    input [15:0] s_axis_tdata, input s_axis_tlast, s_axis_tvalid, output s_axis_tready,
    output [15:0] m_axis_tdata, output m_axis_tlast, m_axis_tvalid, input m_axis_tready);
  logic [W-1:0] data, rdata, gain;
  logic [1:0] held;
  wire write = s_axi_awvalid && s_axi_awready, read = s_axi_arvalid && s_axi_arready;
  wire [2:0] index = write ? s_axi_awaddr[4:2] : s_axi_araddr[4:2];
  registers #(W) file (.clk(aclk), .rst(!aresetn), .write, .index, .wdata(data), .rdata, .gain, .expired(),
                       .takes(s_axis_tvalid && s_axis_tready), .sample(s_axis_tdata));
  always_ff @(posedge aclk) begin
    if (s_axi_wvalid && s_axi_wready) data <= &s_axi_wstrb && 8 << s_axi_awsize == W ? s_axi_wdata : '0;
    held <= write ? 2'b00 : {held[0], held[0] || s_axi_wvalid};
    s_axi_bvalid <= write ? index != 7 : s_axi_bvalid && !s_axi_bready;
    s_axi_rvalid <= read ? index != 7 : s_axi_rvalid && !s_axi_rready;
    if (write) s_axi_bresp <= index == 6 ? 2'b10 : 2'b00;
    if (read) {s_axi_rdata, s_axi_rresp} <= {rdata, index == 6 ? 2'b11 : 2'b00};
    if (!aresetn) {held, s_axi_bvalid, s_axi_rvalid} <= '0;
  end
  assign {s_axi_wready, s_axi_awready, s_axi_arready} = {!held[0], held[1], !s_axi_rvalid};
  assign m_axis_tdata = s_axis_tdata * gain[15:0];
  assign {m_axis_tlast, m_axis_tvalid, s_axis_tready} = {s_axis_tlast, s_axis_tvalid, m_axis_tready};
endmodule

// No stream. It has one wait state, and raises `irq` when the count has run down.
module apb (input PCLK, PCLKEN, PRESETn, PSEL, PENABLE, PWRITE, input [4:0] PADDR, input [31:0] PWDATA,
            output [31:0] PRDATA, output logic PREADY, output PSLVERR, output logic irq);
  logic expired;
  registers file (.clk(PCLK), .rst(!PRESETn), .write(PCLKEN && PSEL && PENABLE && PREADY && PWRITE), .index(PADDR[4:2]),
                  .wdata(PWDATA), .rdata(PRDATA), .gain(), .expired, .takes(1'b0), .sample(16'd0));
  always_ff @(posedge PCLK) begin
    PREADY <= PRESETn && PSEL && PENABLE && !PREADY && PADDR[4:2] != 7;
    irq <= PRESETn && (irq || expired);
  end
  assign PSLVERR = PADDR[4:2] == 6;
endmodule

// Classic, with 8 bits and a word's address. It asks for every other access again. Its stream only comes in.
module classic (input wb_clk_i, wb_rst_i, wb_cyc_i, wb_stb_i, wb_we_i, input [2:0] wb_adr_i, input [7:0] wb_dat_i,
                output [7:0] wb_dat_o, output wb_ack_o, wb_err_o, wb_rty_o,
                input [15:0] in_data, input in_valid);
  logic answers, is_second;
  registers #(8) file (.clk(wb_clk_i), .rst(wb_rst_i), .write(wb_ack_o && wb_we_i), .index(wb_adr_i), .wdata(wb_dat_i),
                       .rdata(wb_dat_o), .gain(), .expired(), .takes(in_valid), .sample(in_data));
  always_ff @(posedge wb_clk_i) begin
    answers <= !wb_rst_i && wb_cyc_i && wb_stb_i && !answers && wb_adr_i != 7;
    is_second <= !wb_rst_i && is_second != answers;
  end
  wire ends = answers && wb_stb_i;
  assign wb_rty_o = ends && !is_second;
  assign {wb_ack_o, wb_err_o} = {ends && is_second && wb_adr_i != 6, ends && is_second && wb_adr_i == 6};
endmodule

// Pipelined: each cycle of `stb` without `stall` is an access. Its output counts up in steps of the gain.
module pipelined (input i_clk, i_reset, i_wb_cyc, i_wb_stb, i_wb_we, input [2:0] i_wb_addr, input [31:0] i_wb_data,
                  input [3:0] i_wb_sel, output logic o_wb_stall, o_wb_ack, o_wb_err, output logic [31:0] o_wb_data,
                  output logic [31:0] out_data, output out_valid, input out_ready);
  logic [31:0] rdata, gain;
  logic taken, is_on;
  wire takes = i_wb_cyc && i_wb_stb && !o_wb_stall;
  registers file (.clk(i_clk), .rst(i_reset), .write(takes && i_wb_we && &i_wb_sel), .index(i_wb_addr), .wdata(i_wb_data),
                  .rdata, .gain, .expired(), .takes(out_valid && out_ready), .sample(out_data[15:0]));
  always_ff @(posedge i_clk) begin
    o_wb_stall <= !o_wb_stall;
    taken <= takes && i_wb_addr != 7;
    {o_wb_ack, o_wb_err} <= {taken && i_wb_addr != 6, taken && i_wb_addr == 6};
    if (takes) o_wb_data <= rdata;
    if (takes && i_wb_we && i_wb_addr == 0) is_on <= 1'b1;
    if (out_valid && out_ready) out_data <= out_data + gain;
    if (i_reset) {o_wb_stall, taken, o_wb_ack, o_wb_err, is_on, out_data} <= '0;
  end
  assign out_valid = is_on;
endmodule

// Gives each beat back after DELAY cycles, with no `last`. It is always ready on its bus, which has no `pready`.
module slow #(parameter DELAY = 5) (
    input clk, rst, psel, penable, pwrite, input [4:0] paddr, input [31:0] pwdata, output [31:0] prdata,
    input [15:0] in_data, input in_valid, output in_ready, output logic [15:0] out_data, output out_valid);
  int left;
  registers file (.clk, .rst, .write(psel && penable && pwrite), .index(paddr[4:2]), .wdata(pwdata), .rdata(prdata),
                  .gain(), .expired(), .takes(in_valid && in_ready), .sample(in_data));
  always_ff @(posedge clk) begin
    if (left != 0) left <= left - 1;
    if (in_valid && in_ready) {left, out_data} <= {32'(DELAY), in_data};
    if (rst) left <= 0;
  end
  assign {in_ready, out_valid} = {left == 0, left == 1};
endmodule

// A chip select, with no handshake. With LATE, one address is read through a register.
module selected #(parameter LATE = 0) (
    input clk, reset_n, cs, we, input [2:0] address, input [31:0] write_data, output logic [31:0] read_data, output error);
  logic [31:0] words[4], late, writes;
  logic stores;
  always_comb begin
    stores = 0;
    if (cs) if (we) stores = 1;
  end
  always_ff @(posedge clk) begin
    if (stores && address < 4) words[address[1:0]] <= write_data;
    if (stores) writes <= writes + 1;
    late <= words[address[1:0]];
    if (!reset_n) writes <= 0;
  end
  if (LATE) assign read_data = address < 4 ? late : writes;
  else assign read_data = address < 4 ? words[address[1:0]] : writes;
  assign error = cs && address == 7;
endmodule

// Takes a sample in every cycle, with no handshake, and gives it back times the gain a cycle later.
module gapless (input clk, rst, psel, penable, pwrite, input [4:0] paddr, input [31:0] pwdata, output [31:0] prdata,
                input [15:0] x, output logic [15:0] y);
  logic [31:0] gain;
  registers file (.clk, .rst, .write(psel && penable && pwrite), .index(paddr[4:2]), .wdata(pwdata), .rdata(prdata),
                  .gain, .expired(), .takes(1'b1), .sample(x));
  always_ff @(posedge clk) y <= x * gain[15:0];
endmodule
