// The process of a direct run: `model INPUT_PIPE...`. direct.py is the other end of those pipes, and of its
// standard input and output.
//
// It gives the kernel the same cycles of reset as hdl/shell/dfe_slot.sv does, and then every beat without a gap.
// It reports only a run that has plainly ended. On anything else it exits, and the shell runs that again.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "direct.h"
#include "verilated.h"
#include "watchdog.h"

namespace direct {

Design design;

namespace {

constexpr int RESET_CYCLES = 16;
constexpr unsigned BATCH_CYCLES = 64;
// A watch starts after a silence that doubles each time that one is cut short, up to this.
constexpr uint64_t LONGEST_WAIT_CYCLES = 1 << 16;
// The shell runs on for about as long after a small run, in which a kernel may yet stop the simulation.
constexpr unsigned LINGER_CYCLES = 4096;
constexpr size_t BUFFER_BYTES = 1 << 18;
constexpr uint32_t REPORT = ~0u;

// In the order of direct.py. The scalars' words follow it.
struct Settings {
  uint64_t has_reset, is_prompt, latency_cycles;
  uint64_t max_silence_cycles, max_unfed_words, max_unfed_cycles;
  uint64_t results_address, result_words;
  // Either all outputs have one, or all are 0.
  uint64_t counts[MAX_STREAMS];
} settings;

// Rows of one size follow it. In an input's pipe, one with no rows is the end.
struct BlockHeader {
  uint32_t stream, rows, row_bytes, ends_frames;
};

volatile uint32_t heartbeat;

[[noreturn]] void give_up() { _exit(EXIT_FAILURE); }

void read_all(FILE* file, void* data, size_t bytes) {
  if (fread(data, 1, bytes, file) != bytes) give_up();
}

void write_block(const BlockHeader& header, const void* rows) {
  fwrite(&header, sizeof header, 1, stdout);
  fwrite(rows, header.row_bytes, header.rows, stdout);
}

// An input's pipe, and the rows that are left of its latest block.
struct Reader {
  FILE* pipe;
  BlockHeader left;
  std::vector<char> buffer;
  const char* row_end;
  bool has_ended;
} readers[MAX_STREAMS];

// An output's buffer. It holds some ended rows that are alike, and then an open one.
struct Writer {
  std::vector<char> buffer;
  BlockHeader ended;
  char *ended_start, *open_start;
  uint64_t first_cycle;

  void write_ended() {
    if (ended.rows) write_block(ended, ended_start);
    ended.rows = 0;
    ended_start = open_start;
  }

  void end_row(char* end, bool ends_frame) {
    const uint32_t bytes = end - open_start;
    if (bytes != ended.row_bytes || ends_frame != ended.ends_frames) write_ended();
    ended = {ended.stream, ended.rows + 1, bytes, ends_frame};
    open_start = end;
  }

