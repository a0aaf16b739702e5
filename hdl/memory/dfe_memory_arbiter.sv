// Shares a memory port. A client keeps it for as long as it has a request in each cycle, up to TURN of them,
// since SDRAM is fast only within a row. So a client that stops holds up nobody.
// While idle it returns to client 0, so its timing does not depend on what came before.
`default_nettype none

module dfe_memory_arbiter
  import dfe_types::*;
#(
    parameter int CLIENTS = 2,   // ports that share it
    parameter int WIDTH   = 8,   // bits in a request. The top one says that it is a write
    parameter int TURN    = 256, // requests of a client before another's, a power of two
    parameter int READS   = 16   // that may be unanswered, a power of two
) (
    input  wire                clk,
    input  wire                rst,
    input  wire  [  WIDTH-1:0] client_request[CLIENTS],
    input  wire  [CLIENTS-1:0] client_valid,
    output logic [CLIENTS-1:0] client_ready,
    output logic [CLIENTS-1:0] client_read_valid,
    output logic [  WIDTH-1:0] request,
    output logic               valid,
    input  wire                ready,
    input  wire                read_valid
);
  localparam int BITS = index_bits(CLIENTS);
  localparam int READ_BITS = $clog2(READS);

  logic [BITS-1:0] owner, readers[READS];
  logic [$clog2(TURN)-1:0] count;
  logic [READ_BITS:0] asked, answered;

  function automatic logic [BITS-1:0] next_owner();
    next_owner = client_valid[owner] ? owner : '0;
    for (int i = CLIENTS - 1; i >= 0; i--) if (client_valid[i] && i < int'(owner)) next_owner = BITS'(i);
    for (int i = CLIENTS - 1; i >= 0; i--) if (client_valid[i] && i > int'(owner)) next_owner = BITS'(i);
  endfunction

  wire [BITS-1:0] chosen = CLIENTS > 1 ? owner : '0;
  wire has_room = (asked ^ answered) != (READ_BITS + 1)'(READS);
  wire is_answered = read_valid && asked != answered;

  assign request = client_request[chosen];
  assign valid = client_valid[chosen] && has_room;
  assign client_ready = CLIENTS'(ready && has_room) << chosen;
  assign client_read_valid = CLIENTS'(is_answered) << readers[answered[READ_BITS-1:0]];

  always_ff @(posedge clk) begin
    if (valid && ready) count <= count + 1'b1;
    if (!client_valid[chosen] || (valid && ready && &count)) {owner, count} <= {next_owner(), $bits(count)'(0)};
    if (valid && ready && !request[WIDTH-1]) begin
      readers[asked[READ_BITS-1:0]] <= chosen;
      asked <= asked + 1'b1;
    end
    if (is_answered) answered <= answered + 1'b1;
    if (rst) {owner, count, asked, answered} <= '0;
  end
endmodule

`default_nettype wire
