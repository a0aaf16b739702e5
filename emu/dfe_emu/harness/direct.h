// A direct run: one kernel with no shell, whose streams go through pipes.
//
// direct.cpp clocks the design, and is all that is compiled for each. direct_main.cpp does the rest.
// The pins are those of the template direct.sv.j2.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

class VerilatedContext;

namespace direct {

constexpr int MAX_STREAMS = 8;

// Bits of an input's `marks` pin. Above them are the bytes that the beat lacks.
enum InputMark : uint16_t { VALID = 1, ENDS_FRAME = 2, MISSING_BYTE = 4 };
// Bits of an output's.
enum OutputMark : uint8_t { LAST = 1, PARTIAL = 2, HAS_SIDEBAND = 4 };
// Bits of the `control` pin. From SPENT up there is one for each output that has given its count.
enum Control : uint16_t { OUT_OF_RESET = 1, RUNNING = 2, SPENT = 4 };

struct Pin {
  void* value;
  size_t bytes;

  Pin() = default;
  template <class T>
  Pin(T& pin) : value(&pin), bytes(sizeof pin) {}
};

struct Input {
  Pin data;
  uint16_t* marks;
  // Up to `plain_end`, beats are whole and end no frame.
  const char *next, *plain_end;
  uint64_t beats, blocked;

  // Puts the next beat on the pins, or none after the last.
  void offer();

  // One cycle. The pins get what the kernel is to see after its edge.
  template <class T>
  void step(bool takes, bool is_blocked, T& data_pin, uint16_t& marks_pin) {
    blocked += is_blocked;
    if (!takes) return;
    beats++;
    if (__builtin_expect(next >= plain_end, 0)) return offer();
    memcpy(&data_pin, next, sizeof(T));
    next += sizeof(T);
    marks_pin = VALID;
  }
};

struct Output {
  Pin data, keep;
  char* next;
  // `note` is due at this many beats, whatever their marks.
  uint64_t beats, due_beats, latest_cycle;

  // Deals with a beat that has marks, is the first, fills the buffer, or is the last of a count.
  void note(unsigned marks);

  template <class T>
  void step(bool gives, const T& data_pin, unsigned marks, uint64_t cycle) {
    if (!gives) return;
    memcpy(next, &data_pin, sizeof(T));
    next += sizeof(T);
    latest_cycle = cycle;
    if (__builtin_expect(++beats == due_beats || marks, 0)) note(marks);
  }
};

struct Design {
  int input_count, output_count;
  Input inputs[MAX_STREAMS];
  Output outputs[MAX_STREAMS];
  Pin scalars;
  uint16_t *control, *address;
  const uint32_t* answer;
  // The rising edges that it has had since its reset, and the one at which it first took a beat.
  uint64_t cycle, first_input_cycle;
  // Whether a falling edge may have changed anything.
  bool uses_falling_edge;
};

extern Design design;

// Makes the model, and tells `design` its pins.
void create(VerilatedContext& context);

// Has the kernel see the pins, with no edge of its clock.
void load();

// Each cycle is a falling edge and a rising one.
void run(unsigned cycles);

}  // namespace direct