  // Returns where the next beat goes.
  char* write_all(char* end) {
    if (end != open_start) end_row(end, false);
    write_ended();
    return ended_start = open_start = buffer.data();
  }
} writers[MAX_STREAMS];

// The bytes that a partial beat keeps. One with none, or with a hole, is left to the shell.
size_t kept_bytes(const Pin& keep) {
  const auto* bytes = static_cast<const unsigned char*>(keep.value);
  size_t low_ones = 0, ones = 0;
  while (bytes[low_ones / 8] >> low_ones % 8 & 1) low_ones++;
  for (size_t i = 0; i < keep.bytes; i++) ones += __builtin_popcount(bytes[i]);
  if (!ones || ones != low_ones) give_up();
  return ones;
}

// The pins that are set between two calls of `run` are those of the cycle after the next.
template <class Change>
void run_then(unsigned cycles, Change change) {
  run(cycles - 1);
  change();
  run(1);
}

void start(VerilatedContext& context, const std::vector<char>& scalars) {
  // Silicon's asynchronous resets act on a level. Verilator's need an edge.
  context.assertOn(false);
  for (const uint16_t control : {uint16_t{OUT_OF_RESET}, uint16_t{0}}) {
    *design.control = control;
    load();
  }
  if (settings.has_reset) run(RESET_CYCLES);
  context.assertOn(true);
  memcpy(design.scalars.value, scalars.data(), scalars.size());
  load();
  const auto release = [] { *design.control = OUT_OF_RESET | RUNNING; };
  if (settings.has_reset) run_then(RESET_CYCLES, release);
  else release();
  load();
  design.cycle = 0;
  if (!settings.is_prompt) run(RESET_CYCLES);
  for (int i = 0; i < design.input_count; i++) design.inputs[i].offer();
  load();
}

bool is_held() { return *design.control / SPENT == (1 << design.output_count) - 1; }

// Runs until the outputs have given their counts, or else until the kernel has nothing more to give.
void run_to_end() {
  uint64_t beats_in = 0, words_out = 0, fed_words = 0, fed_cycle = 0, active_cycle = 0;
  uint64_t wait_cycles = BATCH_CYCLES + settings.latency_cycles;
  bool is_watching = false;
  while (!is_held()) {
    run(BATCH_CYCLES);
    heartbeat = heartbeat + 1;
    // A slot stops the clock at a count. Here one more falling edge would come before the results are taken.
    if (settings.counts[0] && settings.result_words && design.uses_falling_edge) give_up();
    const uint64_t had_beats_in = std::exchange(beats_in, 0), had_words_out = std::exchange(words_out, 0);
    for (int i = 0; i < design.input_count; i++) beats_in += design.inputs[i].beats;
    for (int i = 0; i < design.output_count; i++) {
      words_out += design.outputs[i].beats * ((design.outputs[i].data.bytes + 3) / 4);
    }
    if (beats_in != had_beats_in || settings.counts[0]) fed_words = words_out, fed_cycle = design.cycle;
    if (words_out - fed_words > settings.max_unfed_words) give_up();
    if (design.cycle - fed_cycle > settings.max_unfed_cycles) give_up();

    if (beats_in != had_beats_in || words_out != had_words_out) {
      active_cycle = design.cycle;
      if (std::exchange(is_watching, false)) {
        observer::ask(0, observer::UNWATCH);
        if (wait_cycles < LONGEST_WAIT_CYCLES) wait_cycles *= 2;
      }
    } else if (observer::is_settled[0]) {
      const bool is_taken = std::all_of(readers, readers + design.input_count, [](auto& r) { return r.has_ended; });
      if (!is_taken || settings.counts[0] || !words_out) give_up();
      return run(LINGER_CYCLES);
    } else if (design.cycle - active_cycle > settings.max_silence_cycles) {
      give_up();
    } else if (!is_watching && design.cycle - active_cycle >= wait_cycles) {
      is_watching = true;
      observer::ask(0, observer::WATCH);
    }
  }
}

// The first cycle of a beat in, each input's beats and blocked cycles, each output's beats and its first and
// latest cycle, and the words of the results.
void report() {
  std::vector<uint64_t> numbers{design.first_input_cycle};
  for (int i = 0; i < design.input_count; i++) numbers.insert(numbers.end(), {design.inputs[i].beats, design.inputs[i].blocked});
  for (int i = 0; i < design.output_count; i++) {
    Output& output = design.outputs[i];
    output.next = writers[i].write_all(output.next);
    numbers.insert(numbers.end(), {output.beats, writers[i].first_cycle, output.latest_cycle});
  }
  // An answer comes two cycles after its address. The first read, of the slot's own registers, is for the history.
  const auto read = [](uint16_t address) {
    *design.address = 2 * address + 1;
    run(4);
    return *design.answer;
  };
  if (settings.result_words) read(0);
  for (uint64_t i = 0; i < settings.result_words; i++) numbers.push_back(read(settings.results_address + i));
  write_block({REPORT, uint32_t(numbers.size()), sizeof(uint64_t)}, numbers.data());
}

}  // namespace

void Input::offer() {
  Reader& reader = readers[this - design.inputs];
  if (beats == 1 && !design.first_input_cycle) design.first_input_cycle = design.cycle;
  memset(data.value, 0, data.bytes);
  if (next == reader.row_end) {
    if (!reader.left.rows) {
      read_all(reader.pipe, &reader.left, sizeof reader.left);
      if (!reader.left.rows) {
        reader.has_ended = true;
        *marks = 0;
        return;
      }
      if (!reader.left.row_bytes) give_up();
      reader.buffer.resize(size_t{reader.left.rows} * reader.left.row_bytes);
      read_all(reader.pipe, reader.buffer.data(), reader.buffer.size());
      next = reader.buffer.data();
    }
    reader.left.rows--;
    reader.row_end = next + reader.left.row_bytes;
  }
  const size_t bytes = std::min<size_t>(data.bytes, reader.row_end - next);
  memcpy(data.value, next, bytes);
  next += bytes;
  const bool ends_frame = next == reader.row_end && reader.left.ends_frames;
  *marks = VALID | ENDS_FRAME * ends_frame | MISSING_BYTE * (data.bytes - bytes);
  // The first beat is taken by way of this function too, which notes its cycle.
  plain_end = beats ? reader.row_end - std::min<size_t>(data.bytes, reader.row_end - next) : next;
}

void Output::note(unsigned marks) {
  const int index = this - design.outputs;
  Writer& writer = writers[index];
  if (marks & HAS_SIDEBAND) give_up();
  if (marks & PARTIAL) next -= data.bytes - kept_bytes(keep);
  if (marks) writer.end_row(next, marks & LAST);
  if (beats != due_beats) return;
  if (beats == 1) writer.first_cycle = design.cycle;
  else next = writer.write_all(next);
  const uint64_t count = settings.counts[index];
  if (beats == count) *design.control |= SPENT << index;
  due_beats = std::min(beats + BUFFER_BYTES / data.bytes - 1, count ? count : UINT64_MAX);
}

}  // namespace direct

// What a kernel prints, and why it stops, is for the shell's run to tell.
int harness_printf(const char*, ...) { direct::give_up(); }
void vl_finish(const char*, int, const char*) { direct::give_up(); }
void vl_stop(const char*, int, const char*) { direct::give_up(); }
void vl_fatal(const char*, int, const char*, const char*) { direct::give_up(); }
void vl_warn(const char*, int, const char*, const char*) { direct::give_up(); }

int main(int, char** argv) {
  using namespace direct;
  read_all(stdin, &settings, sizeof settings);
  watchdog::start(heartbeat);
  VerilatedContext context;
  context.threads(1);
  create(context);
  std::vector<char> scalars(design.scalars.bytes);
  read_all(stdin, scalars.data(), scalars.size());
  for (int i = 0; i < design.input_count; i++) readers[i].pipe = fdopen(atoi(argv[1 + i]), "rb");
  for (int i = 0; i < design.output_count; i++) {
    writers[i].buffer.resize(BUFFER_BYTES);
    writers[i].ended.stream = i;
    design.outputs[i].next = writers[i].write_all(nullptr);
    design.outputs[i].due_beats = 1;
  }
  start(context, scalars);
  run_to_end();
  report();
  _exit(fflush(stdout) ? EXIT_FAILURE : EXIT_SUCCESS);
}
