// dfe_arbiter keeps packets whole, and keeps no port waiting for more than a round. Sources may do anything.
module arbiter_proof #(
    localparam int PORTS = 3
) (
    input wire             clk,
    input wire             rst,
    input wire [PORTS-1:0] s_axis_tlast,
    input wire [PORTS-1:0] s_axis_tvalid,
    input wire             m_axis_tready
);
  logic [1:0] s_axis_tdata[PORTS], m_axis_tdata;
  logic [PORTS-1:0] s_axis_tready;
  logic m_axis_tlast, m_axis_tvalid;

  dfe_arbiter #(.PORTS(PORTS), .WIDTH(2)) dut (.*);

  logic was_reset = 1'b0;
  logic in_packet;
  logic [1:0] sender;

  wire moves = m_axis_tvalid && m_axis_tready;
  wire [PORTS-1:0] taken = s_axis_tvalid & s_axis_tready;

  always_ff @(posedge clk) begin
    if (moves) {in_packet, sender} <= {!m_axis_tlast, m_axis_tdata};
    if (rst) {was_reset, in_packet} <= 2'b10;
  end

  always_comb begin
    if (was_reset) begin
      gives_what_it_takes : assert (taken == PORTS'(moves) << m_axis_tdata);
      passes_last : assert (!moves || m_axis_tlast == s_axis_tlast[m_axis_tdata]);
      keeps_packets_whole : assert (!(in_packet && moves) || m_axis_tdata == sender);

      // For the induction.
      assert (dut.owner < PORTS && dut.in_packet == in_packet && (!in_packet || dut.owner == sender));
    end
  end

  for (genvar port = 0; port < PORTS; port++) begin : g_port
    // Packets of others that have ended while this port has waited.
    logic [1:0] overtaken;

    wire [1:0] turns_away = 2'((PORTS + port - int'(dut.owner)) % PORTS);

    assign s_axis_tdata[port] = port;

    always_ff @(posedge clk) begin
      if (moves && m_axis_tlast) overtaken <= overtaken + 1'b1;
      if (rst || !s_axis_tvalid[port] || taken[port]) overtaken <= '0;
    end

    always_comb begin
      if (was_reset) begin
        waits_one_round_at_most : assert (overtaken < PORTS);

        // For the induction.
        assert (3'(overtaken) + turns_away < PORTS);

        waits_a_whole_round : cover (overtaken == PORTS - 1 && taken[port]);
      end
    end
  end
endmodule
