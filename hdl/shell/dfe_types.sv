// Bundles that join the parts of the shell. The host never sees these; what it sees is in dfe_protocol.
package dfe_types;
  // The register bus. A block answers a read in the next cycle, with 0 if it was not addressed, and
  // holds its answer until the next read. So answers are joined by OR.
  // A process reads a bundle's fields through wires. If it names the bundle, Verilator packs that in each cycle.
  typedef struct packed {
    logic read;
    logic write;
    logic [3:0] unit;
    logic [5:0] block;
    logic [2:0] offset;
    logic [31:0] data;
  } bus_t;

  // What a slot tells its channels.
  typedef struct packed {
    logic flush;     // empty everything, for one cycle
    logic is_primed; // the kernel has had its 16 cycles of reset after power-up
    logic in_run_reset;    // the run has begun, and the kernel is having its 16 cycles of reset
    logic running;   // the kernel is out of reset
    logic feeding;   // and has been for long enough to be offered input
    logic stopped;   // the run has had its cycles
    logic paused;    // the kernel is stopped after a silence, until the host has looked
    logic held;      // it has had its cycles or given its beats, so nothing more counts
    logic was_held;  // since the last cycle or longer. Input is dropped, so that its sender can finish
    logic sof;       // mark each input's first beat in tuser
    logic sending;   // words are still on their way out of the slot
  } slot_t;

  // What a slot does at the coming clock edge, if it is advancing.
  typedef struct packed {
    logic running;   // as in slot_t
    logic held;      // as in slot_t
    logic counting;  // this cycle is one of the run's
    logic beat_in;   // an input moves a beat of the run
    logic beat_out;  // an output does
  } activity_t;

  // What the master of a kernel's register bus tells its slot.
  typedef struct packed {
    logic configuring;  // the writes that come before the input are not finished
    logic is_early;     // and the last of them has not begun
    logic is_busy;      // an access needs the kernel's cycles, even if it is paused
    logic waits;        // the kernel is to be stopped, as for a channel
  } access_t;

  // What a kernel's memory ports tell its slot.
  typedef struct packed {
    logic waits;  // the kernel is to be stopped
    logic read;   // it takes a beat of an AXI read at the coming clock edge
    logic wrote;  // it makes a write then
  } memory_activity_t;

  // A word of a DATA or SIDEBAND packet, or a CREDIT header, that has arrived for a slot in its epoch.
  typedef struct packed {
    logic is_sideband;
    logic is_data;
    logic is_credit;
    logic [3:0] stream;
    logic last;       // this and the next are 0 but on a packet's final word
    logic [2:0] pad;  // as the header has it
    logic [31:0] word;
  } arrival_t;

  // A beat takes a power of two of bytes on the wire.
  function automatic int beat_bytes(int width);
    return 1 << $clog2((width + 7) / 8);
  endfunction

  // A FIFO entry is a line: a word of narrow beats, or the words of one wide beat.
  function automatic int line_beats(int width);
    return beat_bytes(width) < 4 ? 4 / beat_bytes(width) : 1;
  endfunction

  function automatic int line_words(int width);
    return (beat_bytes(width) + 3) / 4;
  endfunction

  function automatic int index_bits(int count);
    return count > 1 ? $clog2(count) : 1;
  endfunction
endpackage
