// Keeps a slot's memory ports within its own buffers. Each buffer is a window, which the host opens with its place
// in memory and its size. A request outside them is dropped, with all that follow it, and stops the kernel.
// Each port has a window of its own at address 0. In a pointer, the bits from `shift` up name one of `POINTERS` more.
// `flush` closes them all, and drops the answers to reads that are under way.
`default_nettype none

module dfe_memory_windows
  import dfe_protocol::*;
  import dfe_types::*;
  import dfe_memory_types::*;
#(
    parameter int UNIT         = 0,  // the slot whose registers it is among
    parameter int PORTS        = 1,  // windows that are a port's own
    parameter int POINTERS     = POINTER_WINDOWS,  // windows that pointers name; 0 if no port is an AXI master
    parameter int ADDRESS_BITS = 28  // of the address of a byte in memory
) (
    input  wire                clk,
    input  wire                rst,
    input  wire                flush,
    /* verilator lint_off UNUSEDSIGNAL */
    input  wire bus_t          bus,
    /* verilator lint_on UNUSEDSIGNAL */
    output logic [31:0]        bus_answer,
    input  wire                is_writing,    // these two are of the ports, for the status
    input  wire                is_misframed,
    output logic               has_failed,
    input  wire port_request_t s_request,
    input  wire                s_valid,
    output logic               s_ready,
    output logic               s_read_valid,
    output memory_request_t    m_request,
    output logic               m_valid,
    input  wire                m_ready,
    input  wire                m_read_valid
);
  localparam bit HAS_POINTERS = POINTERS > 0;
  localparam int WINDOWS = PORTS + POINTERS, POINTER_BITS = index_bits(POINTERS + 1), BITS = index_bits(WINDOWS);
  localparam int LINE_BITS = $clog2(ALIGNMENT_BYTES);

  logic [ADDRESS_BITS-1:LINE_BITS] bases[WINDOWS], base;
  logic [ADDRESS_BITS:0] sizes[WINDOWS], size;
  logic [WINDOWS-1:0] is_open, was_written;
  logic [BITS-1:0] chosen, window, looked_up;
  logic [4:0] shift;
  logic [29:0] offset_mask;

  // A request is split into a window and an offset, then meets its window, and is then checked.
  port_request_t given, split, placed;
  logic has_given, has_split, has_placed, is_wild, is_closed, took_write;
  logic [31:0] accesses;
  logic [5:0] unanswered, unwanted;

  wire [29:0] pointer = HAS_POINTERS && given.is_pointer ? given.address >> shift : '0;
  wire [29:0] offset = HAS_POINTERS && placed.is_pointer ? placed.address & offset_mask : placed.address;
  wire [ADDRESS_BITS:2] word = {1'b0, offset[ADDRESS_BITS-3:0]};
  // Words of a line that no strobe names may lie beyond the size, in the buffer's own padding.
  wire is_in_line = {word[ADDRESS_BITS:LINE_BITS], LINE_BITS'(0)} < size;
  wire has_bytes = word < size[ADDRESS_BITS:2] || (word == size[ADDRESS_BITS:2] && (placed.strobe & ~low_bytes(3'(size[1:0]))) == 0);
  wire is_inside = !is_closed && offset >> ADDRESS_BITS - 2 == 0 && is_in_line && (has_bytes || placed.strobe == 0);
  wire advances = (!m_valid || m_ready) && !has_failed;
  wire passes = advances && has_placed && is_inside;
  wire fails = advances && has_placed && !is_inside;
  wire reads = m_valid && m_ready && !m_request.write;
  wire [5:0] still_unanswered = unanswered + 6'(reads) - 6'(m_read_valid);

  wire [8:0] register = {bus.block, bus.offset};
  wire selected = bus.unit == 4'(UNIT) && register[8:2] == 7'(WINDOWS_ADDRESS / 4);
  wire read = bus.read;
  wire [2:0] register_offset = 3'(register[1:0]);
  wire holds_write = (!s_ready && took_write) || (has_given && given.write) || (has_split && split.write)
      || (has_placed && placed.write) || (m_valid && m_request.write);
  wire port_status_t status = '{
      pending: is_writing || holds_write,
      misframed: is_misframed,
      failed: has_failed,
      write: placed.write,
      beyond: placed.is_far,
      port: placed.port
  };
  wire [1:0] first_byte = placed.strobe[0] ? 2'd0 : placed.strobe[1] ? 2'd1 : placed.strobe[2] ? 2'd2 : {2{placed.strobe[3]}};

  assign s_read_valid = m_read_valid && unwanted == 0;

  always_ff @(posedge clk) begin
    if (s_ready) took_write <= s_request.write;
    if (advances && !fails) begin
      {has_split, split} <= {has_given, given};
      window <= pointer == 0 ? BITS'(given.port) : BITS'(PORTS - 1) + BITS'(pointer[POINTER_BITS-1:0]);
      is_wild <= given.is_far || pointer > 30'(POINTERS);
      {has_placed, placed, looked_up} <= {has_split, split, window};
      {base, size, is_closed} <= {bases[window], sizes[window], is_wild || !is_open[window]};
    end
    if (m_ready) m_valid <= 1'b0;
    if (passes) begin
      m_valid <= 1'b1;
      m_request <= '{
          write: placed.write,
          strobe: placed.strobe,
          address: $bits(m_request.address)'({base + word[ADDRESS_BITS-1:LINE_BITS], word[LINE_BITS-1:2]}),
          data: placed.data
      };
      accesses <= accesses + 1'b1;
      if (placed.write) was_written[looked_up] <= 1'b1;
    end
    if (fails) has_failed <= 1'b1;

    unanswered <= still_unanswered;
    if (m_read_valid && unwanted != 0) unwanted <= unwanted - 1'b1;
    if (flush) unwanted <= still_unanswered;

    if (bus.write && selected) begin
      case (register_offset)
        WINDOW_NUMBER: chosen <= bus.data[BITS-1:0];
        WINDOW_BASE: bases[chosen] <= bus.data[ADDRESS_BITS-1:LINE_BITS];
        WINDOW_BYTES: begin
          sizes[chosen]   <= bus.data[ADDRESS_BITS:0];
          is_open[chosen] <= 1'b1;
        end
        default: {shift, offset_mask} <= {bus.data[4:0], ~(~30'd0 << bus.data[4:0])};
      endcase
    end
    if (flush) {is_open, was_written, accesses, has_split, has_placed, has_failed, m_valid} <= '0;
    if (rst) {unanswered, unwanted} <= '0;

    if (read) begin
      case (selected ? register_offset : 3'd7)
        WINDOW_NUMBER: bus_answer <= 32'(status);
        WINDOW_BASE: bus_answer <= {placed.address, first_byte};
        WINDOW_BYTES: bus_answer <= 32'(was_written);
        WINDOW_SHIFT: bus_answer <= accesses;
        default: bus_answer <= '0;
      endcase
    end
  end

  dfe_skid #($bits(given)) from_ports (
      .clk,
      .rst          (flush),
      .s_axis_tdata (s_request),
      .s_axis_tvalid(s_valid),
      .s_axis_tready(s_ready),
      .m_axis_tdata (given),
      .m_axis_tvalid(has_given),
      .m_axis_tready(advances)
  );
endmodule

`default_nettype wire
