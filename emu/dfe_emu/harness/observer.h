// The observer: what an emulator can do with a kernel's state, and silicon cannot. It puts that state back
// to power-up before a run, and tells when a silent kernel can do nothing more.
//
// hdl/emulation/dfe_observer.sv asks for both. observer.py writes a model's tables.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

// The slots mark the signals that matter with these. Only observer.py reads them.
#define DFE_CONTROL(...)
#define DFE_RESULT(...)

namespace observer {

constexpr int SLOTS = 4;

enum Request : unsigned {
  SAVE = 1,
  RESTORE = 2,
  UNWATCH = 4,
  WATCH = 8,
  WATCH_UNDER_STALLS = 16,
  REPORT_ALL = 32,
  NOTE_RESET = 64,
  NOTE_POWER_UP = 128,
  BEGIN_RESET = 256
};

// The design can only ask, since it does so in the middle of an evaluation.
inline unsigned requests[SLOTS];
inline bool has_work;
inline bool is_settled[SLOTS];
// Of a kernel that has settled: the time from which nothing has changed but what never rests.
inline uint64_t repeats_from[SLOTS];

inline void ask(int slot, Request request) {
  requests[slot] |= request;
  has_work = true;
  is_settled[slot] = false;
}

// A member of the model.
struct Variable {
  size_t offset, bytes;
  // Null if its bytes are its value. Else, as for a queue or a string, it assigns to `to`, or makes that.
  void (*assign)(void*& to, const void* from);
};

template <class T>
void assign(void*& to, const void* from) {
  if constexpr (std::is_copy_constructible_v<T> && std::is_copy_assignable_v<T>) {
    if (to) *static_cast<T*>(to) = *static_cast<const T*>(from);
    else to = new T(*static_cast<const T*>(from));
  }
}

template <class T>
constexpr Variable variable(size_t offset) {
  if constexpr (std::is_trivially_destructible_v<T>) return {offset, sizeof(T), nullptr};
  else return {offset, sizeof(T), assign<T>};
}

// The first nodes of each slot's dependence graph.
enum : int { CONTROL, RESULTS, UNKNOWABLE };

// What the model defines. Each of a slot's `tables` is lists of numbers, which observer.cpp's `Slot` reads.
extern const Variable variables[];
extern const int* const tables[SLOTS];
bool holds(void* state, int condition);
void settle_all(void* state);

// Called after an edge of the clock, while `has_work`.
void serve(void* state, bool is_rising);

// Whether RESTORE is ignored, as a board would.
extern bool keeps_state;
// Whether each run's reset begins from the kernel's initial values. A kernel with taint tracking has its taint there.
extern bool is_tainted;

// Hashes of the first slot's kernel's variables, in a model that `keeps_state`.
struct StateHashes {
  uint64_t after_reset, now;
};

StateHashes state_hashes();

}  // namespace observer
