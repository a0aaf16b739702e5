// Packet headers and registers. Generated from host/dfe/protocol by `make protocol`. Do not edit.
package dfe_protocol;
  /* verilator lint_off UNUSEDPARAM */
  localparam int PROTOCOL_VERSION = 2;
  localparam int MAGIC = 'hDFE;
  localparam int SIDEBAND_BITS = 24;
  localparam int SIDEBAND_ROLES = 7;
  localparam int MAX_SLOTS = 4;
  localparam int MAX_PACKET_WORDS = 256;
  localparam int IDENTITY_UNIT = 14;
  localparam int LONG_PAD = 5;
  localparam int BLOCK_WORDS = 8;
  localparam int SCALARS_ADDRESS = 'h100;
  localparam int RESULTS_ADDRESS = 'h180;
  localparam int GRACE_CYCLES = 1048576;
  localparam int DEMAND_BITS = 22;
  localparam int BUS_STREAM = 15;
  localparam int BUS_ADDRESS = 'hF8;
  localparam int BUS_WINDOW_WORDS = 256;
  localparam int BUS_TIMEOUT_CYCLES = 1048576;
  localparam int MEMORY_UNIT = 8;
  localparam int TRANSFER_UNIT = 12;
  localparam int DESCRIPTORS_ADDRESS = 'h90;
  localparam int WINDOWS_ADDRESS = 'hD0;
  localparam int POINTER_WINDOWS = 7;
  localparam int ALIGNMENT_BYTES = 64;
  localparam int MEMORY_ADDRESS_BITS = 28;
  localparam int COLLECTIVE_UNIT = 4;
  localparam int TABLE_WORDS = 128;
  localparam int PCIE_PROTOCOL_VERSION = 1;
  localparam int PCIE_COUNT_BITS = 24;
  localparam int FRAME_WORDS = 126;
  localparam int SEQUENCE_BITS = 14;
  localparam int DATAGRAM_FRAME_WORDS = 365;
  localparam int ENVELOPE_MAGIC = 'hDF;
  localparam int NEIGHBOURS_ADDRESS = 16;
  localparam logic [7:0] FRAME_FLAG = 8'h7E;
  localparam logic [7:0] FRAME_ESCAPE = 8'h7D;

  localparam logic [2:0] KIND_CREDIT = 3'd0;
  localparam logic [2:0] KIND_DATA = 3'd2;
  localparam logic [2:0] KIND_SIDEBAND = 3'd3;
  localparam logic [2:0] KIND_READ = 3'd4;
  localparam logic [2:0] KIND_WRITE = 3'd6;

  localparam logic [1:0] OP_WRITE = 2'd0;
  localparam logic [1:0] OP_READ = 2'd1;
  localparam logic [1:0] OP_WAIT_SET = 2'd2;
  localparam logic [1:0] OP_WAIT_CLEAR = 2'd3;

  localparam logic [1:0] CHANNEL_READ = 2'd0;
  localparam logic [1:0] CHANNEL_WRITE = 2'd1;
  localparam logic [1:0] CHANNEL_CLEAR = 2'd2;

  localparam logic [1:0] SIDE_LOCAL = 2'd0;
  localparam logic [1:0] SIDE_WEST = 2'd1;
  localparam logic [1:0] SIDE_EAST = 2'd2;

  localparam logic [2:0] OPERATOR_NONE = 3'd0;
  localparam logic [2:0] OPERATOR_SUM = 3'd1;
  localparam logic [2:0] OPERATOR_MIN = 3'd2;
  localparam logic [2:0] OPERATOR_MAX = 3'd3;
  localparam logic [2:0] OPERATOR_AND = 3'd4;
  localparam logic [2:0] OPERATOR_OR = 3'd5;
  localparam logic [2:0] OPERATOR_XOR = 3'd6;

  localparam logic [1:0] NUMBER_UNSIGNED = 2'd0;
  localparam logic [1:0] NUMBER_SIGNED = 2'd1;
  localparam logic [1:0] NUMBER_FLOAT = 2'd2;

  localparam logic [1:0] SIGNAL_DATA = 2'd0;
  localparam logic [1:0] SIGNAL_PROBE = 2'd1;
  localparam logic [1:0] SIGNAL_HELLO = 2'd2;
  localparam logic [1:0] SIGNAL_WELCOME = 2'd3;

  localparam logic [2:0] PURPOSE_HOST = 3'd0;
  localparam logic [2:0] PURPOSE_EASTWARD = 3'd1;
  localparam logic [2:0] PURPOSE_WESTWARD = 3'd2;
  localparam logic [2:0] PURPOSE_ASK = 3'd3;
  localparam logic [2:0] PURPOSE_CLAIM = 3'd4;
  localparam logic [2:0] PURPOSE_KEEP = 3'd5;
  localparam logic [2:0] PURPOSE_LEAVE = 3'd6;
  localparam logic [2:0] PURPOSE_STATUS = 3'd7;

  localparam logic [2:0] IDENTITY_VERSION = 3'd0;
  localparam logic [2:0] IDENTITY_SHAPE = 3'd1;
  localparam logic [2:0] IDENTITY_PLACE = 3'd2;
  localparam logic [2:0] IDENTITY_START = 3'd3;
  localparam logic [2:0] IDENTITY_HASH = 3'd4;

  localparam logic [2:0] CAPABILITY_UNITS = 3'd0;
  localparam logic [2:0] CAPABILITY_SYMBOL_CYCLES = 3'd1;

  localparam logic [2:0] SLOT_CONTROL = 3'd0;
  localparam logic [2:0] SLOT_STATE = 3'd1;
  localparam logic [2:0] SLOT_QUIET = 3'd2;
  localparam logic [2:0] SLOT_CYCLES = 3'd3;
  localparam logic [2:0] SLOT_CAPTURE = 3'd4;
  localparam logic [2:0] SLOT_STALL = 3'd5;
  localparam logic [2:0] SLOT_SEED = 3'd6;
  localparam logic [2:0] SLOT_LIMIT = 3'd7;

  localparam logic [2:0] STREAM_STATUS = 3'd0;
  localparam logic [2:0] STREAM_BEATS = 3'd1;
  localparam logic [2:0] STREAM_STARVED = 3'd2;
  localparam logic [2:0] STREAM_BLOCKED = 3'd3;
  localparam logic [2:0] STREAM_VIOLATION = 3'd4;
  localparam logic [2:0] STREAM_ROUTE = 3'd5;
  localparam logic [2:0] STREAM_LIMIT = 3'd6;
  localparam logic [2:0] STREAM_LATEST = 3'd7;

  localparam logic [2:0] DESCRIPTOR_ROUTE = 3'd0;
  localparam logic [2:0] DESCRIPTOR_ADDRESS = 3'd1;
  localparam logic [2:0] DESCRIPTOR_BYTES = 3'd2;
  localparam logic [2:0] DESCRIPTOR_FRAMES = 3'd3;

  localparam logic [2:0] WINDOW_NUMBER = 3'd0;
  localparam logic [2:0] WINDOW_BASE = 3'd1;
  localparam logic [2:0] WINDOW_BYTES = 3'd2;
  localparam logic [2:0] WINDOW_SHIFT = 3'd3;

  localparam logic [3:0] PCIE_VERSION = 4'd0;
  localparam logic [3:0] PCIE_CONTROL = 4'd1;
  localparam logic [3:0] PCIE_STATUS = 4'd2;
  localparam logic [3:0] PCIE_BASE_LOW = 4'd3;
  localparam logic [3:0] PCIE_BASE_HIGH = 4'd4;
  localparam logic [3:0] PCIE_SENT = 4'd5;
  localparam logic [3:0] PCIE_FETCHED = 4'd6;
  localparam logic [3:0] PCIE_WRITTEN = 4'd7;
  localparam logic [3:0] PCIE_TAKEN = 4'd8;
  /* verilator lint_on UNUSEDPARAM */

  typedef struct packed {
    logic [2:0] epoch;
    logic host;
    logic [3:0] unit;
    logic [3:0] board;
    logic [3:0] stream;
  } route_t;

  typedef struct packed {
    logic [2:0] kind;
    route_t route;
    logic last;
    logic spare;
    logic [2:0] pad;
    logic [7:0] length;
  } data_header_t;

  typedef struct packed {
    logic [2:0] kind;
    route_t route;
    logic [12:0] words;
  } credit_header_t;

  typedef struct packed {
    logic [2:0] kind;
    logic [2:0] epoch;
    logic host;
    logic [3:0] unit;
    logic [3:0] board;
    logic [8:0] address;
    logic [7:0] length;
  } register_header_t;

  typedef struct packed {
    logic [11:0] magic;
    logic [19:0] protocol;
  } version_t;

  typedef struct packed {
    logic [14:0] target;
    logic floats;
    logic edges;
    logic monitors;
    logic stalls;
    logic [4:0] window_log2;
    logic [3:0] packet_log2;
  } shape_t;

  typedef struct packed {
    logic [1:0] linked;
    logic east;
    logic west;
    logic [3:0] board;
  } place_t;

  typedef struct packed {
    logic from_reset;
    logic together;
    logic sof;
    logic run;
    logic [2:0] epoch;
  } control_t;

  typedef struct packed {
    logic used;
    logic settled;
    logic observed;
    logic changing;
    logic again;
    logic risen;
    logic paused;
    logic held;
    logic moved;
  } state_t;

  typedef struct packed {
    logic live;
    logic follows;
    logic awaits;
    logic [6:0] word;
  } capture_t;

  typedef struct packed {
    logic of_silence;
    logic [30:0] cycles;
  } limit_t;

  typedef struct packed {
    logic leads;
    logic extends_sign;
    logic paced;
    logic stops;
    route_t route;
  } setting_t;

  typedef struct packed {
    logic [7:0] outputs;
    logic [7:0] inputs;
  } stall_t;

  typedef struct packed {
    logic [6:0] sidebands;
    logic negative;
    logic last;
    logic changed;
    logic dropped;
    logic holes;
    logic waits;
    logic overflow;
    logic busy;
    logic ready;
    logic valid;
  } status_t;

  typedef struct packed {
    logic late;
    logic more;
    logic [1:0] op;
  } bus_command_t;

  typedef struct packed {
    logic is_read;
    logic configures;
    route_t route;
  } bus_setting_t;

  typedef struct packed {
    logic twice;
    logic timeout;
    logic error;
    logic [9:0] done;
  } bus_status_t;

  typedef struct packed {
    logic overflow;
    logic busy;
  } transfer_t;

  typedef struct packed {
    logic pending;
    logic misframed;
    logic failed;
    logic write;
    logic beyond;
    logic [4:0] port;
  } port_status_t;

  typedef struct packed {
    logic [2:0] role;
    logic [4:0] part;
    logic [23:0] bits;
  } sideband_word_t;

  typedef struct packed {
    logic direct;
    logic operand;
    logic [1:0] number;
    logic [2:0] op;
    logic [1:0] owner;
  } mode_t;

  typedef struct packed {
    logic [5:0] next_owners;
    logic last;
    logic [24:0] words;
  } step_t;

  typedef struct packed {
    logic [1:0] signal;
    logic wanted_attempt;
    logic attempt;
    logic [13:0] ack;
    logic [13:0] first;
  } frame_header_t;

  typedef struct packed {
    logic [7:0] magic;
    logic [4:0] version;
    logic [2:0] purpose;
    logic [15:0] session;
  } envelope_t;

  typedef struct packed {
    logic was_held;
    logic is_yours;
    logic is_held;
    logic [2:0] asked;
    logic [15:0] port;
  } lock_state_t;

  typedef struct packed {
    logic [4:0] ring_log2;
    logic run;
  } pcie_control_t;

  typedef struct packed {
    logic no_master;
    logic timed_out;
    logic damaged;
    logic refused;
    logic stopped;
    logic running;
  } pcie_status_t;
endpackage
