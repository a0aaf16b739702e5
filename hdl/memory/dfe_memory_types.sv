// A memory port. A request moves with `valid` and `ready`, and may be withdrawn until then. Requests take
// effect in order. Each read is answered, in order and no sooner than the next cycle, by one cycle of
// `read_valid` that cannot be held back.
package dfe_memory_types;
  import dfe_protocol::*;

  typedef struct packed {
    logic write;
    logic [3:0] strobe;  // the bytes that a write changes
    logic [MEMORY_ADDRESS_BITS-3:0] address;  // of a word
    logic [31:0] data;
  } memory_request_t;

  // A request of one of a kernel's ports, whose address is still the kernel's own.
  typedef struct packed {
    logic write;
    logic [3:0] strobe;  // the bytes that must lie in a buffer, and that a write changes
    logic [4:0] port;    // the window at its address 0
    logic is_pointer;    // the top bits of the address may name another window
    logic is_far;        // the address has bits above these
    logic [29:0] address;  // of a word
    logic [31:0] data;
  } port_request_t;

  // A packet that an input's descriptor wants sent.
  typedef struct packed {
    route_t route;
    logic last;
    logic [10:0] bytes;
    logic [MEMORY_ADDRESS_BITS-1:0] address;
  } read_command_t;

  // The lowest `count` bytes of a word.
  function automatic logic [3:0] low_bytes(logic [2:0] count);
    low_bytes = ~(4'hF << count);
  endfunction

  function automatic logic [31:0] byte_mask(logic [3:0] strobe);
    byte_mask = {{8{strobe[3]}}, {8{strobe[2]}}, {8{strobe[1]}}, {8{strobe[0]}}};
  endfunction
endpackage
