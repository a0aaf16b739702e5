// Joins the switch, and the slots that have memory ports, to the board's memory. Every stream of every slot has a
// descriptor here, and so do the host's transfers. Each is named by a byte: its unit, then its channel.
`default_nettype none

module dfe_memory_unit
  import dfe_protocol::*;
  import dfe_types::*;
  import dfe_memory_types::*;
#(
    parameter int                   PACKET_WORDS = 64,    // the most words of payload in a packet
    parameter int                   ADDRESS_BITS = 28,    // of the address of a byte
    parameter int                   READERS      = 1,     // descriptors that read
    parameter logic [8*READERS-1:0] READER_NAMES = 8'hC0, // their names
    parameter int                   WRITERS      = 1,     // descriptors that write
    parameter logic [8*WRITERS-1:0] WRITER_NAMES = 8'hC1, // their names
    parameter int                   PORTS        = 0,     // slots that have memory ports
    parameter bit                   COMPACT      = 0,     // whether size counts for more than the clock's rate
    localparam int                  PORT_PINS    = PORTS > 0 ? PORTS : 1
) (
    input  wire                   clk,
    input  wire                   rst,
    input  wire bus_t             bus,
    output logic [          31:0] bus_answer,
    input  wire  [          31:0] s_axis_tdata,
    input  wire                   s_axis_tlast,
    input  wire                   s_axis_tvalid,
    output logic                  s_axis_tready,
    output logic [          31:0] m_axis_tdata,
    output logic                  m_axis_tlast,
    output logic                  m_axis_tvalid,
    input  wire                   m_axis_tready,
    /* verilator lint_off UNUSEDSIGNAL */
    input  wire memory_request_t  port_request   [PORT_PINS],
    input  wire  [ PORT_PINS-1:0] port_valid,
    /* verilator lint_on UNUSEDSIGNAL */
    output logic [ PORT_PINS-1:0] port_ready,
    output logic [ PORT_PINS-1:0] port_read_valid,
    output logic [          31:0] port_read_data,
    output memory_request_t       memory_request,
    output logic                  memory_valid,
    input  wire                   memory_ready,
    input  wire  [          31:0] memory_read_data,
    input  wire                   memory_read_valid
);
  localparam int READER = PORTS, WRITER = PORTS + 1, CLEARER = PORTS + 2, CLIENTS = PORTS + 3;

  logic [$bits(memory_request_t)-1:0] client_request[CLIENTS];
  logic [CLIENTS-1:0] client_valid, client_ready;
  /* verilator lint_off UNUSEDSIGNAL */
  logic [CLIENTS-1:0] client_read_valid;
  /* verilator lint_on UNUSEDSIGNAL */
  memory_request_t request;
  logic valid, ready, read_valid;

  for (genvar port = 0; port < PORTS; port++) begin : g_port
    assign {client_request[port], client_valid[port]} = {port_request[port], port_valid[port]};
  end
  assign {port_ready, port_read_valid} = {client_ready[PORT_PINS-1:0], client_read_valid[PORT_PINS-1:0]};

  if (COMPACT) begin : g_direct
    assign {read_valid, port_read_data} = {memory_read_valid, memory_read_data};
  end else begin : g_registered
    always_ff @(posedge clk) begin
      read_valid <= memory_read_valid;
      if (memory_read_valid) port_read_data <= memory_read_data;
    end
  end

  // A compact unit is for a memory that answers at once.
  dfe_memory_arbiter #(.CLIENTS(CLIENTS), .WIDTH($bits(request)), .READS(COMPACT ? 4 : 16)) arbiter (.*);

  dfe_memory_watermark #(ADDRESS_BITS - 2, COMPACT) watermark (
      .clk,
      .rst,
      .s_request(request),
      .s_valid  (valid),
      .s_ready  (ready),
      .m_request(memory_request),
      .m_valid  (memory_valid),
      .m_ready  (memory_ready)
  );

  // From the switch into memory.
  logic [31:0] word, clearer_answer, writer_answers[WRITERS];
  logic [10:0] bytes;
  logic has_header, begins, places, is_idle;
  logic [ADDRESS_BITS-1:0] start, starts[WRITERS];
  logic [WRITERS-1:0] is_accepted;

  always_comb begin
    {start, bus_answer} = {ADDRESS_BITS'(0), clearer_answer};
    for (int i = 0; i < WRITERS; i++) {start, bus_answer} = {start, bus_answer} | {starts[i], writer_answers[i]};
  end

  for (genvar i = 0; i < WRITERS; i++) begin : g_writer
    dfe_write_descriptor #(
        .UNIT        (int'(WRITER_NAMES[8*i+4+:4])),
        .CHANNEL     (int'(WRITER_NAMES[8*i+:4])),
        .ADDRESS_BITS(ADDRESS_BITS)
    ) descriptor (
        .*,
        .header     (word),
        .bus_answer (writer_answers[i]),
        .address    (starts[i]),
        .is_accepted(is_accepted[i])
    );
  end

  dfe_memory_writer #(COMPACT) writer (
      .*,
      .start      (MEMORY_ADDRESS_BITS'(start)),
      .is_accepted(|is_accepted),
      .request    (client_request[WRITER]),
      .valid      (client_valid[WRITER]),
      .ready      (client_ready[WRITER])
  );

  dfe_memory_clearer #(ADDRESS_BITS) clearer (
      .*,
      .bus_answer(clearer_answer),
      .request   (client_request[CLEARER]),
      .valid     (client_valid[CLEARER]),
      .ready     (client_ready[CLEARER])
  );

  // From memory to the switch.
  logic [$bits(read_command_t)-1:0] commands[READERS];
  logic [READERS-1:0] commands_valid, commands_ready;
  read_command_t command;
  logic command_valid, command_ready;

  wire credit_header_t credit_header = word;
  wire credit_valid = begins && credit_header.kind == KIND_CREDIT;

  for (genvar i = 0; i < READERS; i++) begin : g_reader
    dfe_read_descriptor #(
        .UNIT        (int'(READER_NAMES[8*i+4+:4])),
        .CHANNEL     (int'(READER_NAMES[8*i+:4])),
        .PACKET_WORDS(PACKET_WORDS),
        .ADDRESS_BITS(ADDRESS_BITS)
    ) descriptor (
        .*,
        .command(commands[i]),
        .valid  (commands_valid[i]),
        .ready  (commands_ready[i])
    );
  end

  dfe_arbiter #(.PORTS(READERS), .WIDTH($bits(command))) turns (
      .clk,
      .rst,
      .s_axis_tdata (commands),
      .s_axis_tlast ('1),
      .s_axis_tvalid(commands_valid),
      .s_axis_tready(commands_ready),
      .m_axis_tdata (command),
      /* verilator lint_off PINCONNECTEMPTY */
      .m_axis_tlast (),
      /* verilator lint_on PINCONNECTEMPTY */
      .m_axis_tvalid(command_valid),
      .m_axis_tready(command_ready)
  );

  dfe_memory_reader #(COMPACT) reader (
      .*,
      .request   (client_request[READER]),
      .valid     (client_valid[READER]),
      .ready     (client_ready[READER]),
      .read_data (port_read_data),
      .read_valid(client_read_valid[READER])
  );
endmodule

`default_nettype wire
