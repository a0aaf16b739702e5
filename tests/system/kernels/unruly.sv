// A loopback that, on meeting the value 13, does what `fault` says.
module unruly (
    input clk, input rst, input [3:0] fault, input [7:0] never_set,
    input [31:0] s_tdata, input s_tvalid, output s_tready, input s_tlast,
    output [31:0] m_tdata, output [3:0] m_tkeep, output m_tvalid, input m_tready, output m_tlast);
  localparam HANG = 1, FLOOD = 2, FINISH = 3, FATAL = 4, OSCILLATE = 5, SPIN = 6, HOLE = 7, DISPLAY = 8, READ = 9;
  reg struck;
  reg [31:0] spins, rom[4];
  wire strikes = s_tvalid && s_tready && s_tdata == 13;
  wire ring = struck && fault == OSCILLATE && !ring;

  assign s_tready = m_tready && !(struck && fault == HANG);
  assign m_tvalid = struck && fault == FLOOD || s_tvalid && !(struck && fault == HANG);
  assign m_tkeep = struck && fault == HOLE ? 4'b1101 : 4'b1111;
  assign m_tdata = s_tdata + ring + spins;
  assign m_tlast = s_tlast && s_tvalid;

  always @(posedge clk) begin
    struck <= !rst && (struck || strikes);
    if (rst) spins = 0;
    if (strikes && fault == FINISH) $finish;
    if (strikes && fault == FATAL) $fatal(1, "thirteen is unlucky");
    if (strikes && fault == DISPLAY) $display("met %0d", s_tdata);
    if (strikes && fault == READ) $readmemh("absent.hex", rom);
    while (strikes && fault == SPIN && spins != 1) spins = spins + 2;
  end
endmodule

// Gives 512 bits every cycle, with no ready.
module firehose (input clk, input rst, output out_valid, output reg [511:0] out_data);
  assign out_valid = 1;
  always @(posedge clk) out_data <= rst ? 0 : out_data + 1;
endmodule
